"""From a photo's distances to its label, and for detection its boxes (eq. 12, 19 and 20)."""

from collections.abc import Sequence

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.core.photos import BACKGROUND, OK, Box, Photo
from nbnn_cli.core.predictions import Detection, Prediction
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.energy import energies, probabilities
from nbnn_cli.locating.evidence import best_boxes, object_evidence
from nbnn_cli.model.answers import with_novelty

_NO_WINDOW = Detection(0, 0, 0, 0, 0)


def decide(
    photo: Photo, measurement: Measurement, axes: Axes, weights: Weights, settings: DetectSettings, seen: bool
) -> Prediction:
    if photo.status != OK:
        windows = (_NO_WINDOW,) * len(axes.objects)
        return Prediction(photo, "", None, np.zeros(len(axes.classes)), (), windows, seen)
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
    prediction = Prediction(
        photo,
        axes.classes[winner],
        None if chances is None else float(chances[winner]),
        energy,
        scored.get(axes.classes[winner], ()),
        tuple(found[0] if found else _NO_WINDOW for found in scored.values()),
        seen,
        probabilities=chances,
    )
    return with_novelty(prediction, measurement, axes, weights.novelty)
