"""From measured photos to a detector for each object class, with an estimate from the held-out photos."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import group_numbers
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.energy import plain_weights
from nbnn_cli.learning.priors import class_priors
from nbnn_cli.locating.detector import Sighting
from nbnn_cli.locating.grids import Grid
from nbnn_cli.locating.teaching import learned_detector
from nbnn_cli.model.audit import suspects_among
from nbnn_cli.model.detection import prediction_from
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.folds import stratified_folds
from nbnn_cli.scoring.localisation import true_class
from nbnn_cli.scoring.novelty_metrics import NOVELTY_KEYS

_LEAST_SEPARATION = 0.75
"""The share of held-out pairs, a photo with the object and one without, that must be in the right order."""


def learned_detectors(
    grids: Sequence[Grid], axes: Axes, settings: LearnSettings, source: object
) -> tuple[Weights, dict[str, Any]]:
    """The weights, and the record of the learning. Each photo's label must count as one of the classes."""
    grids = [
        grid._replace(photo=replace(grid.photo, label=axes.class_of(grid.photo.label))) for grid in grids
    ]
    groups = group_numbers([grid.photo for grid in grids])
    truth = np.searchsorted(axes.classes, [grid.photo.label for grid in grids])
    holders = {name: np.array([grid.holds(name) for grid in grids]) for name in axes.objects}
    lone = [name for name in axes.objects if len(set(groups[holders[name]])) < 2]
    _check_lone(lone, grids, source)
    folds = stratified_folds(truth, groups, settings.folds, settings.seed)

    detectors, sightings = [], []
    with progress("Learning", len(axes.objects), "object") as bar:
        for name in axes.objects:
            detector, held_out = learned_detector(grids, name, groups, folds, settings.seed)
            detectors.append(detector)
            sightings.append(held_out)
            if name not in lone:
                _check_apart(name, held_out, holders[name], grids)
            bar.update()

    plain = plain_weights(axes)
    weights = Weights(0 * plain.alpha, plain.beta, plain.bias, temperature=1.0, detectors=tuple(detectors))
    predictions = [
        prediction_from(grid, seen, axes, weights, DetectSettings())
        for grid, *seen in zip(grids, *sightings, strict=True)
        if grid.photo.label not in lone
    ]
    sizes = np.maximum(np.bincount(truth, minlength=len(axes.classes)), 1)
    bias = -np.log(class_priors(settings.priors, axes.classes, sizes) * len(axes.classes))
    return replace(weights, bias=bias), {"detectors": _lessons(grids, axes), **_audit(predictions, axes)}


def _lessons(grids: Sequence[Grid], axes: Axes) -> dict[str, dict[str, int]]:
    """How many photos taught each detector."""
    return {
        name: {
            "photos": sum(grid.holds(name) for grid in grids),
            "annotated": sum(len(grid.boxes_of(name)) > 0 for grid in grids),
            "without": sum(not grid.holds(name) for grid in grids),
        }
        for name in axes.objects
    }


def _audit(held_out: Sequence[Prediction], axes: Axes) -> dict[str, Any]:
    if not held_out:
        return {}
    truth = np.searchsorted(axes.classes, [true_class(each, axes) for each in held_out])
    chances = np.array([each.probabilities for each in held_out])
    return {
        "estimate": Evaluation.of(held_out, axes).as_json() | dict.fromkeys(NOVELTY_KEYS),
        "suspects": suspects_among([each.photo for each in held_out], axes.classes, truth, chances),
    }


def _check_lone(names: Sequence[str], grids: Sequence[Grid], source: object) -> None:
    """These classes have one photo, or only copies of one."""
    if absent := [name for name in names if not any(grid.holds(name) for grid in grids)]:
        raise NbnnError(f"{source} has no photo of {listed(absent)}. Measure photos of every object class.")
    if bare := [name for name in names if not any(len(grid.boxes_of(name)) for grid in grids)]:
        raise NbnnError(
            f"{source} has only one photo of {listed(bare)}, or copies of one. An object is found as what "
            "its photos have in common, so give at least two, and better ten, or annotate it."
        )
    if names:
        log.warning(
            f"There is only one photo of {listed(names)}, or copies of one. It will be found poorly, and the "
            "estimate leaves it out. Add more photos."
        )


def _check_apart(
    name: str, held_out: Sequence[Sighting], holders: NDArray[np.bool_], grids: Sequence[Grid]
) -> None:
    if holders.all():
        guessed = not any(len(grid.boxes_of(name)) for grid in grids)
        log.warning(
            f"Every photo shows {name}, so the model cannot learn what else to ignore. "
            + (
                "It takes for the object whatever the photos share away from their borders. "
                if guessed
                else ""
            )
            + "It may box similar things, and the estimate cannot show that. Add photos without it."
        )
        return
    strengths = np.concatenate([each.strength for each in held_out])
    if (1 + np.sign(strengths[holders, None] - strengths[~holders]).mean()) / 2 < _LEAST_SEPARATION:
        log.warning(
            f"Nothing sets the photos of {name} apart from the others: held out, they were told apart little "
            "better than by chance. Its boxes will mean little. Check the labels, add photos, or annotate."
        )
