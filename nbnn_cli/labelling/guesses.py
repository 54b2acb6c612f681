"""Guessing every photo's class from a few labels, fast enough to do it after each decision.

In each view of the pile, a ridge regression maps the photos to one-hot labels. It gives the labelled photos'
leave-one-out scores in closed form, and the views are averaged by how likely those make the labels.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from nbnn_cli.labelling.layout import Layout, Points
from nbnn_cli.learning.ridge import Ridge

UNLABELLED = -1

_RIDGE = 0.1
_INTERCEPT = 0.3
"""The value of the constant feature."""
_SHARPNESS = 5.0
"""Turns scores into soft votes. It is low on purpose: see `estimate.py` for honest chances."""
_SLIPS = 0.01
"""Added to each likelihood, so that one wrong label cannot rule a view out."""
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Guesses:
    labels: NDArray[np.intp]
    """(photos,): each photo's class, from 0, or UNLABELLED. Every class has a photo."""
    scores: NDArray[np.float64]
    """(photos, classes): near 1 for a photo's class, and near 0 for the others. Those of a labelled photo are
    what it would get without its own label."""
    likeness: NDArray[np.float32]
    """(photos,): the cosine with the most similar labelled photo, or 0 if that is less."""

    @classmethod
    def of(cls, layout: Layout, labels: NDArray[np.intp]) -> Self:
        taught = np.flatnonzero(labels != UNLABELLED)
        likeness = np.zeros(len(labels), np.float32)
        if not len(taught):
            return cls(labels, np.zeros((len(labels), 0)), likeness)
        for start in range(0, len(taught), _ROWS_AT_ONCE):
            cosines = layout.points @ layout.points[taught[start : start + _ROWS_AT_ONCE]].T
            likeness = np.maximum(likeness, cosines.max(axis=1))
        by_view = [_ridge_scores(view, taught, labels[taught]) for view in layout.views]
        rows = checkable(labels)
        votes = [
            softmax(_SHARPNESS * each[rows], axis=1)[np.arange(len(rows)), labels[rows]] for each in by_view
        ]
        weights = softmax(np.log(np.array(votes) + _SLIPS).sum(axis=1))
        return cls(labels, np.tensordot(weights, by_view, axes=1), likeness)

    @property
    def classes(self) -> int:
        return self.scores.shape[1]

    @property
    def best(self) -> NDArray[np.intp]:
        return self.scores.argmax(axis=1)

    @property
    def doubt(self) -> NDArray[np.float64]:
        """(photos,): 1 less the lead of the best class's vote over the next. Without two classes, 1."""
        if self.classes < 2:
            return np.ones(len(self.labels))
        votes = np.sort(softmax(_SHARPNESS * self.scores, axis=1), axis=1)
        return 1 - (votes[:, -1] - votes[:, -2])


def checkable(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """The labelled photos whose class would still be known without them."""
    taught = np.flatnonzero(labels != UNLABELLED)
    return taught[np.bincount(labels[taught])[labels[taught]] > 1]


def _ridge_scores(points: Points, taught: NDArray[np.intp], truth: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each class weighs the same in all, or a class with many confirmed photos would swallow the others."""
    sizes = np.bincount(truth)
    inputs = np.column_stack([points[taught], np.full(len(taught), _INTERCEPT)])
    ridge = Ridge.linear(
        inputs.astype(float), np.eye(len(sizes))[truth], _RIDGE, (sizes.mean() / sizes)[truth]
    )
    slopes = ridge.coefficients
    scores = points @ slopes[:-1].astype(np.float32) + _INTERCEPT * slopes[-1]
    scores[taught] = ridge.held_out(taught)
    return scores
