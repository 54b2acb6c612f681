"""How likely each guess is to be right, and which labels look wrong.

The labelled photos were chosen for being hard and unlike each other, so the share of them that
cross-validation gets right says little about the rest: it is often 50 points too low. The estimate is
instead the mean of each guess's own chance:

    chance = logistic(w₁ · lead + w₂ · lead · trust + w₃ · unseen + w₄)

    lead       the log-odds of the best class, when the scores are sharpened by a fixed factor
    trust      the log of how much more sharpening the leave-one-out scores bear: one number for the pile
    unseen     (1 − likeness) / √labels, for the risk of a class that has not been named yet

`python -m scripts.labelling.calibrate` fits the weights, on the photos that are set aside for tuning.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax

from nbnn_cli.labelling.guesses import UNLABELLED, Guesses, checkable

WEIGHTS = np.array([1.24, 0.64, -5.73, -0.51])

_USUAL_SHARPNESS = 10.0
_SHARPNESSES = np.geomspace(1, 40, 16)
_SHARPNESS_SPREAD = 0.7
"""The standard deviation of the prior on its logarithm."""
_SLIPS = 0.01
_SURE_LEAD = 8.0

_SETTLED_LABELS = 30
_SETTLED_SINGLES = 0.15
_SUSPECT_LEAD = 0.4
"""Of the best class's score over that of the photo's own class."""
_SUSPECT_MARGIN = 0.28
"""The same over the runner-up. A photo that is merely odd has no clear best class."""


def chances(guesses: Guesses) -> NDArray[np.float64]:
    """(photos,): that the best class is the true one. There must be two classes."""
    return expit(terms(guesses) @ WEIGHTS)


def terms(guesses: Guesses) -> NDArray[np.float64]:
    """(photos, 4): what the weights multiply."""
    scores = _USUAL_SHARPNESS * np.sort(guesses.scores, axis=1)
    lead = np.clip(scores[:, -1] - logsumexp(scores[:, :-1], axis=1), -_SURE_LEAD, _SURE_LEAD)
    unseen = (1 - guesses.likeness) / np.sqrt(np.count_nonzero(guesses.labels != UNLABELLED))
    return np.column_stack(np.broadcast_arrays(lead, lead * _trust(guesses), unseen, 1.0))


def is_early(guesses: Guesses) -> bool:
    """Whether more classes are likely to turn up, which makes the estimate too high.

    By Good and Turing, the share of labels that are alone in their class is the chance of a new class.
    """
    labels = guesses.labels[guesses.labels != UNLABELLED]
    singles = np.count_nonzero(np.bincount(labels) == 1)
    return len(labels) < _SETTLED_LABELS or bool(singles > _SETTLED_SINGLES * len(labels))


def suspects(guesses: Guesses) -> list[int]:
    """The labelled photos that the other labels clearly put in another class, the clearest first."""
    rows = checkable(guesses.labels)
    ranked, own = np.sort(guesses.scores[rows], axis=1), guesses.scores[rows, guesses.labels[rows]]
    lead = ranked[:, -1] - own
    accused = (lead > _SUSPECT_LEAD) & (ranked[:, -1] - ranked[:, -2] > _SUSPECT_MARGIN)
    return rows[accused][np.argsort(-lead[accused])].tolist()


def _trust(guesses: Guesses) -> float:
    """The posterior mean of the log of the sharpness, relative to the usual one."""
    rows, logs = checkable(guesses.labels), np.log(_SHARPNESSES / _USUAL_SHARPNESS)
    scores, own = guesses.scores[rows], (np.arange(len(rows)), guesses.labels[rows])
    fits = [np.log(softmax(sharpness * scores, axis=1)[own] + _SLIPS).sum() for sharpness in _SHARPNESSES]
    prior = -0.5 * (logs / _SHARPNESS_SPREAD) ** 2
    return float(softmax(fits + prior) @ logs)
