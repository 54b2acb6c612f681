"""Descriptors, the description of their kind, and the channels made from them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

BYTE_UNIT = 250
"""The stored length of a byte descriptor of norm 1. Rounded, it stays below the fast kernel's 256."""

FLOAT_STEPS = 1024
"""Float descriptors are multiples of 1/1024. Float16 holds those exactly, and float32 their dot products,
so distances do not depend on the order in which BLAS adds."""

_ORIGIN = ("deep_model", "revision")
"""Where a network came from may differ, so long as the digest of its weights does not."""


@dataclass(frozen=True)
class DescriptorKind:
    """Everything that must agree before two files' descriptors may be compared."""

    name: str
    dimensions: int
    dtype: str
    """"uint8", or "float16" for descriptors that may be negative."""
    version: int = 1
    """Of the algorithm."""
    whole_image: bool = False
    """One descriptor per photo, to which regions and position do not apply."""
    recipe: dict[str, Any] = field(default_factory=dict)
    """The settings that shape it, as JSON values. Imported descriptors have {"sampling": "imported"}."""

    @property
    def unit(self) -> int:
        """The length of a descriptor of norm 1 in the integers that searches work on."""
        return BYTE_UNIT if self.dtype == "uint8" else FLOAT_STEPS

    def farthest(self, position: float) -> float:
        """The largest squared distance between two descriptors: at right angles, or opposite if signed."""
        return (2 if self.dtype == "uint8" else 4) + (0 if self.whole_image else 2 * position**2)

    def difference(self, other: "DescriptorKind") -> tuple[str, str] | None:
        """The first thing that keeps two kinds of one name from being compared, as each has it."""
        ours, theirs = (
            {"sampling": None, **kind.recipe, "dimensions": kind.dimensions, "type": kind.dtype}
            | {"algorithm version": kind.version}
            for kind in (self, other)
        )
        for key in ours | theirs:
            if key not in _ORIGIN and ours.get(key) != theirs.get(key):
                name = key.replace("_", " ")
                return f"{self.name} with {name} {ours.get(key)}", f"{name} {theirs.get(key)}"
        return None


@dataclass(frozen=True)
class Patches:
    """Described patches of one kind: those of one photo, or of several in a row."""

    vectors: NDArray[Any]
    """(patches, dimensions), as `stored_vectors` makes them."""
    xy: NDArray[np.float32]
    """(patches, 2): the centre, in pixels of the upright, full-size photo."""
    scale: NDArray[np.float32]
    """(patches,): the width of the patch, in the same pixels."""
    on_object: NDArray[np.bool_]
    """(patches,): whether the centre lies on an annotated object."""

    @classmethod
    def at(cls, vectors: NDArray[Any], xy: NDArray[Any], scale: NDArray[Any]) -> Self:
        """Patches that no annotation has marked yet."""
        return cls(vectors, xy.astype(np.float32), scale.astype(np.float32), np.zeros(len(vectors), bool))

    @classmethod
    def none(cls, kind: DescriptorKind) -> Self:
        return cls.at(np.empty((0, kind.dimensions), kind.dtype), np.empty((0, 2)), np.empty(0))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Patches":
        return Patches(self.vectors[rows], self.xy[rows], self.scale[rows], self.on_object[rows])


Described = dict[str, Patches]
"""One photo's patches, by the name of their kind."""


def unit_rows(vectors: NDArray[Any]) -> NDArray[np.float32]:
    """Each row at norm 1. A row of zeros stays one."""
    norms = np.linalg.norm(vectors.astype(np.float64), axis=-1, keepdims=True)
    return (vectors / np.where(norms > 0, norms, 1)).astype(np.float32)


def stored_vectors(unit_vectors: NDArray[np.float32], dtype: str) -> NDArray[Any]:
    """Descriptors of norm 1 in their storage type."""
    if dtype == "uint8":
        return np.rint(unit_vectors * BYTE_UNIT).astype(np.uint8)
    return (np.rint(unit_vectors * FLOAT_STEPS) / FLOAT_STEPS).astype(np.float16)


@dataclass(frozen=True)
class Channel:
    """A descriptor kind within one cell of a grid over the photo (§2.3, §4.3)."""

    descriptor: str
    columns: int = 1
    rows: int = 1
    cell: int = 0
    """Counted from the top left, row by row."""

    @property
    def is_region(self) -> bool:
        return self.columns * self.rows > 1

    @property
    def name(self) -> str:
        return (
            f"{self.descriptor}@{self.columns}x{self.rows}.{self.cell}" if self.is_region else self.descriptor
        )

    def holds(self, places: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the points, given as fractions of the photo's width and height, lie in the region."""
        shape = np.array([self.columns, self.rows])
        column, row = np.clip(np.floor(places * shape), 0, shape - 1).T
        return row * self.columns + column == self.cell
