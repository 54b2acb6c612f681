"""A trained model as a value: `fit` makes one, `update` makes another, and it decides and explains."""

import functools
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.core.photos import BACKGROUND, Photo, class_names
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings, IndexSettings, LearnSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.locating.grids import Grid
from nbnn_cli.model.changes import Changes, Entry, TrainingPhoto, kept_priors, merged
from nbnn_cli.model.classes import require_priors
from nbnn_cli.model.copies import duplicates, group_copies
from nbnn_cli.model.decisions import decide
from nbnn_cli.model.detection import detected
from nbnn_cli.model.explanations import Explanation, explanation_of
from nbnn_cli.model.index import Index, built_sets, plan_index, slots_of
from nbnn_cli.model.leave_one_out import Earlier, LeaveOneOut
from nbnn_cli.model.measured import Measured, MeasuredPhoto
from nbnn_cli.model.novelty import learn_with_novelty
from nbnn_cli.model.object_classes import annotated_classes
from nbnn_cli.model.one_class import with_all_patches
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.teaching import Learned, learns_detectors
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.search.embedding import in_region
from nbnn_cli.search.index_builder import IndexBuilder
from nbnn_cli.search.sketches import sketch_of_thumbnail

Batches = Callable[[range], Generator[Sequence[MeasuredPhoto], None, None]]
Runner = Callable[[Index, Batches], list[MeasuredPhoto]]
"""Runs the search of all an index's photos. `train` passes one that saves its progress."""


def run_in_memory(index: Index, batches: Batches) -> list[MeasuredPhoto]:
    rows: list[MeasuredPhoto] = []
    with progress("Searching", len(index.photos)) as bar:
        for batch in batches(range(len(index.photos))):
            rows += batch
            bar.update(len(batch))
    return rows


@dataclass(frozen=True)
class Work:
    """How a model is made. None of it changes the result."""

    name: str
    """What messages call the photos and the model."""
    jobs: int | None = None
    runner: Runner = run_in_memory


