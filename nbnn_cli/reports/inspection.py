"""The page of a model of one class: which parts passed, which were flagged, and where their flaws are."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from nbnn_cli.core.predictions import UNKNOWN, Prediction
from nbnn_cli.core.segmentation import flaw_regions
from nbnn_cli.heads.defects.head import DefectDetector
from nbnn_cli.model.explanations import Explanation
from nbnn_cli.reports.commands import Commands
from nbnn_cli.reports.exhibits import Exhibit
from nbnn_cli.reports.galleries import Galleries
from nbnn_cli.reports.outlines import FOUND
from nbnn_cli.reports.page import GALLERY_SIZE, write_page
from nbnn_cli.reports.predictions import page_warnings
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.metrics import wilson_interval

_NARROW = 1.0
"""A part passed narrowly if its novelty is within this many standard deviations of the threshold."""
_MOST_DOTS = 500
"""The most dots in one row of the plot."""
_TICKS = (-5, -2, -1, 0, 1, 2, 3, 5, 10, 20, 50, 100, 200, 500)


class Dot(NamedTuple):
    novelty: float
    row: int | None = None
    """None for a training photo."""


class Inspection:
    """The lists of photos on the page, as rows of the predictions file. Each is by falling novelty."""

    def __init__(self, galleries: Galleries) -> None:
        self.galleries, self.threshold = galleries, galleries.threshold
        predictions, truth = galleries.predictions, galleries.truth
        novelty = {row: each.novelty for row, each in enumerate(predictions) if each.novelty is not None}
        self.novelty = dict(sorted(novelty.items(), key=lambda item: -item[1]))
        self.flagged = [row for row in self.novelty if predictions[row].status == UNKNOWN]
        self.passed = [row for row in self.novelty if predictions[row].status != UNKNOWN]
        self.narrow = [row for row in self.passed if novelty[row] > self.threshold - _NARROW]
        self.good = [row for row in self.novelty if truth[row] in galleries.head.axes.classes]
        self.bad = [row for row in self.novelty if truth[row] not in ("", *galleries.head.axes.classes)]
        self.missed = [row for row in self.bad if predictions[row].status != UNKNOWN]
        self.false_alarms = [row for row in self.good if predictions[row].status == UNKNOWN]

    def pictured(self, most: int) -> list[int]:
        """The photos that get a picture: the start of each list, all flagged ones, and up to `most` more."""
        lists = self.flagged, self.missed, self.false_alarms, self.narrow, self.passed[-GALLERY_SIZE:]
        first = [row for rows in lists for row in rows[:GALLERY_SIZE]]
        return list(dict.fromkeys([*first, *self.flagged, *(self.missed + self.narrow)[:most]]))

    def dots(self) -> dict[tuple[str, str], list[Dot]]:
        """The rows of the plot, by their title and their colour's name."""
        head, rows, good = self.galleries.head, defaultdict(list), set(self.good)
        rows["Good, in training", "good"] = list(map(Dot, head.novelty.held_out if head.novelty else ()))
        rows["Bad, in training", "bad"] = list(map(Dot, head.bad if isinstance(head, DefectDetector) else ()))
        unlabelled = "Not scored" if self.good or self.bad else "Inspected"
        for row in sorted(self.novelty, key=lambda row: (row not in good, self.galleries.truth[row])):
            truth = self.galleries.truth[row]
            key = ("Good", "good") if row in good else (truth, "bad") if truth else (unlabelled, "unknown")
            rows[key].append(Dot(self.novelty[row], row))
        return {key: dots[:: math.ceil(len(dots) / _MOST_DOTS)] for key, dots in rows.items() if dots}


def with_flaws_only(explanation: Explanation, prediction: Prediction) -> Explanation:
    """The explanation with only those matches that lie on a flaw."""
    regions, photo = flaw_regions(prediction), prediction.photo
    last = np.array(regions.shape[::-1]) - 1
    cells = (
        np.rint(last * each.xy / (photo.width, photo.height)).astype(int) for each in explanation.matches
    )
    pairs = zip(explanation.matches, cells, strict=True)
    return replace(explanation, matches=tuple(match for match, (x, y) in pairs if regions[y, x]))


def write_inspection_page(
    path: Path, inspection: Inspection, exhibits: Mapping[int, Exhibit], commands: Commands | None
) -> Path:
    galleries, dots = inspection.galleries, inspection.dots()
    predictions, axes = galleries.predictions, galleries.head.axes
    evaluation = Evaluation.of(predictions, axes, rejecting=True) if any(galleries.truth) else None
    # The plot's scale is linear near the threshold, and logarithmic far from it.
    middle = inspection.threshold if math.isfinite(inspection.threshold) else 0
    values = [middle - 1, middle + 1, *(dot.novelty for row in dots.values() for dot in row)]
    low, high = (math.asinh((value - middle) / 2) for value in (min(values), max(values)))
    return write_page(
        path,
        "inspection.html",
        **vars(inspection),
        predictions=predictions,
        name=axes.classes[0],
        exhibits=exhibits,
        flaws={row: _outlines(predictions[row], exhibits[row]) for row in inspection.flagged},
        evaluation=evaluation,
        warnings=page_warnings(galleries, exhibits, evaluation),
        dots=dots,
        place=lambda novelty: f"{(math.asinh((novelty - middle) / 2) - low) / (high - low):.1%}",
        ticks=[tick for tick in _TICKS if min(values) <= tick <= max(values)],
        commands=commands,
        narrow_margin=_NARROW,
        outline_colour=FOUND.colour,
        wilson_interval=wilson_interval,
    )


def _outlines(prediction: Prediction, exhibit: Exhibit) -> Sequence[str]:
    """The points of an SVG polygon around each flaw."""
    regions = flaw_regions(prediction)
    zoom = np.array([exhibit.width, exhibit.height]) / regions.shape[::-1]
    found, _ = cv2.findContours((regions > 0).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    polygons = ((cv2.approxPolyDP(each, 0.8, True) + 0.5) * zoom for each in found)
    return [" ".join(f"{value:.0f}" for value in each.ravel()) for each in polygons]
