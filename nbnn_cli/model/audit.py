"""What the held-out energies say about the model and about the labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Photo
from nbnn_cli.learning.calibration import Fit
from nbnn_cli.learning.energy import probabilities
from nbnn_cli.learning.examples import Examples
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.metrics import Scores, calibration_error
from nbnn_cli.scoring.novelty_metrics import NOVELTY_KEYS

_SUSPECT_ODDS = 10.0
"""A photo looks mislabelled when, held out, another class is this many times as likely as its own."""


def estimate(examples: Examples, fit: Fit) -> dict[str, Any]:
    """The scores to expect on new photos, with the keys of `evaluate --json`."""
    winners = fit.held_out.argmin(axis=1)
    error = calibration_error(_chances(fit).max(axis=1), winners == examples.truth)
    scores = Scores.from_numbers(examples.axes.classes, examples.truth, winners)
    # Training photos are all of known classes, so they say nothing of strangers.
    return Evaluation(scores, 0, [], 0, error, None).as_json() | dict.fromkeys(NOVELTY_KEYS)


def suspects(photos: Sequence[Photo], examples: Examples, fit: Fit) -> list[dict[str, Any]]:
    return suspects_among(photos, examples.axes.classes, examples.truth, _chances(fit))


def suspects_among(
    photos: Sequence[Photo], classes: Sequence[str], truth: NDArray[Any], chances: NDArray[np.float64]
) -> list[dict[str, Any]]:
    """The photos that look mislabelled, the likeliest first, from each one's held-out class probabilities.

    The learner gives all classes equal room, so a small class wins many photos of a large one, whose labels
    are right. Hence the odds of a smaller class are cut by the ratio of the sizes. And a class can accuse a
    photo only if most of the other photos that it wins are its own.
    """
    rows = np.arange(len(photos))
    sizes = np.bincount(truth, minlength=len(classes))
    winners = chances.argmax(axis=1)
    won, rightly = (np.bincount(each, minlength=len(classes)) for each in (winners, truth[winners == truth]))
    chances = chances * np.minimum(np.maximum(sizes, 1) / sizes[truth, None], 1)
    chances /= chances.sum(axis=1, keepdims=True)
    own, other = chances[rows, truth], chances[rows, winners]
    accused = (other > np.maximum(0.5, _SUSPECT_ODDS * own)) & (2 * rightly > won - 1)[winners]
    return [
        {
            "path": photos[row].path,
            "label": classes[truth[row]],
            "looks_like": classes[winners[row]],
            "probability": float(other[row]),
        }
        for row in np.argsort(own, kind="stable")
        if accused[row]
    ]


def _chances(fit: Fit) -> NDArray[np.float64]:
    assert fit.weights.temperature is not None
    return probabilities(fit.held_out, fit.weights.temperature)
