"""Open-set recognition: a photo's novelty, which is high if it belongs to none of a model's classes.

Novelty is a weighted sum of signals, each standardised on the held-out training photos:

    nearest    for each channel, the mean distance to the nearest reference set
    contrast   how little the best set stands out from the others

A network's tokens add three more. The first is 1 - max_c f_c(x), where f is a kernel ridge regression from
the class tokens to one-hot labels, with the kernel exp(γ (a·b - 1)). Far from every training photo each f_c
falls to 0, and between two classes neither reaches 1. The other two are the cosine distances of the class
token, and of the mean patch token, to the nearest class's mean. docs/measurements.md has its accuracy.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import CLASS_TOKEN, MEAN, Axes
from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.core.distances import Distances, Measured
from nbnn_cli.core.novelty import LEAST_SPREAD, NoveltyScale, independent_photos, moments
from nbnn_cli.heads.examples import Examples, labelled_rows
from nbnn_cli.heads.stored import ANY, Stored, arrays_of
from nbnn_cli.learning.ridge import Ridge
from nbnn_cli.scoring.folds import class_by_class

# The weights of the signals when there are tokens, and the kernel regression's γ and λ. They were chosen on
# the tuning photos, with scripts/novelty.py. Without tokens, the contrast counts as much as all of `nearest`.
_NEAREST_WHOLE_PHOTO, _NEAREST_PATCHES, _CONTRAST = 0.2, 0.1, 0.1
_KERNEL_RIDGE, _CLASS_TOKEN, _MEAN_PATCH = 3.0, 1.0, 0.6
_GAMMA, _LAMBDA = 2.0, 0.1

_MOST_PHOTOS = 1000
"""In the kernel regression, whose cost grows with the cube of their number."""

# The bounds of `Strangers.clear_threshold`. They were chosen on the tuning photos of six sets, with 2 to 15
# classes of 2 to 10 photos, to lose about 0.3% of the known photos. scripts/novelty.py measures them.
_CLEAR_NOVELTY = 4.0
_CLEAR_RATE = 0.001
"""The share of known photos that may be expected beyond the first bound."""
_FEW_PHOTOS = 9
"""With so many held-out photos, the first bound is twice as far."""
_UNRELATED_SHARE, _UNRELATED_MARGIN = 0.7, 1.5
"""The second bound is 0.7 + 1.5 / photos of an unrelated photo's novelty."""
_LEAST_CLEAR_NOVELTY = 2.2
_LEAST_UNRELATED_SHARE = 0.4
"""A floor under the first bound, since the standard deviation is tiny if all tokens are nearly equal."""

Tokens = NDArray[np.float64]
"""(2, photos, dimensions): each photo's class token and mean patch token, at norm 1."""


@dataclass(frozen=True)
class TokenSignals:
    """What is learned for the three signals that come from tokens."""

    class_tokens: NDArray[np.float16]
    """(photos, dimensions): the centres of the kernel regression."""
    coefficients: NDArray[np.float32]
    """(photos, classes)."""
    means: NDArray[np.float32]
    """(2, classes, dimensions): each class's mean class token and mean patch token, at norm 1."""

    @classmethod
    def fit(cls, examples: Examples, tokens: Tokens) -> tuple[Self, NDArray[np.float64]]:
        """Also gives each photo's signals with its group left out, or NaN if that empties its class."""
        truth, groups = examples.truth, examples.groups
        chosen = np.sort(class_by_class(truth)[:_MOST_PHOTOS])
        labels = np.equal.outer(truth, np.arange(len(examples.axes.classes))).astype(np.float64)
        centres, totals = tokens[0, chosen].astype(np.float16), labels.T @ tokens
        ridge = Ridge.kernel(_kernel(tokens[0], centres), labels, _LAMBDA, chosen)
        fitted = cls(centres, ridge.coefficients.astype(np.float32), unit_rows(totals))

        # To leave a photo out of its class's mean, subtract all photos that share its group and its class.
        _, part, sizes = np.unique(groups * labels.shape[1] + truth, return_inverse=True, return_counts=True)
        part_totals = np.add.reduceat(tokens[:, np.argsort(part, kind="stable")], sizes.cumsum() - sizes, 1)
        cosines, rest = tokens @ fitted.means.mT, unit_rows(totals[:, truth] - part_totals[:, part])
        cosines[:, np.arange(len(truth)), truth] = np.sum(tokens * rest, axis=2)
        shares = sizes[part] / np.bincount(truth)[truth]
        held_out = 1 - np.column_stack([ridge.held_out(groups).max(axis=1), *cosines.max(axis=2)])
        return fitted, held_out * np.where(shares < 1, mean_correction(shares), np.nan)[:, None]

    def of(self, tokens: Tokens) -> NDArray[np.float64]:
        """The three signals of each photo, of shape (photos, 3)."""
        scores = _kernel(tokens[0], self.class_tokens) @ self.coefficients
        return 1 - np.column_stack([scores.max(axis=1), *(tokens @ self.means.mT).max(axis=2)])


