"""An immutable trained model: an index of photos, and one head. `fit` and `update` each return a new one.

Fitting calls the steps of the stages in turn: `plan_index`, `Measurer` and `learn_head`.
"""

import functools
import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches
from nbnn_cli.core.distances import Measured, MeasuredPhoto
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.network_weights import NetworkWeights
from nbnn_cli.core.photos import BACKGROUND, Photo, class_names
from nbnn_cli.core.settings import IndexSettings, LearnSettings
from nbnn_cli.features.augmentation import MOST_AUGMENTED_PHOTOS
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.heads.base import Head, TrainingSet
from nbnn_cli.model.bad_examples import with_bad
from nbnn_cli.model.changes import Changes, Entry, TrainingPhoto, kept_priors, merged, with_all_patches
from nbnn_cli.model.classes import require_priors
from nbnn_cli.model.copies import Sketcher, duplicates
from nbnn_cli.model.corrections import Corrections, Earlier
from nbnn_cli.model.index import Index, IndexPlan, plan_index
from nbnn_cli.model.learned import Learned, learn_head
from nbnn_cli.model.measuring import Measurer
from nbnn_cli.model.object_classes import annotated_classes, marked
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.search.embedding import in_region
from nbnn_cli.search.image_to_class import summaries_of

_LEAST_ROOM = 512 << 20
"""A model keeps each patch's distances if they fit in this many bytes, or in as many as its references."""

Batches = Callable[[range], Generator[Sequence[MeasuredPhoto], None, None]]
Runner = Callable[[Index, Batches], list[MeasuredPhoto]]
"""Searches for all of an index's own photos. `train` passes one that saves its progress."""


def run_in_memory(index: Index, batches: Batches) -> list[MeasuredPhoto]:
    rows: list[MeasuredPhoto] = []
    with progress("Searching", len(index.photos)) as bar:
        for batch in batches(range(len(index.photos))):
            rows += batch
            bar.update(len(batch))
    return rows


@dataclass(frozen=True)
class Work:
    """Run-time options of training, none of which changes the result."""

    name: str
    """The name of the photos and the model in messages."""
    jobs: int | None = None
    runner: Runner = run_in_memory


