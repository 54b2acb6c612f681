"""The planes on which SIFT is computed (van de Sande, Gevers and Snoek, 2010).

Every plane is scaled so that a step from black to white, or across its whole range, is about 1.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.features.canvas import Canvas

SIFT_PLANES = {
    "sift": ("intensity",),
    "opponent-sift": ("intensity", "o1", "o2"),
    "rg-sift": ("intensity", "r/sum", "g/sum"),
    "c-sift": ("intensity", "o1/o3", "o2/o3"),
    # Standardising R, G and B changes nothing once each block is normalised on its own.
    "transformed-color-sift": ("red", "green", "blue"),
}

_LEAK = 0.01
"""This much intensity is mixed into the chroma planes, as colorDescriptor and VLFeat do. A grey photo would
otherwise have blocks of zeros, and be classified by being grey."""

_INTENSITY = np.array([1, 1, 1]) / 3
_MIXES = {
    "intensity": _INTENSITY,  # O3, up to a factor.
    "red": np.array([1, 0, 0]),
    "green": np.array([0, 1, 0]),
    "blue": np.array([0, 0, 1]),
    "o1": np.array([1, -1, 0]) / np.sqrt(2 * 3),
    "o2": np.array([1, 1, -2]) / np.sqrt(6 * 3),
}
# Each is a mix of R, G and B over the intensity, minus its value on grey. Black, 0 / 0, then counts as grey.
_RATIOS = {
    "o1/o3": _MIXES["o1"],
    "o2/o3": _MIXES["o2"],
    "r/sum": (_MIXES["red"] - _INTENSITY) / 3,
    "g/sum": (_MIXES["green"] - _INTENSITY) / 3,
}


def colour_plane(canvas: Canvas, name: str) -> NDArray[np.float32]:
    rgb = canvas.shared("float rgb", lambda: canvas.rgb.astype(np.float32))
    intensity = canvas.shared("intensity", lambda: _mixed(rgb, _INTENSITY))
    if name == "intensity":
        return intensity
    if name in _RATIOS:
        return _mixed(rgb, _RATIOS[name]) / np.maximum(intensity, 0.25 / 255) + _LEAK * intensity
    return _mixed(rgb, _MIXES[name] + (_LEAK * _INTENSITY if is_chroma(name) else 0))


def is_chroma(name: str) -> bool:
    return name in _RATIOS or name in ("o1", "o2")


def faintness(name: str) -> float:
    """The gradient that a grey photo has in this plane, as a share of its gradient of intensity."""
    return _LEAK if is_chroma(name) else 1.0


def _mixed(rgb: NDArray[np.float32], mix: NDArray[np.float64]) -> NDArray[np.float32]:
    return np.asarray(cv2.transform(rgb, (mix / 255).astype(np.float32)[None]))
