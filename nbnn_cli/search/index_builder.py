"""Gathering the training photos' patches into reference sets, one at a time."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from nbnn_cli.core.axes import OBJECT, WHOLE_PHOTOS, Axes
from nbnn_cli.core.descriptors import Channel, Patches
from nbnn_cli.core.photos import Photo, group_numbers
from nbnn_cli.core.settings import IndexSettings
from nbnn_cli.search.backends import MEAN
from nbnn_cli.search.embedding import embedded_photos, in_region, photo_sizes
from nbnn_cli.search.reference_sets import BuiltSearch, References, build_search
from nbnn_cli.search.tuning import Quality
from nbnn_cli.search.vectors import Vectors

# The queries on which approximate searches are tuned: enough to know a recall to about a point.
_SAMPLE_QUERIES = 1000
_SAMPLE_PHOTOS = 100


class IndexBuilder:
    """Several threads may build at once."""

    def __init__(
        self,
        photos: Sequence[Photo],
        patches_of: Callable[[int, str], Patches],
        axes: Axes,
        settings: IndexSettings,
    ) -> None:
        """`patches_of` takes a position in `photos` and the name of a descriptor kind."""
        self._photos, self._patches_of, self._axes, self._settings = photos, patches_of, axes, settings
        self._sizes, self._groups = photo_sizes(photos), group_numbers(photos)
        self._samples = {channel: self._sample(channel) for channel in axes.channels}

    def build(self, set_number: int, channel_number: int, jobs: int) -> tuple[References, BuiltSearch]:
        channel = self._axes.channels[channel_number]
        references = self._references(set_number, channel)
        if self._axes.by_mean(channel):
            return references, BuiltSearch(MEAN, {}, Quality(), 0.0)
        vectors = references.embedded(self._axes, channel, self._sizes, self._groups)
        dtype, k = self._axes.kind_of(channel).dtype, self._axes.local + 1
        return references, build_search(vectors, self._samples[channel], dtype, k, self._settings, jobs)

    def _references(self, set_number: int, channel: Channel) -> References:
        (label, part), kind = self._axes.sets[set_number], self._axes.kind_of(channel)
        merged = self._axes.is_merged(channel)
        rows = [row for row, photo in enumerate(self._photos) if merged or photo.label == label]
        parts = [self._patches(row, channel) for row in rows]
        # A descriptor of the whole photo shows both the object and its surroundings.
        if part != WHOLE_PHOTOS and not kind.whole_image:
            parts = [patches[patches.on_object == (part == OBJECT)] for patches in parts]
        return References.of(kind, rows, parts)

    def _patches(self, row: int, channel: Channel) -> Patches:
        return in_region(self._patches_of(row, channel.descriptor), self._photos[row], channel)

    def _sample(self, channel: Channel) -> Vectors:
        """Queries like those to come: from photos of all classes, each kept from its own group."""
        random = np.random.default_rng(self._settings.seed)
        rows = np.sort(random.permutation(len(self._photos))[:_SAMPLE_PHOTOS])
        each = math.ceil(_SAMPLE_QUERIES / len(rows))
        whole = (self._patches(row, channel) for row in rows)
        parts = [patches[random.permutation(len(patches))[:each]] for patches in whole]
        return embedded_photos(
            self._axes, channel, parts, [self._photos[row] for row in rows], self._groups[rows]
        )
