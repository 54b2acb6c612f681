"""The boxes that are drawn on a photo, the same in reports and in drawings."""

from typing import NamedTuple

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import Box
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.scoring.box_metrics import best_overlap


class Pen(NamedTuple):
    meaning: str
    colour: str


TRUTH = Pen("true box", "#2bea72")
FOUND = Pen("found", "#ff2d95")
REJECTED = Pen("best window, rejected", "#ffffff")
PLAIN = Pen("plain NBNN", "#ffe600")


class Outline(NamedTuple):
    box: Box
    pen: Pen


def shown_object(prediction: Prediction, axes: Axes) -> int:
    """The object whose evidence is drawn: the predicted one, or the true one, or the nearest miss."""
    for name in (prediction.label, prediction.photo.label):
        if name in axes.objects:
            return axes.objects.index(name)
    return int(np.argmax([window.score for window in prediction.windows]))


def outlines(prediction: Prediction, axes: Axes, plain: Prediction | None = None) -> list[Outline]:
    """In drawing order. `plain` is what plain NBNN says of the same photo."""
    if not axes.objects:
        return []
    number = shown_object(prediction, axes)
    drawn = [Outline(box, TRUTH) for box in prediction.photo.boxes if prediction.photo.label in axes.objects]
    if plain:
        drawn.append(Outline(plain.windows[number].box, PLAIN))
    found = [Outline(each.box, FOUND) for each in prediction.boxes]
    drawn += found or [Outline(prediction.windows[number].box, REJECTED)]
    return [each for each in drawn if each.box[2] > each.box[0]]


def true_overlap(prediction: Prediction, axes: Axes) -> float | None:
    """What CorLoc judges: the IoU of the true class's best window. None unless the object is annotated."""
    photo = prediction.photo
    if not photo.boxes or photo.label not in axes.objects:
        return None
    return best_overlap(prediction.windows[axes.objects.index(photo.label)].box, photo.boxes)
