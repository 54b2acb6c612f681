"""Evidence as a translucent layer over a photo."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from nbnn_cli.heads.evidence import PatchScores

FOR = "#ff7a00"
AGAINST = "#1478ff"

_CELLS = 64
"""The resolution of a layer, along the photo's longer side."""
_LEVELS = 15
"""The levels of opacity of each colour. Few levels make a small PNG."""
_MOST_OPAQUE = 0.8
_FAINTEST = 0.35
"""Novelty below this share of the colour scale is transparent, or every photo would look flawed."""


def heat_layer(evidence: PatchScores, width: int, height: int) -> Image.Image:
    """A small palette image, to be stretched over the photo. Its strongest evidence gets the full colour."""
    field = _evidence_field(evidence, width, height)
    return _layer(field / (np.abs(field).max() or 1))


def flaw_layer(novelty_map: NDArray[np.float16], threshold: float) -> Image.Image:
    """A layer for a map of novelty. Only places that reach the threshold can get the full colour."""
    field = novelty_map.astype(np.float64)
    field -= (usual := np.median(field))
    full = max(field.max(), threshold - usual if threshold < np.inf else 0) or 1
    return _layer(np.clip((field / full - _FAINTEST) / (1 - _FAINTEST), 0, 1))


def _layer(shares: NDArray[np.float64]) -> Image.Image:
    layer = Image.fromarray((np.rint(shares * _LEVELS) + _LEVELS).astype(np.uint8))
    colours = [
        (*ImageColor.getrgb(FOR if level > 0 else AGAINST), round(255 * _MOST_OPAQUE * abs(level) / _LEVELS))
        for level in range(-_LEVELS, _LEVELS + 1)
    ]
    layer.putpalette(np.array(colours, np.uint8).tobytes(), "RGBA")
    return layer


def _evidence_field(evidence: PatchScores, width: int, height: int) -> NDArray[np.float64]:
    """Each point's evidence spread over its patch, and summed on a coarse grid of (rows, columns)."""
    longest = max(width, height)
    spacing = np.sqrt(width * height / max(len(np.unique(evidence.xy, axis=0)), 1))
    # Any narrower, and the sampling grid would show as dots.
    spread = np.maximum(evidence.scale / 4, max(min(0.8 * spacing, longest / 16), longest / _CELLS))[:, None]

    def gaussians(axis: int, side: int) -> NDArray[np.float64]:
        cells = max(1, round(_CELLS * side / longest))
        centres = (np.arange(cells) + 0.5) * side / cells
        return np.exp(-0.5 * ((centres - evidence.xy[:, axis, None]) / spread) ** 2) / spread

    return gaussians(1, height).T @ (evidence.values[:, None] * gaussians(0, width))
