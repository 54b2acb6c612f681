"""Rotated views of a photo, which make a model of one class invariant to rotation (--turns)."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.photos import Picture

_TURNS = 8
_EDGE_BLUR = 1 / 200
"""Gaussian σ as a share of the disc's width. It keeps noise and aliasing out of the edge directions."""


class View(NamedTuple):
    picture: Picture
    to_photo: NDArray[Any]
    """(2, 3): the affine map from its points to the photo's, in full-size pixels."""

    def in_photo(self, patches: Patches) -> Patches:
        """The view's patches at their places in the photo, without those that lie beyond its edges."""
        xy = (patches.xy @ self.to_photo[:, :2].T + self.to_photo[:, 2]).astype(np.float32)
        inside = np.all((xy >= 0) & (xy < (self.picture.width, self.picture.height)), axis=1)
        return replace(patches, xy=xy)[inside]


def turned_view(picture: Picture, degrees: float) -> View:
    """The photo turned about its centre, in the same frame. Its mirror image fills the corners."""
    rows, columns = picture.pixels.shape[:2]
    turn = cv2.getRotationMatrix2D(((columns - 1) / 2, (rows - 1) / 2), degrees, 1)
    pixels: Any = cv2.warpAffine(
        picture.pixels, turn, (columns, rows), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    back = cv2.getRotationMatrix2D((picture.width / 2, picture.height / 2), -degrees, 1)
    return View(replace(picture, pixels=pixels), back)


def turned_views(picture: Picture) -> Iterator[View]:
    """Views at even steps around the circle.

    Each photo starts at an angle of its own. Together the photos then cover far more poses, and one that is
    held out meets poses that differ from its own, as a new photo will.
    """
    start = zlib.crc32(picture.digest.encode()) / 2**32
    return (turned_view(picture, (start + step) * 360 / _TURNS) for step in range(_TURNS))


def aligned_views(picture: Picture, count: int) -> Iterator[Picture]:
    """The photo's central disc, turned until its edges run along the axes, in `count` of the four such poses.

    A turn of a few degrees changes a descriptor of the whole photo more than a missing component does.
    Aligning the photo removes that variation.
    """
    rows, columns = picture.pixels.shape[:2]
    side = min(rows, columns)
    square = picture.pixels[(rows - side) // 2 :, (columns - side) // 2 :][:side, :side]
    radii = np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) / (side / 2)
    smooth = cv2.GaussianBlur(square.astype(np.float32), (0, 0), side * _EDGE_BLUR)
    slopes = (cv2.Scharr(smooth, -1, 1, 0) + 1j * cv2.Scharr(smooth, -1, 0, 1))[radii <= 1]
    # Four times the angle is the same for edges at right angles. Each edge counts by its squared strength.
    degrees = np.degrees(np.angle(np.sum(slopes**4 / (np.abs(slopes) ** 2 + 1e-6)))) / 4
    aligned = turned_view(
        replace(picture, pixels=np.ascontiguousarray(square)), float(degrees)
    ).picture.pixels
    aligned[radii > 1] = np.median(square[radii >= min(1, radii.max())], axis=0)
    return (replace(picture, pixels=np.ascontiguousarray(np.rot90(aligned, turn))) for turn in range(count))
