"""Measuring photos against an index: the step behind `nbnn distances`, and behind `train`.

No photo matches a reference of its own group, so the index's own photos get leave-one-out distances.
"""

import functools
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import MeasuredPhoto, Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.model.corrections import Corrections
from nbnn_cli.model.part_by_part import PartByPart
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.threads import slices, threaded_map


class Measurer:
    def __init__(
        self,
        searches: Searches,
        photos: Sequence[Photo],
        patches: Callable[[int], Sequence[Patches]],
        groups: NDArray[Any],
        summaries: Callable[[int], NDArray[np.float16] | None],
        keep_points: bool,
        corrections: Corrections | None = None,
    ) -> None:
        """`patches` gives those of a row in each channel. `groups` are numbered as those of `searches`."""
        self._searches, self._photos, self._patches, self._groups = searches, photos, patches, groups
        self._summaries, self._keep_points, self._corrections = summaries, keep_points, corrections
        labels = [photo.label for photo in searches.index.photos]
        self._in_class = Counter(labels)
        self._in_group = Counter(zip(labels, searches.groups.tolist(), strict=True))
        self._indexed = {photo.digest for photo in searches.index.photos}

    def batches(
        self, rows: range, jobs: int | None, channels: Sequence[int] | None = None
    ) -> Generator[list[MeasuredPhoto], None, None]:
        if self._searches.fits:
            work = functools.partial(self._measure, channels=channels)
            yield from threaded_map(work, slices(rows, self._searches.photos_per_batch), jobs)
            return
        search = PartByPart(self._searches, self._photos, self._patches, self._groups, self._keep_points)
        for some in search.batches(rows, jobs):
            yield [self._row(row, search.measurement(row)) for row in some]

    def _measure(self, rows: Sequence[int], channels: Sequence[int] | None) -> list[MeasuredPhoto]:
        patches = {row: self._patches(row) for row in rows}
        found = self._corrections.measure(patches, self._keep_points) if self._corrections else {}
        if rest := [row for row in rows if row not in found]:
            batch = [self._photos[row] for row in rest], [patches[row] for row in rest], self._groups[rest]
            found |= zip(rest, self._searches.measure(*batch, self._keep_points, channels), strict=True)
        return [self._row(row, found[row]) for row in rows]

    def _row(self, row: int, found: Measurement) -> MeasuredPhoto:
        photo, group = self._photos[row], self._groups[row]
        found = replace(found, matches=(), summaries=self._summaries(row))
        name = self._searches.index.axes.class_of(photo.label)
        left_out = self._in_group[name, group] / self._in_class[name] if self._in_class[name] else 1.0
        return MeasuredPhoto(photo, found, photo.digest in self._indexed, left_out)
