"""The boxes that are drawn on a photo, the same in reports and in drawings."""

from typing import NamedTuple

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import Box
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.heads.evidence import shown_object
from nbnn_cli.scoring.box_metrics import best_overlap
from nbnn_cli.scoring.localisation import true_class


class Pen(NamedTuple):
    meaning: str
    colour: str


TRUTH = Pen("true box", "#2bea72")
FOUND = Pen("found", "#ff2d95")
REJECTED = Pen("best guess, rejected", "#ffffff")
PLAIN = Pen("plain NBNN", "#ffe600")


class Outline(NamedTuple):
    box: Box
    pen: Pen


def outlines(
    prediction: Prediction, axes: Axes, plain: Prediction | None = None, all_objects: bool = False
) -> list[Outline]:
    """In drawing order. `plain` is what plain NBNN says of the same photo."""
    if not axes.objects:
        return []
    number = shown_object(prediction, axes)
    drawn = [Outline(each.box, TRUTH) for each in prediction.photo.objects if each.label in axes.objects]
    if plain:
        drawn.append(Outline(plain.windows[number].box, PLAIN))
    found = [Outline(each.box, FOUND) for each in prediction.listed(all_objects)]
    drawn += found or [Outline(prediction.windows[number].box, REJECTED)]
    return [each for each in drawn if each.box[2] > each.box[0]]


def true_overlap(prediction: Prediction, axes: Axes) -> float | None:
    """What CorLoc judges: the IoU of the true class's best box. None unless the object is annotated."""
    name = true_class(prediction, axes)
    if name not in axes.objects or not (true := prediction.photo.objects_of(name)):
        return None
    return best_overlap(prediction.windows[axes.objects.index(name)].box, [each.box for each in true])
