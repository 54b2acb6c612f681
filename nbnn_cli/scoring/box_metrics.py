"""Bounding box metrics: intersection over union (IoU), matching to true boxes, and average precision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box, area_of
from nbnn_cli.core.predictions import Detection

HIT = 0.5
"""The minimum IoU with a true box at which a detection is correct."""

_MOST_PER_PHOTO = 100
"""COCO's limit on detections per photo. A photo with over 50 objects is allowed twice its number instead."""
_RECALL_STEPS = np.linspace(0, 1, 101)
"""The recall levels at which COCO samples the precision."""

FALSE, IGNORED = -1, -2
"""Codes that `matches` returns for a false positive, and for a detection that is not scored."""

Boxes = Sequence[Box] | NDArray[np.float64]


class PhotoBoxes(NamedTuple):
    """The detections and true boxes of one class in one photo.

    A detection on a `difficult` object or within one of the `crowds` is neither correct nor wrong.
    """

    found: Sequence[Detection]
    true: Sequence[Box]
    difficult: Sequence[Box] = ()
    crowds: Sequence[Box] = ()


def overlaps(box: Box, truths: Boxes) -> NDArray[np.float64]:
    """The IoU of `box` with each of `truths`, of shape (len(truths),)."""
    others = np.asarray(truths, float).reshape(-1, 4)
    shared = _intersections(box, others)
    return shared / (area_of(box) + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared)


def best_overlap(box: Box, truths: Sequence[Box]) -> float:
    """The highest IoU of `box` with any of `truths`, or 0 if there are none."""
    return float(overlaps(box, truths).max(initial=0))


def average_precision(photos: Sequence[PhotoBoxes], missed: int = 0) -> float:
    """Pascal VOC (2010) average precision: the area under the interpolated precision-recall curve.

    `missed` is a number of true objects outside `photos` that count as undetected. There must be at least one
    true object in all.
    """
    right = _ranked_hits(photos, by_centre=False, second_choice=False)
    return float(
        _interpolated_precision(right)[right].sum() / (missed + sum(len(each.true) for each in photos))
    )


def ap50(photos: Sequence[PhotoBoxes], missed: int = 0, by_centre: bool = False) -> float:
    """COCO average precision at an IoU of 0.5. `missed` is as in `average_precision`.

    With `by_centre`, a detection is correct if its centre lies in a true box, whatever their IoU.
    """
    capped = [
        each._replace(found=_best_first(each.found)[: max(_MOST_PER_PHOTO, 2 * len(each.true))])
        for each in photos
    ]
    right = _ranked_hits(capped, by_centre, second_choice=True)
    return mean_precision(right, missed + sum(len(each.true) for each in photos))


def mean_precision(right: NDArray[np.bool_], objects: int) -> float:
    """The mean interpolated precision at COCO's 101 recall levels.

    `right` has shape (detections,), sorted by descending score, and marks the correct detections. `objects`
    is the number of true objects.
    """
    recall = np.cumsum(right) / objects
    return float(np.append(_interpolated_precision(right), 0)[np.searchsorted(recall, _RECALL_STEPS)].mean())


def matches(photo: PhotoBoxes, by_centre: bool, second_choice: bool = True) -> NDArray[np.intp]:
    """Greedily match detections to true boxes, in the order of `photo.found`.

    Returns an array of shape (detections,) with the index of the matched true box, FALSE or IGNORED. With
    `second_choice`, a detection whose best true box is taken may match its next best, as in COCO. Pascal VOC
    does not allow that.
    """
    true, difficult = (np.array(each, float).reshape(-1, 4) for each in (photo.true, photo.difficult))
    taken, result = np.zeros(len(true), bool), np.full(len(photo.found), FALSE)
    for number, found in enumerate(photo.found):
        ious = _eligible_overlaps(found.box, true, by_centre) * (~taken if second_choice else 1)
        if ious.any() and not taken[ious.argmax()]:
            taken[ious.argmax()], result[number] = True, ious.argmax()
        elif _eligible_overlaps(found.box, difficult, by_centre).any() or _is_in_crowd(found.box, photo):
            result[number] = IGNORED
    return result


def _eligible_overlaps(box: Box, truths: NDArray[np.float64], by_centre: bool) -> NDArray[np.float64]:
    """The IoU with each true box that `box` is allowed to match, and 0 for the others."""
    ious, centre = overlaps(box, truths), np.add(box[:2], box[2:]) / 2
    return ious * (
        ((truths[:, :2] <= centre) & (centre <= truths[:, 2:])).all(axis=1) if by_centre else ious >= HIT
    )


def _ranked_hits(photos: Sequence[PhotoBoxes], by_centre: bool, second_choice: bool) -> NDArray[np.bool_]:
    """Whether each detection in all the photos is correct, by descending score. Ignored ones are dropped."""
    photos = [each._replace(found=_best_first(each.found)) for each in photos]
    matched = np.array([number for each in photos for number in matches(each, by_centre, second_choice)])
    ranked = matched[np.argsort([-found.score for each in photos for found in each.found], kind="stable")]
    return ranked[ranked != IGNORED] >= 0


def _is_in_crowd(box: Box, photo: PhotoBoxes) -> bool:
    return bool(np.any(_intersections(box, photo.crowds) >= HIT * area_of(box)))


def _interpolated_precision(right: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Interpolated precision: at each rank, the highest precision at that rank or any later one."""
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return np.maximum.accumulate(precision[::-1])[::-1]


def _best_first(found: Sequence[Detection]) -> list[Detection]:
    return sorted(found, key=lambda each: -each.score)


def _intersections(box: Box, boxes: Boxes) -> NDArray[np.float64]:
    one, others = np.array(box, float), np.asarray(boxes, float).reshape(-1, 4)
    sides = np.minimum(one[2:], others[:, 2:]) - np.maximum(one[:2], others[:, :2])
    return np.maximum(sides, 0).prod(axis=1)
