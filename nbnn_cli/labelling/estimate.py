"""How likely each guess is to be right, how many are, and which labels look wrong.

The labelled photos were chosen for being hard and unlike each other, so the share of them that
cross-validation gets right says little about the rest. Instead, each guess gets a chance of its own:

    odds   = w₁ · lead · agreement + w₂ · unseen + w₃
    chance = (1 − noise) · logistic(slope · odds + offset)

    lead       the log-odds of the best class, when the scores are sharpened by a fixed factor
    agreement  the share of neighbouring photos that have the same guess: one number for the pile
    unseen     (1 − likeness) / √labels, for the risk of a class that has not been named yet

The weights describe a typical pile. The slope, the offset and the noise say how this pile differs from it.
Their posterior comes from the labelled photos, each scored by the guess that it gets without its own label.
The estimate is the posterior mean of the chances, and its range is that of the posterior predictive.

`python -m scripts.labelling.calibrate` fits the weights, on the photos that are set aside for tuning. Its
table of coverage, with each data set left out in turn, chose the other constants of the posterior.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax

from nbnn_cli.labelling.guesses import UNLABELLED, Guesses, checkable

WEIGHTS = np.array([0.82, -9.83, 0.54])

_OFFSET_SPREAD, _LOG_SLOPE_MEAN, _LOG_SLOPE_SPREAD = 0.5, 0.2, 0.4
"""Of their normal priors. Fitting across piles flattens the weights, so most slopes exceed 1."""
_NOISES, _NOISE_PRIOR = np.array([0.0005, 0.03, 0.12, 0.28]), np.array([0.91, 0.045, 0.027, 0.018])
"""The share of photos whose class nothing in the descriptors shows, and the prior of each value."""
_CHOSEN_WEIGHT, _CHOSEN_OFFSET, _CHOSEN_NOISE = 0.5, -0.6, 0.01
"""A photo that was not drawn at random counts this much, and its log-odds are lowered by this much: it was
chosen for being unlike the other labelled photos, and the later questions kept away from it. Its noise
is fixed, so that no number of guesses that were confirmed unseen can outvote a spot check."""
_MISFIT = 0.02
"""The standard deviation of the estimate's error that no number of labels removes."""
_STEPS = np.linspace(-2.5, 2.5, 7)
"""The posterior's grid, in standard deviations."""
_DRAWS = 4000

_SHARPNESS = 10.0
_SURE_LEAD = 8.0
"""The largest lead that counts. Beyond it, the mistakes that remain have other causes."""

_SETTLED_LABELS, _SETTLED_SINGLES = 30, 0.15
"""With fewer labels, or a larger share that are alone in their class, the page says "perhaps"."""
_RIVAL_WEIGHT, _ALONE_ALLOWANCE = 0.5, 0.2
"""A label's doubt is this share of the best other class's score, less its own class's score. The allowance
is for a photo that is alone in its class, which nothing can support. Both were chosen on tuning piles."""


class Estimate(NamedTuple):
    """The share of the guesses that is right, and a range that holds it 9 times in 10."""

    share: float
    low: float
    high: float


class Outcomes(NamedTuple):
    """The labelled photos that test the guesses."""

    terms: NDArray[np.float64]
    is_right: NDArray[np.bool_]
    is_random: NDArray[np.bool_]


