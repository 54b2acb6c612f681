"""The head that detects and counts objects with one detector per class, and labels a photo by what it finds.

The detectors work directly on the grid of patch tokens. The nearest-neighbour search runs only on the other
channels, and only to compute the photo's novelty.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import MEAN, SURROUNDINGS, Axes
from nbnn_cli.core.descriptors import Patches, unit_rows
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, group_numbers
from nbnn_cli.core.predictions import Detection, FoundObject, Prediction
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.heads.base import Head, Query, TrainingSet
from nbnn_cli.heads.evidence import Evidence, PatchScores, shown_object
from nbnn_cli.heads.objects.detector import Detector
from nbnn_cli.heads.objects.fit import AnyDetector, Fitted, fit_detector
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Grid, non_maximum_suppression
from nbnn_cli.heads.objects.weak_detector import WeakDetector, WeakScan
from nbnn_cli.heads.record import Record, doubtful_labels, object_sentences
from nbnn_cli.heads.stored import Stored
from nbnn_cli.heads.strangers import Strangers, Tokens, summed_by_method
from nbnn_cli.learning.logistic import chance, odds_of
from nbnn_cli.learning.priors import prior_energies
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.folds import stratified_folds
from nbnn_cli.scoring.localisation import true_class
from nbnn_cli.scoring.novelty_metrics import NOVELTY_KEYS

LEARNER = "token detector"

_NMS_ACROSS_CLASSES = 0.7
"""Counted boxes with at least this IoU show the same object, which is counted only for the higher score."""
_MOST_COUNTED = 2**16 - 1
"""The most objects counted in one photo, so that a 16-bit mask can number them."""


@dataclass(frozen=True, eq=False)
class ObjectDetector(Head):
    """Finds, scores and counts the objects of each class in `axes.objects`."""

    detectors: tuple[AnyDetector, ...]
    """One per object class."""
    bias: NDArray[np.float64]
    """(classes,): what the priors add to the energies."""
    temperature: float | None = field(default=1.0, kw_only=True)
    novelty: Strangers | None = field(default=None, kw_only=True)

    name = "objects"
    learns_from_distances = False

    @classmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        return (
            bool(training.photos)
            and training.axes.token_channel in training.patches(0)
            and settings.method != "paper"
        )

    @classmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        axes = training.axes
        grids = [
            _grid(axes, replace(photo, label=axes.class_of(photo.label)), training.patches(row))
            for row, photo in enumerate(training.photos)
            if photo.status == OK and axes.class_of(photo.label) in axes.classes
        ]
        photos = [grid.photo for grid in grids]
        truth, fitted = np.searchsorted(axes.classes, [photo.label for photo in photos]), {}
        with progress("Learning", len(axes.objects), "object") as bar:
            for name, each in fit_classes(grids, axes.objects, settings, training.name):
                fitted[name] = each
                bar.update()

        head = cls(axes, tuple(each.detector for each in fitted.values()), np.zeros(len(axes.classes)))
        scorable, predictions = [name for name in fitted if fitted[name].can_hold_out], []
        for grid, *held_out in zip(grids, *(each.held_out for each in fitted.values()), strict=True):
            objects = tuple(each for each in grid.photo.objects if each.label in scorable)
            # A partly annotated photo may hold unmarked objects, so it cannot be scored.
            if not grid.photo.partial and (objects or grid.photo.label in (*scorable, BACKGROUND)):
                detectors, scans = zip(*held_out, strict=True)
                label = objects[0].label if objects and grid.photo.label not in scorable else grid.photo.label
                tested = grid.with_photo(label=label, objects=objects)
                fold_head = replace(head, detectors=detectors)
                predictions.append(fold_head._decide(tested, scans, DetectSettings()))
        details = {"detectors": {name: _photo_counts(grids, name) for name in axes.objects}}
        record = Record.of(LEARNER, photos, details=details, **_held_out_findings(predictions, axes))

        measured = training.search(_searched_channels(axes))
        tokens = _novelty_tokens(
            axes, measured.distances, list(map(training.patches, range(len(training.photos))))
        )
        bias = prior_energies(settings.priors, axes.classes, truth)
        return replace(head, bias=bias, novelty=Strangers.fit(measured, tokens, training.name)), record

    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        grid = _grid(self.axes, query.photo, query.patches)
        prediction = self._decide(grid, [each.scan(grid) for each in self.detectors], settings)
        if self.novelty is None:
            return prediction
        distances = Distances.of([query.search(_searched_channels(self.axes))])
        tokens = _novelty_tokens(self.axes, distances, [query.patches])
        return replace(prediction, novelty=self.novelty.of(distances, tokens))

    def _decide(self, grid: Grid, scans: Sequence[Any], settings: DetectSettings) -> Prediction:
        """The prediction for a photo, from its scan by each detector.

        An object class's energy is minus the log-odds that it is present, and the background's is 0. The
        priors' `bias` is added to both.
        """
        classes, energy = self.axes.classes, self.bias.copy()
        each_class = list(zip(self.axes.objects, self.detectors, scans, strict=True))
        for name, detector, scanned in each_class:
            energy[classes.index(name)] -= detector.present(scanned)
        label, found = classes[energy.argmin()], {}
        for name, detector, scanned in each_class:
            present = -energy[number := classes.index(name)]
            if name == label and present <= 0 and isinstance(scanned, WeakScan):
                # Without a background class, the winner is taken to be present even if it looks unlikely.
                present = max(present, scanned.strength.item())
            found[name] = detector.objects(name, grid, scanned, present)
            if (least := settings.min_scores.get(name, settings.min_scores.get(""))) is not None:
                found[name] = with_min_score(found[name], least)
                energy[number] = self.bias[number] + odds_of(least) - odds_of(found[name][0].score)
        most = settings.max_objects if settings.all_objects and settings.max_objects > 1 else _MOST_COUNTED
        boxes = [
            each
            for rank, each in enumerate(found.get(classes[energy.argmin()], ()))
            if each.counted or (rank == 0 and not settings.min_scores)
        ]
        return self.lowest_energy(
            grid.photo,
            energy,
            boxes=tuple(Detection(each.score, *each.box) for each in boxes[: settings.max_objects]),
            windows=tuple(Detection(best.score, *best.box) for best, *_ in found.values()),
            objects=without_double_counts([each for some in found.values() for each in some], most),
        )

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        """Each patch's evidence for lying on the object, from -1 to 1."""
        axes, number, channel = self.axes, shown_object(prediction, self.axes), _grid_channel(self.axes)
        views = _grid(axes, query.photo, query.patches).views()
        odds = np.concatenate([foreground_odds(self.detectors[number].foreground, each) for each in views])
        patches = query.patches[channel]
        scores = PatchScores(patches.xy, patches.scale, 2 * chance(odds.astype(float)) - 1)
        name = axes.objects[number]
        on = np.array([each.label == name and each.part != SURROUNDINGS for each in axes.sets])
        sets = np.flatnonzero(on).tolist(), np.flatnonzero(~on).tolist()
        return Evidence(name, BACKGROUND, scores, [channel], *sets)

    def arrays(self) -> dict[str, Any]:
        arrays = {"weights/bias": self.bias, "weights@form": {"temperature": self.temperature}}
        for number, detector in enumerate(self.detectors):
            arrays |= detector.arrays(f"weights/detectors/{number}")
        return arrays | (self.novelty.arrays() if self.novelty else {})

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        dimensions = axes.kind_of(axes.channels[_grid_channel(axes)]).dimensions
        detectors = []
        for group in (f"weights/detectors/{number}" for number in range(len(axes.objects))):
            kind = Detector if f"{group}/scoring" in stored else WeakDetector
            detectors.append(kind.from_arrays(stored, group, dimensions))
        novelty = Strangers.from_arrays(
            axes.in_channels(_searched_channels(axes)), stored, axes.pooled_shape[1]
        )
        return cls(axes, tuple(detectors), stored.array("weights/bias", len(axes.classes)), novelty=novelty)

    @property
    def min_scores(self) -> dict[str, float | None]:
        return {name: each.min_score for name, each in zip(self.axes.objects, self.detectors, strict=True)}

    def headline(self, record: Record) -> list[str]:
        counts, lines = record.details["detectors"], object_sentences(record)
        if guessed := [name for name, each in counts.items() if not each["annotated"]]:
            lines.append(
                f"Without annotations, the boxes of {listed(guessed)} cannot be estimated. "
                "`nbnn train --report` shows what was taken for the object."
            )
        return lines


