"""A published network: its configuration and its tensors, checked, and the digest that identifies them."""

import functools
import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from nbnn_cli.core.errors import UnusableNetwork, missing_extra
from nbnn_cli.network.hub import CONFIG, NAME_ANOTHER, PINNED, TENSOR_FILES, locate
from nbnn_cli.runtime.digests import DIGEST_LENGTH

Tensors = dict[str, NDArray[np.float32]]

_FLOATS = {"F16": np.float16, "BF16": np.uint16, "F32": np.float32, "F64": np.float64}

# Tensors are hashed in this order of the parts of their names, whatever their order in the file. It is the
# order of transformers 4.56, so that files of format version 1 have the same digests.
_ORDER = """embeddings cls_token mask_token register_tokens position_embeddings patch_embeddings encoder norm1
attention query key value output layer_scale1 norm2 mlp fc1 fc2 weights_in weights_out layer_scale2 layernorm
weight bias""".split()  # noqa: SIM905


@dataclass(frozen=True)
class Checkpoint:
    model: str
    """The name or folder, as the user gave it."""
    folder: Path
    revision: str
    config: dict[str, Any]
    tensors: Tensors

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the tensors. It identifies even a network in a folder, which has no revision."""
        return digest_of_tensors(self.tensors[name] for name in sorted(self.tensors, key=_rank))

    def other_digests(self) -> list[str]:
        """What format version 1 recorded under the releases of transformers that put the registers later."""
        if "embeddings.register_tokens" not in self.tensors:
            return []
        names = sorted(self.tensors, key=_rank)
        names.remove("embeddings.register_tokens")
        names.insert(names.index("embeddings.position_embeddings") + 1, "embeddings.register_tokens")
        return [digest_of_tensors(self.tensors[name] for name in names)]

    def unusable(self, cause: str) -> UnusableNetwork:
        return _unusable(self.model, self.folder, self.revision, cause)


def digest_of_tensors(tensors: Iterable[NDArray[Any]]) -> str:
    state = hashlib.sha256()
    for tensor in tensors:
        state.update(np.ascontiguousarray(tensor).data)
    return state.hexdigest()[:DIGEST_LENGTH]


def _rank(name: str) -> list[tuple[int, str]]:
    def rank(part: str) -> int:
        return int(part) if part.isdecimal() else _ORDER.index(part) if part in _ORDER else len(_ORDER)

    return [(rank(part), part) for part in name.split(".")]


def read_checkpoint(model: str, revision: str | None = None) -> Checkpoint:
    """Read a folder, or a model on the hub at `revision`, which by default is the pinned one."""
    folder, revision = locate(model, revision)
    unusable = functools.partial(_unusable, model, folder, revision)
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        family = str(config["model_type"])
    except OSError as error:
        raise unusable(f"its {CONFIG} cannot be read ({error.strerror})") from error
    except (ValueError, KeyError, TypeError) as error:
        raise unusable(f"its {CONFIG} is damaged, or describes no model") from error
    if not family.startswith("dino"):
        raise UnusableNetwork(model, f"it is a {family} model", NAME_ANOTHER)

    tensors: Tensors = {}
    for file in _tensor_files(folder):
        try:
            tensors |= _read_safetensors(file) if file.suffix == ".safetensors" else _read_pickled(file)
        except OSError as error:
            raise unusable(f"its {file.name} cannot be read ({error.strerror or error})") from error
        except (safetensors.SafetensorError, ValueError) as error:
            raise unusable(f"its {file.name} is cut short or damaged") from error
    # A checkpoint with a classifier on top has the network's own tensors under the family's name.
    inner = {name.partition(".")[2]: each for name, each in tensors.items() if name.startswith(f"{family}.")}
    checkpoint = Checkpoint(model, folder, revision, config, inner or tensors)
    if model in PINNED and revision == PINNED[model].revision:
        if checkpoint.digest != PINNED[model].digest:
            raise unusable("its tensors are not the published ones")
    elif not all(np.isfinite(tensor).all() for tensor in checkpoint.tensors.values()):
        raise unusable("some of its weights are not numbers")
    return checkpoint


def _unusable(model: str, folder: Path, revision: str, cause: str) -> UnusableNetwork:
    if revision:  # Deleting only the snapshot's links would leave the bad files for the next download.
        return UnusableNetwork(model, cause, f"Delete {folder.parents[1]}, and it is downloaded again.")
    way_out = f"Copy it again: the folder needs the {CONFIG} and {TENSOR_FILES[0]} of a DINOv2 model."
    return UnusableNetwork(model, cause, way_out)


def _tensor_files(folder: Path) -> list[Path]:
    """One file, or the shards of a large model. With none, the preferred file, whose absence is reported."""
    whole = [folder / name for name in TENSOR_FILES if (folder / name).exists()]
    return whole[:1] or sorted(folder.glob("model-*-of-*.safetensors")) or [folder / TENSOR_FILES[0]]


def _read_safetensors(file: Path) -> Tensors:
    stored = safetensors.deserialize(file.read_bytes())
    return {name: _as_float32(tensor) for name, tensor in stored if tensor["dtype"] in _FLOATS}


def _as_float32(tensor: dict[str, Any]) -> NDArray[np.float32]:
    values = np.frombuffer(tensor["data"], _FLOATS[tensor["dtype"]]).reshape(tensor["shape"])
    if tensor["dtype"] == "BF16":  # The upper half of a float32, for which NumPy has no type.
        return (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.float32, copy=False)


def _read_pickled(file: Path) -> Tensors:
    try:
        import torch
    except ImportError as error:
        raise missing_extra(f"{file}, which is no safetensors file,", "deep") from error
    try:
        state = torch.load(file, map_location="cpu", weights_only=True)
        return {name: tensor.float().numpy() for name, tensor in state.items()}
    except Exception as error:  # Unpickling raises whatever the damage leads to.
        raise ValueError(file) from error
