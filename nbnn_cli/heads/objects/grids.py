"""A photo as a grid of patch tokens, and the geometry of boxes on it.

Coordinates on a grid are in patches, with the first patch's centre at (0.5, 0.5). A box is x0, y0, x1, y1.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box, Photo

Floats = NDArray[np.float32]


OUTWARDS = np.array([-1, -1, 1, 1], np.float32)
"""The signs that turn a point's distances to a box's sides into offsets to x0, y0, x1 and y1."""

_PATCHES_PER_BAND = 8192
"""About how many tokens are converted to float32 at once, which bounds the memory for a large photo."""


class Candidates(NamedTuple):
    """The possible objects of one class in one photo, strongest first."""

    boxes: NDArray[Any]
    """(candidates, 4), in patches."""
    strengths: NDArray[Any]
    """(candidates,): uncalibrated scores, near 0 on the background and higher on a clear object."""


class Grid(NamedTuple):
    """A photo with its annotations, and the tokens of its patches. Patches are numbered row by row."""

    photo: Photo
    stored: NDArray[Any]
    """(rows, columns, dimensions): the tokens, in their storage type."""
    zooms: tuple[NDArray[Any], ...] = ()
    """The tokens of two further views, at a smaller and a larger zoom. Only training photos may have them."""

    @classmethod
    def of(cls, photo: Photo, vectors: NDArray[Any], xy: NDArray[Any]) -> "Grid":
        """Arrange (patches, dimensions) tokens by their positions `xy`.

        The patches must come row by row, one view after the other. The middle view is the main one.
        """
        starts = np.flatnonzero((np.diff(xy, axis=0) <= 0).all(axis=1)) + 1
        views = [
            tokens.reshape(-1, np.count_nonzero(places[:, 1] == places[0, 1]), vectors.shape[1])
            for tokens, places in zip(np.split(vectors, starts), np.split(xy, starts), strict=True)
        ]
        return cls(photo, views.pop(len(views) // 2), tuple(views))

    def with_photo(self, **changes: Any) -> "Grid":
        """A copy in which some fields of the photo are replaced."""
        return self._replace(photo=replace(self.photo, **changes))

    def views(self) -> list["Grid"]:
        """A grid for each view, including the main one, in the order in which `of` received them."""
        return [Grid(self.photo, each) for each in (*self.zooms[:1], self.stored, *self.zooms[1:])]

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape[0], self.stored.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def pixels_per_patch(self) -> NDArray[np.float64]:
        """(4,): the factors that convert x0, y0, x1 and y1 from patches to pixels."""
        return np.tile([self.photo.width / self.shape[1], self.photo.height / self.shape[0]], 2)

    def tokens(self, patches: NDArray[Any] | slice = slice(None)) -> Floats:
        """The tokens of some patches, by default all, of shape (patches, dimensions) and with norm 1."""
        return l2_normalised(self.stored.reshape(self.size, -1)[patches].astype(np.float32))

    def bands(self) -> list[slice]:
        """Slices that divide the patches into bands of whole rows, to be processed one at a time."""
        step = (_PATCHES_PER_BAND // self.shape[1] + 1) * self.shape[1]
        return [slice(start, min(start + step, self.size)) for start in range(0, self.size, step)]

    def in_pixels(self, boxes: NDArray[Any]) -> list[Box]:
        """Convert (boxes, 4) from patches to whole pixels. Each is clipped to the photo, and never empty."""
        sides = np.array([self.photo.width, self.photo.height])
        rounded = np.rint(boxes * self.pixels_per_patch)
        near = rounded[:, :2].clip(0, sides - 1)
        return list(map(tuple, np.column_stack([near, rounded[:, 2:].clip(near + 1, sides)]).tolist()))

    def in_patches(self, pixels: Any) -> NDArray[np.float64]:
        """Convert points from pixels to patches, as an array of shape (points, 2). A box gives two points."""
        return np.reshape(pixels, (-1, 2)) / self.pixels_per_patch[:2]

    def centres(self) -> Floats:
        """(patches, 2): the x and y of each patch's centre."""
        row, column = np.divmod(np.arange(self.size), self.shape[1])
        return np.column_stack([column, row]).astype(np.float32) + np.float32(0.5)

    def border(self) -> NDArray[np.intp]:
        """The numbers of the patches along the photo's edges."""
        inner = np.zeros(self.shape, bool)
        inner[1:-1, 1:-1] = True
        return np.flatnonzero(~inner)

    def boxes_of(self, name: str) -> Floats:
        """(objects, 4): the annotated boxes of a class in patches, without those flagged as difficult."""
        boxes = [each.box for each in self.photo.objects_of(name) if not each.difficult]
        return self.in_patches(boxes).reshape(-1, 4).astype(np.float32)

    def holds(self, name: str) -> bool:
        """Whether the photo shows this class, by its label or by its annotation."""
        photo = self.photo
        return photo.label == name or any(each.label == name for each in (*photo.objects, *photo.crowds))


def centre_of(box: Box) -> NDArray[np.float64]:
    """The x and y of a box's centre."""
    return np.add(box[:2], box[2:]) / 2


def l2_normalised(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt(np.einsum("pd,pd->p", vectors, vectors)), 1e-6)[:, None]


def gaussian(offsets: NDArray[Any]) -> NDArray[Any]:
    """A 2-D Gaussian of height 1. The last axis of `offsets` holds x and y, in standard deviations."""
    return np.exp(-0.5 * np.square(offsets).sum(axis=-1))


def paired_overlaps(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """The intersection over union (IoU) of boxes of shape (..., 4). The leading axes broadcast."""
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    width, height = np.minimum(ax1, bx1) - np.maximum(ax0, bx0), np.minimum(ay1, by1) - np.maximum(ay0, by0)
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    return shared / ((ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared)


def pairwise_overlaps(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """The IoU of each box in `first` with each in `second`, of shape (len(first), len(second))."""
    return paired_overlaps(first[:, None], second)


def non_maximum_suppression(boxes: NDArray[Any], overlap: float) -> NDArray[np.bool_]:
    """A mask of the boxes to keep, out of (boxes, 4) sorted best first.

    A box is dropped if its IoU with an earlier, kept box is at least `overlap`, which must exceed 1/3.
    """
    from scipy.spatial import KDTree  # Slow to import.

    centres, kept = (boxes[:, :2] + boxes[:, 2:]) / 2, np.ones(len(boxes), bool)
    # Compare only neighbours: if two boxes have an IoU above 1/3, their centres are no further apart in x or
    # y than half the longer side of one of them.
    found = KDTree(centres).query_ball_point(centres, (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / 2, p=np.inf)
    pairs = sorted(sorted((one, other)) for one, near in enumerate(found) for other in near if other != one)
    rivals = np.array(pairs, int).reshape(-1, 2)
    for one, other in rivals[paired_overlaps(boxes[rivals[:, 0]], boxes[rivals[:, 1]]) >= overlap].tolist():
        kept[other] &= not kept[one]
    return kept
