"""DINOv2's patch tokens, and its class token as a global channel. There are two recipes.

Version 2 gives every photo about the same number of patches, enlarging a small one, so that its size shapes
neither its tokens nor their count. With `patch_width`, it gives every photo the same zoom instead, and joins
the tokens of its tiles into one grid.

Version 1 shrinks the photo to `max_side`, and runs in float32. It is kept for files made with it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.descriptors import (
    AREAS,
    SUMMARY,
    SUMMARY_PARTS,
    Described,
    DescriptorKind,
    Patches,
    stored_vectors,
    unit_rows,
)
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import Canvas
from nbnn_cli.features.tiles import Span, grid_of, tiles_of, zoomed_grid
from nbnn_cli.network.loading import Network
from nbnn_cli.runtime.threads import shared_map

_POOL_SHARPNESS = 30.0

_SUMMARY_DEPTHS = 1 / 3, 1 / 2, 2 / 3
"""The layers whose tokens give a summary's texture, as shares of the network's depth."""

# For defects, as chosen on the tuning tiles and solar cells. The later of the two depths shows texture best.
_FLAW_DEPTHS = 1 / 3, 2 / 3
_AREA_PATCHES = 3
"""The spacing of areas, and the standard deviation of the Gaussian that averages their tokens."""


def _pooled(squares: NDArray[np.float32]) -> NDArray[np.float32]:
    """One vector per square of tokens, from the shape (rows, pool, columns, pool, dimensions).

    The tokens that are least like the rest of the photo count most. A plain mean would dilute small objects.
    """
    tokens = unit_rows(squares)
    likeness = np.einsum("rpcqd,d->rpcq", tokens, unit_rows(squares.sum(axis=(0, 1, 2, 3))))
    weights = np.exp(-_POOL_SHARPNESS * (likeness - likeness.min(axis=(1, 3), keepdims=True)))
    return np.einsum("rpcq,rpcqd->rcd", weights, tokens)


def _areas(tokens: NDArray[np.float32], canvas: Canvas) -> Patches:
    """Local means of a grid of tokens. They show wide defects of texture that no single patch shows."""

    def weights(patches: int) -> tuple[NDArray[Any], NDArray[Any]]:
        count = max(1, round(patches / _AREA_PATCHES))
        centres = (np.arange(count) + 0.5) / count
        offsets = (centres[:, None] * patches - np.arange(patches) - 0.5) / _AREA_PATCHES
        return np.exp(-0.5 * offsets**2), centres

    (down, y), (across, x) = map(weights, tokens.shape[:2])
    means = unit_rows(across @ np.tensordot(down, tokens, 1)).reshape(len(x) * len(y), -1)
    xy = np.stack(np.meshgrid(x * canvas.width, y * canvas.height), -1).reshape(-1, 2)
    return canvas.patches(stored_vectors(means, "float16"), xy, np.full(len(xy), canvas.width / len(x)))


def _summary(
    class_token: NDArray[Any], patches: NDArray[Any], middle: Sequence[NDArray[np.float32]]
) -> NDArray[np.float16]:
    """The parts of a summary, joined. `patches` and the `middle` layers have shape (rows, columns, width)."""
    means = [tokens.mean(axis=(0, 1)) for tokens in middle]
    deviations = [tokens.std(axis=(0, 1)) for tokens in middle]
    texture = (unit_rows(np.array(each)).sum(axis=0) for each in (means, deviations))
    parts = np.array([class_token, patches.sum(axis=(0, 1), dtype=np.float32), *texture])
    return unit_rows(parts).ravel().astype(np.float16)


class Dinov2:
    def __init__(self, name: str, settings: ExtractSettings, network: Network) -> None:
        self._runner = network.runner
        self._pool = settings.deep_pool or 1
        self._texture = settings.deep_texture
        self._depths = _FLAW_DEPTHS if settings.deep_flaws else (1 / 2,) * self._texture
        self._patches, self._patch_width = settings.network_patches, settings.patch_width
        self._summarises = settings.deep_summary and not (self._patch_width or settings.deep_flaws)
        recipe: dict[str, Any] = {"max_side": settings.max_side}
        if self._patches:
            grid = (
                {"patch_width": self._patch_width} if self._patch_width else {"deep_patches": self._patches}
            )
            recipe = {
                **grid,
                "deep_pool": self._pool,
                "deep_precision": network.precision,
                "deep_texture": self._texture,
            }
        recipe |= network.origin | ({"deep_flaws": True} if settings.deep_flaws else {})
        width, version = self._runner.width, 2 if self._patches else 1
        dtype = "int8" if network.precision == "int8" else "float16"
        self.kinds = [
            DescriptorKind(name, width, dtype, version, recipe=recipe),
            DescriptorKind(f"{name}-global", width, "float16", version, whole_image=True, recipe=recipe),
        ]
        if settings.deep_flaws and not self._patch_width:
            self.kinds.append(DescriptorKind(name + AREAS, width, "float16", version, recipe=recipe))
        if self._summarises:
            recipe = recipe | {"deep_summary": True, "augmented": False}
            self.kinds.append(
                DescriptorKind(name + SUMMARY, SUMMARY_PARTS * width, "float16", version, True, recipe)
            )

    def describe(self, canvases: list[Canvas]) -> list[Described]:
        return [self._described(canvas) for canvas in canvases]

    def _described(self, canvas: Canvas) -> Described:
        further: Described = {}
        if self._patch_width:
            grid, class_token = self._tiled(canvas, self._patch_width)
        else:
            grid, class_token, middle = self._tokens(self._resized(canvas))
            for kind in self.kinds[2:]:
                further[kind.name] = (
                    canvas.whole_patch(_summary(class_token, grid, middle))
                    if kind.is_summary
                    else _areas(unit_rows(middle[-1]), canvas)
                )
        rows, columns, _ = grid.shape
        patch = np.array([canvas.width / columns, canvas.height / rows])
        xy = (np.stack(np.meshgrid(np.arange(columns), np.arange(rows)), -1).reshape(-1, 2) + 0.5) * patch
        local, whole, *_ = self.kinds
        return {
            local.name: canvas.patches(grid.reshape(len(xy), -1), xy, np.full(len(xy), patch.mean())),
            whole.name: canvas.whole_patch(stored_vectors(unit_rows(class_token), whole.dtype)),
            **further,
        }

    def _tokens(self, pixels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], list[NDArray[Any]]]:
        """One pass: the stored descriptors, the class token, and the tokens of any middle layers.

        Descriptors and tokens have the shape (rows, columns, width).
        """
        rows, columns = (side // self._runner.patch_size for side in pixels.shape[:2])
        depths = _SUMMARY_DEPTHS if self._summarises else self._depths
        layers, pool = self._runner.tokens(pixels, depths), self._pool
        # The patch tokens come last: some models have register tokens after the class token.
        last, *middle = (each[-rows * columns :].reshape(rows, columns, -1) for each in layers)
        added = (unit_rows(middle[depths.index(depth)]) for depth in self._depths)
        tokens = sum(added, unit_rows(last)) if self._texture else last
        if pool > 1:
            tokens = _pooled(tokens.reshape(rows // pool, pool, columns // pool, pool, -1))
        return stored_vectors(unit_rows(tokens), self.kinds[0].dtype), layers[0][0].copy(), middle

    def _tiled(self, canvas: Canvas, patch_width: float) -> tuple[NDArray[Any], NDArray[Any]]:
        """As `_tokens`, with the mean of the tiles' class tokens. Only one tile at a time is zoomed."""
        columns, rows = zoomed_grid(canvas.width, canvas.height, patch_width)
        grid = np.empty((rows, columns, self._runner.width), self.kinds[0].dtype)
        pixels_per_patch = np.array([canvas.width / columns, canvas.height / rows])

        def describe_tile(tile: tuple[Span, Span]) -> NDArray[Any]:
            across, down = tile
            corners = np.array([(across.seen.start, down.seen.start), (across.seen.stop, down.seen.stop)])
            near, far = (corners * pixels_per_patch).clip(0, (canvas.width, canvas.height))
            left, top = near.astype(int)
            part = Image.fromarray(canvas.rgb[top : math.ceil(far[1]), left : math.ceil(far[0])])
            size = tuple(((corners[1] - corners[0]) * self._runner.patch_size).tolist())
            zoomed = part.resize(
                size, Image.Resampling.BICUBIC, (*(near - (left, top)), *(far - (left, top)))
            )
            tokens, class_token, _ = self._tokens(np.asarray(zoomed))
            grid[down.kept, across.kept] = tokens[down.kept_in_tile, across.kept_in_tile]
            return class_token

        return grid, np.mean(shared_map(describe_tile, tiles_of(columns, rows)), axis=0)

    def _resized(self, canvas: Canvas) -> NDArray[Any]:
        """The whole photo, with sides that are whole numbers of descriptors."""
        step = self._runner.patch_size * self._pool
        if self._patches:
            columns, rows = grid_of(canvas.width, canvas.height, round(self._patches / self._pool**2))
            photo, size = Image.fromarray(canvas.rgb), (columns * step, rows * step)
            # Averaging by a whole factor first halves the time.
            return np.asarray(photo.resize(size, Image.Resampling.BICUBIC, reducing_gap=1))
        import cv2

        width, height = (max(1, round(side / step)) * step for side in (canvas.width, canvas.height))
        return cv2.resize(canvas.rgb, (width, height), interpolation=cv2.INTER_CUBIC)
