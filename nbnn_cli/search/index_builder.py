"""Gathering the training photos' patches into reference sets, one at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.axes import OBJECT, WHOLE_PHOTOS, Axes, ReferenceSet
from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.photos import Photo, group_numbers
from nbnn_cli.core.settings import IndexSettings
from nbnn_cli.search.backends import MEAN, chosen_backend
from nbnn_cli.search.covering import covering_rows
from nbnn_cli.search.embedding import embedded_photos, photo_sizes
from nbnn_cli.search.reference_sets import BuiltSet, References, built_set
from nbnn_cli.search.vectors import Vectors
from nbnn_cli.search.whitening import WHITENING, Matrices, folds_of, whitened, whitening_of

# The queries on which approximate searches are tuned: enough to know a recall to about a point.
_SAMPLE_QUERIES = 1000
_SAMPLE_PHOTOS = 100

PatchesOf = Callable[[int, int], Patches]
"""Gives the patches of a photo in a channel, from the photo's row and the channel's number."""


class IndexBuilder:
    """Builds the reference set and the search of each class in each channel. Thread-safe."""

    def __init__(
        self, photos: Sequence[Photo], patches_of: PatchesOf, axes: Axes, settings: IndexSettings
    ) -> None:
        self._photos, self._patches_of, self._axes, self._settings = photos, patches_of, axes, settings
        self._sizes, self._groups = photo_sizes(photos), group_numbers(photos)
        self._samples = [self._sample(number) for number in range(len(axes.channels))]

    def build(
        self, members: ReferenceSet, number: int, jobs: int, earlier: BuiltSet | None = None
    ) -> BuiltSet:
        """One set in the channel `number`. `earlier` is the same set before an update."""
        channel, references = self._axes.channels[number], self._references(members, number)
        if self._axes.by_mean(channel):
            return BuiltSet(references, MEAN, {})
        settings, dtype = self._settings, self._axes.kind_of(channel).searched_as
        vectors = references.embedded(self._axes, channel, self._sizes, self._groups)
        matrices, sample = None, self._samples[number]
        if self._axes.one_class and not (kind := self._axes.kind_of(channel)).whole_image:
            if kind.recipe.get("deep_flaws"):
                matrices = self._whitening(vectors, references, earlier)
                vectors, sample = whitened(vectors, matrices[0]), whitened(sample, matrices[0])
            kept = covering_rows(vectors, references.photo, len(earlier.references.photo) if earlier else 0)
            references, vectors = references[kept], vectors[kept]
        backend = chosen_backend(settings.backend, len(vectors), dtype, settings.recall)
        built = built_set(references, vectors, backend, sample, settings, jobs, earlier)
        state = {name: array for name, array in built.state.items() if name != WHITENING}
        return replace(built, state=state if matrices is None else state | {WHITENING: matrices})

    def _whitening(self, vectors: Vectors, references: References, earlier: BuiltSet | None) -> Matrices:
        counts, folds = (
            np.unique(references.photo, return_counts=True)[1],
            folds_of(self._photos, self._groups),
        )
        if earlier is None or len(vectors) >= 0.9 * counts.max() * len(counts):  # No photo has been thinned.
            return whitening_of(vectors, folds)
        share_old = len(np.unique(earlier.references.photo)) / len(counts)
        return whitening_of(vectors, folds, earlier.state.get(WHITENING), max(0, 1 - share_old))

    def _references(self, members: ReferenceSet, number: int) -> References:
        channel = self._axes.channels[number]
        kind, merged = self._axes.kind_of(channel), self._axes.is_merged(channel)
        rows = [row for row, photo in enumerate(self._photos) if merged or photo.label == members.label]
        if members.label in self._axes.objects:
            rows = [row for row in rows if bool(self._photos[row].objects) == (members.part != WHOLE_PHOTOS)]
        parts = [self._patches_of(row, number) for row in rows]
        # A descriptor of the whole photo shows both the object and its surroundings.
        if members.part != WHOLE_PHOTOS and not kind.whole_image:
            parts = [patches[patches.on_object == (members.part == OBJECT)] for patches in parts]
        return References.of(kind, rows, parts)

    def _sample(self, number: int) -> Vectors:
        """Sample queries for tuning, from photos of all classes. None may match its own group."""
        random = np.random.default_rng(self._settings.seed)
        rows = np.sort(random.permutation(len(self._photos))[:_SAMPLE_PHOTOS])
        each = math.ceil(_SAMPLE_QUERIES / len(rows))
        whole = (self._patches_of(row, number) for row in rows)
        parts = [patches[random.permutation(len(patches))[:each]] for patches in whole]
        photos = [self._photos[row] for row in rows]
        return embedded_photos(self._axes, self._axes.channels[number], parts, photos, self._groups[rows])
