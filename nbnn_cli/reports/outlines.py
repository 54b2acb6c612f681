"""The boxes that are drawn on a photo, the same in reports and in drawings."""

import itertools
from typing import NamedTuple

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import Box
from nbnn_cli.core.predictions import Detection, Prediction
from nbnn_cli.heads.evidence import shown_object
from nbnn_cli.scoring.box_metrics import FALSE, IGNORED, best_overlap, matches
from nbnn_cli.scoring.localisation import is_known, photo_boxes, true_class


class Pen(NamedTuple):
    """A colour, and what it stands for in a legend."""

    meaning: str
    colour: str


TRUTH = Pen("true box", "#2bea72")
FOUND = Pen("found", "#ff2d95")
REJECTED = Pen("best guess, rejected", "#ffffff")
PLAIN = Pen("plain NBNN", "#ffe600")
_CLASS_COLOURS = (FOUND.colour, "#19c8ff", "#ffb300", "#b58cff", "#ff6a3d", "#7d9bff", "#ffa8d9", "#00e5cf")
"""Green is left out, since it marks the true boxes."""

CROWD = 8
"""Above this many objects in a photo, captions and true boxes are left out, as they would hide them."""


class Outline(NamedTuple):
    box: Box
    pen: Pen
    verdict: str = ""
    """"right", "false" or "missed", where the truth is known."""


def class_pens(axes: Axes) -> dict[str, Pen]:
    return {name: Pen(name, colour) for name, colour in zip(axes.objects, itertools.cycle(_CLASS_COLOURS))}


def judged_outlines(prediction: Prediction, axes: Axes, all_objects: bool) -> list[Outline]:
    """Every object that is counted or listed, and the true ones that were missed, in their classes' colours.

    A box is right if its centre lies in a true box that no higher-scoring box has matched, as in `ap_centre`.
    """
    photo, listed, drawn = prediction.photo, prediction.listed(all_objects), []
    for name, pen in class_pens(axes).items():
        found = [
            each for each in prediction.objects if each.label == name and (each.counted or each in listed)
        ]
        boxes = photo_boxes(photo, name, [Detection(each.score, *each.box) for each in found])
        matched = matches(boxes, by_centre=True).tolist()
        verdicts = {IGNORED: "", FALSE: "false" if is_known(photo, name) else ""}
        drawn += [
            Outline(each.box, pen, verdicts.get(number, "right"))
            for each, number in zip(found, matched, strict=True)
        ]
        drawn += [
            Outline(boxes.true[number], pen, "missed")
            for number in set(range(len(boxes.true))) - set(matched)
        ]
    return drawn


def outlines(prediction: Prediction, axes: Axes, plain: Prediction | None = None) -> list[Outline]:
    """The true and the found boxes, in drawing order. `plain` is plain NBNN's prediction for the photo."""
    if not axes.objects:
        return []
    number = shown_object(prediction, axes)
    drawn = [Outline(each.box, TRUTH) for each in prediction.photo.objects if each.label in axes.objects]
    if plain:
        drawn.append(Outline(plain.windows[number].box, PLAIN))
    found = [Outline(each.box, FOUND) for each in prediction.listed(all_objects=False)]
    drawn += found or [Outline(prediction.windows[number].box, REJECTED)]
    return [each for each in drawn if each.box[2] > each.box[0]]


def true_overlap(prediction: Prediction, axes: Axes) -> float | None:
    """The IoU of the true class's best box, which CorLoc judges. None without true boxes, or with a crowd."""
    name = true_class(prediction, axes)
    true = prediction.photo.objects_of(name)
    if name not in axes.objects or not 0 < len(true) <= CROWD or any(each.point for each in true):
        return None
    return best_overlap(prediction.windows[axes.objects.index(name)].box, [each.box for each in true])
