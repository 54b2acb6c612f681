"""Found objects against annotated ones: CorLoc, average precision, masks and counts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import UNREADABLE, Photo
from nbnn_cli.core.predictions import Detection, FoundObject, Prediction
from nbnn_cli.scoring.box_metrics import HIT, PhotoBoxes, ap50, average_precision, best_overlap

MaskOverlaps = Mapping[str, Mapping[str, float]]
"""What `mask_overlaps` gave, by the photo's path."""


@dataclass(frozen=True)
class Localisation:
    """One object class, over the photos in which it is annotated."""

    photos: int
    located: int
    """Those whose best window for this class is right, however they were classified."""
    located_by_whole_image: int
    average_precision: float | None
    """Of the boxes in photos that were given this label. None if every true object is difficult."""
    ap50: float | None
    """Of every candidate box."""
    mask_overlaps: list[float]
    count_errors: list[int]


def true_class(prediction: Prediction, axes: Axes) -> str:
    """The class against which a label is judged. In a photo with objects of several classes, any is right."""
    if prediction.label in axes.objects and prediction.photo.objects_of(prediction.label):
        return prediction.label
    return axes.class_of(prediction.photo.label)


def localisations(scored: Sequence[Prediction], axes: Axes, masks: MaskOverlaps) -> dict[str, Localisation]:
    """An object class with no annotated photo is left out."""
    annotated = {each.label for prediction in scored for each in prediction.photo.objects}
    return {name: _localisation(scored, axes, name, masks) for name in axes.objects if name in annotated}


def mask_overlaps(photo: Photo, found: Sequence[FoundObject], numbered: NDArray[Any]) -> dict[str, float]:
    """For each class with true masks, the intersection over union of its found and its true pixels.

    `numbered` has the photo's size, with 1, 2, … on the objects in `found`.
    """
    result = {}
    for name in {each.label for each in photo.objects}:
        if (true := photo.true_pixels(name)) is not None:
            covered = np.array([False, *(each.label == name for each in found)])[numbered]
            for crowd in photo.crowds:
                if crowd.label == name and crowd.mask:
                    covered &= true | ~crowd.mask.pixels()
            result[name] = float((covered & true).sum() / (covered | true).sum())
    return result


def object_rates(objects: Sequence[Localisation]) -> dict[str, Any]:
    """Average precisions are averaged over the classes, and the rest over the photos."""
    photos = sum(each.photos for each in objects)
    return {
        "annotated_photos": photos,
        "corloc": sum(each.located for each in objects) / photos if photos else None,
        "corloc_whole_image": sum(each.located_by_whole_image for each in objects) / photos
        if photos
        else None,
        "average_precision": _mean(each.average_precision for each in objects),
        "ap50": _mean(each.ap50 for each in objects),
        "mask_iou": _mean(overlap for each in objects for overlap in each.mask_overlaps),
        "count_error": _mean(error for each in objects for error in each.count_errors),
    }


def _localisation(scored: Sequence[Prediction], axes: Axes, name: str, masks: MaskOverlaps) -> Localisation:
    own = [each for each in scored if each.photo.objects_of(name)]
    # What is found in an object's photo that has no annotation is neither right nor wrong.
    judged = [each for each in scored if each.photo.label != name or each.photo.objects_of(name)]
    # Nothing is known of an unreadable photo's annotation. It counts as one object that was missed.
    unread = sum(
        each.photo.label == name and each.status == UNREADABLE and not each.photo.objects for each in scored
    )
    labelled = [_boxes(each, name, each.boxes if each.label == name else ()) for each in judged]
    candidates = [
        _boxes(each, name, [Detection(one.score, *one.box) for one in each.objects if one.label == name])
        for each in judged
    ]
    rankable = bool(unread) or any(each.true for each in candidates)
    located = by_whole = 0
    for each in own:
        true = [one.box for one in each.photo.objects_of(name)]
        located += best_overlap(each.windows[axes.objects.index(name)].box, true) >= HIT
        by_whole += best_overlap((0, 0, each.photo.width, each.photo.height), true) >= HIT
    return Localisation(
        len(own) + unread,
        located,
        by_whole,
        average_precision(labelled, unread) if rankable else None,
        ap50(candidates, unread) if rankable else None,
        [masks[each.path][name] for each in own if name in masks.get(each.path, {})],
        [_count_error(each, name) for each in own if not _boxes(each, name, ()).crowds],
    )


def _boxes(prediction: Prediction, name: str, found: Sequence[Detection]) -> PhotoBoxes:
    objects = prediction.photo.objects_of(name)
    return PhotoBoxes(
        found,
        [each.box for each in objects if not each.difficult],
        [each.box for each in objects if each.difficult],
        [each.box for each in prediction.photo.crowds if each.label == name],
    )


def _count_error(prediction: Prediction, name: str) -> int:
    """A difficult object may be counted or not."""
    count = sum(each.counted and each.label == name for each in prediction.objects)
    boxes = _boxes(prediction, name, ())
    return max(len(boxes.true) - count, count - len(boxes.true) - len(boxes.difficult), 0)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
