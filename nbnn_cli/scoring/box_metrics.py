"""How well boxes fit: their overlap, and two kinds of average precision."""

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
"""Both are COCO's."""


class PhotoBoxes(NamedTuple):
    """The boxes of one class in one photo. One found on a difficult object or in a crowd is not ranked."""

    found: Sequence[Detection]
    true: Sequence[Box]
    difficult: Sequence[Box] = ()
    crowds: Sequence[Box] = ()


def overlaps(box: Box, truths: Sequence[Box]) -> NDArray[np.float64]:
    """The intersection over union of a box with each of some others."""
    shared = _intersections(box, truths)
    return shared / (area_of(box) + np.array(list(map(area_of, truths))) - shared)


def best_overlap(box: Box, truths: Sequence[Box]) -> float:
    return float(overlaps(box, truths).max(initial=0))


def average_precision(photos: Sequence[PhotoBoxes], missed: int = 0) -> float:
    """The area under the interpolated precision-recall curve, as in Pascal VOC since 2010.

    `missed` are further objects. There must be at least one object.
    """
    right = _ranked_hits(photos, second_choice=False)
    return float(_best_precision(right)[right].sum() / (missed + sum(len(each.true) for each in photos)))


def ap50(photos: Sequence[PhotoBoxes], missed: int = 0) -> float:
    """The same as COCO computes it at an overlap of 0.5: the mean precision at 101 recalls."""
    capped = [each._replace(found=_best_first(each.found)[:_MOST_PER_PHOTO]) for each in photos]
    right = _ranked_hits(capped, second_choice=True)
    recall = np.cumsum(right) / (missed + sum(len(each.true) for each in photos))
    return float(np.append(_best_precision(right), 0)[np.searchsorted(recall, _RECALL_STEPS)].mean())


def _ranked_hits(photos: Sequence[PhotoBoxes], second_choice: bool) -> NDArray[np.bool_]:
    """Whether each found box is right, by falling score. A true box can be found only once.

    With `second_choice`, a box whose closest true box is taken may have the next, as in COCO but not in VOC.
    """
    scores, hits = [], []
    for photo in photos:
        taken = np.zeros(len(photo.true), bool)
        for found in _best_first(photo.found):
            fits = overlaps(found.box, photo.true) * (~taken if second_choice else 1)
            hit = fits.max(initial=0) >= HIT and not taken[fits.argmax()]
            if hit:
                taken[fits.argmax()] = True
            if hit or not _is_ignored(found.box, photo):
                scores.append(found.score)
                hits.append(hit)
    return np.array(hits, bool)[np.argsort(np.negative(scores), kind="stable")]


def _is_ignored(box: Box, photo: PhotoBoxes) -> bool:
    in_crowd = np.any(_intersections(box, photo.crowds) >= HIT * area_of(box))
    return bool(in_crowd) or best_overlap(box, photo.difficult) >= HIT


def _best_precision(right: NDArray[np.bool_]) -> NDArray[np.float64]:
    """At each rank, the highest precision there or further down."""
    precision = np.cumsum(right) / np.arange(1, len(right) + 1)
    return np.maximum.accumulate(precision[::-1])[::-1]


def _best_first(found: Sequence[Detection]) -> list[Detection]:
    return sorted(found, key=lambda each: -each.score)


def _intersections(box: Box, boxes: Sequence[Box]) -> NDArray[np.float64]:
    one, others = np.array(box, float), np.array(boxes, float).reshape(-1, 4)
    sides = np.minimum(one[2:], others[:, 2:]) - np.maximum(one[:2], others[:, :2])
    return np.maximum(sides, 0).prod(axis=1)
