"""From a photo's distances to its label, and for detection its boxes (eq. 12, 19 and 20)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.core.photos import BACKGROUND, OK, Box, Photo
from nbnn_cli.core.predictions import Detection, Prediction, window_objects
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.energy import energies, probabilities
from nbnn_cli.locating.evidence import best_boxes, object_evidence
from nbnn_cli.model.answers import with_novelty
from nbnn_cli.model.detection import detected, grid_of, without_token_sums

_NO_WINDOW = Detection(0, 0, 0, 0, 0)
_MOST_WINDOWS = 20
"""Per photo, with --all-objects."""


def decide(
    photo: Photo, measurement: Measurement, axes: Axes, weights: Weights, settings: DetectSettings, seen: bool
) -> Prediction:
    if photo.status != OK:
        windows = (_NO_WINDOW,) * len(axes.objects)
        return Prediction(photo, "", None, np.zeros(len(axes.classes)), (), windows, seen)
    if weights.detectors:
        prediction = detected(grid_of(photo, measurement, axes), axes, weights, settings)
        measurement = without_token_sums(measurement, axes)
    else:
        prediction = _by_distances(photo, measurement, axes, weights, settings)
    return with_novelty(replace(prediction, seen_in_training=seen), measurement, axes, weights.novelty)


def _by_distances(
    photo: Photo, measurement: Measurement, axes: Axes, weights: Weights, settings: DetectSettings
) -> Prediction:
    if settings.all_objects and settings.max_objects == 1:
        settings = replace(settings, max_objects=_MOST_WINDOWS)
    energy = energies(Distances.of([measurement]), weights)[0]
    lowered: dict[str, Sequence[tuple[float, Box]]] = {}
    for number, name in enumerate(axes.objects):
        assert weights.window is not None
        evidence = object_evidence(measurement, axes, weights.window, number, weights.normalised)
        own = axes.classes.index(name)
        gain, strength = weights.window.gain[number], weights.window.strength
        lowered[name] = [
            (energy[own] - gain @ strength(number, totals), box)
            for totals, box in best_boxes(evidence, photo, settings)
        ]
        energy[own] = lowered[name][0][0] if lowered[name] else energy[own]

    winner = int(energy.argmin())
    chances = None if weights.temperature is None else probabilities(energy, weights.temperature)
    # With no background class, a box is scored against the mean of the objects.
    absent = (
        energy[axes.classes.index(BACKGROUND)]
        if axes.objects and BACKGROUND in axes.classes
        else energy.mean()
    )
    scored = {
        name: tuple(Detection(float(absent - value), *box) for value, box in found)
        for name, found in lowered.items()
    }
    label = axes.classes[winner]
    windows = {name: found[0] if found else _NO_WINDOW for name, found in scored.items()}
    return Prediction(
        photo,
        label,
        None if chances is None else float(chances[winner]),
        energy,
        scored.get(label, ()),
        tuple(windows.values()),
        objects=window_objects(label, scored.get(label, ()), windows),
        probabilities=chances,
    )
