"""Predictions against the truth: everything that `evaluate` reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import UNREADABLE
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.scoring.box_metrics import HIT, average_precision, best_overlap
from nbnn_cli.scoring.metrics import Scores, calibration_error


@dataclass(frozen=True)
class Localisation:
    """One object class, over its annotated photos."""

    photos: int
    located: int
    """Those whose best window for this class is right, however they were classified."""
    located_by_whole_image: int
    average_precision: float


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    unlabelled: int
    """Photos with no true label, which are not scored."""
    unknown_classes: list[str]
    """True labels that the model lacks."""
    seen_in_training: int
    calibration_error: float | None
    localisation: dict[str, Localisation] | None
    """None unless these are detections. An object class with no annotated photo is left out."""

    @classmethod
    def of(cls, predictions: Sequence[Prediction], axes: Axes) -> Self:
        """At least one photo must have a true label."""
        scored = [each for each in predictions if each.photo.label]
        truth = [axes.class_of(each.photo.label) for each in scored]
        rated = [
            (each.probability, each.label == label)
            for each, label in zip(scored, truth, strict=True)
            if each.probability is not None
        ]
        annotated = [
            name
            for name in axes.objects
            if any(each.photo.boxes and each.photo.label == name for each in scored)
        ]
        return cls(
            Scores.from_labels(truth, [each.label for each in scored], axes.classes),
            len(predictions) - len(scored),
            sorted(set(truth) - set(axes.classes)),
            sum(each.seen_in_training for each in scored),
            calibration_error(np.array(rated)[:, 0], np.array(rated)[:, 1] > 0) if rated else None,
            {name: _localisation(scored, axes, name) for name in annotated} if axes.objects else None,
        )

    def as_json(self) -> dict[str, Any]:
        result = self.scores.as_json() | {
            "seen_in_training": self.seen_in_training,
            "unlabelled": self.unlabelled,
            "unknown_classes": self.unknown_classes,
            "calibration_error": self.calibration_error,
        }
        if self.localisation is not None:
            result |= _box_rates(list(self.localisation.values()))
            result["per_object"] = {name: _box_rates([each]) for name, each in self.localisation.items()}
        return result


def _localisation(scored: Sequence[Prediction], axes: Axes, name: str) -> Localisation:
    own = [each for each in scored if each.photo.label == name and each.photo.boxes]
    # Nothing is known of an unreadable photo's annotation. It counts as one object that was missed.
    unread = sum(each.photo.label == name and each.status == UNREADABLE for each in scored)
    others = [each for each in scored if each.photo.label != name]
    windows = [best_overlap(each.windows[axes.objects.index(name)].box, each.photo.boxes) for each in own]
    whole = [best_overlap((0, 0, each.photo.width, each.photo.height), each.photo.boxes) for each in own]
    found = [
        (each.boxes if each.label == name else (), each.photo.boxes if each.photo.label == name else ())
        for each in own + others
    ]
    located, by_whole = (sum(fit >= HIT for fit in fits) for fits in (windows, whole))
    return Localisation(len(own) + unread, located, by_whole, average_precision(found, unread))


def _box_rates(objects: Sequence[Localisation]) -> dict[str, Any]:
    photos = sum(each.photos for each in objects)
    return {
        "annotated_photos": photos,
        "corloc": sum(each.located for each in objects) / photos if photos else None,
        "corloc_whole_image": sum(each.located_by_whole_image for each in objects) / photos
        if photos
        else None,
        "average_precision": float(np.mean([each.average_precision for each in objects])) if photos else None,
    }
