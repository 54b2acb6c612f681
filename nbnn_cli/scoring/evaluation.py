"""Predictions against the truth: everything that `evaluate` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.predictions import UNKNOWN, Prediction
from nbnn_cli.scoring.localisation import Localisation, MaskOverlaps, localisations, object_rates, true_class
from nbnn_cli.scoring.metrics import Scores, calibration_error
from nbnn_cli.scoring.novelty_metrics import novelty_scores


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
    novelty: dict[str, Any] = field(default_factory=dict)
    """The scores of novelty, by their JSON keys. Empty if the predictions have none."""

    @classmethod
    def of(
        cls,
        predictions: Sequence[Prediction],
        axes: Axes,
        masks: MaskOverlaps | None = None,
        rejecting: bool = False,
    ) -> Self:
        """At least one photo must have a true label. `rejecting` says whether strangers got no label."""
        scored = [each for each in predictions if each.photo.label]
        truth = [true_class(each, axes) for each in scored]
        rated = [
            (each.probability, each.label == label)
            for each, label in zip(scored, truth, strict=True)
            if each.probability is not None and each.label
        ]
        # A photo of a class that the model lacks is right when it is rejected.
        answers = [
            label if each.status == UNKNOWN and label not in axes.classes else each.label
            for each, label in zip(scored, truth, strict=True)
        ]
        return cls(
            Scores.from_labels(truth, answers, axes.classes),
            len(predictions) - len(scored),
            sorted(set(truth) - set(axes.classes)),
            sum(each.seen_in_training for each in scored),
            calibration_error(np.array(rated)[:, 0], np.array(rated)[:, 1] > 0) if rated else None,
            localisations(scored, axes, masks or {}) if axes.objects else None,
            novelty_scores(scored, axes, rejecting),
        )

    def as_json(self) -> dict[str, Any]:
        result = self.scores.as_json() | {
            "seen_in_training": self.seen_in_training,
            "unlabelled": self.unlabelled,
            "unknown_classes": self.unknown_classes,
            "calibration_error": self.calibration_error,
        }
        result |= self.novelty
        if self.localisation is not None:
            result |= object_rates(list(self.localisation.values()))
            result["per_object"] = {name: object_rates([each]) for name, each in self.localisation.items()}
        return result
