"""Predictions against the truth: everything that `evaluate` reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.scoring.localisation import Localisation, MaskOverlaps, localisations, object_rates, true_class
from nbnn_cli.scoring.metrics import Scores, calibration_error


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
    def of(cls, predictions: Sequence[Prediction], axes: Axes, masks: MaskOverlaps | None = None) -> Self:
        """At least one photo must have a true label."""
        scored = [each for each in predictions if each.photo.label]
        truth = [true_class(each, axes) for each in scored]
        rated = [
            (each.probability, each.label == label)
            for each, label in zip(scored, truth, strict=True)
            if each.probability is not None
        ]
        return cls(
            Scores.from_labels(truth, [each.label for each in scored], axes.classes),
            len(predictions) - len(scored),
            sorted(set(truth) - set(axes.classes)),
            sum(each.seen_in_training for each in scored),
            calibration_error(np.array(rated)[:, 0], np.array(rated)[:, 1] > 0) if rated else None,
            localisations(scored, axes, masks or {}) if axes.objects else None,
        )

    def as_json(self) -> dict[str, Any]:
        result = self.scores.as_json() | {
            "seen_in_training": self.seen_in_training,
            "unlabelled": self.unlabelled,
            "unknown_classes": self.unknown_classes,
            "calibration_error": self.calibration_error,
        }
        if self.localisation is not None:
            result |= object_rates(list(self.localisation.values()))
            result["per_object"] = {name: object_rates([each]) for name, each in self.localisation.items()}
        return result
