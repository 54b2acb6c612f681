"""The default learner: the paper's linear program, held close to plain NBNN as far as the data ask.

The more a photo's hinge loss costs against the penalty, the further the weights may move. Cross-validation
picks that cost, and its held-out energies also give the temperature and an estimate of the accuracy.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.calibration import fitted_temperature, least_log_loss
from nbnn_cli.learning.directions import FREEDOM, Directions
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.hinge import HingeProblem, HingeSolver
from nbnn_cli.learning.priors import class_priors
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.folds import stratified_folds

_COSTS = (0.0, 1 / 256, 1 / 64, 1 / 16, 1 / 4, 1.0)
"""Tried in this order, until two in a row have not helped. 0 is plain NBNN."""

_ANCHOR = 2.0
"""The least weight of plain NBNN, in margins per standard deviation. With none, the best answer to photos
that are mostly misclassified would be to give all classes the same energy."""

_RIVALS = 3
"""A photo's loss counts this many of the classes that come nearest to its own. The paper counts one."""


@dataclass(frozen=True)
class Fit:
    weights: Weights
    gain: NDArray[np.float64]
    """(classes, thresholds): of each object's best windows."""
    held_out: NDArray[np.float64]
    """(photos, classes): each photo's energies under weights learned without its fold, with equal priors."""
    cost: float


@dataclass(frozen=True)
class _Trial:
    cost: float
    mix: NDArray[np.float64]
    held_out: NDArray[np.float64]
    loss: float


def shrunk_weights(examples: Examples, settings: LearnSettings) -> Fit:
    """At least two classes must have examples. One that has none gets only the weights that all share."""
    classes = examples.axes.classes
    sizes = np.bincount(examples.truth, minlength=len(classes))
    log_priors = np.log(class_priors(settings.priors, classes, np.maximum(sizes, 1)) * len(classes))
    directions = Directions(examples)
    best = _cross_validated(examples, directions, settings)
    weights, gain = directions.weights(best.mix)
    taught, truth = np.unique(examples.truth, return_inverse=True)
    temperature = fitted_temperature(best.held_out[:, taught], truth, examples.balance)
    shift = -temperature * log_priors
    weights = replace(weights, bias=weights.bias + shift, temperature=temperature)
    return Fit(weights, gain, best.held_out, best.cost)


def _cross_validated(examples: Examples, directions: Directions, settings: LearnSettings) -> _Trial:
    photos, balance = len(examples.truth), examples.balance
    taught, truth = np.unique(examples.truth, return_inverse=True)
    anchor = np.zeros(directions.count)
    anchor[0] = _ANCHOR / FREEDOM["plain"]
    terms, all_terms = directions.terms(taught), directions.terms(np.arange(len(examples.axes.classes)))
    problem = HingeProblem(
        terms, (terms @ anchor).reshape(photos, -1), truth, directions.non_negative, _RIVALS, penalised=True
    )
    fold_of = stratified_folds(examples.truth, examples.groups, settings.folds, settings.seed)
    folds = [fold_of == fold for fold in np.unique(fold_of)]

    trials: list[_Trial] = []
    best = 0
    with (
        HingeSolver(problem, settings.time_limit) as solver,
        progress("Learning", len(_COSTS), "round") as bar,
    ):
        for cost in _COSTS:
            mixes = [anchor + (solver.solve(cost * balance * ~fold)[1] if cost else 0) for fold in folds]
            held_out = np.empty((photos, len(examples.axes.classes)))
            for fold, mix in zip(folds, mixes, strict=True):
                held_out[fold] = (all_terms @ mix).reshape(photos, -1)[fold]
            loss = least_log_loss(held_out[:, taught], truth, balance)
            # The mean of the folds' weights has seen every photo, and is steadier than any one vertex.
            trials.append(_Trial(cost, np.mean(mixes, axis=0), held_out, loss))
            best = int(np.argmin([trial.loss for trial in trials]))
            bar.update()
            if best < len(trials) - 2:
                break
    return trials[best]
