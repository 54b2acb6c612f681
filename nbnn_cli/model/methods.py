"""The methods of `learn`. Each gives the weights, and a record of how the learning went."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.calibration import Fit
from nbnn_cli.learning.energy import diagonal_weights, energies, plain_weights, set_weights
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.hinge import hinge_loss
from nbnn_cli.learning.paper import as_parts, paper_weights
from nbnn_cli.learning.probes import probe_weights, suits_probes
from nbnn_cli.learning.shrunk import shrunk_weights
from nbnn_cli.model.audit import estimate, suspects
from nbnn_cli.model.decisions import decide
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import object_rates

Record = dict[str, Any]

_THRESHOLDS_PER_FOLD = 12
"""For the box. The mean of the folds' choices falls between them, so few are enough."""
_RELEASED_THRESHOLDS = 36


def learned_weights(
    examples: Examples,
    photos: Sequence[Photo],
    measurements: Sequence[Measurement],
    settings: LearnSettings,
    jobs: int | None,
) -> tuple[Weights, Record]:
    """`photos` are those of the examples. Only detection needs their `measurements`, for the points."""
    if settings.method == "paper":
        return _as_in_paper(examples, photos, measurements, settings)
    fit, rows = default_fit(examples, photos, measurements, settings, jobs)
    if not len(rows):
        return fit.weights, {"cost": fit.cost}
    examples, photos = examples[rows], [photos[row] for row in rows]
    return fit.weights, _progress(examples, photos, measurements, fit.weights) | {
        "cost": fit.cost,
        "estimate": estimate(examples, fit) | _box_estimate(examples.axes, photos, measurements, fit),
        "suspects": suspects(photos, examples, fit),
    }


def default_fit(
    examples: Examples,
    photos: Sequence[Photo],
    measurements: Sequence[Measurement],
    settings: LearnSettings,
    jobs: int | None = 1,
) -> tuple[Fit, NDArray[np.intp]]:
    """The fit of the learner that suits the examples, and the rows that its held-out energies belong to.

    Without `photos` and `measurements`, a detector learns no windows.
    """
    if suits_probes(examples):
        return probe_weights(examples, settings, jobs), np.flatnonzero(examples.scorable)
    from nbnn_cli.locating.point_model import learned_windows  # Slow to import, and probes do without.

    axes, rows = examples.axes, np.arange(len(examples.truth))
    pairs = list(zip(photos, measurements, strict=True)) if axes.objects else []
    if examples.released:
        from nbnn_cli.learning.released import released_weights

        windows = learned_windows(axes, pairs, rows, _RELEASED_THRESHOLDS) if pairs else None
        return released_weights(replace(examples, windows=windows), settings), rows
    pairs = [
        (photo, _scaled_to(found, examples.distances.sums[row])) for row, (photo, found) in enumerate(pairs)
    ]
    windows_from = functools.partial(learned_windows, axes, pairs, thresholds=_THRESHOLDS_PER_FOLD)
    return shrunk_weights(examples, settings, windows_from if pairs else None), rows


def _scaled_to(found: Measurement, sums: NDArray[np.float64]) -> Measurement:
    """Correct the points for thinning as the sums were, or the windows learn a photo's label from it."""
    factors = np.divide(sums, found.sums, out=np.ones_like(sums), where=found.sums > 0).astype(np.float32)
    points = [
        replace(each, distances=each.distances * row)
        for each, row in zip(found.points, factors.T, strict=True)
    ]
    return replace(found, sums=sums, points=points)


def _box_estimate(
    axes: Axes, photos: Sequence[Photo], measurements: Sequence[Measurement], fit: Fit
) -> Record:
    """The scores of the windows that each photo got while it was held out."""
    if not fit.by_photo:
        return {}
    held_out = [
        decide(photo, found, axes, weights, DetectSettings(), False)
        for photo, found, weights in zip(photos, measurements, fit.by_photo, strict=True)
    ]
    scores = Evaluation.of(held_out, axes).as_json()
    return {key: scores[key] for key in (*object_rates([]), "per_object")}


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
