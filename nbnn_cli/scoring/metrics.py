"""Classification rates, their confidence intervals, and calibration error."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

NO_PREDICTION = -1

_Z_95 = 1.959964
"""The 97.5th percentile of the standard normal distribution, for two-sided 95% intervals."""


@dataclass(frozen=True)
class Scores:
    """A confusion matrix, and the rates that follow from it."""

    classes: list[str]
    confusion: NDArray[np.int64]
    """Counts of shape (true classes, predicted classes)."""
    support: NDArray[np.int64]
    """Items per true class, including those with no prediction, which count as errors."""
    design_effect: float = field(default=1.0, kw_only=True)
    """The number of items divided by the effective sample size. It widens the confidence intervals."""

    @classmethod
    def from_numbers(cls, classes: Sequence[str], truth: NDArray[Any], predicted: NDArray[Any]) -> Self:
        """Build from indices into `classes`, each of shape (items,). `predicted` may hold NO_PREDICTION."""
        size = len(classes)
        answered = predicted != NO_PREDICTION
        cells = truth[answered].astype(np.int64) * size + predicted[answered]
        confusion = np.bincount(cells, minlength=size * size).reshape(size, size)
        return cls(list(classes), confusion, np.bincount(truth, minlength=size))

    @classmethod
    def from_json(cls, values: Mapping[str, Any]) -> Self:
        counts = np.array(values["confusion"]), np.array(values["support"])
        return cls(values["classes"], *counts, design_effect=values.get("design_effect", 1.0))

    @classmethod
    def from_labels(cls, truth: Sequence[str], predicted: Sequence[str], known: Sequence[str] = ()) -> Self:
        """Build from label names, where "" means no prediction. `known` adds classes that may not occur."""
        classes = sorted({*truth, *predicted, *known} - {""})
        number = {name: position for position, name in enumerate(classes)} | {"": NO_PREDICTION}
        numbered = (np.array([number[label] for label in labels], int) for labels in (truth, predicted))
        return cls.from_numbers(classes, *numbered)

    @property
    def total(self) -> int:
        return int(self.support.sum())

    @property
    def correct(self) -> int:
        return int(self.confusion.trace())

    @property
    def accuracy(self) -> float:
        return self.correct / self.total

    @property
    def counts(self) -> dict[str, tuple[int, int]]:
        """The pair (correct, total) for each class that has at least one item."""
        rows = zip(self.classes, self.confusion.diagonal().tolist(), self.support.tolist(), strict=True)
        return {name: (correct, total) for name, correct, total in rows if total}

    @property
    def per_class(self) -> dict[str, float]:
        return {name: correct / total for name, (correct, total) in self.counts.items()}

    @property
    def mean_class_accuracy(self) -> float:
        return float(np.mean(list(self.per_class.values())))

    @property
    def min_class_accuracy(self) -> float:
        return min(self.per_class.values())

    def interval(self, correct: int, total: int) -> tuple[float, float]:
        """The 95% confidence interval of the rate `correct / total`, allowing for the design effect."""
        return wilson_interval(correct / self.design_effect, total / self.design_effect)

    def as_json(self) -> dict[str, Any]:
        return {
            "accuracy": self.accuracy,
            "accuracy_interval": self.interval(self.correct, self.total),
            "mean_class_accuracy": self.mean_class_accuracy,
            "min_class_accuracy": self.min_class_accuracy,
            "per_class": self.per_class,
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
            "support": self.support.tolist(),
            "no_prediction": self.total - int(self.confusion.sum()),
        } | ({"design_effect": self.design_effect} if self.design_effect > 1 else {})


def design_effect(groups: NDArray[Any]) -> float:
    """Kish's design effect: the factor by which grouping reduces the effective sample size.

    `groups` holds each item's group number. The worst case is assumed, in which the items of a group (a burst
    of photos, say) are all right or all wrong.
    """
    return float(np.square(np.bincount(groups)).sum() / len(groups))


def wilson_interval(correct: float, total: float) -> tuple[float, float]:
    """The 95% Wilson score interval of a rate, which stays sensible for few items and at 0 or 1."""
    spread = _Z_95**2
    centre = (correct + spread / 2) / (total + spread)
    half = _Z_95 * math.sqrt(correct * (total - correct) / total + spread / 4) / (total + spread)
    return max(0.0, centre - half), min(1.0, centre + half)


def calibration_error(probability: NDArray[Any], correct: NDArray[np.bool_], bins: int = 10) -> float:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins of equal width."""
    numbers = np.minimum((probability * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(numbers, probability - correct)).sum() / len(probability))
