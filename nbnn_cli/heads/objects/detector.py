"""The detector of a class that was learned from annotations.

tokens → candidates: the heatmap's peaks (centres.py) or, for things without a clear centre, the
         connected regions of the foreground
       → a score for each, from its strength; those with at least `min_score` are counted
       → a mask for each, from the foreground inside its box
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.heads.objects.centres import Centres
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Candidates, Floats, Grid
from nbnn_cli.heads.stored import Stored, arrays_of
from nbnn_cli.learning.logistic import chance, log_odds, odds_of

_STEPS_PER_PATCH = 4
"""Regions are traced on a grid this much finer than that of the patches."""
_MARGIN = 1
"""In patches. An object's `coverage` extends this far beyond its box, so that its outline can be traced."""


class Scan(NamedTuple):
    """A photo's foreground and candidates for one class, before they are scored."""

    odds: Floats | None
    """(patches,): the log-odds of lying on an object. None where no mask is needed."""
    candidates: Candidates


@dataclass(frozen=True)
class Detector:
    """Finds and scores the objects of one class. A logistic regression is its slopes, then its intercept."""

    foreground: NDArray[np.float64]
    """(dimensions + 1,): a logistic regression from a token to whether its patch lies on an object."""
    centres: Centres | None
    """The regression that finds centres. If None, each connected region of the foreground is one object."""
    scoring: NDArray[np.float64]
    """(2,): a logistic regression from a candidate's strength to its score, the probability of an object."""
    min_score: float
    """The lowest score at which a candidate is counted."""

    def arrays(self, group: str) -> dict[str, Any]:
        own = {"cover": self.foreground, "scoring": self.scoring, "min_score": np.array([self.min_score])}
        centres = arrays_of(self.centres, f"{group}/centres") if self.centres else {}
        return {f"{group}/{name}": array for name, array in own.items()} | centres

    @classmethod
    def from_arrays(cls, stored: Stored, group: str, dimensions: int) -> Self:
        has_centres = f"{group}/centres/mean" in stored
        return cls(
            stored.array(f"{group}/cover", dimensions + 1),
            Centres.from_arrays(stored, f"{group}/centres", dimensions) if has_centres else None,
            stored.array(f"{group}/scoring", 2),
            stored.array(f"{group}/min_score", 1).item(),
        )

    def scan(self, grid: Grid) -> Scan:
        odds = foreground_odds(self.foreground, grid)
        found = self.centres.candidates(grid, odds) if self.centres else regions(odds.reshape(grid.shape))
        return Scan(odds, found)

    def present(self, scan: Scan) -> float:
        """The log-odds that the photo holds the class. They are positive if the best candidate is counted."""
        return log_odds(self.scoring, scan.candidates.strengths[:1].astype(float)) - odds_of(self.min_score)

    def objects(self, name: str, grid: Grid, scan: Scan, present: float) -> list[FoundObject]:
        """The scored candidates, best first, and at least one. Only `WeakDetector` uses `present`."""
        boxes, strengths = scan.candidates
        scores = chance(log_odds(self.scoring, strengths[:, None].astype(float))).tolist()
        return [
            FoundObject(name, score, box, score >= self.min_score, *_coverage(grid, scan.odds, box))
            for score, box in zip(scores, grid.in_pixels(boxes), strict=True)
        ]


def regions(odds: Floats) -> Candidates:
    """The connected regions in which the log-odds, of shape (rows, columns), are not negative.

    If all are negative, the best place is the one region. A region's strength is log(1 + the sum of its
    patches' log-odds).
    """
    import cv2  # Slow to import, and classifiers do without.

    fine: NDArray[Any] = cv2.resize(odds, None, fx=_STEPS_PER_PATCH, fy=_STEPS_PER_PATCH)
    inside = fine >= min(0, fine.max())
    _, numbers, places, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8))
    sums = np.bincount(np.asarray(numbers, np.int32)[inside], fine[inside].clip(0))[1:]
    corners, sides, order = places[1:, :2], places[1:, 2:4], np.argsort(-sums, kind="stable")
    boxes = np.column_stack([corners, corners + sides]) / _STEPS_PER_PATCH
    return Candidates(boxes[order], np.log1p(sums[order] / _STEPS_PER_PATCH**2))


def _coverage(grid: Grid, odds: Floats | None, box: tuple[float, ...]) -> tuple[Any, ...]:
    """The fields `coverage` and `extent` of the object in a box, which is in pixels."""
    if odds is None:
        return ()
    edges, limits = box / grid.pixels_per_patch, grid.shape[::-1] * 2
    inner = np.append(np.floor(edges[:2]), np.ceil(edges[2:])).astype(int)
    x0, y0, x1, y1 = outer = (inner + _MARGIN * np.array([-1, -1, 1, 1])).clip(0, limits)
    own = odds.reshape(grid.shape)[inner[1] : inner[3], inner[0] : inner[2]]
    # If the foreground classifier misses the object, shift its log-odds up, so that the mask is not empty.
    chances = chance(odds.reshape(grid.shape)[y0:y1, x0:x1] + max(0, 1 - own.max()))
    return np.rint(255 * chances).astype(np.uint8), tuple((outer / limits).tolist())
