"""How well boxes fit: their overlap, which found box is which true one, and average precision."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box, area_of
from nbnn_cli.core.predictions import Detection

HIT = 0.5
"""The least intersection over union at which a box counts as right."""

_MOST_PER_PHOTO = 100
_RECALL_STEPS = np.linspace(0, 1, 101)
"""Both are COCO's. A photo with over 50 objects is allowed twice as many candidates as it has objects."""

FALSE, IGNORED = -1, -2
"""What `matches` says of a found box that is no true one's."""

Boxes = Sequence[Box] | NDArray[np.float64]


class PhotoBoxes(NamedTuple):
    """The boxes of one class in one photo. One found on a difficult object or in a crowd is not ranked."""

    found: Sequence[Detection]
    true: Sequence[Box]
    difficult: Sequence[Box] = ()
    crowds: Sequence[Box] = ()


def overlaps(box: Box, truths: Boxes) -> NDArray[np.float64]:
    """The intersection over union of a box with each of some others."""
    others = np.asarray(truths, float).reshape(-1, 4)
    shared = _intersections(box, others)
    return shared / (area_of(box) + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared)


def best_overlap(box: Box, truths: Sequence[Box]) -> float:
    return float(overlaps(box, truths).max(initial=0))


def average_precision(photos: Sequence[PhotoBoxes], missed: int = 0) -> float:
    """The area under the interpolated precision-recall curve, as in Pascal VOC since 2010.

    `missed` are further objects. There must be at least one object.
    """
    right = _ranked_hits(photos, by_centre=False, second_choice=False)
    return float(_best_precision(right)[right].sum() / (missed + sum(len(each.true) for each in photos)))


def ap50(photos: Sequence[PhotoBoxes], missed: int = 0, by_centre: bool = False) -> float:
    """The same as COCO computes it at an overlap of 0.5: the mean precision at 101 recalls.

    With `by_centre`, a box is right if its centre lies in a true box, however little they overlap.
    """
    capped = [
        each._replace(found=_best_first(each.found)[: max(_MOST_PER_PHOTO, 2 * len(each.true))])
        for each in photos
    ]
    right = _ranked_hits(capped, by_centre, second_choice=True)
    return mean_precision(right, missed + sum(len(each.true) for each in photos))


def mean_precision(right: NDArray[np.bool_], objects: int) -> float:
    """At COCO's 101 recalls. `right` says of each found box, by falling score, whether it is."""
    recall = np.cumsum(right) / objects
    return float(np.append(_best_precision(right), 0)[np.searchsorted(recall, _RECALL_STEPS)].mean())


def matches(photo: PhotoBoxes, by_centre: bool, second_choice: bool = True) -> NDArray[np.intp]:
    """For each found box, the number of its true box, or else FALSE or IGNORED. Earlier ones choose first.

    With `second_choice`, a box whose closest true box is taken may have the next, as in COCO but not in VOC.
    """
    true, difficult = (np.array(each, float).reshape(-1, 4) for each in (photo.true, photo.difficult))
    taken, result = np.zeros(len(true), bool), np.full(len(photo.found), FALSE)
    for number, found in enumerate(photo.found):
        fits = _fits(found.box, true, by_centre) * (~taken if second_choice else 1)
        if fits.any() and not taken[fits.argmax()]:
            taken[fits.argmax()], result[number] = True, fits.argmax()
        elif _fits(found.box, difficult, by_centre).any() or _is_in_crowd(found.box, photo):
            result[number] = IGNORED
    return result


def _fits(box: Box, truths: NDArray[np.float64], by_centre: bool) -> NDArray[np.float64]:
    """The overlap with each true box for which the box would be right, and 0 for the others."""
    fits, centre = overlaps(box, truths), np.add(box[:2], box[2:]) / 2
    return fits * (
        ((truths[:, :2] <= centre) & (centre <= truths[:, 2:])).all(axis=1) if by_centre else fits >= HIT
    )


def _ranked_hits(photos: Sequence[PhotoBoxes], by_centre: bool, second_choice: bool) -> NDArray[np.bool_]:
    """Whether each found box is right, by falling score."""
    photos = [each._replace(found=_best_first(each.found)) for each in photos]
    matched = np.array([number for each in photos for number in matches(each, by_centre, second_choice)])
    ranked = matched[np.argsort([-found.score for each in photos for found in each.found], kind="stable")]
    return ranked[ranked != IGNORED] >= 0


def _is_in_crowd(box: Box, photo: PhotoBoxes) -> bool:
    return bool(np.any(_intersections(box, photo.crowds) >= HIT * area_of(box)))


def _best_precision(right: NDArray[np.bool_]) -> NDArray[np.float64]:
    """At each rank, the highest precision there or further down."""
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return np.maximum.accumulate(precision[::-1])[::-1]


def _best_first(found: Sequence[Detection]) -> list[Detection]:
    return sorted(found, key=lambda each: -each.score)


def _intersections(box: Box, boxes: Boxes) -> NDArray[np.float64]:
    one, others = np.array(box, float), np.asarray(boxes, float).reshape(-1, 4)
    sides = np.minimum(one[2:], others[:, 2:]) - np.maximum(one[:2], others[:, :2])
    return np.maximum(sides, 0).prod(axis=1)