@dataclass(frozen=True)
class Strangers(NoveltyScale):
    """The novelty of a model with several classes. Its unit is a standard deviation of the known photos."""

    centres: NDArray[np.float64]
    """(signals,): the mean of each on the held-out photos."""
    gains: NDArray[np.float64]
    """(signals,): the novelty per unit above that mean."""
    profile: NDArray[np.float64]
    """(sets, channels): each set's usual log distance, less the mean over the sets."""
    profile_spreads: NDArray[np.float64]
    """(channels,): the standard deviation around that."""
    tokens: TokenSignals | None

    @classmethod
    def fit(cls, measured: Measured, tokens: Tokens | None, name: object) -> Self:
        """Standardise the signals on the held-out photos. `tokens` are those of all the measured photos."""
        rows = labelled_rows(measured, name)
        examples, left_out = Examples.of(measured, rows), measured.left_out[rows]
        axes, distances = examples.axes, examples.distances
        whole = np.array([axes.kind_of(channel).whole_image for channel in axes.channels], bool)
        # A photo that is alone in its class cannot be held out, but still shows what its class looks like.
        usable = left_out < 1
        profile, deviations = moments(_relative_logs(distances)[usable])
        spreads = np.maximum(np.sqrt(np.mean(deviations**2, axis=0)), LEAST_SPREAD)
        signals = _distance_signals(distances, profile, spreads)
        by_mean = np.flatnonzero([axes.by_mean(each) for each in axes.channels])
        signals[:, by_mean] *= mean_correction(left_out)[:, None]

        if tokens is None:
            token_signals, weights = None, [*np.full(len(whole), len(whole) ** -0.5), 1.0]
        else:
            token_signals, held_out = TokenSignals.fit(examples, tokens[:, rows])
            signals, usable = np.hstack([signals, held_out]), usable & np.isfinite(held_out).all(axis=1)
            shares = _NEAREST_WHOLE_PHOTO / max(whole.sum(), 1), _NEAREST_PATCHES / max((~whole).sum(), 1)
            weights = [*np.where(whole, *shares), _CONTRAST, _KERNEL_RIDGE, _CLASS_TOKEN, _MEAN_PATCH]

        centres, deviations = moments(signals[usable])
        gains = np.array(weights) / np.maximum(deviations, LEAST_SPREAD)
        scores = (signals[usable] - centres) @ gains
        unit = max(float(moments(scores)[1]), LEAST_SPREAD)
        scale = np.sort(scores / unit), independent_photos(examples.groups[usable])
        return cls(*scale, centres, gains / unit, profile, spreads, token_signals)

    @classmethod
    def of_search(cls, measured: Measured, name: object) -> Self:
        """As `fit`, with the tokens that the search has pooled, if any."""
        return cls.fit(measured, photo_tokens(measured.axes, measured.distances), name)

    def of(self, distances: Distances, tokens: Tokens | None) -> float | None:
        """The novelty of the one photo in `distances`. None if tokens are needed and missing."""
        signals = _distance_signals(distances, self.profile, self.profile_spreads)
        if self.tokens:
            if tokens is None:
                return None
            signals = np.hstack([signals, self.tokens.of(tokens)])
        return float(((signals - self.centres) * self.gains).sum())

    def clear_threshold(self) -> float:
        """The novelty above which a photo is clearly of no known class. Infinite with too few photos.

        It is the lower of two bounds. The first lies several standard deviations above the known photos. But
        cosine signals are bounded, so if the known photos are varied, no photo gets that far. With tokens,
        the second is therefore near the novelty of an unrelated photo, whose cosines are all 0. Both bounds
        rise when the standard deviation is estimated from few photos.
        """
        photos = max(self.independent, 1)
        far = max(_CLEAR_NOVELTY * (1 + (_FEW_PHOTOS / photos) ** 2), self.threshold(_CLEAR_RATE))
        if self.tokens is None or far == math.inf:
            return far
        signals = self.tokens.of(np.zeros((2, 1, self.tokens.means.shape[-1])))[0]
        unrelated = float((signals - self.centres[-len(signals) :]) @ self.gains[-len(signals) :])
        share = _UNRELATED_SHARE + _UNRELATED_MARGIN / photos
        return min(max(far, _LEAST_UNRELATED_SHARE * unrelated), max(share * unrelated, _LEAST_CLEAR_NOVELTY))

    def arrays(self) -> dict[str, Any]:
        tokens = arrays_of(self.tokens, "novelty/tokens") if self.tokens else {}
        return arrays_of(self, "novelty") | tokens | {"novelty@independent": self.independent}

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored, dimensions: int) -> Self | None:
        """None if the file has no novelty. `axes` have the channels that are searched."""
        if "novelty/held_out" not in stored:
            return None
        tokens, classes, channels = None, len(axes.classes), len(axes.channels)
        if "novelty/tokens/means" in stored:
            centres = stored.array("novelty/tokens/class_tokens", ANY, dimensions)
            coefficients = stored.array("novelty/tokens/coefficients", len(centres), classes)
            tokens = TokenSignals(
                centres, coefficients, stored.array("novelty/tokens/means", 2, classes, dimensions)
            )
        signals = channels + (4 if tokens else 1)
        return cls(
            stored.array("novelty/held_out", ANY),
            stored.value("novelty@independent"),
            stored.array("novelty/centres", signals),
            stored.array("novelty/gains", signals),
            stored.array("novelty/profile", len(axes.sets), channels),
            stored.array("novelty/profile_spreads", channels),
            tokens,
        )