class Calibration:
    """The posterior of one pile's slope, offset and noise, on a grid."""

    def __init__(self, outcomes: Outcomes, weights: NDArray[np.float64] = WEIGHTS) -> None:
        offset, slope, noise = (
            each.reshape(-1, 1) for each in np.meshgrid(_STEPS, _STEPS, range(len(_NOISES)))
        )
        self._weights, self._noise = weights, _NOISES[noise]
        self._offset, self._slope = (
            _OFFSET_SPREAD * offset,
            np.exp(_LOG_SLOPE_MEAN + _LOG_SLOPE_SPREAD * slope),
        )
        prior = np.log(_NOISE_PRIOR[noise]) - (offset**2 + slope**2) / 2
        chances = np.where(
            outcomes.is_random,
            self._on_grid(outcomes.terms),
            (1 - _CHOSEN_NOISE) * expit(self._odds(outcomes.terms) + _CHOSEN_OFFSET),
        )
        likelihoods = np.maximum(np.where(outcomes.is_right, chances, 1 - chances), _NOISES[0])
        evidence = np.log(likelihoods) @ np.where(outcomes.is_random, 1, _CHOSEN_WEIGHT)
        self._posterior = softmax(prior[:, 0] + evidence)

    def chances(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """(photos,): that the best class is the true one."""
        return self._posterior @ self._on_grid(terms)

    def estimate(self, terms: NDArray[np.float64]) -> Estimate:
        """For the guesses of these photos. There must be at least one."""
        chances, count, random = self._on_grid(terms), len(terms), np.random.default_rng(0)
        means, variances = chances.sum(axis=1), np.sum(chances * (1 - chances), axis=1)
        drawn = random.choice(len(means), _DRAWS, p=self._posterior)
        right = np.rint(random.normal(means[drawn], np.sqrt(variances[drawn] + (_MISFIT * count) ** 2)))
        share = float(self._posterior @ means / count)
        low, high = np.clip(np.quantile(right, [0.05, 0.95]) / count, 0, 1).tolist()
        return Estimate(share, min(low, share), max(high, share))

    def _on_grid(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """(points of the grid, photos): the chances."""
        return (1 - self._noise) * expit(self._odds(terms))

    def _odds(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._slope * (terms @ self._weights) + self._offset


def terms(guesses: Guesses, neighbours: NDArray[np.intp]) -> NDArray[np.float64]:
    """(photos, 3): what the weights multiply. There must be two classes."""
    scores = _SHARPNESS * np.sort(guesses.scores, axis=1)
    lead = np.clip(scores[:, -1] - logsumexp(scores[:, :-1], axis=1), -_SURE_LEAD, _SURE_LEAD)
    unseen = (1 - guesses.likeness) / np.sqrt(np.count_nonzero(guesses.labels != UNLABELLED))
    agreement = np.mean(guesses.best[neighbours] == guesses.best[:, None])
    return np.column_stack(np.broadcast_arrays(lead * agreement, unseen, 1.0))


def outcomes(guesses: Guesses, terms: NDArray[np.float64], random: NDArray[np.intp]) -> Outcomes:
    """`random` are the labelled photos that are a random sample of the pile.

    The only photo of a class cannot be guessed. That counts as a mistake only if it was drawn at random.
    """
    rows = np.union1d(checkable(guesses.labels), random)
    return Outcomes(terms[rows], guesses.best[rows] == guesses.labels[rows], np.isin(rows, random))


def is_early(guesses: Guesses) -> bool:
    """Whether more classes are likely to turn up, which makes the estimate too high.

    By Good and Turing, the share of labels that are alone in their class is the chance of a new class.
    """
    labels = guesses.labels[guesses.labels != UNLABELLED]
    singles = np.count_nonzero(np.bincount(labels) == 1)
    return len(labels) < _SETTLED_LABELS or bool(singles > _SETTLED_SINGLES * len(labels))


def suspects(guesses: Guesses) -> list[int]:
    """The labelled photos that the other labels put in another class, the most doubtful first."""
    rows = np.flatnonzero(guesses.labels != UNLABELLED)
    labels, scores = guesses.labels[rows], guesses.scores[rows]
    own, best = scores[np.arange(len(rows)), labels], scores.max(axis=1)
    is_alone = np.bincount(labels)[labels] == 1
    doubt = _RIVAL_WEIGHT * best - own - _ALONE_ALLOWANCE * is_alone
    if is_alone.mean() >= 0.5:  # The labels are too few to speak for or against each other.
        return []
    # While new classes are still turning up, a photo that is alone in its class is probably the first of one.
    is_listed = (own < best) & (~is_alone | ((doubt > 0) & (is_alone.mean() < _SETTLED_SINGLES)))
    return rows[is_listed][np.argsort(-doubt[is_listed])].tolist()
