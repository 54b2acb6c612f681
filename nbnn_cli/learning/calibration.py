"""How far held-out energies can be trusted."""

from typing import Any

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray

from nbnn_cli.learning.energy import probabilities

_LOG_TEMPERATURES = -6, 8


def least_log_loss(energy: NDArray[np.float64], truth: NDArray[Any], balance: NDArray[np.float64]) -> float:
    """The log loss at the best temperature, which ranks classifiers more steadily than accuracy does.

    As in Platt's scaling, a label counts as slightly unsure, so that the loss has a minimum even when every
    photo is classified rightly.
    """
    photos, classes = energy.shape
    doubt = 1 / (photos + 2)
    targets = balance[:, None] * np.where(
        np.eye(classes, dtype=bool)[truth], 1 - doubt, doubt / (classes - 1)
    )

    def loss(log_temperature: float) -> float:
        return -np.sum(targets * scipy.special.log_softmax(-energy / np.exp(log_temperature), axis=1))

    return float(scipy.optimize.minimize_scalar(loss, bounds=_LOG_TEMPERATURES, method="bounded").fun)


def fitted_temperature(
    energy: NDArray[np.float64], truth: NDArray[Any], balance: NDArray[np.float64]
) -> float:
    """The temperature at which the winners' mean probability is their accuracy.

    That with the least log loss is several points too timid, because it yields to a few odd photos. Half an
    error is added, so that a few photos that are all right do not promise certainty.
    """
    accuracy = ((energy.argmin(axis=1) == truth) @ balance + 0.5) / (balance.sum() + 1)

    def excess(log_temperature: float) -> float:
        return (
            np.average(probabilities(energy, np.exp(log_temperature)).max(axis=1), weights=balance) - accuracy
        )

    coldest, hottest = _LOG_TEMPERATURES
    if not excess(coldest) > 0 > excess(hottest):  # No better than chance, or all energies are equal.
        return float(np.exp(hottest))
    return float(np.exp(scipy.optimize.brentq(excess, coldest, hottest)))