def fit_classes(
    grids: Sequence[Grid], names: Sequence[str], settings: LearnSettings, source: str
) -> Iterator[tuple[str, Fitted]]:
    """Yield each class's name and trained detector. All classes are cross-validated on the same folds."""
    groups = group_numbers([grid.photo for grid in grids])
    _, labels = np.unique([grid.photo.label for grid in grids], return_inverse=True)
    folds = stratified_folds(labels, groups, settings.folds, settings.seed)
    return ((name, fit_detector(grids, name, groups, folds, settings.seed, source)) for name in names)


def with_min_score(found: list[FoundObject], least: float | None) -> list[FoundObject]:
    """The candidates, counted from the score `least` instead of their detector's own.

    None changes nothing.
    """
    return found if least is None else [replace(each, counted=each.score >= least) for each in found]


def _grid_channel(axes: Axes) -> int:
    assert axes.token_channel is not None
    return axes.token_channel


def _searched_channels(axes: Axes) -> tuple[int, ...]:
    """The numbers of all channels but the grid of tokens."""
    return tuple(number for number in range(len(axes.channels)) if number != axes.token_channel)


def _grid(axes: Axes, photo: Photo, patches: Mapping[int, Patches]) -> Grid:
    if (tokens := patches.get(_grid_channel(axes))) is None:
        raise NbnnError(
            "These weights need patch tokens, which the distances lack. Run `nbnn distances` again."
        )
    return Grid.of(photo, tokens.vectors, tokens.xy)


