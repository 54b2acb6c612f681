"""The references of one set in one channel, χ in the paper, and the search that is built on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches
from nbnn_cli.core.settings import IndexSettings
from nbnn_cli.search.backends import backend_class
from nbnn_cli.search.embedding import embedded
from nbnn_cli.search.ivf import IvfSearch
from nbnn_cli.search.tuning import Quality, tuned_quality
from nbnn_cli.search.vectors import Searcher, State, Vectors


@dataclass(frozen=True)
class References:
    """Descriptors as they are stored, and where each came from."""

    vectors: NDArray[Any]
    photo: NDArray[np.int32]
    """The row in the index's photo table."""
    xy: NDArray[np.float32]
    scale: NDArray[np.float32]

    @classmethod
    def of(cls, kind: DescriptorKind, photos: Sequence[int], parts: Sequence[Patches]) -> Self:
        joined = Patches.joined([Patches.none(kind), *parts])
        owners = np.repeat(np.array(photos, np.int32), [len(part) for part in parts])
        return cls(joined.vectors, owners, joined.xy, joined.scale)

    def __getitem__(self, rows: NDArray[Any]) -> "References":
        return References(self.vectors[rows], self.photo[rows], self.xy[rows], self.scale[rows])

    def embedded(self, axes: Axes, channel: Channel, sizes: NDArray[Any], groups: NDArray[Any]) -> Vectors:
        """`sizes` and `groups` have a row for each photo of the index."""
        return embedded(axes, channel, self.vectors, self.xy, sizes[self.photo], groups[self.photo])


@dataclass(frozen=True)
class SetSummary:
    """The statistics of a reference set, which can be read without loading its descriptors."""

    backend: str
    references: int
    bytes: int
    quality: Quality
    thinning: float
    """γ: with a share f of the set's photos taken out, distances to it grow about as (1 - f) to the -γ."""


@dataclass(frozen=True)
class BuiltSet:
    """References, and what a backend needs to search them."""

    references: References
    backend: str
    state: State
    quality: Quality = field(default_factory=Quality)
    thinning: float = 0.0

    @property
    def summary(self) -> SetSummary:
        size = sum(array.nbytes for array in (*vars(self.references).values(), *self.state.values()))
        return SetSummary(self.backend, len(self.references.vectors), size, self.quality, self.thinning)


def built_set(
    references: References,
    vectors: Vectors,
    backend_name: str,
    sample: Vectors,
    settings: IndexSettings,
    jobs: int,
    earlier: BuiltSet | None,
) -> BuiltSet:
    """Build a backend, and find the least effort at which it reaches the recall on the sample's queries.

    `earlier` is the same set before an update. Its search is kept where that is sound.
    """
    backend = backend_class(backend_name)
    if earlier and earlier.backend == backend_name and (state := _kept_state(earlier, references, vectors)):
        searcher, quality = backend(vectors, state), earlier.quality
    else:
        state = backend.build(vectors, settings.seed, jobs)
        searcher = backend(vectors, state)
        quality = tuned_quality(searcher, vectors, sample, settings.local + 1, settings.recall)
    thinning = _thinning(searcher, quality.effort, vectors, sample)
    return BuiltSet(references, backend_name, state, quality, thinning)


def _kept_state(earlier: BuiltSet, references: References, vectors: Vectors) -> State | None:
    if np.array_equal(earlier.references.vectors, references.vectors):
        return earlier.state
    return IvfSearch.refilled(earlier.state, vectors) if earlier.backend == "ivf" else None


def _thinning(searcher: Searcher, effort: int, references: Vectors, sample: Vectors) -> float:
    """Estimate `SetSummary.thinning`, from how far the second nearest group is beyond the nearest.

    Removing one group of n changes the match of one query in n, which then uses the next nearest group.
    The queries must come from outside the set. Local NBNN's one set holds all photos, so it gets 0.
    """
    outside = sample[~np.isin(sample.groups, references.groups)]
    if not len(outside) or len(np.unique(references.groups)) < 2:
        return 0.0
    nearest = searcher.nearest(outside, 1, effort)
    next_nearest = searcher.nearest(replace(outside, groups=references.groups[nearest.rows[:, 0]]), 1, effort)
    return max(0.0, float(next_nearest.distances.mean() / max(nearest.distances.mean(), 1)) - 1)