def photo_tokens(axes: Axes, distances: Distances) -> Tokens | None:
    """The tokens of some photos, from their pooled vectors. None if they have none."""
    if distances.pooled is None:
        return None
    return summed_by_method(
        zip((pooling.method for pooling in axes.poolings), distances.pooled.swapaxes(0, 1), strict=True)
    )


def summed_by_method(pooled: Iterable[tuple[str, NDArray[Any]]]) -> Tokens:
    """Sum (pooling method, vectors) pairs. A missing class token is replaced by the mean, and vice versa."""
    totals: dict[str, Any] = {}
    for method, vectors in pooled:
        totals[method] = totals.get(method, 0) + vectors
    found = [unit_rows(totals[method]) for method in (CLASS_TOKEN, MEAN) if method in totals]
    return np.array([found[0], found[-1]], float)


def mean_correction(left_out: NDArray[Any]) -> NDArray[np.float64]:
    """The factor that corrects a distance to a class's mean, which is noisier without some of its photos.

    A new photo's squared distance to the mean of n others goes as 1 + 1/n. Leaving out a share s = 1/n
    therefore calls for the factor 1 - s². On real photos that overshoots for classes of fewer than four.
    """
    return 1 - np.minimum(left_out, 1 / 4) ** 2


def _distance_signals(
    distances: Distances, profile: NDArray[Any], spreads: NDArray[Any]
) -> NDArray[np.float64]:
    """(photos, channels + 1): `nearest`, and then the contrast.

    The profile is subtracted first, or a class with varied photos would stand out for every photo.
    """
    contrast = ((_relative_logs(distances) - profile) / spreads).sum(axis=2).min(axis=1)
    return np.column_stack([distances.normalised().sums.min(axis=1), contrast])


def _relative_logs(distances: Distances) -> NDArray[np.float64]:
    """Log distances minus their mean over the sets, since a busy photo is far from every set."""
    logarithms = np.log(distances.normalised().sums + LEAST_SPREAD)
    return logarithms - logarithms.mean(axis=1, keepdims=True)


def _kernel(tokens: NDArray[Any], centres: NDArray[Any]) -> NDArray[np.float64]:
    return np.exp(_GAMMA * (tokens @ centres.T.astype(np.float64) - 1))
