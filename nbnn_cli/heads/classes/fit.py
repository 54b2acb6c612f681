"""Learning a classifier: the choice of its learner, and the figures for its training record."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances, Measured
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.classes.probes import fit_probes
from nbnn_cli.heads.classes.shrunk import Fit, fit_shrunk
from nbnn_cli.heads.examples import Examples, too_few_classes
from nbnn_cli.heads.record import Loss, doubtful_labels
from nbnn_cli.learning.calibration import probabilities
from nbnn_cli.learning.hinge import hinge_loss
from nbnn_cli.learning.mix import COST
from nbnn_cli.learning.paper import paper_weights, program_text
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.metrics import Scores, calibration_error, design_effect
from nbnn_cli.scoring.novelty_metrics import NOVELTY_KEYS

Findings = dict[str, Any]
"""Fields of a Record."""


def default_fit(examples: Examples, settings: LearnSettings) -> Fit:
    """The fit of the learner that `learn` takes by default for such examples, without any windows."""
    return (fit_probes if examples.suit_probes else fit_shrunk)(examples, settings)


def can_learn(examples: Examples, measured: Measured, name: object) -> bool:
    """Whether enough classes have examples. If not, an index's own photos fall back to plain NBNN."""
    present = {examples.axes.classes[number] for number in examples.truth}
    if len(present) >= 2 and present >= set(examples.axes.objects):
        return True
    if not measured.indexed.any():
        raise too_few_classes(name)
    return False


def as_in_paper(
    axes: Axes, distances: Distances, truth: NDArray[Any], settings: LearnSettings
) -> tuple[Weights, Findings]:
    """The paper's weights (eq. 13 to 16), with each reference set as a class, which `truth` numbers."""
    alpha, beta, objective = paper_weights(distances, truth, settings.time_limit)
    weights = Weights.diagonal(alpha, beta)
    energies = (each.energies(distances) for each in (Weights.plain(axes), weights))
    return weights, losses(list(map(str, axes.sets)), truth, *energies) | {
        "details": {"objective": objective},
        "program": functools.partial(program_text, axes, distances, truth),
    }


def losses(
    classes: Sequence[str], truth: NDArray[Any], before: NDArray[np.float64], after: NDArray[np.float64]
) -> Findings:
    """How well plain NBNN and the learned weights fit the training photos, from their energies."""
    if len(winners := set(after.argmin(axis=1))) == 1:
        log.warning(
            f"These weights label every training photo {classes[winners.pop()]!r}. "
            "Try fewer channels, more photos or another --method."
        )
    return {
        name: Loss(
            hinge_loss=hinge_loss(energy, truth), accuracy=float(np.mean(energy.argmin(axis=1) == truth))
        )
        for name, energy in (("before", before), ("after", after))
    }


def held_out_findings(fit: Fit, examples: Examples, photos: Sequence[Photo]) -> Findings:
    """The scores to expect on new photos, and the labels that look wrong. `photos` are the examples'."""
    if fit.temperature is None:
        return {"details": {"cost": COST}}
    classes, truth, winners = examples.axes.classes, examples.truth[fit.rows], fit.held_out.argmin(axis=1)
    chances = probabilities(fit.held_out, fit.temperature)
    error = calibration_error(chances.max(axis=1), winners == truth)
    scores, effect = Scores.from_numbers(classes, truth, winners), design_effect(examples.groups[fit.rows])
    evaluation = Evaluation(replace(scores, design_effect=effect), calibration_error=error)
    return {
        # Training photos are all of known classes, so they cannot measure open-set recognition.
        "estimate": evaluation.as_json() | dict.fromkeys(NOVELTY_KEYS),
        **doubtful_labels([photos[row] for row in fit.rows], classes, truth, chances),
        "details": {"cost": COST},
    }
