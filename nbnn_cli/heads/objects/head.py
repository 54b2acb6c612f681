"""The head of a token detector: what each class's detector finds gives a photo's objects, and its label.

It works on the grid of patch tokens itself, and searches only the other channels, for the photo's novelty.
"""

import math
from collections.abc import Mapping, Sequence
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
from nbnn_cli.heads.objects.detector import Detector, Scan, found_objects, scan
from nbnn_cli.heads.objects.fit import check_separation, check_single_photos, fit_detector
from nbnn_cli.heads.objects.grids import Grid
from nbnn_cli.heads.record import Record, accuracy_sentence, box_sentences, doubtful_labels
from nbnn_cli.heads.stored import Stored
from nbnn_cli.heads.strangers import Strangers, Tokens, summed_views
from nbnn_cli.learning.logistic import chance, log_odds
from nbnn_cli.learning.priors import prior_energies
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.box_metrics import best_overlap
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.folds import stratified_folds
from nbnn_cli.scoring.localisation import true_class
from nbnn_cli.scoring.novelty_metrics import NOVELTY_KEYS

LEARNER = "token detector"

_SAME_THING = 0.7
"""Boxes of two classes that overlap by this much show one thing, which counts as the surer class only."""


@dataclass(frozen=True, eq=False)
class ObjectDetector(Head):
    detectors: tuple[Detector, ...]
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
        groups, truth = (
            group_numbers(photos),
            np.searchsorted(axes.classes, [photo.label for photo in photos]),
        )
        single = [name for name in axes.objects if len(set(groups[[grid.holds(name) for grid in grids]])) < 2]
        check_single_photos(single, grids, training.name)
        folds = stratified_folds(truth, groups, settings.folds, settings.seed)

        detectors, scans = [], []
        with progress("Learning", len(axes.objects), "object") as bar:
            for name in axes.objects:
                detector, held_out = fit_detector(grids, name, groups, folds, settings.seed)
                detectors.append(detector)
                scans.append(held_out)
                if name not in single:
                    check_separation(name, held_out, grids)
                bar.update()

        head = cls(axes, tuple(detectors), np.zeros(len(axes.classes)))
        predictions = [
            head._decide(grid, own, DetectSettings())
            for grid, *own in zip(grids, *scans, strict=True)
            if grid.photo.label not in single
        ]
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
        tokens = grid.tokens()
        scans = [scan(grid, tokens, each.foreground, each.voter) for each in self.detectors]
        prediction = self._decide(grid, scans, settings)
        if self.novelty is None:
            return prediction
        distances = Distances.of([query.search(_searched(self.axes))])
        return replace(
            prediction, novelty=self.novelty.of(distances, _tokens(self.axes, distances, [query.patches]))
        )

    def _decide(self, grid: Grid, scans: Sequence[Scan], settings: DetectSettings) -> Prediction:
        """An object's energy is minus the log-odds that it is there, or 0 for the background. Priors add."""
        classes, energy = self.axes.classes, self.bias.copy()
        each_class = list(zip(self.axes.objects, self.detectors, scans, strict=True))
        for name, detector, scanned in each_class:
            energy[classes.index(name)] -= log_odds(detector.presence, scanned.strength)
        label, found = classes[energy.argmin()], {}
        for name, detector, scanned in each_class:
            present = -energy[classes.index(name)]
            if name == label and present <= 0:  # With no background class, the best object is there anyway.
                present = max(present, scanned.strength.item())
            found[name] = found_objects(name, grid, scanned, detector, present)
        boxes = [each for rank, each in enumerate(found.get(label, ())) if rank == 0 or each.counted]
        most = settings.max_objects if settings.all_objects and settings.max_objects > 1 else math.inf
        return self.lowest_energy(
            grid.photo,
            energy,
            boxes=tuple(Detection(each.score, *each.box) for each in boxes[: settings.max_objects]),
            windows=tuple(Detection(best.score, *best.box) for best, *_ in found.values()),
            objects=_counted_once([each for some in found.values() for each in some], most),
        )

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        """Each patch's evidence for lying on the object, from -1 to 1."""
        axes, number, channel = self.axes, shown_object(prediction, self.axes), _grid_channel(self.axes)
        odds = log_odds(self.detectors[number].foreground, _grid(axes, query.photo, query.patches).tokens())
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
        detectors = tuple(Detector.from_arrays(stored, group, dimensions) for group in groups)
        novelty = Strangers.from_arrays(axes.in_channels(_searched(axes)), stored, axes.pooled_shape[1])
        return cls(axes, detectors, stored.array("weights/bias", len(axes.classes)), novelty=novelty)

    def headline(self, record: Record) -> list[str]:
        if record.estimate is None:
            return ["Each object has one photo, so there is no estimate."]
        counts, lines = record.details["detectors"], [accuracy_sentence(record)]
        if len(counts) == 1 and not any(each["without"] for each in counts.values()):
            lines.append("That says only how often the object is noticed, since no photo was without it.")
        lines += box_sentences(record)
        if guessed := [name for name, each in counts.items() if not each["annotated"]]:
            lines.append(
                f"Without annotations, the boxes of {listed(guessed)} cannot be estimated. "
                "`nbnn train --report` shows what was taken for the object."
            )
        return lines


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
    kind, others = axes.kind_of(axes.channels[channel]), axes.in_channels(_searched(axes)).views
    views = [
        (
            MEAN,
            unit_rows(np.array([kind.unit_vectors(each[channel].vectors).sum(axis=0) for each in patches])),
        )
    ]
    if searched.pooled is not None:
        views += zip((view.pooling for view in others), searched.pooled.swapaxes(0, 1), strict=True)
    width = axes.pooled_shape[1]
    return summed_views(
        (pooling, np.pad(each, [(0, 0), (0, width - each.shape[1])])) for pooling, each in views
    )


def _counted_once(found: Sequence[FoundObject], most: float) -> tuple[FoundObject, ...]:
    """Best first, with no more than `most` counted."""
    result: list[FoundObject] = []
    for each in sorted(found, key=lambda each: -each.score):
        counted = [other for other in result if other.counted]
        rivals = [other.box for other in counted if other.label != each.label]
        dropped = each.counted and (len(counted) >= most or best_overlap(each.box, rivals) >= _SAME_THING)
        result.append(replace(each, counted=False) if dropped else each)
    return tuple(result)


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
