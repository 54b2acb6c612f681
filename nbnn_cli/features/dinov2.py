"""DINOv2's patch tokens, and its class token as a global channel. The only importer of torch."""

import hashlib
from collections import defaultdict
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, DescriptorKind, stored_vectors, unit_rows
from nbnn_cli.core.errors import NbnnError, missing_extra
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import Canvas
from nbnn_cli.runtime.digests import DIGEST_LENGTH

try:
    import torch
    import transformers
except ImportError as error:
    raise missing_extra("--descriptor dinov2", "deep") from error

# ImageNet's, with which every DINOv2 model was trained.
_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


class Dinov2:
    def __init__(self, name: str, settings: ExtractSettings) -> None:
        network = _loaded(settings.deep_model)
        self._patch_size: int = network.config.patch_size
        recipe = {
            "max_side": settings.max_side,
            "deep_model": settings.deep_model,
            "weights": _digest(network),
            "revision": _revision(settings.deep_model),
        }
        dimensions = network.config.hidden_size
        self.kinds = [
            DescriptorKind(name, dimensions, "float16", recipe=recipe),
            DescriptorKind(f"{name}-global", dimensions, "float16", whole_image=True, recipe=recipe),
        ]
        self._device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
        self._network = network.to(self._device).eval()

    def describe(self, canvases: list[Canvas]) -> list[Described]:
        by_grid: dict[tuple[int, int], list[Canvas]] = defaultdict(list)
        for canvas in canvases:
            columns, rows = (max(1, round(side / self._patch_size)) for side in (canvas.width, canvas.height))
            by_grid[columns, rows].append(canvas)
        described = {
            canvas: self._described(canvas, grid, tokens)
            for grid, batch in by_grid.items()
            for canvas, tokens in zip(batch, self._tokens(batch, grid), strict=True)
        }
        return [described[canvas] for canvas in canvases]

    def _tokens(self, batch: list[Canvas], grid: tuple[int, int]) -> NDArray[np.float32]:
        size = grid[0] * self._patch_size, grid[1] * self._patch_size
        pixels = np.stack([cv2.resize(canvas.rgb, size, interpolation=cv2.INTER_CUBIC) for canvas in batch])
        standardised = torch.from_numpy((pixels / np.float32(255) - _MEAN) / _DEVIATION).permute(0, 3, 1, 2)
        torch.set_num_threads(1)  # Batches already run side by side, one per job.
        with torch.inference_mode():
            return self._network(pixel_values=standardised.to(self._device)).last_hidden_state.cpu().numpy()

    def _described(self, canvas: Canvas, grid: tuple[int, int], tokens: NDArray[np.float32]) -> Described:
        vectors = stored_vectors(unit_rows(tokens), "float16")
        patch = np.array([canvas.width, canvas.height]) / grid
        xy = (np.stack(np.meshgrid(*map(np.arange, grid)), -1).reshape(-1, 2) + 0.5) * patch
        return {
            # The patch tokens come last: some models have register tokens after the class token.
            self.kinds[0].name: canvas.patches(vectors[-len(xy) :], xy, np.full(len(xy), patch.mean())),
            self.kinds[1].name: canvas.whole_patch(vectors[0]),
        }


def _loaded(model: str) -> Any:
    transformers.logging.disable_progress_bar()
    try:
        network = transformers.AutoModel.from_pretrained(model, dtype=torch.float32, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise NbnnError(
            f"Cannot load the model {model!r}: {str(error).splitlines()[0]}\n"
            "Give --deep-model the name of a DINOv2 model on huggingface.co, or a folder that holds one."
        ) from error
    if not network.config.model_type.startswith("dino"):
        raise NbnnError(f"{model!r} is a {network.config.model_type} model. Give --deep-model a DINOv2 one.")
    return network


def _revision(model: str) -> str:
    """The commit on the hub from which the model was loaded. A folder has none."""
    config = transformers.utils.cached_file(model, transformers.utils.CONFIG_NAME, local_files_only=True)
    return transformers.utils.extract_commit_hash(config, None) or ""


def _digest(network: Any) -> str:
    """Identifies the model wherever it came from: a folder has no revision, and may be moved."""
    state = hashlib.sha256()
    for parameter in network.parameters():
        state.update(parameter.detach().numpy().tobytes())
    return state.hexdigest()[:DIGEST_LENGTH]
