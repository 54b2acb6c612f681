"""Ridge regression that also says what it would predict for each group of rows, had it not seen that group.

With slopes P·Y, where P = (XᵀX + λI)⁻¹Xᵀ, and the hat matrix H = XP, the errors on a group g that is left out
are (I - H_gg)⁻¹ times the errors that the whole fit makes on it. scikit-learn's RidgeCV has this for single
rows only, and takes longer to import than all the fits of an update take to run.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PENALTY = 0.5
"""λ, as a share of the rows' mean squared distance from their mean."""


def ridge(
    inputs: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any], groups: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The slopes, (inputs, targets), with no intercept, and each row's prediction without its group."""
    penalty = _PENALTY * max(inputs.var(axis=0).sum(), 1e-6)
    roots = np.sqrt(weights)[:, None]
    x, y = inputs * roots, targets * roots
    if len(x) < x.shape[1]:  # Then Xᵀ(XXᵀ + λI)⁻¹ is the quicker way to the same P.
        projection = x.T @ np.linalg.inv(x @ x.T + penalty * np.eye(len(x)))
    else:
        projection = np.linalg.inv(x.T @ x + penalty * np.eye(x.shape[1])) @ x.T
    slopes = projection @ y
    errors = y - x @ slopes

    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    single = sizes[group_of] == 1
    errors[single] /= 1 - np.einsum("id,di->i", x, projection)[single, None]
    for group in np.flatnonzero(sizes > 1):
        rows = group_of == group
        errors[rows] = np.linalg.solve(np.eye(sizes[group]) - x[rows] @ projection[:, rows], errors[rows])
    return slopes, targets - errors / roots