@dataclass(frozen=True)
class TrainedModel:
    index: Index
    measured: Measured | None
    """The leave-one-out distances that the weights came from. Detectors and format version 1 have none."""
    learned: Learned
    thumbnails: Sequence[bytes]
    """A small JPEG file per photo of the index, or none at all."""
    origin: Mapping[str, Any]
    """The settings by which the photos were chosen and described, as JSON values."""
    network: NetworkWeights | None = None
    """Without it, a network is read from its checkpoint."""

    @classmethod
    def fit(
        cls,
        photos: Sequence[TrainingPhoto],
        kinds: Sequence[DescriptorKind],
        index_settings: IndexSettings,
        learn_settings: LearnSettings,
        origin: Mapping[str, Any],
        work: Work,
    ) -> Self:
        """Index the photos, measure each against the others, and learn the weights from that."""
        return cls._taught(merged({}, photos), kinds, index_settings, learn_settings, origin, work)

    def update(
        self, added: Sequence[TrainingPhoto], changes: Changes, work: Work, priors: str | None = None
    ) -> Self:
        """The model that `fit` would give on the photos that are kept and those that are added."""
        names, entries = changes.class_names(self.index), merged(changes.kept_photos(self.index), added)
        labels = class_names(entry.photo for entry in entries)
        objects = tuple(names[name] for name in self.axes.objects if names.get(name) in labels)
        objects += tuple(
            name for name in annotated_classes(each.photo for each in added) if name not in objects
        )
        if self.axes.objects and not objects:
            raise NbnnError(f"{self.index.name} would have no object left to find. Train a new model.")
        if len(labels) > 1 and self.learned.record.get("thinned"):
            entries = with_all_patches(entries, self.index, self.thumbnails, self.extractor(), work.jobs)
        settings = self.learned.settings
        priors = priors or kept_priors(settings.priors, self.axes.classes, names, [*labels, BACKGROUND])
        index_settings, settings = (
            replace(self.index.settings, objects=objects),
            replace(settings, priors=priors),
        )
        return self._taught(
            entries, self.axes.kinds, index_settings, settings, self.origin, work, self, names
        )

    @classmethod
    def _taught(
        cls,
        entries: Sequence[Entry],
        kinds: Sequence[DescriptorKind],
        index_settings: IndexSettings,
        learn_settings: LearnSettings,
        origin: Mapping[str, Any],
        work: Work,
        before: "TrainedModel | None" = None,
        names: Mapping[str, str] | None = None,
    ) -> Self:
        """`before` is the model that is being updated, and `names` the new names of its classes."""
        axes, taken = plan_index([entry.photo for entry in entries], kinds, index_settings, work.name)
        require_priors(learn_settings.priors, axes.classes)
        entries, photos = [entries[row] for row in taken], list(taken.values())
        held = before.thumbnails if before else ()
        thumbnails = [
            given.thumbnail if given else held[row] if held and row is not None else b""
            for _, row, given in entries
        ]
        if index_settings.group_copies is not False:
            photos = group_copies(list(map(_sketched, photos, thumbnails)))
        earlier = before._earlier(entries, names or {}) if before else None
        if earlier and axes.one_class:  # It keeps other patches each time, so no earlier distance holds.
            earlier = replace(earlier, measurements=())

        def patches_of(row: int, number: int) -> Patches:
            photo, held_row, given = entries[row]
            if given:
                return in_region(
                    given.described[axes.channels[number].descriptor], photo, axes.channels[number]
                )
            assert before is not None and held_row is not None
            return before.index.patches(held_row, number)

        with single_threaded_blas():
            builder = IndexBuilder(photos, patches_of, axes, index_settings)
            sets = dict(
                built_sets(builder, slots_of(axes), earlier.built_sets() if earlier else {}, work.jobs)
            )
            index = Index.of(work.name, axes, index_settings, photos, sets)
            searches, runner = Searches(index, math.inf, work.jobs), work.runner
            if detects := learns_detectors(axes, learn_settings):
                searches, runner = searches.for_detectors(), run_in_memory
            rows = runner(index, LeaveOneOut(searches, patches_of, earlier, work.jobs).batches)
            measured = Measured.of(index, rows)
            learned = learn_with_novelty(measured, learn_settings, work.name, work.jobs)
            learned.record.update(
                duplicates=duplicates(photos), copies_grouped=any(each.copy_of for each in photos)
            )
        if axes.one_class:
            held_patches = sum(each.references for each in index.summaries.values())
            was_thinned = before is not None and before.learned.record.get("thinned", False)
            learned.record["thinned"] = was_thinned or held_patches < int(measured.distances.counts.sum())
        return cls(
            index,
            None if detects else measured,
            learned,
            thumbnails if all(thumbnails) else (),
            origin,
            before.network if before else None,
        )

    def _earlier(self, entries: Sequence[Entry], names: Mapping[str, str]) -> Earlier:
        known = self.measured.measurements if self.measured else ()
        return Earlier(
            self.index,
            known if known and known[0].points else (),
            {row: entry.held_row for row, entry in enumerate(entries) if entry.held_row is not None},
            {old._replace(label=names[old.label]): old for old in self.axes.sets if old.label in names},
        )

    @property
    def axes(self) -> Axes:
        return self.index.axes

    def extractor(self, deep_model: str | None = None) -> Extractor:
        """What describes photos as this model's were. `deep_model` is where its network has moved."""
        extractor = Extractor.like(self.axes.kinds, self.index.name, deep_model, self.network)
        advice = "Train the model again, or give --deep-model the network that it was trained with."
        self.index.require_kinds(extractor.kinds, "This installation", advice)
        return extractor

    def decide(
        self, batch: Sequence[tuple[Photo, Described]], searches: Searches, settings: DetectSettings
    ) -> list[Prediction]:
        """Label described photos. `searches` is this model's index, opened once for all batches."""
        if self.learned.weights.detectors:
            searches = searches.for_detectors()
        return [
            decide(photo, found, self.axes, self.learned.weights, settings, photo.digest in self._digests)
            for (photo, _), found in zip(batch, searches.measure(batch), strict=True)
        ]

    def detected_in(self, row: int) -> Prediction:
        """What the model's detectors find in one of its own photos."""
        assert self.axes.token_channel is not None
        patches = self.index.patches(row, self.axes.token_channel)
        grid = Grid.of(self.index.photos[row], patches.vectors, patches.xy)
        return detected(grid, self.axes, self.learned.weights, DetectSettings(all_objects=True))

    def explain(self, prediction: Prediction, described: Described, searches: Searches) -> Explanation:
        """Why a photo got its label: its patches are searched again, and this time the matches are kept."""
        [found] = searches.measure([(prediction.photo, described)], keep_points=True)
        return explanation_of(prediction, described, found, self.learned.weights, searches)

    @functools.cached_property
    def _digests(self) -> set[str]:
        return {photo.digest for photo in self.index.photos}


def _sketched(photo: Photo, thumbnail: bytes) -> Photo:
    return photo if photo.sketch or not thumbnail else replace(photo, sketch=sketch_of_thumbnail(thumbnail))
