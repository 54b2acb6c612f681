"""Inferring the type of imported descriptors from their values and positions, since files do not say."""

from dataclasses import astuple, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import DescriptorKind, unit_rows
from nbnn_cli.inputs.descriptor_files.imported import Imported

_MOST_ROUNDED = 1024
"""The most dimensions for searching in 8 bits. In longer unit vectors, the entries are too small."""

_PACKED_BYTES = range(16, 65)
"""The lengths in bytes of binary descriptors such as BRIEF, ORB, AKAZE, BRISK and FREAK."""

_PACKED_SPREAD = 58
"""Bytes of packed bits have a standard deviation above this. Random bytes have 74, and SIFT about 40."""

_LONGEST_LOCAL, _LONGEST_HISTOGRAM = 256, 384
"""The dimensions of the longest usual keypoint descriptor (SuperPoint) and histogram (colour SIFT)."""


@dataclass(frozen=True)
class Traits:
    """Properties that hold for all descriptors of one kind, in one photo or in all photos read so far."""

    dimensions: int
    bits: bool
    """Whether they are binary descriptors, packed eight bits to a byte."""
    are_bytes: bool
    non_negative: bool
    spread_out: bool
    """Whether every pair of adjacent entries has under half the vector's norm, as the int8 search needs."""
    single: bool
    """Whether there is only one descriptor per photo."""
    lattice: bool
    """Whether the positions form a full grid of rows and columns."""
    tiling: bool
    """Whether that grid's patches cover the whole photo."""

    @classmethod
    def of(cls, imported: Imported) -> Self:
        """Measure the traits of one photo's descriptors. `tiling` is only reliable after `placed`."""
        vectors, (count, dimensions) = imported.vectors, imported.vectors.shape
        are_bytes = bool(vectors.min() >= 0 and vectors.max() <= 255 and (vectors % 1 == 0).all())
        bits = are_bytes and dimensions in _PACKED_BYTES and np.median(vectors.std(axis=1)) > _PACKED_SPREAD
        pairs = np.add.reduceat(unit_rows(vectors) ** 2, np.arange(0, dimensions, 2), axis=1)
        values = bool(bits), are_bytes, bool(vectors.min() >= 0), bool(pairs.max() < 0.5**2)
        return cls(dimensions, *values, count == 1, bool(_lattice(imported.xy)), bool(imported.grid))

    def shared_with(self, later: Self) -> Self:
        """The traits that hold for both these photos and a later one.

        `bits` is decided by the first photo, because one with few points may not look like packed bits.
        """
        both = map(min, astuple(self), astuple(replace(later, bits=later.are_bytes)))
        return type(self)(*both)

    @property
    def are_tokens(self) -> bool:
        """Whether they look like a neural network's output for a grid of patches, or for the whole photo.

        Hand-crafted descriptors are bytes or short histograms. Keypoint descriptors are short, and not on a
        grid.
        """
        if self.are_bytes:
            return False
        if self.single or self.lattice:
            return not self.non_negative or self.dimensions >= _LONGEST_LOCAL
        return self.dimensions > (_LONGEST_HISTOGRAM if self.non_negative else _LONGEST_LOCAL)

    def kind(self, name: str) -> DescriptorKind:
        """The kind under which descriptors with these traits are stored."""
        is_float, dimensions = self.bits or not self.are_bytes, self.dimensions * (8 if self.bits else 1)
        recipe: dict[str, Any] = {"sampling": "imported"}
        if is_float and (self.spread_out or self.bits) and dimensions <= _MOST_ROUNDED and not self.single:
            recipe["searched_as"] = "int8"
        if self.are_tokens:
            recipe |= {"tokens": True} | ({"grid": True} if self.tiling and not self.single else {})
        dtype = "float16" if is_float else "uint8"
        return DescriptorKind(name, dimensions, dtype, whole_image=self.single, recipe=recipe)

    def unit_vectors(self, vectors: NDArray[Any]) -> NDArray[np.float32]:
        """Normalise each row.

        Bits become ±1 first, so squared distance is proportional to Hamming distance.
        """
        return unit_rows(np.unpackbits(vectors.astype(np.uint8), axis=1) - 0.5 if self.bits else vectors)

    def __str__(self) -> str:
        values = f"{8 * self.dimensions} packed bits" if self.bits else f"{self.dimensions} values"
        if self.single:
            return f"one {'network embedding' if self.are_tokens else 'vector'} of {values} per photo"
        if not self.are_tokens:
            return f"local descriptors of {values}"
        return f"a network's tokens of {values}, {'on a' if self.tiling else 'on no'} grid over the photo"


def placed(imported: Imported, size: tuple[int, int] | None) -> Imported:
    """Compute positions and scales in a photo of `size` (width, height).

    If the patches cover the photo as a grid, they are sorted in row-major order and `grid` is set.
    """
    if size is None:
        return imported
    if imported.grid:
        rows, columns = imported.grid
        depth = imported.vectors.shape[1]
        if _may_cover(columns, depth, size) and not _may_cover(rows, columns, size):
            # The array's shape was really (dimensions, rows, columns).
            imported = replace(imported, vectors=imported.vectors.reshape(rows, -1).T)
            rows, columns = columns, depth
        width = np.mean(np.divide(size, (columns, rows)))
        shape = rows, columns
        return replace(imported, xy=_centres(shape, size), scale=np.full(rows * columns, width), grid=shape)
    if imported.xy is None:
        return imported
    # The tool may have worked on a resized copy. A size that is merely transposed is not a resize.
    zoom = np.divide(size, imported.size if imported.size and imported.size != size[::-1] else size)
    xy = imported.xy * zoom
    scale = np.zeros(len(xy)) if imported.scale is None else imported.scale * zoom.mean()
    if grid := _lattice(xy):
        order, patch = np.lexsort(xy.T), np.divide(size, grid[::-1])
        if (np.abs(xy[order] - _centres(grid, size)) <= patch / 4).all():
            scale = np.where(scale, scale, patch.mean())
            vectors = imported.vectors[order]
            return replace(imported, vectors=vectors, xy=xy[order], scale=scale[order], grid=grid)
    return replace(imported, xy=xy, scale=scale)


def _may_cover(rows: int, columns: int, size: tuple[int, int]) -> bool:
    """Whether a grid is square, or has the photo's aspect ratio to within one row or column."""
    return rows == columns or abs(rows * size[0] - columns * size[1]) <= max(size)


def _lattice(xy: NDArray[Any] | None) -> tuple[int, int] | None:
    """The (rows, columns) of the grid that the points form, or None if they do not form a full grid."""
    if xy is None:
        return None
    columns, rows = (len(np.unique(values)) for values in xy.T)
    return (rows, columns) if rows * columns == len(xy) == len(np.unique(xy, axis=0)) else None


def _centres(grid: tuple[int, int], size: tuple[int, int]) -> NDArray[np.float64]:
    """The (x, y) centres of the cells of a grid over the photo, in row-major order."""
    row, column = np.divmod(np.arange(grid[0] * grid[1]), grid[1])
    return (np.column_stack([column, row]) + 0.5) * np.divide(size, grid[::-1])
