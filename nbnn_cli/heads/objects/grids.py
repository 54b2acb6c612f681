"""A photo as a grid of tokens. Places and boxes on it are in patches: the first centre is (0.5, 0.5)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box, Photo

Floats = NDArray[np.float32]


OUTWARDS = np.array([-1, -1, 1, 1], np.float32)
"""The direction in which x0, y0, x1 and y1 lie from a point inside a box."""

_PATCHES_PER_BAND = 8192


class Candidates(NamedTuple):
    """What may be objects of one class in one photo, the strongest first."""

    boxes: NDArray[Any]
    """(candidates, 4), in patches."""
    strengths: NDArray[Any]
    """(candidates,): about 0 for nothing, and higher for a surer object."""


class Grid(NamedTuple):
    photo: Photo
    stored: NDArray[Any]
    """(rows, columns, dimensions): the tokens, in their storage type."""
    zooms: tuple[NDArray[Any], ...] = ()
    """The same from a nearer and a farther view, which a training photo may have."""

    @classmethod
    def of(cls, photo: Photo, vectors: NDArray[Any], xy: NDArray[Any]) -> "Grid":
        """From patches that come row by row, and then from the top again for each further view."""
        starts = np.flatnonzero((np.diff(xy, axis=0) <= 0).all(axis=1)) + 1
        views = [
            tokens.reshape(-1, np.count_nonzero(places[:, 1] == places[0, 1]), vectors.shape[1])
            for tokens, places in zip(np.split(vectors, starts), np.split(xy, starts), strict=True)
        ]
        return cls(photo, views.pop(len(views) // 2), tuple(views))

    def views(self) -> list["Grid"]:
        """All of them, in the order of the patches."""
        return [Grid(self.photo, each) for each in (*self.zooms[:1], self.stored, *self.zooms[1:])]

    @property
    def shape(self) -> tuple[int, int]:
        return self.stored.shape[0], self.stored.shape[1]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def pixels_per_patch(self) -> NDArray[np.float64]:
        """For x0, y0, x1 and y1."""
        return np.tile([self.photo.width / self.shape[1], self.photo.height / self.shape[0]], 2)

    def tokens(self, patches: NDArray[Any] | slice = slice(None)) -> Floats:
        """(patches, dimensions), at norm 1. Patches are numbered row by row."""
        return at_norm_one(self.stored.reshape(self.size, -1)[patches].astype(np.float32))

    def bands(self) -> list[slice]:
        """The patches, in runs of whole rows that are small enough to be held as floats."""
        step = (_PATCHES_PER_BAND // self.shape[1] + 1) * self.shape[1]
        return [slice(start, min(start + step, self.size)) for start in range(0, self.size, step)]

    def in_pixels(self, boxes: NDArray[Any]) -> list[Box]:
        """Boxes in whole pixels, within the photo, and never empty."""
        sides, rounded = (
            np.array([self.photo.width, self.photo.height]),
            np.rint(boxes * self.pixels_per_patch),
        )
        near = rounded[:, :2].clip(0, sides - 1)
        return list(map(tuple, np.column_stack([near, rounded[:, 2:].clip(near + 1, sides)]).tolist()))

    def centres(self) -> Floats:
        """(patches, 2): x and y."""
        row, column = np.divmod(np.arange(self.size), self.shape[1])
        return np.column_stack([column, row]).astype(np.float32) + np.float32(0.5)

    def border(self) -> NDArray[np.intp]:
        """The patches along the photo's edges."""
        inner = np.zeros(self.shape, bool)
        inner[1:-1, 1:-1] = True
        return np.flatnonzero(~inner)

    def boxes_of(self, name: str) -> Floats:
        """(objects, 4): the annotated boxes of a class, less the difficult ones."""
        boxes = [each.box for each in self.photo.objects_of(name) if not each.difficult]
        return (np.reshape(boxes, (-1, 4)) / self.pixels_per_patch).astype(np.float32)

    def holds(self, name: str) -> bool:
        """Whether the photo shows this class, by its label or by its annotation."""
        photo = self.photo
        return photo.label == name or any(each.label == name for each in (*photo.objects, *photo.crowds))


def at_norm_one(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.sqrt(np.einsum("pd,pd->p", vectors, vectors)), 1e-6)[:, None]


def bell(offsets: NDArray[Any]) -> NDArray[Any]:
    """A Gaussian of height 1. The last axis has x and y, in deviations."""
    return np.exp(-0.5 * np.square(offsets).sum(axis=-1))


def paired_overlaps(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """The intersection over union of boxes, which lie along the last axes. The other axes broadcast."""
    (ax0, ay0, ax1, ay1), (bx0, by0, bx1, by1) = np.moveaxis(first, -1, 0), np.moveaxis(second, -1, 0)
    width, height = np.minimum(ax1, bx1) - np.maximum(ax0, bx0), np.minimum(ay1, by1) - np.maximum(ay0, by0)
    shared = np.maximum(width, 0) * np.maximum(height, 0)
    return shared / ((ax1 - ax0) * (ay1 - ay0) + (bx1 - bx0) * (by1 - by0) - shared)


def pairwise_overlaps(first: NDArray[Any], second: NDArray[Any]) -> Floats:
    """(first, second): the intersection over union of two lists of boxes."""
    return paired_overlaps(first[:, None], second)


def unrivalled(boxes: NDArray[Any], overlap: float) -> NDArray[np.bool_]:
    """Non-maximum suppression: marks the boxes that no kept, earlier one overlaps by that much."""
    from scipy.spatial import KDTree  # Slow to import.

    centres, kept = (boxes[:, :2] + boxes[:, 2:]) / 2, np.ones(len(boxes), bool)
    # Of two boxes that overlap by over a third, one has the centre of the other within half its longer side.
    found = KDTree(centres).query_ball_point(centres, (boxes[:, 2:] - boxes[:, :2]).max(axis=1) / 2, p=np.inf)
    pairs = sorted(sorted((one, other)) for one, near in enumerate(found) for other in near if other != one)
    rivals = np.array(pairs, int).reshape(-1, 2)
    for one, other in rivals[paired_overlaps(boxes[rivals[:, 0]], boxes[rivals[:, 1]]) >= overlap].tolist():
        kept[other] &= not kept[one]
    return kept
