"""The pixels that one object covers, in the run lengths that COCO uses."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, slots=True)
class Mask:
    """A run-length encoded mask. It takes a few kilobytes, so a whole data set's masks fit in memory."""

    width: int
    height: int
    packed_runs: bytes = field(repr=False)
    """`runs` as bytes, which can be compared and hashed."""

    @classmethod
    def from_runs(cls, runs: ArrayLike, width: int, height: int) -> Self:
        return cls(width, height, np.asarray(runs, np.uint32).tobytes())

    @classmethod
    def from_pixels(cls, covered: NDArray[np.bool_]) -> Self:
        """From an array of shape (height, width)."""
        by_column = covered.ravel(order="F")
        changes = np.flatnonzero(np.diff(by_column, prepend=False))
        return cls.from_runs(np.diff(changes, prepend=0, append=covered.size), *covered.shape[::-1])

    @classmethod
    def from_part(cls, covered: NDArray[np.bool_], left: int, top: int, width: int, height: int) -> Self:
        """From the pixels of a part of the photo. The time is proportional to the part's area."""
        column, row = np.nonzero(np.diff(covered.T, prepend=False, append=False))
        places, repeats = np.unique((left + column) * height + top + row, return_counts=True)
        changes = places[(repeats == 1) & (places < width * height)]  # A run may go on in the next column.
        return cls.from_runs(np.diff(changes, prepend=0, append=width * height), width, height)

    @property
    def runs(self) -> NDArray[np.uint32]:
        """Alternating run lengths of background and object pixels, in column-major order."""
        return np.frombuffer(self.packed_runs, np.uint32)

    @property
    def area(self) -> int:
        return int(self.runs[1::2].sum())

    @property
    def box(self) -> tuple[float, float, float, float]:
        """The smallest box around a mask that is not empty."""
        ends = np.cumsum(self.runs, dtype=np.int64)[1::2]
        lengths = self.runs[1::2]
        first, last = (ends - lengths)[lengths > 0], ends[lengths > 0] - 1
        top, bottom = (first % self.height).min(), (last % self.height).max() + 1
        if np.any(first // self.height != last // self.height):  # A run goes on into the next column.
            top, bottom = 0, self.height
        return float(first[0] // self.height), float(top), float(last[-1] // self.height + 1), float(bottom)

    def pixels(self) -> NDArray[np.bool_]:
        """An array of shape (height, width)."""
        on_object = np.arange(len(self.runs)) % 2 == 1
        return np.repeat(on_object, self.runs).reshape(self.width, self.height).T

    def covers(self, xy: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the points, of shape (points, 2), lie on the object."""
        column, row = np.clip(np.floor(xy), 0, (self.width - 1, self.height - 1)).astype(np.int64).T
        ends = np.cumsum(self.runs, dtype=np.int64)
        return np.searchsorted(ends, column * self.height + row, side="right") % 2 == 1
