"""The paper's learner (§2.4), exactly: one α ≥ 0 and one free β per reference set and channel."""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.learning.hinge import HingeProblem, HingeSolver, hinge_loss
from nbnn_cli.learning.interior import interior_path
from nbnn_cli.learning.mix import NEGLIGIBLE
from nbnn_cli.runtime.progress import log

MOST_UNGUIDED = 10_000
"""The most constraints that GLPK gets with no guess of which bind. That takes about a second."""
_JITTER = 1e-3
"""The size of random changes to the margins. With equal margins, thousands of constraints tie, and the
simplex method stalls."""
_REPORT_SECONDS = 2.0


def paper_weights(
    distances: Distances, truth: NDArray[Any], time_limit: float
) -> tuple[NDArray[np.float64], NDArray[np.float64], float]:
    """α and β, each of shape (sets, channels), and the least hinge loss. `truth` is each photo's set."""
    photos, sets, channels = distances.sums.shape
    terms, usual, scales = _centred(distances)
    numbers = np.arange(scales.size).reshape(scales.shape)
    is_alpha = np.tile(np.arange(2 * channels) < channels, sets)
    problem = HingeProblem(terms / scales, numbers, np.zeros((photos, sets)), truth, is_alpha)
    loss, solution = _solved(problem, time_limit)
    alpha, beta = np.hsplit(solution.reshape(sets, -1) / scales, 2)
    return alpha, beta - alpha * usual, loss


def _centred(distances: Distances) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The terms that α and β multiply, each set's usual distance, and the terms' scales: inf if negligible.

    Raw sums are large, and almost proportional to the counts, which makes the simplex cycle. So the program
    is solved for other variables with the same optimum: each sum less its usual size for that count, which β
    takes back, and every term at a scale of 1.
    """
    counts = np.broadcast_to(distances.counts[:, None], distances.sums.shape)
    usual = distances.sums.sum(axis=0) / np.maximum(distances.counts.sum(axis=0), 1)
    terms = np.concatenate([distances.sums - usual * counts, counts], axis=2)
    scales = np.sqrt(np.mean(terms**2, axis=0))
    return terms, usual, np.where(scales < NEGLIGIBLE, np.inf, scales)


def program_text(axes: Axes, distances: Distances, truth: NDArray[Any]) -> Iterator[str]:
    """The lines of eq. 13–16 in CPLEX's LP format, with every constraint."""
    terms, usual, scales = _centred(distances)
    places = [f"{number}_{channel}" for number, channel in np.ndindex(usual.shape)]
    yield "\\ Optimal NBNN, eq. 13-16. alpha_S_N and beta_S_N weigh reference set S in channel N."
    yield "\\ xi_I is the loss of example I. a and b are the weights of the centred and scaled terms."
    for kind, labels in (("Set", axes.sets), ("Channel", axes.channel_names)):
        yield from (f"\\ {kind} {number}: {json.dumps(str(label))}" for number, label in enumerate(labels))
    yield from ("Minimize", " loss:", *(f"  + xi_{photo}" for photo in range(len(truth))), "Subject To")
    names = np.hstack([np.reshape([f"{letter}_{place}" for place in places], usual.shape) for letter in "ab"])
    for photo, own in enumerate(truth):
        values = terms[photo] / scales
        ours = _sum_text(-values[own], names[own])
        for rival in np.delete(np.arange(len(values)), own):
            yield f" margin_{photo}_{rival}: xi_{photo}{_sum_text(values[rival], names[rival])}{ours} >= 1"
    for place, mean, of_a, of_b in zip(
        places, usual.flat, *(1 / each.ravel() for each in np.hsplit(scales, 2)), strict=True
    ):
        yield f" alpha_{place} {-of_a:+} a_{place} = 0"
        yield f" beta_{place} {-of_b:+} b_{place} {mean:+} alpha_{place} = 0"
    yield from ("Bounds", *(f" {name}_{place} free" for name in ("b", "beta") for place in places), "End")


def _sum_text(values: NDArray[np.float64], names: Iterable[str]) -> str:
    """A term per line, since readers limit a line's length."""
    return "".join(
        f"\n  {value:+} {name}" for value, name in zip(values.tolist(), names, strict=True) if value
    )


def _solved(problem: HingeProblem, time_limit: float) -> tuple[float, NDArray[np.float64]]:
    """The least loss and its weights. A large program is first solved with its ties broken at random."""
    progress, costs = _Progress(problem), np.ones(len(problem.truth))
    with HingeSolver(problem, time_limit) as solver:
        if problem.base.size > MOST_UNGUIDED:
            jittered = replace(problem, base=_JITTER * np.random.default_rng(0).random(problem.base.shape))
            binding = np.zeros(problem.base.shape, bool)
            for guess, likely in interior_path(jittered):
                binding = likely
                progress.report(guess)
                if progress.seconds > time_limit:
                    break
            solver.change_base(jittered.base)
            solver.start_with(binding)
            solver.solve(costs, progress.report)
            solver.change_base(problem.base)
        return solver.solve(costs, progress.report)


class _Progress:
    """Logs the least loss so far, every few seconds."""

    def __init__(self, problem: HingeProblem) -> None:
        self._problem, self._start = problem, time.monotonic()
        self._due, self._least = _REPORT_SECONDS, float(len(problem.truth))  # The loss of weights that are 0.

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    def report(self, weights: NDArray[np.float64]) -> None:
        self._least = min(self._least, hinge_loss(self._problem.energies(weights), self._problem.truth))
        if self.seconds >= self._due:
            log.info(f"Solving the linear program: hinge loss {self._least:,.3f} after {self.seconds:.0f} s.")
            self._due = self.seconds + max(_REPORT_SECONDS, self.seconds / 10)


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
