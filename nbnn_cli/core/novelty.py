"""The distribution of novelty scores over known photos, from which the rejection threshold is set."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

USUAL_RATE = 0.05
"""The default false-reject rate: the share of known photos that may be called unknown."""

LEAST_SPREAD = 1e-3
"""A floor under standard deviations, so that a constant signal causes no division by zero."""

ODD_PATCHES = 8
"""A model of one class scores a photo by the mean of this many of its largest patch distances."""


@dataclass(frozen=True)
class NoveltyScale:
    """The novelty of known photos. Its unit is their standard deviation, and their mean is about 0."""

    held_out: NDArray[np.float64]
    """The novelty of each training photo that could be held out, in rising order."""
    independent: float
    """Their effective sample size, in which a group of near copies counts as one photo."""

    def threshold(self, rate: float) -> float:
        """The novelty that a share `rate` of new photos of the known classes exceeds.

        A new photo is as likely to fall in any of the n + 1 gaps around n held-out ones, so the k-th of them
        marks the quantile k / (n + 1). Beyond the last, the tail is taken to be normal.
        """
        if rate == 1:
            return -math.inf
        if rate == 0 or self.independent < 1.5:
            return math.inf
        count = round(self.independent)
        ranks = np.arange(1, count + 1)
        unrelated = np.quantile(self.held_out, (ranks - 0.5) / count, method="hazen")
        beyond = NormalDist().inv_cdf(1 / (count + 1)) - NormalDist().inv_cdf(rate)
        within = np.interp(1 - rate, ranks / (count + 1), unrelated)
        return float(within + max(0.0, beyond) * unrelated.std(ddof=1))


def shortfall(independent: float, rate: float) -> str:
    """A warning if there are too few independent held-out photos to calibrate `rate`, or else ""."""
    if rate in (0, 1) or independent >= (needed := 1 / rate - 1 - 1e-6):
        return ""
    outcome = "so its threshold is a guess" if independent >= 1.5 else "so nothing is rejected"
    return (
        f"Too few photos to promise that only {100 * rate:g}% of known photos are rejected. That takes "
        f"{math.ceil(needed):,} training photos, with near copies counted as one, and "
        f"the model has {math.floor(independent + 1e-6):,}, {outcome}. Train on more."
    )


def moments(table: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean and standard deviation. With fewer than two rows, they are 0 and 1."""
    if len(table) < 2:
        return np.zeros(table.shape[1:]), np.ones(table.shape[1:])
    return table.mean(axis=0), table.std(axis=0, ddof=1)


def independent_photos(groups: NDArray[Any]) -> float:
    """Kish's effective sample size, treating the photos of a group as fully correlated."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / max(sizes @ sizes, 1))
