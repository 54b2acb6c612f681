"""The learner "Optimal NBNN (shrunk)": the paper's linear program, regularised towards plain NBNN.

Each fold of a cross-validation is scored by weights that have seen none of its labels, not even through a
mean or a scale. Those held-out energies give the estimate of the accuracy and the temperature. The model gets
the mean of the folds' weights, which has seen every photo and is steadier than one vertex of one program.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.classes.directions import DistanceDirections
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning.calibration import fitted_temperature
from nbnn_cli.learning.mix import Arrays, Direction, best_mix, sampled_rows
from nbnn_cli.learning.priors import prior_energies
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.folds import stratified_folds

# The simplex slows down steeply with the number of weights. Beyond these, such weights are left out.
_MOST_CROSS_WEIGHTS = 550
_MOST_CLASS_WEIGHTS = 450

_SHARPENING = 0.85
"""Multiplies the temperature that suits the held-out photos. The mean of the folds' weights is a few points
more accurate than any one fold's, but no more confident. It was chosen on the tuning photos."""

Rows = NDArray[np.intp]


class Fit(NamedTuple):
    """The result of a cross-validated learner."""

    arrays: Arrays
    """The arrays for `Weights.mixed`, and those of any further terms."""
    temperature: float | None
    rows: Rows
    """The examples that could be held out."""
    held_out: NDArray[np.float64]
    """(rows, classes): their energies under weights learned without their fold, with equal priors."""
    by_row: Sequence[Arrays] = ()
    """For each of `rows`, the weights learned without its fold."""

    def with_priors(self, priors: str, examples: Examples) -> "Fit":
        assert self.temperature is not None
        shift = self.temperature * prior_energies(priors, examples.axes.classes, examples.truth)
        return self._replace(arrays=self.arrays | {"bias": self.arrays.get("bias", 0) + shift})


class FurtherTerms(NamedTuple):
    """Terms of the energy that are not sums of distances, such as a detector's windows."""

    direction: Direction
    """For the rows that are learned from."""
    energies: Callable[[Arrays], NDArray[np.float64]]
    """What they add to the energies of all the examples, given the learned arrays."""


def fit_shrunk(
    examples: Examples, settings: LearnSettings, further: Callable[[Rows], FurtherTerms] | None = None
) -> Fit:
    """Cross-validate the learner. Two classes must have examples. Any without get only the shared weights."""
    axes = examples.axes
    fold_of = stratified_folds(examples.truth, examples.groups, settings.folds, settings.seed)
    held_out, fully_corrected = np.empty((2, len(fold_of), len(axes.classes)))
    folds: dict[int, Arrays] = {}
    with progress("Learning", len(set(fold_of)), "fold") as bar:
        for fold in np.unique(fold_of):
            scored = np.flatnonzero(fold_of == fold)
            # If all photos are of one group, there is nothing to hold out.
            rest = np.flatnonzero(fold_of != fold) if len(scored) < len(fold_of) else scored
            terms = further(rest) if further else None
            folds[fold] = _solved(
                examples[rest].fully_corrected(), settings, [terms.direction] if terms else []
            )
            weights = Weights.mixed(axes, folds[fold])
            added = terms.energies(folds[fold])[scored] if terms else 0
            held_out[scored] = weights.energies(examples[scored].distances) + added
            fully_corrected[scored] = weights.energies(examples[scored].fully_corrected().distances) + added
            bar.update()
    by_row = [folds[fold] for fold in fold_of]
    mean = {name: np.mean([each[name] for each in folds.values()], axis=0) for name in by_row[0]}
    present, truth = np.unique(examples.truth, return_inverse=True)
    temperature = _SHARPENING * fitted_temperature(fully_corrected[:, present], truth, examples.balance)
    fit = Fit(mean, temperature, np.arange(len(truth)), held_out, by_row)
    return fit.with_priors(settings.priors, examples)


def _solved(examples: Examples, settings: LearnSettings, further: list[Direction]) -> Arrays:
    axes = examples.axes
    classes, kinds = len(axes.classes), len({each.descriptor for each in axes.channels})
    rows = sampled_rows(examples.truth, classes, settings.seed)
    examples = examples[rows]
    terms = DistanceDirections(examples)
    directions = terms.shared() + [each._replace(terms=each.terms[rows]) for each in further]
    if further or classes * (1 + len(axes.channels) + kinds) <= _MOST_CLASS_WEIGHTS:
        directions += terms.per_class(crossed=classes * len(axes.sets) * kinds <= _MOST_CROSS_WEIGHTS)
    return best_mix(directions, examples.truth, examples.balance, settings.time_limit)
