"""How well boxes fit: overlap, CorLoc and average precision."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box
from nbnn_cli.core.predictions import Detection

HIT = 0.5
"""The least intersection over union at which a box counts as right."""


def overlaps(box: Box, truths: Sequence[Box]) -> NDArray[np.float64]:
    """The intersection over union of a box with each of some others."""
    one, others = np.array(box, float), np.array(truths, float).reshape(-1, 4)
    shared = np.maximum(np.minimum(one[2:], others[:, 2:]) - np.maximum(one[:2], others[:, :2]), 0).prod(
        axis=1
    )
    return shared / ((one[2:] - one[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1) - shared)


def best_overlap(box: Box, truths: Sequence[Box]) -> float:
    return float(overlaps(box, truths).max(initial=0))


def average_precision(photos: Sequence[tuple[Sequence[Detection], Sequence[Box]]], missed: int = 0) -> float:
    """The area under the interpolated precision-recall curve, as in Pascal VOC since 2010.

    Each photo gives its detections and its true boxes. A true box can be found only once. `missed` are
    further objects.
    """
    ranked = sorted(
        ((found, number) for number, (detections, _) in enumerate(photos) for found in detections),
        key=lambda pair: -pair[0].score,
    )
    claimed: set[tuple[int, int]] = set()
    right = np.zeros(len(ranked), bool)
    for rank, (found, number) in enumerate(ranked):
        fits = overlaps(found.box, photos[number][1])
        if fits.max(initial=0) >= HIT and (number, fits.argmax()) not in claimed:
            claimed.add((number, int(fits.argmax())))
            right[rank] = True
    precision = np.cumsum(right) / np.arange(1, len(ranked) + 1)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[right].sum() / (missed + sum(len(truths) for _, truths in photos)))
