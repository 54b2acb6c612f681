"""Logistic regression by Newton's method. The weights are the coefficients, followed by the intercept."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MOST_STEPS = 25
_TOLERANCE = 0.02
"""Newton's method stops once no input's log-odds move by more than this. The next step would be far less."""


def log_odds(weights: NDArray[np.float64], inputs: NDArray[Any]) -> NDArray[Any]:
    return inputs @ weights[:-1].astype(inputs.dtype) + float(weights[-1])


def chance(odds: Any) -> Any:
    """The probability, from log-odds."""
    return (1 + np.tanh(odds / 2)) / 2


def odds_of(probability: float) -> float:
    """The log-odds of a probability. Those of 0 and 1 are large, but finite."""
    return float(np.log((probability + 1e-15) / (1 - probability + 1e-15)))


def fit_logistic(
    inputs: NDArray[Any],
    targets: NDArray[Any],
    shares: NDArray[Any],
    ridge: float,
    prior: NDArray[Any] | float = 0,
) -> NDArray[np.float64]:
    """The weights with the least Σ share × log loss + ½ ridge × Σ (weight − prior)².

    Targets lie between 0 and 1. With no input at all, the result is the prior.
    """
    design = np.column_stack([inputs, np.ones(len(inputs), inputs.dtype)])
    weights, odds = np.zeros(design.shape[1]), np.zeros(len(design))

    def loss(weights: NDArray[Any], odds: NDArray[Any]) -> float:
        return shares @ (np.logaddexp(0, odds) - targets * odds) + ridge * np.sum((weights - prior) ** 2) / 2

    for _ in range(_MOST_STEPS):
        chances = chance(odds)
        scaled = design * np.sqrt(shares * chances * (1 - chances)).astype(design.dtype)[:, None]
        slope = (shares * (chances - targets)).astype(design.dtype) @ design + ridge * (weights - prior)
        step = np.linalg.solve(scaled.T @ scaled + ridge * np.eye(len(weights)), slope)
        moves = design @ step.astype(design.dtype)
        before = loss(weights, odds)
        while abs(moves).max(initial=0) > _TOLERANCE and loss(weights - step, odds - moves) > before:
            step, moves = step / 2, moves / 2
        weights, odds = weights - step, odds - moves
        if abs(moves).max(initial=0) <= _TOLERANCE:
            break
    return weights
