"""The scale of novelty: how strange known photos look, and so where the threshold for strangers lies."""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

USUAL_RATE = 0.05
"""The share of known photos that may be called strangers, unless the user gives another."""

LEAST_SPREAD = 1e-3
"""A floor under standard deviations, so that a constant signal divides nothing by zero."""

ODD_PATCHES = 8
"""How many of a photo's largest patch distances are averaged, with one class."""


@dataclass(frozen=True)
class NoveltyScale:
    """The novelty of known photos. Its unit is their standard deviation, and their mean is about 0."""

    held_out: NDArray[np.float64]
    """The novelty of each training photo that could be held out, in rising order."""
    independent: float
    """How many unrelated photos those are worth. A group of near copies is worth one."""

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
    """What to tell the user if so many held-out photos cannot promise the rate. Empty if they can."""
    if rate in (0, 1) or independent >= (needed := 1 / rate - 1 - 1e-6):
        return ""
    outcome = "so its threshold is a guess" if independent >= 1.5 else "so nothing is rejected"
    return (
        f"Too few photos to promise that {100 * rate:g}% of known photos are rejected. That takes "
        f"{math.ceil(needed):,} held-out photos that are no copies of each other, and "
        f"the model has {math.floor(independent + 1e-6):,}, {outcome}. Train on more."
    )


def moments(table: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean and standard deviation. With fewer than two rows, they are 0 and 1."""
    if len(table) < 2:
        return np.zeros(table.shape[1:]), np.ones(table.shape[1:])
    return table.mean(axis=0), table.std(axis=0, ddof=1)


def independent_photos(groups: NDArray[Any]) -> float:
    """Kish's effective sample size, if the photos of a group are as good as one."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / max(sizes @ sizes, 1))
