"""From held-out energies to probabilities that can be trusted."""

import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.energy import probabilities
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.priors import class_priors

LOG_TEMPERATURES = -6, 8
_STEPS = 1 << 28


class Fit(NamedTuple):
    weights: Weights
    held_out: NDArray[np.float64]
    """(photos, classes): each photo's energies under weights learned without its fold, with equal priors."""
    cost: float
    """Of a photo's hinge loss, against the penalty on the weights."""
    by_photo: Sequence[Weights] = ()
    """For windows: the weights that were learned without each photo's fold."""


def calibrated(fit: Fit, examples: Examples, priors: str, temperature: float | None = None) -> Fit:
    """Set the temperature, by default to suit the held-out energies, and shift the biases by the priors."""
    classes = examples.axes.classes
    sizes = np.maximum(np.bincount(examples.truth, minlength=len(classes)), 1)
    if temperature is None:
        taught, truth = np.unique(examples.truth, return_inverse=True)
        temperature = fitted_temperature(fit.held_out[:, taught], truth, examples.balance)
    bias = fit.weights.bias - temperature * np.log(class_priors(priors, classes, sizes) * len(classes))
    return fit._replace(weights=replace(fit.weights, bias=bias, temperature=temperature))


def fitted_temperature(
    energy: NDArray[np.float64], truth: NDArray[Any], balance: NDArray[np.float64]
) -> float:
    """The temperature at which the winners' mean probability equals their accuracy.

    The temperature with the least log loss gives probabilities several points too low, because a few odd
    photos dominate that loss. Half an error is added, so that a few right photos do not promise certainty.
    """
    accuracy = ((energy.argmin(axis=1) == truth) @ balance + 0.5) / (balance.sum() + 1)

    def temperature(step: int) -> float:
        return float(np.exp(np.interp(step, (0, _STEPS), LOG_TEMPERATURES)))

    def too_hot(step: int) -> bool:
        return np.average(probabilities(energy, temperature(step)).max(axis=1), weights=balance) < accuracy

    # Energies that are all equal are too hot at every step, and get the hottest, like those that only guess.
    return temperature(bisect.bisect(range(_STEPS), False, key=too_hot) or _STEPS)
