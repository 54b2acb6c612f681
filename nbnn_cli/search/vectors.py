"""What goes into a search and what comes out.

Every search works on integers, so its distances are exact: they do not depend on the CPU, the number of
threads, or how the queries were batched.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

NOT_FOUND = 1 << 30
"""The distance of a neighbour that does not exist. Its row is -1."""

NO_GROUP = -1
"""The group of a query that may match every reference. The groups of references are never negative."""


@dataclass(frozen=True)
class Vectors:
    """Queries or references. A query never matches a reference of its own group."""

    values: NDArray[Any]
    """(vectors, dimensions): uint8, or int16 for descriptors that may be negative."""
    groups: NDArray[np.int32]
    places: NDArray[np.int16] | None = None
    """(vectors, 2): two more coordinates, for the position term."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Vectors":
        return Vectors(
            self.values[rows], self.groups[rows], None if self.places is None else self.places[rows]
        )

    @classmethod
    def joined(cls, parts: Sequence["Vectors"]) -> Self:
        places = [part.places for part in parts if part.places is not None]
        return cls(
            np.concatenate([part.values for part in parts]),
            np.concatenate([part.groups for part in parts]),
            np.concatenate(places) if places else None,
        )

    def ungrouped(self) -> "Vectors":
        """The same vectors, as queries that may match anything."""
        return Vectors(self.values, np.full(len(self), NO_GROUP, np.int32), self.places)

    def coordinates(self, dtype: type) -> NDArray[Any]:
        """The values and the places side by side."""
        columns = [self.values] if self.places is None else [self.values, self.places]
        return np.concatenate(columns, axis=1, dtype=dtype)


class Neighbours(NamedTuple):
    """The result of a search: two arrays of shape (queries, k), nearest first."""

    distances: NDArray[np.int32]
    """Squared Euclidean distances."""
    rows: NDArray[np.int32]
    """Which reference matched."""

    @classmethod
    def none(cls, queries: int, k: int) -> Self:
        return cls(np.full((queries, k), NOT_FOUND, np.int32), np.full((queries, k), -1, np.int32))

    def merged(self, other: "Neighbours") -> "Neighbours":
        """The k nearest of both. On a tie, the neighbour of `self` comes first."""
        distances, rows = (np.hstack(pair) for pair in zip(self, other, strict=True))
        order = np.argsort(distances, axis=1, kind="stable")[:, : self.rows.shape[1]]
        return Neighbours(np.take_along_axis(distances, order, 1), np.take_along_axis(rows, order, 1))

    def assign(self, queries: NDArray[Any], found: "Neighbours") -> None:
        self.distances[queries], self.rows[queries] = found


State = dict[str, NDArray[Any]]
"""What a backend has built, as arrays that a file can hold."""


class Searcher(Protocol):
    """A backend. Several threads may call `nearest` at once."""

    efforts: Sequence[int]
    """The settings of its quality, from the fastest to the most exact. Empty if it is always exact."""

    @staticmethod
    def build(references: Vectors, seed: int, jobs: int) -> State: ...

    def __init__(self, references: Vectors, state: State) -> None:
        """Raises ValueError if the state cannot be that of these references."""

    def nearest(self, queries: Vectors, k: int, effort: int) -> Neighbours: ...