def _novelty_tokens(axes: Axes, searched: Distances, patches: Sequence[Mapping[int, Patches]]) -> Tokens:
    """The tokens from which novelty is computed: those that the search pooled, and each grid's mean."""
    channel = _grid_channel(axes)
    others = axes.in_channels(_searched_channels(axes)).poolings
    sums = np.array([each[channel].vectors.sum(axis=0, dtype=float) for each in patches])
    pooled = [(MEAN, unit_rows(sums))]
    if searched.pooled is not None:
        pooled += zip((pooling.method for pooling in others), searched.pooled.swapaxes(0, 1), strict=True)
    width = axes.pooled_shape[1]
    return summed_by_method(
        (method, np.pad(each, [(0, 0), (0, width - each.shape[1])])) for method, each in pooled
    )


def without_double_counts(
    found: Sequence[FoundObject], most: float = _MOST_COUNTED
) -> tuple[FoundObject, ...]:
    """The candidates of all classes, best first, with each object counted in one class only.

    No more than `most` are counted.
    """
    ranked = sorted(found, key=lambda each: -each.score)
    counted = np.array([each.counted for each in ranked], bool)
    if len({each.label for each in ranked if each.counted}) > 1:
        counted[counted] = non_maximum_suppression(
            np.array([each.box for each in ranked])[counted], _NMS_ACROSS_CLASSES
        )
    counted &= np.cumsum(counted) <= most
    return tuple(replace(each, counted=own) for each, own in zip(ranked, counted.tolist(), strict=True))


def _photo_counts(grids: Sequence[Grid], name: str) -> dict[str, int]:
    """How many training photos show a class, how many of those are annotated, and how many lack it."""
    photos = sum(grid.holds(name) for grid in grids)
    annotated = sum(len(grid.boxes_of(name)) > 0 for grid in grids)
    return {"photos": photos, "annotated": annotated, "without": len(grids) - photos}


def _held_out_findings(held_out: Sequence[Prediction], axes: Axes) -> dict[str, Any]:
    """The fields of a `Record` that come from held-out predictions: the estimate and the suspect labels."""
    if not held_out:
        return {}
    truth = np.searchsorted(axes.classes, [true_class(each, axes) for each in held_out])
    chances = np.array([each.probabilities for each in held_out])
    return {
        "estimate": Evaluation.of(held_out, axes).as_json() | dict.fromkeys(NOVELTY_KEYS),
        **doubtful_labels([each.photo for each in held_out], axes.classes, truth, chances),
    }
