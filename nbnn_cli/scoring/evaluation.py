"""Predictions against the truth: everything that `evaluate` reports."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.errors import counted
from nbnn_cli.core.photos import group_numbers
from nbnn_cli.core.predictions import UNKNOWN, Prediction
from nbnn_cli.scoring.localisation import Localisation, MaskOverlaps, localisations, object_rates, true_class
from nbnn_cli.scoring.metrics import Scores, calibration_error, design_effect
from nbnn_cli.scoring.novelty_metrics import novelty_scores


def scored_rows(predictions: Sequence[Prediction]) -> list[int]:
    """The photos with a true label. Those that were trained on count only where there are no others."""
    labelled = [row for row, each in enumerate(predictions) if each.photo.label]
    return [row for row in labelled if not predictions[row].seen_in_training] or labelled


@dataclass(frozen=True)
class Evaluation:
    scores: Scores
    unlabelled: int = 0
    """Photos with no true label, which are not scored."""
    unknown_classes: list[str] = field(default_factory=list)
    """True labels that the model lacks."""
    seen_in_training: int = 0
    """Labelled photos that were trained on. They are not scored, unless this is a training score."""
    training_score: bool = False
    """Whether every labelled photo was trained on."""
    calibration_error: float | None = None
    localisation: dict[str, Localisation] | None = None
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
        labelled = [each for each in predictions if each.photo.label]
        scored = [predictions[row] for row in scored_rows(predictions)]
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
        effect = design_effect(group_numbers([each.photo for each in scored]))
        return cls(
            replace(Scores.from_labels(truth, answers, axes.classes), design_effect=effect),
            len(predictions) - len(labelled),
            sorted(set(truth) - set(axes.classes)),
            sum(each.seen_in_training for each in labelled),
            scored[0].seen_in_training,
            calibration_error(np.array(rated)[:, 0], np.array(rated)[:, 1] > 0) if rated else None,
            localisations(scored, axes, masks or {}) if axes.objects else None,
            novelty_scores(scored, axes, rejecting),
        )

    @property
    def training_note(self) -> str:
        """What became of the photos that were trained on. Empty if there are none."""
        if self.training_score:
            return "Every photo was trained on, so these are training scores. New photos may score far lower."
        seen = counted(self.seen_in_training, "photo")
        return f"The scores leave out {seen} that served in training." if self.seen_in_training else ""

    def as_json(self) -> dict[str, Any]:
        result = self.scores.as_json() | {
            "seen_in_training": self.seen_in_training,
            "training_score": self.training_score,
            "unlabelled": self.unlabelled,
            "unknown_classes": self.unknown_classes,
            "calibration_error": self.calibration_error,
        }
        result |= self.novelty
        if self.localisation is not None:
            result |= object_rates(list(self.localisation.values()))
            result["per_object"] = {name: object_rates([each]) for name, each in self.localisation.items()}
        return result
