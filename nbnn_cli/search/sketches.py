"""Sketches: tiny grey pictures by which near copies are recognised, whatever the descriptors.

Two photos are near copies if one can be laid on the other so that their fine detail agrees. Photos of the
same kind of thing agree only in their layout, which makes them candidates.
"""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.core.photos import SKETCH_SIDE

_COPY = 0.82
"""The least correlation of fine detail. Most copies have over 0.9, and most similar photos under 0.5."""
_SAME_GRAIN = 0.7
"""The least correlation in the faintest quarter of the detail. It is the highest that splits no group of the
tuning tiles' exposures. Of 440 pairs of distinct solar cells that pass as near copies, four reach it."""
_FLAT = 1e-3
"""Detail with less energy than this, in squared grey levels, is a blank area and has no grain."""
_CANDIDATE = 0.6
"""The least correlation of the layouts, under the best of the poses."""
_MOST_CANDIDATES = 6
"""The most candidates to align with one photo. Larger groups are still found, as chains of pairs."""

# Each band of detail lies between two blurs, in pixels of the sketch.
_LAYOUT, _SHAPES, _DETAIL = (1.8, 6.0), (1.0, 5.0), (0.7, 1.5)
_MARGIN = 5
"""The border to leave out of every comparison, in pixels, since turns and crops change it."""
_LAYOUT_SIDE = 10
_ALIGNMENT_ENDS = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 3e-3
_ROWS_AT_ONCE = 64


class Likeness(NamedTuple):
    correlation: float
    """The correlation of the two photos' fine detail."""
    same_grain: bool
    """Whether the faint detail agrees too. Parts that are made alike share their edges, but not their
    grain."""


def sketch_of(pixels: NDArray[np.uint8]) -> bytes:
    """The grey levels of a photo, squeezed into a square, row by row."""
    grey = Image.fromarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    return grey.resize((SKETCH_SIDE, SKETCH_SIDE), Image.Resampling.BOX, reducing_gap=4).tobytes()


def near_copies(sketches: Sequence[bytes]) -> dict[tuple[int, int], Likeness]:
    """The pairs of positions whose sketches are near copies."""

    @functools.lru_cache(1024)
    def band(row: int, blurs: tuple[float, float]) -> NDArray[np.float32]:
        return _band(sketches[row], blurs)

    likeness: dict[tuple[int, int], Likeness] = {}
    for row, candidates in enumerate(_candidates(sketches)):
        for other, pose in candidates:
            pair = min(row, other), max(row, other)
            if pair not in likeness:
                warp = _aligned(band(row, _SHAPES), band(other, _SHAPES), _POSES[pose])
                likeness[pair] = _likeness(sketches[row], band(row, _DETAIL), band(other, _DETAIL), warp)
            if likeness[pair].correlation < _COPY:
                break  # Most photos have no copy, and cost one alignment at most.
    return {pair: value for pair, value in likeness.items() if value.correlation >= _COPY}


def _pose(
    angle: float = 0, zoom: float = 1, x: float = 0, y: float = 0, mirror: bool = False
) -> NDArray[Any]:
    """The affine map from a copy's pixels to its original's. `x` and `y` shift it by shares of the side."""
    last = SKETCH_SIDE - 1
    warp: NDArray[Any] = cv2.getRotationMatrix2D((last / 2, last / 2), angle, zoom)
    warp[:, 2] += x * SKETCH_SIDE, y * SKETCH_SIDE
    return warp @ [[-1, 0, last], [0, 1, 0], [0, 0, 1]] if mirror else warp


_POSES = np.array(
    [
        _pose(*change, mirror=mirror)
        for mirror in (False, True)
        for change in (
            *((angle, 1, 0, 0) for angle in (0, 11, -11, 90, 180, 270)),
            *((0, 0.85, x, y) for x in (-0.05, 0.05) for y in (-0.05, 0.05)),
            *((0, 0.76, x, y) for x in (-0.08, 0, 0.08) for y in (-0.08, 0, 0.08)),
        )
    ]
)
"""Coarse versions of common augmentations, from which alignment starts. The first is the identity."""


