"""The methods of `learn`. Each gives the weights, and a record of how the learning went."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.core.weights import Weights, WindowWeights
from nbnn_cli.learning.energy import diagonal_weights, energies, plain_weights, probabilities, set_weights
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.hinge import hinge_loss
from nbnn_cli.learning.paper import as_parts, paper_weights
from nbnn_cli.learning.shrunk import Fit, shrunk_weights
from nbnn_cli.locating.evidence import best_boxes, object_evidence
from nbnn_cli.locating.point_model import Labelled, window_weights
from nbnn_cli.model.decisions import decide
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.metrics import Scores

Record = dict[str, Any]

_SUSPECT_ODDS = 10.0
"""A photo looks mislabelled when, held out, another class is this many times as likely as its own."""


def learned_weights(
    examples: Examples, photos: Sequence[Photo], measurements: Sequence[Measurement], settings: LearnSettings
) -> tuple[Weights, Record]:
    """`photos` are those of the examples. Only detection needs their `measurements`, for the points."""
    method = _as_in_paper if settings.method == "paper" else _shrunk
    return method(examples, photos, measurements, settings)


def _as_in_paper(
    examples: Examples, photos: Sequence[Photo], measurements: Sequence[Measurement], settings: LearnSettings
) -> tuple[Weights, Record]:
    axes, distances, truth = examples.axes, examples.distances, examples.truth
    if axes.objects:
        labels = (axes.class_of(photo.label) for photo in photos)
        distances, truth = as_parts(axes, zip(labels, measurements, strict=True))
    alpha, beta, objective = paper_weights(distances, truth, settings.time_limit)
    plain, learned = diagonal_weights(np.ones_like(alpha), np.zeros_like(beta)), diagonal_weights(alpha, beta)
    losses = [hinge_loss(energies(distances, each), truth) for each in (plain, learned)]
    weights = set_weights(axes, alpha, beta)
    record = _progress(examples, photos, measurements, weights)
    # In detection, the loss that was minimised is that of the parts, and the accuracy that of the photos.
    record["before"]["hinge_loss"], record["after"]["hinge_loss"] = losses
    return weights, record | {"objective": objective}


def _shrunk(
    examples: Examples, photos: Sequence[Photo], measurements: Sequence[Measurement], settings: LearnSettings
) -> tuple[Weights, Record]:
    axes, window = examples.axes, None
    if axes.objects:
        pairs = list(zip(photos, measurements, strict=True))
        window = window_weights(axes, pairs)
        examples = replace(examples, windows=_window_strengths(axes, pairs, window))
    fit = shrunk_weights(examples, settings)
    weights = fit.weights
    if window:
        weights = replace(weights, window=replace(window, gain=fit.gain[np.isin(axes.classes, axes.objects)]))
    return weights, _progress(examples, photos, measurements, weights) | {
        "cost": fit.cost,
        "estimate": Scores.from_numbers(axes.classes, examples.truth, fit.held_out.argmin(axis=1)).as_json(),
        "suspects": _suspects(photos, examples, fit),
    }


def _window_strengths(axes: Axes, photos: Labelled, window: WindowWeights) -> NDArray[np.float64]:
    strengths = np.zeros((len(photos), len(axes.classes), window.gain.shape[1]))
    for row, (photo, measurement) in enumerate(photos):
        for number, name in enumerate(axes.objects):
            evidence = object_evidence(measurement, axes, window, number, normalised=True)
            for totals, _ in best_boxes(evidence, photo, DetectSettings()):
                strengths[row, axes.classes.index(name)] = window.strength(number, totals)
    return strengths


def _progress(
    examples: Examples, photos: Sequence[Photo], measurements: Sequence[Measurement], weights: Weights
) -> Record:
    """The loss and the accuracy on the training photos, with plain NBNN and with the weights."""
    axes, truth, record = examples.axes, examples.truth, {}
    for name, each in (("before", plain_weights(axes)), ("after", weights)):
        if axes.objects:
            pairs = zip(photos, measurements, strict=True)
            energy = np.array([decide(*pair, axes, each, DetectSettings(), True).energies for pair in pairs])
        else:
            energy = energies(examples.distances, each)
        winners = energy.argmin(axis=1)
        record[name] = {"hinge_loss": hinge_loss(energy, truth), "accuracy": float(np.mean(winners == truth))}
    if len(set(winners)) == 1:
        log.warning(
            f"These weights label every training photo {axes.classes[winners[0]]!r}. "
            "Try fewer channels, more photos or another --method."
        )
    return record


def _suspects(photos: Sequence[Photo], examples: Examples, fit: Fit) -> list[Record]:
    """The photos that look mislabelled, the likeliest first."""
    assert fit.weights.temperature is not None
    chances, classes = probabilities(fit.held_out, fit.weights.temperature), examples.axes.classes
    own = chances[np.arange(len(photos)), examples.truth]
    return [
        {
            "path": photos[row].path,
            "label": classes[examples.truth[row]],
            "looks_like": classes[chances[row].argmax()],
            "probability": float(chances[row].max()),
        }
        for row in np.argsort(own, kind="stable")
        if chances[row].max() > max(0.5, _SUSPECT_ODDS * own[row])
    ]
