"""The default learner: the paper's linear program, with its weights held close to plain NBNN's.

Each fold of a cross-validation is scored by weights that have seen none of its labels, not even through a
mean or a scale. Those held-out energies give the estimate of the accuracy and the temperature. The model gets
the mean of the folds' weights, which has seen every photo and is steadier than one vertex of one program.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.core.weights import Weights, mean_weights
from nbnn_cli.learning.calibration import Fit, calibrated
from nbnn_cli.learning.directions import DistanceDirections
from nbnn_cli.learning.examples import Examples, Windows
from nbnn_cli.learning.mix import COST, Mix, sampled_rows
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.folds import stratified_folds

# The simplex slows down steeply with the number of weights, so each of these sorts has a limit.
_MOST_CROSS_WEIGHTS = 550
_MOST_CLASS_WEIGHTS = 450

Rows = NDArray[np.intp]


def shrunk_weights(
    examples: Examples, settings: LearnSettings, windows_from: Callable[[Rows], Windows] | None = None
) -> Fit:
    """At least two classes must have examples. One that has none gets only the weights that all share.

    For detection, `windows_from` learns a window model from some rows, and applies it to all.
    """
    fold_of = stratified_folds(examples.truth, examples.groups, settings.folds, settings.seed)
    held_out, trusted = np.empty((2, len(fold_of), len(examples.axes.classes)))
    learned = []
    with progress("Learning", len(set(fold_of)), "fold") as bar:
        for fold in np.unique(fold_of):
            scored = np.flatnonzero(fold_of == fold)
            # If all photos are of one group, there is nothing to hold out.
            taught = np.flatnonzero(fold_of != fold) if len(scored) < len(fold_of) else scored
            windowed = replace(examples, windows=windows_from(taught)) if windows_from else examples
            learned.append(_weights(windowed[taught].trusting_labels(), settings))
            held_out[scored] = windowed[scored].energies(learned[-1])
            trusted[scored] = windowed[scored].trusting_labels().energies(learned[-1])
            bar.update()
    by_photo = (
        [learned[number] for number in np.unique(fold_of, return_inverse=True)[1]] if windows_from else ()
    )
    fit = calibrated(Fit(mean_weights(learned), trusted, COST, by_photo), examples, settings.priors)
    return fit._replace(held_out=held_out)


def _weights(examples: Examples, settings: LearnSettings) -> Weights:
    axes = examples.axes
    classes, kinds = len(axes.classes), len(axes.kinds)
    if axes.objects or classes * (1 + len(axes.channels) + kinds) <= _MOST_CLASS_WEIGHTS:
        directions = DistanceDirections(examples)
        crossed = classes * len(axes.sets) * kinds <= _MOST_CROSS_WEIGHTS
        mix = Mix(directions.shared() + directions.per_class(crossed), examples)
    else:
        sample = examples[sampled_rows(examples, settings.seed)]
        mix = Mix(DistanceDirections(sample).shared(), sample)
    with mix.solver(settings.time_limit) as solver:
        return mix.weights(solver.solve(COST * mix.examples.balance)[1])