def _detail(sketch: bytes, blurs: tuple[float, float]) -> NDArray[Any]:
    grey = np.frombuffer(sketch, np.uint8).reshape(SKETCH_SIDE, SKETCH_SIDE).astype(np.float32)
    fine, coarse = (cv2.GaussianBlur(grey, (0, 0), blur) for blur in blurs)
    return fine - coarse


def _band(sketch: bytes, blurs: tuple[float, float]) -> NDArray[np.float32]:
    """One band of detail, at even contrast, so that neither the exposure nor one strong edge decides."""
    detail = _detail(sketch, blurs)
    contrast = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), 4))
    return detail / (contrast + 0.3 * contrast.mean() + 0.05)


def _candidates(sketches: Sequence[bytes]) -> Iterator[list[tuple[int, int]]]:
    """For each sketch, the others whose layout is most like its own, best first, each with its pose."""
    steps = (SKETCH_SIDE - 1) / 2 + np.linspace(-1, 1, _LAYOUT_SIDE) * SKETCH_SIDE / 3
    grid = np.stack([*np.meshgrid(steps, steps), np.ones((_LAYOUT_SIDE, _LAYOUT_SIDE))]).reshape(3, -1)
    x, y = (_POSES @ grid).astype(np.float32).swapaxes(0, 1)
    layouts = np.empty((len(_POSES), len(sketches), _LAYOUT_SIDE**2), np.float32)
    for row, sketch in enumerate(sketches):
        layouts[:, row] = _standardised(cv2.remap(_band(sketch, _LAYOUT), x, y, cv2.INTER_LINEAR))
    for start in range(0, len(sketches), _ROWS_AT_ONCE):
        by_pose = layouts[0, start : start + _ROWS_AT_ONCE] @ layouts.swapaxes(1, 2)
        for offset, best in enumerate(by_pose.max(axis=0)):
            best[start + offset] = 0
            others = np.flatnonzero(best >= _CANDIDATE)
            others = others[np.argsort(-best[others], kind="stable")[:_MOST_CANDIDATES]]
            yield [(int(other), int(by_pose[:, offset, other].argmax())) for other in others]


def _aligned(copy: NDArray[Any], original: NDArray[Any], pose: NDArray[Any]) -> NDArray[Any]:
    """The affine map from the copy, without its margin, to the original, refined from the pose."""
    warp = (pose @ [[1, 0, _MARGIN], [0, 1, _MARGIN], [0, 0, 1]]).astype(np.float32)
    try:
        return cv2.findTransformECC(
            _inner(copy), original, warp.copy(), cv2.MOTION_AFFINE, _ALIGNMENT_ENDS, np.empty(0), 1
        )[1]
    except cv2.error:  # OpenCV raises this when the alignment diverges, as for unrelated photos.
        return warp


def _likeness(sketch: bytes, copy: NDArray[Any], original: NDArray[Any], warp: NDArray[Any]) -> Likeness:
    """`copy` and `original` are bands of detail, and `sketch` is the copy's."""
    inner = _inner(copy)
    laid = cv2.warpAffine(original, warp, inner.shape, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    correlation = float(_standardised(inner.ravel()) @ _standardised(laid.ravel()))
    energy = _inner(cv2.GaussianBlur(_detail(sketch, _DETAIL) ** 2, (0, 0), 1))
    if correlation < _COPY or not (shown := energy > _FLAT).any():
        return Likeness(correlation, False)
    faint = shown & (energy <= np.quantile(energy[shown], 0.25))
    return Likeness(
        correlation, bool(_standardised(inner[faint]) @ _standardised(laid[faint]) >= _SAME_GRAIN)
    )


def _inner(band: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(band[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN])


def _standardised(rows: NDArray[Any]) -> NDArray[np.float32]:
    """Rows whose dot products are correlations."""
    return unit_rows(rows - rows.mean(axis=-1, keepdims=True))