@dataclass(frozen=True)
class TrainedModel:
    index: Index
    learned: Learned
    origin: Mapping[str, Any]
    """The settings by which the photos were chosen and described, as JSON values."""
    measured: Measured | None = None
    """Its photos' leave-one-out distances, with which an update searches only what has changed."""
    thumbnails: Sequence[bytes] = ()
    """A small JPEG file per photo of the index, or none at all."""
    network: NetworkWeights | None = None
    """Without it, a network is read from its checkpoint."""
    bad: Sequence[TrainingPhoto] = ()
    """The examples of defects that set the threshold of a model of one class."""

    @classmethod
    def joined(
        cls, index: Index, measured: Measured | None, learned: Learned, origin: Mapping[str, Any]
    ) -> Self:
        """Assemble a model from the results of the three steps. `measured` are the index's own photos."""
        references = sum(each.references for each in index.summaries.values())
        record = replace(
            learned.record,
            duplicates=duplicates(index.photos),
            copies_grouped=any(photo.copy_of for photo in index.photos),
            thinned=index.axes.one_class
            and (measured is None or references < int(measured.distances.counts.sum())),
        )
        return cls(index, replace(learned, record=record), origin, measured)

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
        """Index the photos, measure each against the others, and learn a head from that."""
        return cls._fitted(merged({}, photos), kinds, index_settings, learn_settings, origin, work)

    def update(
        self,
        added: Sequence[TrainingPhoto],
        changes: Changes,
        work: Work,
        priors: str | None = None,
        sketched: Sketcher = list,
    ) -> Self:
        """Fit a new model on the kept and the added photos, reusing this one's searches and choices."""
        names, entries = changes.class_names(self.index), merged(changes.kept_photos(self.index), added)
        labels, record = class_names(entry.photo for entry in entries), self.learned.record
        shown = {*labels, *annotated_classes(entry.photo for entry in entries)}
        objects = tuple(names[name] for name in self.axes.objects if names.get(name) in shown)
        objects += tuple(
            name for name in annotated_classes(each.photo for each in added) if name not in objects
        )
        if self.axes.objects and not objects:
            raise NbnnError(f"{self.index.name} would have no object left to find. Train a new model.")
        if record.thinned and len(labels) > 1:
            entries = with_all_patches(entries, added, self.index.name)
        priors = priors or kept_priors(
            self.learned.settings.priors, self.axes.classes, names, [*labels, *objects, BACKGROUND]
        )
        settings = (
            replace(self.index.settings, objects=objects),
            replace(self.learned.settings, priors=priors),
        )
        masks = list(self.mask_classes(names))
        origin = {**self.origin, "mask_classes": masks} if masks else self.origin
        model = self._fitted(entries, self.axes.kinds, *settings, origin, work, self, names, sketched)
        if record.thinned and len(labels) == 1:
            record = replace(model.learned.record, thinned=True)
            model = replace(model, learned=replace(model.learned, record=record))
        return with_bad(replace(model, network=self.network), self.bad, work.jobs)

    @classmethod
    def _fitted(
        cls,
        entries: Sequence[Entry],
        kinds: Sequence[DescriptorKind],
        index_settings: IndexSettings,
        learn_settings: LearnSettings,
        origin: Mapping[str, Any],
        work: Work,
        before: "TrainedModel | None" = None,
        names: Mapping[str, str] | None = None,
        sketched: Sketcher = list,
    ) -> Self:
        """`before` is the model that is being updated, and `names` the new names of its classes."""

        @functools.lru_cache(None if before else 0)  # Several steps ask for a held photo's patches.
        def patches(row: int, channel: Channel) -> Patches:
            photo, held_row, given = entries[row]
            if given:
                return in_region(given.described[channel.descriptor], photo, channel)
            assert before is not None and held_row is not None
            own = before.index.patches(held_row, before.axes.channels.index(channel))
            return own if before.index.photos[held_row].label in (names or {}) else marked(photo, own)

        def held_summaries(row: int | None) -> NDArray[np.float16] | None:
            return before._summaries(row) if before else None

        with single_threaded_blas():
            held = {row for row, entry in enumerate(entries) if not entry.given}
            plan = plan_index(
                [each.photo for each in entries], patches, kinds, index_settings, work.name, held, sketched
            )
            require_priors(learn_settings.priors, plan.axes.classes)
            taken, old = [entries[row] for row in plan.rows], before.thumbnails if before else ()
            thumbnails = [
                given.thumbnail if given else old[row] if old and row is not None else b""
                for _, row, given in taken
            ]
            if not all(thumbnails):  # Sketches are tiny thumbnails, so drop them too.
                plan = replace(plan, photos=[replace(each, sketch=b"") for each in plan.photos])
                thumbnails = []
            earlier = before._earlier(taken, names or {}, plan.axes) if before else None
            index = plan.index(work.name, work.jobs, earlier.built_sets() if earlier else None)
            summaries = [
                summaries_of(plan.axes, given.described) if given else held_summaries(row)
                for _, row, given in taken
            ]
            training = _training_set(plan, index, summaries, earlier, work)
            if before:
                is_new = not set(plan.axes.classes) <= set((names or {}).values())
                training = training._replace(earlier=before.head, has_new_classes=is_new)
            learned = learn_head(training, learn_settings)
            measured = training.search() if learned.head.learns_from_distances else None
        return replace(cls.joined(index, measured, learned, origin), thumbnails=thumbnails)

    def _earlier(self, entries: Sequence[Entry], names: Mapping[str, str], axes: Axes) -> Earlier:
        # An index of one class selects its patches anew each time, so earlier distances are invalid.
        known = self.measured.measurements if self.measured and not axes.one_class else ()
        return Earlier(
            self.index,
            known if known and known[0].points else (),
            {row: entry.held_row for row, entry in enumerate(entries) if entry.held_row is not None},
            {old._replace(label=names[old.label]): old for old in self.axes.sets if old.label in names},
        )

    def _summaries(self, row: int | None) -> NDArray[np.float16] | None:
        return self.measured.measurements[row].summaries if self.measured and row is not None else None

    def augments(self, added: int) -> bool:
        """Whether an update of `added` photos should describe their augmented views too."""
        held = len(self.index.photos)
        has_views = all(each is not None and len(each) > 1 for each in map(self._summaries, range(held)))
        return has_views and max(added, held) <= MOST_AUGMENTED_PHOTOS

    def mask_classes(self, names: Mapping[str, str] | None = None) -> tuple[str, ...]:
        """The values of --mask-class that it was trained with, under the classes' new `names`, if any."""
        pairs = (each.rpartition("=") for each in self.origin.get("mask_classes", ()))
        return tuple(f"{(names or {}).get(name, name)}={colour}" for name, _, colour in pairs)

    def held_digests(self, changes: Changes) -> set[str]:
        """The digests of the photos whose patches the model has, and which an update need not describe."""
        kept = changes.kept_photos(self.index).values()
        return set() if self.learned.record.thinned else {photo.digest for photo in kept}

    def with_photos(self, change: Callable[[Photo], Photo]) -> Self:
        """The model with each row of its photo table changed."""
        photos = list(map(change, self.index.photos))
        measured = self.measured and replace(self.measured, photos=photos)
        return replace(self, index=replace(self.index, photos=photos), measured=measured)

    @property
    def axes(self) -> Axes:
        return self.index.axes

    @property
    def head(self) -> Head:
        return self.learned.head

    @functools.cached_property
    def digests(self) -> frozenset[str]:
        """The digests of the training photos."""
        return self.learned.record.digests | {photo.digest for photo in self.index.photos}

    def extractor(self, deep_model: str | None = None) -> Extractor:
        """An extractor with this model's settings. `deep_model` is the network's new path, if it moved."""
        extractor = Extractor.like(self.axes.kinds, self.index.name, deep_model, self.network)
        advice = "Train the model again, or give --deep-model the network that it was trained with."
        self.index.require_kinds(extractor.kinds, "This installation", advice)
        return extractor


