"""Deciding with detectors: what each one finds in a photo gives the photo's label as well as its objects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.detector import Detector
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Detection, FoundObject, Prediction
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.energy import probabilities
from nbnn_cli.learning.logistic import chance, log_odds
from nbnn_cli.locating.detector import Sighting, found_objects, sighting
from nbnn_cli.locating.evidence import Evidence
from nbnn_cli.locating.grids import Grid
from nbnn_cli.scoring.box_metrics import best_overlap

Summed = TypeVar("Summed", Measurement, Distances)

_SAME_THING = 0.7
"""Boxes of two classes that overlap by this much show one thing, which counts as the surer class only."""


def grid_of(photo: Photo, measurement: Measurement, axes: Axes) -> Grid:
    assert axes.token_channel is not None
    points = measurement.points[axes.token_channel]
    if points.vectors is None:
        raise NbnnError(
            "These weights find objects in a network's tokens, which distances of format version 1 lack. "
            "Run `nbnn distances` again."
        )
    return Grid.of(photo, points.vectors, points.xy)


def detected(grid: Grid, axes: Axes, weights: Weights, settings: DetectSettings) -> Prediction:
    tokens = grid.tokens()
    seen = [sighting(grid, tokens, each.cover, each.voter) for each in weights.detectors]
    return prediction_from(grid, seen, axes, weights, settings)


def prediction_from(
    grid: Grid, sightings: Sequence[Sighting], axes: Axes, weights: Weights, settings: DetectSettings
) -> Prediction:
    """An object's energy is minus the log-odds that it is there, and the background's is 0. Priors add."""
    energy, each_class = (
        weights.bias.copy(),
        list(zip(axes.objects, weights.detectors, sightings, strict=True)),
    )
    for name, detector, seen in each_class:
        energy[axes.classes.index(name)] -= log_odds(detector.presence, seen.strength)
    chances, label = probabilities(energy, 1.0), axes.classes[energy.argmin()]

    found = {}
    for name, detector, seen in each_class:
        present = -energy[axes.classes.index(name)]
        if name == label and present <= 0:  # There is no background, and its rivals set the bar too high.
            present = max(present, seen.strength.item())
        found[name] = found_objects(name, grid, seen, detector, present)
    listed = [each for rank, each in enumerate(found.get(label, ())) if rank == 0 or each.counted]
    most = settings.max_objects if settings.all_objects and settings.max_objects > 1 else math.inf
    return Prediction(
        grid.photo,
        label,
        float(chances.max()),
        energy,
        tuple(Detection(each.score, *each.box) for each in listed[: settings.max_objects]),
        tuple(Detection(best.score, *best.box) for best, *_ in found.values()),
        objects=_counted_once([each for some in found.values() for each in some], most),
        probabilities=chances,
    )


def cover_evidence(photo: Photo, measurement: Measurement, axes: Axes, detector: Detector) -> Evidence:
    """Each patch's evidence for lying on the object, from -1 to 1."""
    assert axes.token_channel is not None
    points, tokens = measurement.points[axes.token_channel], grid_of(photo, measurement, axes).tokens()
    return Evidence(points.xy, points.scale, 2 * chance(log_odds(detector.cover, tokens).astype(float)) - 1)


def without_token_sums(measured: Summed, axes: Axes) -> Summed:
    """With zeros for the tokens. A model with detectors skips their search, and the stages must agree."""
    return replace(measured, sums=measured.sums * (np.arange(len(axes.channels)) != axes.token_channel))


def _counted_once(found: Sequence[FoundObject], most: float) -> tuple[FoundObject, ...]:
    """Best first, with no more than `most` counted."""
    result: list[FoundObject] = []
    for each in sorted(found, key=lambda each: -each.score):
        counted = [other for other in result if other.counted]
        rivals = [other.box for other in counted if other.label != each.label]
        dropped = each.counted and (len(counted) >= most or best_overlap(each.box, rivals) >= _SAME_THING)
        result.append(replace(each, counted=False) if dropped else each)
    return tuple(result)
