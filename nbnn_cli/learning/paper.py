"""The paper's learner (§2.4), exactly: one α ≥ 0 and one free β per reference set and channel."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.learning.hinge import HingeProblem, HingeSolver
from nbnn_cli.learning.mix import NEGLIGIBLE


def paper_weights(
    distances: Distances, truth: NDArray[Any], time_limit: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """α and β, each of shape (sets, channels), and the least hinge loss. `truth` is each photo's set."""
    photos, sets, channels = distances.sums.shape
    # Raw sums are large, and almost proportional to the counts, which makes the simplex cycle. So the
    # program is solved for other variables with the same optimum: each sum less its usual size for that
    # count, which β takes back, and every term at a scale of 1.
    counts = np.broadcast_to(distances.counts[:, None], distances.sums.shape)
    usual = distances.sums.sum(axis=0) / np.maximum(distances.counts.sum(axis=0), 1)
    terms = np.concatenate([distances.sums - usual * counts, counts], axis=2)
    scales = np.sqrt(np.mean(terms**2, axis=0))
    scales[scales < NEGLIGIBLE] = np.inf

    numbers = np.arange(scales.size).reshape(scales.shape)
    is_alpha = np.tile(np.arange(2 * channels) < channels, sets)
    problem = HingeProblem(terms / scales, numbers, np.zeros((photos, sets)), truth, is_alpha)
    with HingeSolver(problem, time_limit) as solver:
        loss, solution = solver.solve(np.ones(photos))
    alpha, beta = np.hsplit(solution.reshape(sets, -1) / scales, 2)
    return alpha, beta - alpha * usual, loss


def as_parts(axes: Axes, labelled: Iterable[tuple[str, Measurement]]) -> tuple[Distances, NDArray[np.int64]]:
    """For detection (§4.4): an object photo becomes two examples, its points on the object and the others."""
    parts, truth = [], []
    for label, measurement in labelled:
        if label not in axes.objects:
            parts.append(measurement)
            truth.append(axes.set_number(label))
            continue
        for part in (OBJECT, SURROUNDINGS):
            # A global descriptor goes with both, as in the index, or its count would give the part away.
            taken = [
                points.distances[(points.on_object == (part == OBJECT)) | axes.kind_of(channel).whole_image]
                for channel, points in zip(axes.channels, measurement.points, strict=True)
            ]
            if any(map(len, taken)):
                sums = np.stack([each.sum(axis=0, dtype=np.float64) for each in taken], axis=1)
                parts.append(Measurement(sums, np.array([len(each) for each in taken])))
                truth.append(axes.set_number(label, part))
    return Distances.of(parts), np.array(truth)
