"""`nbnn learn`: labelled distances become weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.outputs import AnyPath, check_outputs
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.running import log, single_threaded_blas
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.core.weights import Weights, WindowWeights
from nbnn_cli.learning.energy import diagonal_weights, energies, plain_weights, probabilities, set_weights
from nbnn_cli.learning.evidence import object_evidence
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.hinge import hinge_loss
from nbnn_cli.learning.metrics import Scores
from nbnn_cli.learning.paper import as_parts, paper_weights
from nbnn_cli.learning.point_model import window_weights
from nbnn_cli.learning.shrunk import Fit, shrunk_weights
from nbnn_cli.learning.windows import best_window
from nbnn_cli.stages.examples import examples_of, learnable_rows
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, writing
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.weights import put_training, put_weights

Record = dict[str, Any]

_SUSPECT_ODDS = 10.0
"""A photo looks mislabelled when, held out, another class is this many times as likely as its own."""


def learn(distances: AnyPath, output: AnyPath, settings: LearnSettings = LearnSettings()) -> Path:
    """Learn from leave-one-out distances, or from those of a part that was not indexed."""
    check_outputs([output], [distances])
    with Reader(Path(distances), "distances") as reader, single_threaded_blas():
        source = DistancesFile(reader)
        rows = learnable_rows(source)
        examples = examples_of(source, rows, corrected=settings.method != "paper")
        if not np.isfinite(examples.distances.sums).all():
            raise reader.damaged()
        taught = {source.axes.classes[number] for number in examples.truth}
        if len(taught) < 2 or not taught >= set(source.axes.objects):
            if not source.indexed.any():
                raise NbnnError(
                    f"{distances} has too few classes to learn from. Measure photos of every class."
                )
            log.warning(
                "Too few classes have a second photo to learn from, so these are plain NBNN's weights."
            )
            weights, record = plain_weights(source.axes), Record()
        else:
            weights, record = (_as_in_paper if settings.method == "paper" else _shrunk)(
                source, rows, examples, settings
            )
        inputs = {"distances": reader.digest, "index": reader.header.inputs["index"]}
        with writing(Path(output), Header("weights", settings_of(settings), inputs)) as writer:
            put_axes(writer, source.axes)
            put_weights(writer, weights)
            record |= {"method": settings.method, "photos": len(rows)}
            put_training(writer, (source.photos[row].digest for row in rows), record)
    return Path(output)


def _as_in_paper(
    source: DistancesFile, rows: Sequence[int], examples: Examples, settings: LearnSettings
) -> tuple[Weights, Record]:
    axes, distances, truth = source.axes, examples.distances, examples.truth
    if axes.objects:
        distances, truth = as_parts(
            axes, ((axes.class_of(source.photos[row].label), source.measurement(row)) for row in rows)
        )
    alpha, beta, objective = paper_weights(distances, truth, settings.time_limit)
    # The program sets reference sets against each other, which in detection are not the classes.
    plain, learned = diagonal_weights(np.ones_like(alpha), np.zeros_like(beta)), diagonal_weights(alpha, beta)
    before, after = energies(distances, plain), energies(distances, learned)
    return set_weights(axes, alpha, beta), _progress(before, after, truth) | {"objective": objective}


def _shrunk(
    source: DistancesFile, rows: Sequence[int], examples: Examples, settings: LearnSettings
) -> tuple[Weights, Record]:
    axes, plain = source.axes, plain_weights(source.axes)
    window = None
    if axes.objects:
        window = window_weights(axes, [(source.photos[row], source.measurement(row)) for row in rows])
        examples = replace(examples, windows=_window_strengths(source, rows, window, normalised=True))
    fit = shrunk_weights(examples, settings)
    weights = fit.weights
    before, after = energies(examples.distances, plain), energies(examples.distances, weights)
    if window and plain.window and examples.windows is not None:
        weights = replace(weights, window=replace(window, gain=fit.gain[np.isin(axes.classes, axes.objects)]))
        before -= _window_strengths(source, rows, plain.window, normalised=False)
        after -= fit.gain * examples.windows
    record = _progress(before, after, examples.truth) | {
        "cost": fit.cost,
        "estimate": Scores.from_numbers(axes.classes, examples.truth, fit.held_out.argmin(axis=1)).as_json(),
        "suspects": _suspects([source.photos[row] for row in rows], examples, fit),
    }
    return weights, record


def _window_strengths(
    source: DistancesFile, rows: Sequence[int], window: WindowWeights, normalised: bool
) -> NDArray[np.float64]:
    axes = source.axes
    totals = np.zeros((len(rows), len(axes.classes)))
    for photo, row in enumerate(rows):
        measurement = source.measurement(row)
        for number, name in enumerate(axes.objects):
            evidence = object_evidence(measurement, axes, window, number, normalised)
            best = best_window(evidence.xy, evidence.values)
            totals[photo, axes.classes.index(name)] = window.strength(number, best.evidence) if best else 0
    return totals


def _progress(before: NDArray[np.float64], after: NDArray[np.float64], truth: NDArray[Any]) -> Record:
    return {
        name: {
            "hinge_loss": hinge_loss(energy, truth),
            "accuracy": float(np.mean(energy.argmin(axis=1) == truth)),
        }
        for name, energy in (("before", before), ("after", after))
    }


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
