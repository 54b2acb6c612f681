"""The temperature at which energies become honest probabilities."""

from typing import Any

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray


def fitted_temperature(
    energy: NDArray[np.float64], truth: NDArray[Any], balance: NDArray[np.float64]
) -> tuple[float, NDArray[np.float64]]:
    """The temperature with the least log loss on held-out energies, and each photo's loss at it.

    As in Platt's scaling, a label counts as slightly unsure, so that a few photos that are all classified
    rightly do not promise certainty.
    """
    photos, classes = energy.shape
    doubt = 1 / (photos + 2)
    targets = np.where(np.eye(classes, dtype=bool)[truth], 1 - doubt, doubt / (classes - 1))

    def losses(log_temperature: float) -> NDArray[np.float64]:
        return -(targets * scipy.special.log_softmax(-energy / np.exp(log_temperature), axis=1)).sum(axis=1)

    best = scipy.optimize.minimize_scalar(
        lambda value: losses(value) @ balance, bounds=(-6, 8), method="bounded"
    ).x
    return float(np.exp(best)), losses(best)
