"""Ridge regression, linear or with a kernel, with leave-one-group-out predictions in closed form.

Both kinds are linear in the targets Y. With a design matrix D, the coefficients are P·Y and the fitted values
are H·Y, where H = D·P is the hat matrix:

    linear   D = X, the inputs             P = (XᵀX + λI)⁻¹Xᵀ
    kernel   D = K, the kernel's values    P = (K + λI)⁻¹

Leaving out the rows G lowers the predictions by H_·G (I - H_GG)⁻¹ e_G, where e is the errors of the whole
fit. scikit-learn's RidgeCV has this for single rows only, and takes longer to import than an update takes to
learn.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Ridge:
    """A fitted ridge regression. It has no intercept: add a constant input for one."""

    design: NDArray[Any]
    """(rows, coefficients): D."""
    projection: NDArray[np.float64]
    """(coefficients, fitted rows): P."""
    targets: NDArray[Any]
    """(fitted rows, outputs): Y."""
    fitted_rows: NDArray[np.intp]

    @classmethod
    def linear(
        cls, inputs: NDArray[Any], targets: NDArray[Any], penalty: float, weights: NDArray[Any] | None = None
    ) -> Self:
        """Minimise Σ weight × error² + penalty × Σ coefficient². `inputs` has a row per sample.

        Inputs in float32 are fitted in float32, which is twice as fast.
        """
        roots = np.sqrt(np.ones(len(inputs)) if weights is None else weights, dtype=inputs.dtype)
        scaled = inputs * roots[:, None]
        if len(inputs) < inputs.shape[1]:  # The same P, from the smaller of the two Gram matrices.
            projection = scaled.T @ _inverse(scaled @ scaled.T, penalty)
        else:
            projection = _inverse(scaled.T @ scaled, penalty) @ scaled.T
        return cls(inputs, projection * roots, targets, np.arange(len(inputs)))

    @classmethod
    def kernel(
        cls, kernel: NDArray[Any], targets: NDArray[Any], penalty: float, rows: NDArray[np.intp] | None = None
    ) -> Self:
        """Fit on `rows`, by default all. `kernel` compares every row with those: (rows, fitted rows)."""
        rows = np.arange(len(kernel)) if rows is None else rows
        return cls(kernel, _inverse(kernel[rows], penalty), targets[rows], rows)

    @property
    def coefficients(self) -> NDArray[np.float64]:
        """(coefficients, outputs). A new sample's prediction is its row of the design matrix times these."""
        return self.projection @ self.targets

    def held_out(self, groups: NDArray[Any]) -> NDArray[np.float64]:
        """(rows, outputs): each row's prediction by a fit that has not seen its group."""
        predictions = self.design @ self.coefficients
        errors = self.targets - predictions[self.fitted_rows]
        _, group_of, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        fitted_groups = group_of[self.fitted_rows]

        # Most rows are alone in their group, and need only the diagonal of H.
        alone = sizes[fitted_groups] == 1
        leverage = np.einsum("ic,ci->i", self.design[self.fitted_rows], self.projection)[alone, None]
        predictions[self.fitted_rows[alone]] -= leverage / (1 - leverage) * errors[alone]
        for group in np.unique(fitted_groups[~alone]):
            rows, fitted = group_of == group, fitted_groups == group
            projection = self.projection[:, fitted]
            remainder = np.eye(fitted.sum()) - self.design[self.fitted_rows[fitted]] @ projection
            predictions[rows] -= self.design[rows] @ projection @ np.linalg.solve(remainder, errors[fitted])
        return predictions


def _inverse(gram: NDArray[Any], penalty: float) -> NDArray[np.float64]:
    return np.linalg.inv(gram + penalty * np.eye(len(gram), dtype=gram.dtype))
