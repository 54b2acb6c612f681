"""The head of a token detector: what each class's detector finds gives a photo's objects, and its label.

It works on the grid of patch tokens itself, and searches only the other channels, for the photo's novelty.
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
from nbnn_cli.heads.base import Head, Query, TrainingSet, Wording
from nbnn_cli.heads.evidence import Evidence, PatchScores, shown_object
from nbnn_cli.heads.objects.detector import Detector
from nbnn_cli.heads.objects.fit import AnyDetector, Fitted, fit_detector
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Grid, unrivalled
from nbnn_cli.heads.objects.groups import GroupDetector, GroupScan
from nbnn_cli.heads.record import Record, doubtful_labels, object_sentences
from nbnn_cli.heads.stored import Stored
from nbnn_cli.heads.strangers import Strangers, Tokens, summed_views
from nbnn_cli.learning.logistic import chance, odds_of
from nbnn_cli.learning.priors import prior_energies
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.folds import stratified_folds
from nbnn_cli.scoring.localisation import true_class
from nbnn_cli.scoring.novelty_metrics import NOVELTY_KEYS

LEARNER = "token detector"

_SAME_THING = 0.7
"""Boxes of two classes that overlap by this much show one thing, which counts as the surer class only."""
_MOST_COUNTED = 2**16 - 1
"""In one photo, so that a mask of 16 bits can number them."""


@dataclass(frozen=True, eq=False)
class ObjectDetector(Head):
    detectors: tuple[AnyDetector, ...]
    """One per object class."""
    bias: NDArray[np.float64]
    """(classes,): what the priors add to the energies."""
    temperature: float | None = field(default=1.0, kw_only=True)
    novelty: Strangers | None = field(default=None, kw_only=True)

    name = "objects"
    wording = Wording(task="searched for objects", whole_photo="")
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
        fair, predictions = [name for name in fitted if fitted[name].is_fair], []
        for grid, *held_out in zip(grids, *(each.held_out for each in fitted.values()), strict=True):
            objects = tuple(each for each in grid.photo.objects if each.label in fair)
            # A partly annotated photo may hold anything, so it is no test.
            if not grid.photo.partial and (objects or grid.photo.label in (*fair, BACKGROUND)):
                detectors, scans = zip(*held_out, strict=True)
                label = objects[0].label if objects and grid.photo.label not in fair else grid.photo.label
                tested = grid._replace(photo=replace(grid.photo, label=label, objects=objects))
                predictions.append(
                    replace(head, detectors=detectors)._decide(tested, scans, DetectSettings())
                )
        details = {"detectors": {name: _photo_counts(grids, name) for name in axes.objects}}
        record = Record.of(LEARNER, photos, details=details, **_held_out_findings(predictions, axes))

        measured = training.search(_searched(axes))
        tokens = _tokens(axes, measured.distances, list(map(training.patches, range(len(training.photos)))))
        novelty = Strangers.fit(measured, tokens, training.name)
        return replace(
            head, bias=prior_energies(settings.priors, axes.classes, truth), novelty=novelty
        ), record

    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        grid = _grid(self.axes, query.photo, query.patches)
        prediction = self._decide(grid, [each.scan(grid) for each in self.detectors], settings)
        if self.novelty is None:
            return prediction
        distances = Distances.of([query.search(_searched(self.axes))])
        return replace(
            prediction, novelty=self.novelty.of(distances, _tokens(self.axes, distances, [query.patches]))
        )

    def _decide(self, grid: Grid, scans: Sequence[Any], settings: DetectSettings) -> Prediction:
        """An object's energy is minus the log-odds that it is there, or 0 for the background. Priors add."""
        classes, energy = self.axes.classes, self.bias.copy()
        each_class = list(zip(self.axes.objects, self.detectors, scans, strict=True))
        for name, detector, scanned in each_class:
            energy[classes.index(name)] -= detector.present(scanned)
        label, found = classes[energy.argmin()], {}
        for name, detector, scanned in each_class:
            present = -energy[number := classes.index(name)]
            if name == label and present <= 0 and isinstance(scanned, GroupScan):
                present = max(
                    present, scanned.strength.item()
                )  # With no background class, it is there anyway.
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
            objects=counted_once([each for some in found.values() for each in some], most),
        )

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        """Each patch's evidence for lying on the object, from -1 to 1."""
        axes, number, channel = self.axes, shown_object(prediction, self.axes), _grid_channel(self.axes)
        views = _grid(axes, query.photo, query.patches).views()
        odds = np.concatenate([foreground_odds(self.detectors[number].foreground, each) for each in views])
        scores = PatchScores(
            query.patches[channel].xy, query.patches[channel].scale, 2 * chance(odds.astype(float)) - 1
        )
        on = np.array(
            [each.label == axes.objects[number] and each.part != SURROUNDINGS for each in axes.sets]
        )
        sets = np.flatnonzero(on).tolist(), np.flatnonzero(~on).tolist()
        return Evidence(axes.objects[number], BACKGROUND, scores, [channel], *sets)

    def arrays(self) -> dict[str, Any]:
        arrays = {"weights/bias": self.bias, "weights@form": {"temperature": self.temperature}}
        for number, detector in enumerate(self.detectors):
            arrays |= detector.arrays(f"weights/detectors/{number}")
        return arrays | (self.novelty.arrays() if self.novelty else {})

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        dimensions = axes.kind_of(axes.channels[_grid_channel(axes)]).dimensions
        groups = (f"weights/detectors/{number}" for number in range(len(axes.objects)))
        detectors = tuple(
            (Detector if f"{group}/scoring" in stored else GroupDetector).from_arrays(
                stored, group, dimensions
            )
            for group in groups
        )
        novelty = Strangers.from_arrays(axes.in_channels(_searched(axes)), stored, axes.pooled_shape[1])
        return cls(axes, detectors, stored.array("weights/bias", len(axes.classes)), novelty=novelty)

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
    """Each class's detector. All hold out the same folds."""
    groups = group_numbers([grid.photo for grid in grids])
    _, labels = np.unique([grid.photo.label for grid in grids], return_inverse=True)
    folds = stratified_folds(labels, groups, settings.folds, settings.seed)
    return ((name, fit_detector(grids, name, groups, folds, settings.seed, source)) for name in names)


