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
    if len(x) < x.shape[1]:  # Then it is quicker to invert XXᵀ, since I - H = λ(XXᵀ + λI)⁻¹.
        remainder = penalty * np.linalg.inv(x @ x.T + penalty * np.eye(len(x)))
        errors = remainder @ y
        slopes = x.T @ errors / penalty
        left, right = np.eye(len(x)), np.eye(len(x)) - remainder
    else:
        left, right = x, np.linalg.inv(x.T @ x + penalty * np.eye(x.shape[1])) @ x.T
        slopes = right @ y
        errors = y - x @ slopes

    # H is left @ right, which with thousands of rows is too large to form.
    _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    errors /= np.where(sizes[group_of] == 1, 1 - np.einsum("id,di->i", left, right), 1)[:, None]
    for group in np.flatnonzero(sizes > 1):
        rows = group_of == group
        errors[rows] = np.linalg.solve(np.eye(sizes[group]) - left[rows] @ right[:, rows], errors[rows])
    return slopes, targets - errors / roots
