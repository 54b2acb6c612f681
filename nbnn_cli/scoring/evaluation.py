"""Scoring predictions against the ground truth: everything that `nbnn evaluate` reports."""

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
    """The indices of the predictions to score: those with a true label.

    Training photos are excluded, unless every labelled photo is one.
    """
    labelled = [row for row, each in enumerate(predictions) if each.photo.label]
    return [row for row in labelled if not predictions[row].seen_in_training] or labelled


@dataclass(frozen=True)
class Evaluation:
    """All the metrics of one set of predictions."""

    scores: Scores
    unlabelled: int = 0
    """The number of photos with no true label, which are not scored."""
    unknown_classes: list[str] = field(default_factory=list)
    """True labels that are not classes of the model."""
    seen_in_training: int = 0
    """The number of labelled photos that were trained on. They are scored only if `training_score`."""
    training_score: bool = False
    """Whether every labelled photo was trained on."""
    calibration_error: float | None = None
    localisation: dict[str, Localisation] | None = None
    """Detection metrics by object class, or None for a classifier. Unannotated classes are omitted."""
    novelty: dict[str, Any] = field(default_factory=dict)
    """Novelty detection metrics by their JSON keys. Empty if the predictions have no novelty scores."""

    @classmethod
    def of(
        cls,
        predictions: Sequence[Prediction],
        axes: Axes,
        masks: MaskOverlaps | None = None,
        rejecting: bool = False,
    ) -> Self:
        """Score predictions, of which at least one must have a true label.

        `rejecting` says whether a novelty threshold was applied, so that photos above it got no label.
        """
        labelled = [each for each in predictions if each.photo.label]
        scored = [predictions[row] for row in scored_rows(predictions)]
        truth = [true_class(each, axes) for each in scored]
        confidences = [
            (each.probability, each.label == label)
            for each, label in zip(scored, truth, strict=True)
            if each.probability is not None and each.label
        ]
        # A photo of a class that the model does not know counts as correct if it was rejected.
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
            calibration_error(np.array(confidences)[:, 0], np.array(confidences)[:, 1] > 0)
            if confidences
            else None,
            localisations(scored, axes, masks or {}) if axes.objects else None,
            novelty_scores(scored, axes, rejecting),
        )

    @property
    def training_note(self) -> str:
        """A sentence on how training photos affect the scores, or "" if there are none."""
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
