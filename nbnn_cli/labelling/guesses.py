"""Guessing every photo's class from a few labels, quickly enough to do it after each decision.

In each view of the embedding, a ridge regression maps the photos to one-hot labels. It gives the labelled
photos' leave-one-out scores in closed form. The views are then averaged, each weighted by the likelihood of
the labels under its leave-one-out scores.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from nbnn_cli.labelling.embedding import Embedding, Points
from nbnn_cli.learning.ridge import Ridge

UNLABELLED = -1

_RIDGE = 0.1
_INTERCEPT = 0.3
"""The value of the constant feature."""
_SHARPNESS = 5.0
"""The inverse temperature of the softmax on the scores. It is not calibrated: estimate.py does that."""
_LIKELIHOOD_FLOOR = 0.01
"""Added to each label's likelihood, so that one wrong label cannot rule a view out."""
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Guesses:
    """Every photo's score for every class."""

    labels: NDArray[np.intp]
    """(photos,): each photo's class, numbered from 0, or UNLABELLED. Every class has a photo."""
    scores: NDArray[np.float64]
    """(photos, classes): near 1 for a photo's class, else near 0. A labelled photo's are leave-one-out."""
    likeness: NDArray[np.float32]
    """(photos,): the cosine with the most similar labelled photo, but at least 0."""

    @classmethod
    def of(cls, embedding: Embedding, labels: NDArray[np.intp]) -> Self:
        labelled = np.flatnonzero(labels != UNLABELLED)
        likeness = np.zeros(len(labels), np.float32)
        if not len(labelled):
            return cls(labels, np.zeros((len(labels), 0)), likeness)
        for start in range(0, len(labelled), _ROWS_AT_ONCE):
            cosines = embedding.points @ embedding.points[labelled[start : start + _ROWS_AT_ONCE]].T
            likeness = np.maximum(likeness, cosines.max(axis=1))
        by_view = [_ridge_scores(view, labelled, labels[labelled]) for view in embedding.views]
        rows = checkable(labels)
        probabilities = [
            softmax(_SHARPNESS * each[rows], axis=1)[np.arange(len(rows)), labels[rows]] for each in by_view
        ]
        weights = softmax(np.log(np.array(probabilities) + _LIKELIHOOD_FLOOR).sum(axis=1))
        return cls(labels, np.tensordot(weights, by_view, axes=1), likeness)

    @property
    def classes(self) -> int:
        return self.scores.shape[1]

    @property
    def best(self) -> NDArray[np.intp]:
        return self.scores.argmax(axis=1)

    @property
    def doubt(self) -> NDArray[np.float64]:
        """(photos,): 1 minus the margin between the two likeliest classes. It is 1 without two classes."""
        if self.classes < 2:
            return np.ones(len(self.labels))
        probabilities = np.sort(softmax(_SHARPNESS * self.scores, axis=1), axis=1)
        return 1 - (probabilities[:, -1] - probabilities[:, -2])


def checkable(labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """The labelled photos whose class has another one, so that leave-one-out can guess them."""
    labelled = np.flatnonzero(labels != UNLABELLED)
    return labelled[np.bincount(labels[labelled])[labels[labelled]] > 1]


def _ridge_scores(points: Points, labelled: NDArray[np.intp], truth: NDArray[np.intp]) -> NDArray[np.float64]:
    """The scores in one view, of shape (photos, classes). `truth` has the classes of the rows `labelled`.

    The classes have equal total weights, or one with many confirmed photos would swallow the others.
    """
    sizes = np.bincount(truth)
    inputs = np.column_stack([points[labelled], np.full(len(labelled), _INTERCEPT)])
    weights = (sizes.mean() / sizes)[truth]
    ridge = Ridge.linear(inputs.astype(float), np.eye(len(sizes))[truth], _RIDGE, weights)
    slopes = ridge.coefficients
    scores = points @ slopes[:-1].astype(np.float32) + _INTERCEPT * slopes[-1]
    scores[labelled] = ridge.held_out(labelled)
    return scores
