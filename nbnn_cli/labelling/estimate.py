"""Calibration: the probability that each guess is right, the accuracy of all, and the suspect labels.

The labelled photos were chosen for being hard and unlike each other, so their cross-validated accuracy says
little about the rest. Instead, each guess gets its own probability from a small model:

    odds   = w₁ · lead · agreement + w₂ · unseen + w₃
    chance = (1 − noise) · logistic(slope · odds + offset)

    lead       the log-odds of the best class, in a softmax of the scores with a fixed temperature
    agreement  the share of neighbouring photos that have the same guess: one number for the whole pile
    unseen     (1 − likeness) / √labels, which stands for the risk of a class that has no label yet

The weights w are fixed, and describe a typical pile. The slope, the offset and the noise say how this pile
differs from that. Their posterior is computed from whether the labelled photos' leave-one-out guesses are
right. The estimated accuracy is the posterior mean of the chances, and its interval comes from the posterior
predictive.

`python -m scripts.labelling.calibrate` fits the weights on the tuning photos. It also prints how often the
interval holds the truth, with each data set left out in turn. That table chose the other constants of the
posterior.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logsumexp, softmax

from nbnn_cli.labelling.guesses import UNLABELLED, Guesses, checkable

WEIGHTS = np.array([0.82, -9.83, 0.54])
"""w₁, w₂ and w₃."""

_OFFSET_SPREAD, _LOG_SLOPE_MEAN, _LOG_SLOPE_SPREAD = 0.5, 0.2, 0.4
"""The normal priors: the offset's standard deviation, and the mean and standard deviation of the slope's
logarithm. Fitting across many piles shrinks the weights, so the slope of most piles exceeds 1."""
_NOISES, _NOISE_PRIOR = np.array([0.0005, 0.03, 0.12, 0.28]), np.array([0.91, 0.045, 0.027, 0.018])
"""The possible values of the noise, and their prior. The noise is the share of photos whose class the
descriptors cannot show."""
_CHOSEN_WEIGHT, _CHOSEN_OFFSET, _CHOSEN_NOISE = 0.5, -0.6, 0.01
"""How a labelled photo counts if it was not drawn at random: its weight in the likelihood, a shift of its
log-odds, and its noise. The shift is negative because it was chosen for being unlike the other labelled
photos. The noise is fixed, so that guesses confirmed without a look can never outweigh a spot check."""
_MODEL_ERROR = 0.02
"""The standard deviation of the estimate's error that remains with any number of labels."""
_STEPS = np.linspace(-2.5, 2.5, 7)
"""The grid on which the posterior is computed, in standard deviations of the priors."""
_DRAWS = 4000
"""The number of samples from the posterior predictive."""

_SHARPNESS = 10.0
"""The inverse temperature of the softmax behind `lead`."""
_MAX_LEAD = 8.0
"""The lead is clipped to this. Mistakes with a larger lead have causes that it does not measure."""

_EARLY_LABELS, _EARLY_SINGLETONS = 30, 0.15
"""The page says "perhaps" with fewer labels than the first, or if a larger share of them than the second is
alone in its class."""
_RIVAL_WEIGHT, _ALONE_ALLOWANCE = 0.5, 0.2
"""Suspect labels are ranked by _RIVAL_WEIGHT × the best score − the score of the label's own class. A photo
that is alone in its class has nothing to support it, so the allowance is subtracted too. Both were chosen on
the tuning photos."""


class Estimate(NamedTuple):
    """The expected share of the guesses that is right, with a 90% interval."""

    share: float
    low: float
    high: float


class Outcomes(NamedTuple):
    """The calibration data, with a row per labelled photo."""

    terms: NDArray[np.float64]
    is_right: NDArray[np.bool_]
    """Whether its leave-one-out guess is right."""
    is_random: NDArray[np.bool_]
    """Whether it belongs to the random sample of the pile."""


