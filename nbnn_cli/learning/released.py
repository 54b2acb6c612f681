"""The learner for distances of format version 1, which thus give the weights that they always gave.

It differs from `shrunk.py` in two ways. It tries several costs and keeps the best, and its directions and
window model are learned once, from all photos. Both make its estimate a little too good.
"""

import numpy as np
import scipy.optimize
import scipy.special
from numpy.typing import NDArray

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.core.weights import mean_weights
from nbnn_cli.learning.calibration import LOG_TEMPERATURES, Fit, calibrated
from nbnn_cli.learning.directions import DistanceDirections
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.mix import Mix
from nbnn_cli.scoring.folds import stratified_folds

_COSTS = (0.0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1.0)
"""Tried in this order, until two in a row have not helped. 0 is plain NBNN."""
_MOST_SETS_TO_CROSS = 24


def released_weights(examples: Examples, settings: LearnSettings) -> Fit:
    directions = DistanceDirections(examples)
    mix = Mix(
        directions.shared() + directions.per_class(crossed=len(examples.axes.sets) <= _MOST_SETS_TO_CROSS),
        examples,
    )
    fold_of = stratified_folds(examples.truth, examples.groups, settings.folds, settings.seed)
    trials, losses = [], []
    with mix.solver(settings.time_limit) as solver:
        for cost in _COSTS:
            held_out, learned = np.empty((len(fold_of), len(examples.axes.classes))), []
            for fold in np.unique(fold_of):
                costs = cost * examples.balance * (fold_of != fold)
                learned.append(mix.weights(solver.solve(costs)[1] if cost else np.zeros(mix.count)))
                held_out[fold_of == fold] = examples[fold_of == fold].energies(learned[-1])
            trials.append(Fit(mean_weights(learned), held_out, cost))
            losses.append(_least_log_loss(held_out, examples))
            if np.argmin(losses) < len(losses) - 2:
                break
    return calibrated(trials[np.argmin(losses)], examples, settings.priors)


def _least_log_loss(energy: NDArray[np.float64], examples: Examples) -> float:
    """The log loss at the best temperature.

    As in Platt's scaling, labels count as slightly unsure, or it would have no minimum when all are right.
    """
    taught, truth = np.unique(examples.truth, return_inverse=True)
    doubt = 1 / (len(truth) + 2)
    targets = np.where(np.eye(len(taught), dtype=bool)[truth], 1 - doubt, doubt / (len(taught) - 1))

    def loss(log_temperature: float) -> float:
        logs = scipy.special.log_softmax(-energy[:, taught] / np.exp(log_temperature), axis=1)
        return -np.sum(examples.balance[:, None] * targets * logs)

    return float(scipy.optimize.minimize_scalar(loss, bounds=LOG_TEMPERATURES, method="bounded").fun)