def with_min_score(found: list[FoundObject], least: float | None) -> list[FoundObject]:
    """With another threshold than their detector's, if one is given."""
    return found if least is None else [replace(each, counted=each.score >= least) for each in found]


def _grid_channel(axes: Axes) -> int:
    assert axes.token_channel is not None
    return axes.token_channel


def _searched(axes: Axes) -> tuple[int, ...]:
    return tuple(number for number in range(len(axes.channels)) if number != axes.token_channel)


def _grid(axes: Axes, photo: Photo, patches: Mapping[int, Patches]) -> Grid:
    if (tokens := patches.get(_grid_channel(axes))) is None:
        raise NbnnError(
            "These weights need patch tokens, which the distances lack. Run `nbnn distances` again."
        )
    return Grid.of(photo, tokens.vectors, tokens.xy)


def _tokens(axes: Axes, searched: Distances, patches: Sequence[Mapping[int, Patches]]) -> Tokens:
    """The tokens for some photos' novelty: what the search has pooled, and the mean of each photo's grid."""
    channel = _grid_channel(axes)
    others = axes.in_channels(_searched(axes)).views
    views = [
        (MEAN, unit_rows(np.array([each[channel].vectors.sum(axis=0, dtype=float) for each in patches])))
    ]
    if searched.pooled is not None:
        views += zip((view.pooling for view in others), searched.pooled.swapaxes(0, 1), strict=True)
    width = axes.pooled_shape[1]
    return summed_views(
        (pooling, np.pad(each, [(0, 0), (0, width - each.shape[1])])) for pooling, each in views
    )


def counted_once(found: Sequence[FoundObject], most: float = _MOST_COUNTED) -> tuple[FoundObject, ...]:
    """Best first, with no more than `most` counted."""
    ranked = sorted(found, key=lambda each: -each.score)
    counted = np.array([each.counted for each in ranked], bool)
    if len({each.label for each in ranked if each.counted}) > 1:
        counted[counted] = unrivalled(np.array([each.box for each in ranked])[counted], _SAME_THING)
    counted &= np.cumsum(counted) <= most
    return tuple(replace(each, counted=own) for each, own in zip(ranked, counted.tolist(), strict=True))


def _photo_counts(grids: Sequence[Grid], name: str) -> dict[str, int]:
    photos, annotated = (
        sum(grid.holds(name) for grid in grids),
        sum(len(grid.boxes_of(name)) > 0 for grid in grids),
    )
    return {"photos": photos, "annotated": annotated, "without": len(grids) - photos}


def _held_out_findings(held_out: Sequence[Prediction], axes: Axes) -> dict[str, Any]:
    if not held_out:
        return {}
    truth = np.searchsorted(axes.classes, [true_class(each, axes) for each in held_out])
    chances = np.array([each.probabilities for each in held_out])
    return {
        "estimate": Evaluation.of(held_out, axes).as_json() | dict.fromkeys(NOVELTY_KEYS),
        **doubtful_labels([each.photo for each in held_out], axes.classes, truth, chances),
    }
