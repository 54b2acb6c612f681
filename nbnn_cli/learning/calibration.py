"""From energies to calibrated probabilities, by a temperature that is fitted on held-out photos."""

import bisect
from typing import Any

import numpy as np
from numpy.typing import NDArray

LOG_TEMPERATURES = -6, 8
"""The range that is searched."""
_STEPS = 1 << 28


def probabilities(energy: NDArray[np.float64], temperature: float) -> NDArray[np.float64]:
    """The softmax of -energy / temperature. Importing SciPy's would delay every `predict`."""
    odds = np.exp((energy.min(axis=-1, keepdims=True) - energy) / temperature)
    return odds / odds.sum(axis=-1, keepdims=True)


def fitted_temperature(
    energy: NDArray[np.float64], truth: NDArray[Any], balance: NDArray[np.float64]
) -> float:
    """The temperature at which the winners' mean probability equals their accuracy.

    The temperature with the least log loss gives probabilities several points too low, because a few odd
    photos dominate that loss. The accuracy is smoothed by half an error, so that it is never 1.
    """
    accuracy = ((energy.argmin(axis=1) == truth) @ balance + 0.5) / (balance.sum() + 1)

    def temperature(step: int) -> float:
        return float(np.exp(np.interp(step, (0, _STEPS), LOG_TEMPERATURES)))

    def too_hot(step: int) -> bool:
        return np.average(probabilities(energy, temperature(step)).max(axis=1), weights=balance) < accuracy

    # If even the lowest temperature is too high, as with equal energies, use the highest.
    return temperature(bisect.bisect(range(_STEPS), False, key=too_hot) or _STEPS)
