"""A photo at working size, with a cache for intermediate results that several descriptors share."""

from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches
from nbnn_cli.core.photos import Picture

Value = TypeVar("Value")


def shrunk(pixels: NDArray[np.uint8], max_side: int) -> NDArray[Any]:
    """The pixels with their longer side at most `max_side`. They are never enlarged."""
    rows, columns = pixels.shape[:2]
    factor = max_side / max(rows, columns)
    if factor >= 1:
        return pixels
    import cv2

    size = max(1, round(columns * factor)), max(1, round(rows * factor))
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


class Canvas:
    """A shrunk photo. The origin is its top-left corner, so the first pixel's centre is (0.5, 0.5)."""

    def __init__(self, picture: Picture, max_side: int | None) -> None:
        self.rgb = shrunk(picture.pixels, max_side) if max_side else picture.pixels
        self.height, self.width = self.rgb.shape[:2]
        self._to_photo = np.array([picture.width / self.width, picture.height / self.height])
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` returns, made once per photo."""
        if key not in self._shared:
            self._shared[key] = make()
        return self._shared[key]

    def patches(self, vectors: NDArray[Any], canvas_xy: NDArray[Any], canvas_widths: NDArray[Any]) -> Patches:
        """Descriptors with their places moved to the full-size photo."""
        return Patches.at(vectors, canvas_xy * self._to_photo, canvas_widths * self._to_photo.mean())

    def whole_patch(self, vector: NDArray[Any]) -> Patches:
        """The single descriptor of a global channel."""
        size = np.array([[self.width, self.height]])
        return self.patches(vector[None], size / 2, size.max(axis=1))


class Describer(Protocol):
    """What `--descriptor NAME` computes. Its class is called with the name and the ExtractSettings.

    A class that sets `enlargement` gets canvases of that many times `max_side`.
    """

    kinds: list[DescriptorKind]

    def describe(self, canvases: list[Canvas]) -> list[Described]:
        """The patches of each photo in a small batch. Several threads may call this at once."""