class Calibration:
    """The posterior of one pile's slope, offset and noise, on a grid."""

    def __init__(self, outcomes: Outcomes, weights: NDArray[np.float64] = WEIGHTS) -> None:
        offset, slope, noise = (
            each.reshape(-1, 1) for each in np.meshgrid(_STEPS, _STEPS, range(len(_NOISES)))
        )
        self._weights, self._noise = weights, _NOISES[noise]
        self._offset = _OFFSET_SPREAD * offset
        self._slope = np.exp(_LOG_SLOPE_MEAN + _LOG_SLOPE_SPREAD * slope)
        prior = np.log(_NOISE_PRIOR[noise]) - (offset**2 + slope**2) / 2
        chances = np.where(
            outcomes.is_random,
            self._on_grid(outcomes.terms),
            (1 - _CHOSEN_NOISE) * expit(self._odds(outcomes.terms) + _CHOSEN_OFFSET),
        )
        likelihoods = np.maximum(np.where(outcomes.is_right, chances, 1 - chances), _NOISES[0])
        log_likelihood = np.log(likelihoods) @ np.where(outcomes.is_random, 1, _CHOSEN_WEIGHT)
        self._posterior = softmax(prior[:, 0] + log_likelihood)

    def chances(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """(photos,): the probability that each guess is right, from `terms` of shape (photos, 3)."""
        return self._posterior @ self._on_grid(terms)

    def estimate(self, terms: NDArray[np.float64]) -> Estimate:
        """The accuracy of these photos' guesses. There must be at least one photo."""
        chances, count, random = self._on_grid(terms), len(terms), np.random.default_rng(0)
        means, variances = chances.sum(axis=1), np.sum(chances * (1 - chances), axis=1)
        drawn = random.choice(len(means), _DRAWS, p=self._posterior)
        right = np.rint(random.normal(means[drawn], np.sqrt(variances[drawn] + (_MODEL_ERROR * count) ** 2)))
        share = float(self._posterior @ means / count)
        low, high = np.clip(np.quantile(right, [0.05, 0.95]) / count, 0, 1).tolist()
        return Estimate(share, min(low, share), max(high, share))

    def _on_grid(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        """(grid points, photos): the probability that each guess is right, at each point of the grid."""
        return (1 - self._noise) * expit(self._odds(terms))

    def _odds(self, terms: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._slope * (terms @ self._weights) + self._offset


def terms(guesses: Guesses, neighbours: NDArray[np.intp]) -> NDArray[np.float64]:
    """(photos, 3): lead · agreement, unseen and 1, which the weights multiply. It needs two classes."""
    scores = _SHARPNESS * np.sort(guesses.scores, axis=1)
    lead = np.clip(scores[:, -1] - logsumexp(scores[:, :-1], axis=1), -_MAX_LEAD, _MAX_LEAD)
    unseen = (1 - guesses.likeness) / np.sqrt(np.count_nonzero(guesses.labels != UNLABELLED))
    agreement = np.mean(guesses.best[neighbours] == guesses.best[:, None])
    return np.column_stack(np.broadcast_arrays(lead * agreement, unseen, 1.0))


def outcomes(guesses: Guesses, terms: NDArray[np.float64], random: NDArray[np.intp]) -> Outcomes:
    """The calibration data. `random` lists the labelled photos that form a random sample of the pile.

    The only photo of a class has no right leave-one-out guess. It counts as a mistake if it was drawn at
    random, and is left out otherwise.
    """
    rows = np.union1d(checkable(guesses.labels), random)
    return Outcomes(terms[rows], guesses.best[rows] == guesses.labels[rows], np.isin(rows, random))


def is_early(guesses: Guesses) -> bool:
    """Whether more classes are likely to turn up, in which case the estimate is too high.

    The Good-Turing estimate of the chance of a new class is the share of labels that are alone in their
    class.
    """
    labels = guesses.labels[guesses.labels != UNLABELLED]
    singletons = np.count_nonzero(np.bincount(labels) == 1)
    return len(labels) < _EARLY_LABELS or bool(singletons > _EARLY_SINGLETONS * len(labels))


def suspects(guesses: Guesses) -> list[int]:
    """The labelled photos whose leave-one-out guess is another class, the most doubtful first."""
    rows = np.flatnonzero(guesses.labels != UNLABELLED)
    labels, scores = guesses.labels[rows], guesses.scores[rows]
    own, best = scores[np.arange(len(rows)), labels], scores.max(axis=1)
    is_alone = np.bincount(labels)[labels] == 1
    doubt = _RIVAL_WEIGHT * best - own - _ALONE_ALLOWANCE * is_alone
    if is_alone.mean() >= 0.5:  # Too few labels to check each other.
        return []
    # While new classes are still turning up, a photo that is alone in its class is probably the first of one.
    is_listed = (own < best) & (~is_alone | ((doubt > 0) & (is_alone.mean() < _EARLY_SINGLETONS)))
    return rows[is_listed][np.argsort(-doubt[is_listed])].tolist()
