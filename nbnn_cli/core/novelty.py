"""What a model needs in order to say how strange a photo is, and how strange is too strange."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

USUAL_RATE = 0.05
"""The share of known photos that may be called strangers, unless the user gives another."""

ODD_PATCHES = 8
"""How many of a photo's largest patch distances are averaged, with one class."""


@dataclass(frozen=True)
class TokenModel:
    """What the training photos' DINOv2 tokens say of a new photo's."""

    class_tokens: NDArray[np.float16]
    """(photos, dimensions): those of the kernel ridge regression."""
    coefficients: NDArray[np.float32]
    """(photos, classes): of that regression."""
    means: NDArray[np.float32]
    """(2, classes, dimensions): each class's mean class token, and its mean patch token, at norm 1."""


@dataclass(frozen=True)
class Novelty:
    """A photo's novelty is made of signals, such as its distance to the nearest class in each channel.

    Its unit is a standard deviation of the held-out training photos, whose mean is about 0.
    """

    centres: NDArray[np.float64]
    """(signals,): what is usual."""
    gains: NDArray[np.float64]
    """(signals,): the novelty per unit above that."""
    profile: NDArray[np.float64]
    """(sets, channels): how much further each set usually is than the others, as a logarithm."""
    profile_spreads: NDArray[np.float64]
    """(channels,): how much that varies."""
    held_out: NDArray[np.float64]
    """The novelty of each training photo that could be held out, in rising order."""
    independent: float
    """How many unrelated photos those are worth. A group of near copies is worth one."""
    tokens: TokenModel | None = None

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


def photos_needed(rate: float) -> float:
    """How many unrelated held-out photos it takes for a share `rate` to lie beyond the strangest."""
    return 1 / rate - 1
