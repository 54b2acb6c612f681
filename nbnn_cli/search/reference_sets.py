"""The references of one set in one channel, χ in the paper, and the search that is built on them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches
from nbnn_cli.core.settings import IndexSettings
from nbnn_cli.search.backends import backend_class, chosen_backend
from nbnn_cli.search.embedding import embedded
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

    def embedded(self, axes: Axes, channel: Channel, sizes: NDArray[Any], groups: NDArray[Any]) -> Vectors:
        """`sizes` and `groups` have a row for each photo of the index."""
        return embedded(axes, channel, self.vectors, self.xy, sizes[self.photo], groups[self.photo])


@dataclass(frozen=True)
class BuiltSearch:
    backend: str
    state: State
    quality: Quality
    thinning: float
    """γ: with a share f of the set's photos taken out, distances to it grow about as (1 - f) to the -γ."""


def build_search(
    references: Vectors, sample: Vectors, dtype: str, k: int, settings: IndexSettings, jobs: int
) -> BuiltSearch:
    """Build a backend, and find the least effort at which it reaches the recall on the sample's queries."""
    name = chosen_backend(settings.backend, len(references), dtype, settings.recall)
    backend = backend_class(name)
    state = backend.build(references, settings.seed, jobs)
    searcher = backend(references, state)
    quality = tuned_quality(searcher, references, sample, k, settings.recall)
    return BuiltSearch(name, state, quality, _thinning(searcher, quality.effort, references, sample))


def _thinning(searcher: Searcher, effort: int, references: Vectors, sample: Vectors) -> float:
    """Taking out one group of n matters to one query in n, which then falls back on the next nearest group.

    Only photos outside the set can show this. Local NBNN's one set has them all, and gets 0.
    """
    outside = sample[~np.isin(sample.groups, references.groups)]
    if not len(outside) or len(np.unique(references.groups)) < 2:
        return 0.0
    nearest = searcher.nearest(outside, 1, effort)
    next_nearest = searcher.nearest(replace(outside, groups=references.groups[nearest.rows[:, 0]]), 1, effort)
    return max(0.0, float(next_nearest.distances.mean() / max(nearest.distances.mean(), 1)) - 1)
