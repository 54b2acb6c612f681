"""Photos measured against an index: what a distances file holds, and what the weights are learned from."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.model.index import Index


class MeasuredPhoto(NamedTuple):
    photo: Photo
    measurement: Measurement
    indexed: bool
    """Whether the index holds a photo with the same pixels."""
    left_out: float
    """The share of its class's indexed photos that are in its own group. 1 if the index lacks its class."""


@dataclass(frozen=True)
class Measured:
    """The fields of MeasuredPhoto for several photos, and what they have in common."""

    axes: Axes
    thinning: NDArray[np.float64]
    """The index's γ, of shape (sets, channels)."""
    photos: Sequence[Photo]
    measurements: Sequence[Measurement]
    """May read each one on demand."""
    indexed: NDArray[np.bool_]
    left_out: NDArray[np.float64]
    distances: Distances
    """The measurements without their points, as arrays."""
    released: bool = False
    """Whether they come from a file of format version 1."""

    @classmethod
    def of(cls, index: Index, rows: Sequence[MeasuredPhoto]) -> Self:
        photos, measurements, indexed, left_out = zip(*rows, strict=True)
        flags = np.array(indexed), np.array(left_out)
        return cls(index.axes, index.thinning(), photos, measurements, *flags, Distances.of(measurements))

    def rows(self) -> list[MeasuredPhoto]:
        return list(map(MeasuredPhoto, self.photos, self.measurements, self.indexed, self.left_out))


class Overlap:
    """Says what a measured photo has in common with an index's own photos."""

    def __init__(self, index: Index, groups: NDArray[Any]) -> None:
        """`groups` numbers the index's photos."""
        labels = [photo.label for photo in index.photos]
        self._axes = index.axes
        self._in_class, self._in_group = Counter(labels), Counter(zip(labels, groups.tolist(), strict=True))
        self._digests = {photo.digest for photo in index.photos}

    def row(self, photo: Photo, measurement: Measurement, group: int) -> MeasuredPhoto:
        name = self._axes.class_of(photo.label)
        left_out = self._in_group[name, group] / self._in_class[name] if self._in_class[name] else 1.0
        return MeasuredPhoto(photo, measurement, photo.digest in self._digests, left_out)