def _training_set(
    plan: IndexPlan,
    index: Index,
    summaries: Sequence[NDArray[np.float16] | None],
    earlier: Earlier | None,
    work: Work,
) -> TrainingSet:
    """The index's own photos as a training set. The search runs only when the head asks for it."""
    axes, sets, searches = index.axes, index.summaries.values(), Searches(index, math.inf, work.jobs)
    point_bytes = 4 * len(axes.sets) * sum(each.references for each in sets)
    keep_points = axes.keeps_points or point_bytes <= max(_LEAST_ROOM, sum(each.bytes for each in sets))

    @functools.cache
    def search(channels: tuple[int, ...] | None = None) -> Measured:
        is_whole = channels is None
        corrections = None
        if is_whole and earlier and earlier.measurements:
            corrections = Corrections(searches, earlier, work.jobs)
        measurer = Measurer(
            searches,
            index.photos,
            plan.patches,
            searches.groups,
            summaries.__getitem__,
            keep_points,
            corrections,
        )
        batches = functools.partial(measurer.batches, jobs=work.jobs, channels=channels)
        rows = (work.runner if is_whole else run_in_memory)(index, batches)
        numbers = list(range(len(axes.channels)) if channels is None else channels)
        return Measured.of(axes.in_channels(numbers), index.thinning()[:, numbers], rows)

    return TrainingSet(
        work.name, axes, index.photos, lambda row: dict(enumerate(plan.patches(row))), search, work.jobs
    )
