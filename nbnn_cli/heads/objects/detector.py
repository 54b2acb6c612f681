"""Finding the objects of one class in a photo. See docs/objects.md for the method as a whole.

tokens → each patch's odds of lying on the object (foreground.py) → groups of patches (candidates.py)
       → the best groups that do not overlap, with the chance that each one's box is right
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.heads.objects.candidates import TRAITS, Candidate, candidates
from nbnn_cli.heads.objects.grids import Floats, Grid, pairwise_overlaps
from nbnn_cli.heads.objects.votes import Voter
from nbnn_cli.heads.stored import ANY, Stored, arrays_of
from nbnn_cli.learning.logistic import chance, log_odds

_STRONGEST_PATCHES = 6
_SAME_OBJECT = 0.5
"""A box that overlaps a better one by this much is dropped."""
_MOST_OBJECTS = 100
_LEAST_SCORE = 0.005


@dataclass(frozen=True)
class Detector:
    """What is learned for one class. Each array is a logistic regression: its slopes, then its intercept."""

    foreground: NDArray[np.float64]
    """From a token to whether its patch lies on the object."""
    presence: NDArray[np.float64]
    """From the photo's strongest patches to whether it holds the object."""
    quality: NDArray[np.float64]
    """From a candidate's traits to whether its box is right."""
    least_quality: float
    """In log-odds. A candidate after the photo's best needs this much to be counted."""
    voter: Voter | None = None
    """Without one, each connected region is one object."""

    def arrays(self, group: str) -> dict[str, Any]:
        own = {"cover": self.foreground, "presence": self.presence, "quality": self.quality}
        own["least_quality"] = np.array([self.least_quality])
        voter = arrays_of(self.voter, f"{group}/voter") if self.voter else {}
        return {f"{group}/{name}": array for name, array in own.items()} | voter

    @classmethod
    def from_arrays(cls, stored: Stored, group: str, dimensions: int) -> Self:
        def array(name: str, *shape: int) -> NDArray[Any]:
            return stored.array(f"{group}/{name}", *shape)

        voter = None
        if f"{group}/voter/mean" in stored:
            centre, examples = array("voter/centre", dimensions), array("voter/examples", ANY, dimensions)
            voter = Voter(
                centre, examples, array("voter/coefficients", len(examples), 4), array("voter/mean", 4)
            )
        regressions = array("cover", dimensions + 1), array("presence", 2), array("quality", len(TRAITS) + 1)
        return cls(*regressions, array("least_quality", 1).item(), voter)


class Scan(NamedTuple):
    """A photo's foreground and candidates for one class, before they are scored."""

    odds: Floats
    """(patches,): the log-odds of lying on the object."""
    candidates: list[Candidate]

    @property
    def strength(self) -> NDArray[np.float64]:
        """What `Detector.presence` goes by."""
        return np.array([np.sort(self.odds)[-_STRONGEST_PATCHES:].mean()], float)


def scan(grid: Grid, tokens: Floats, foreground: NDArray[np.float64], voter: Voter | None) -> Scan:
    odds = log_odds(foreground, tokens)
    return Scan(odds, candidates(grid, odds, voter))


def ranked(found: Sequence[Candidate], quality: NDArray[np.float64]) -> list[tuple[float, Candidate]]:
    """One candidate per object, best first, each with the log-odds that its box is right."""
    odds = log_odds(quality, np.array([each.traits for each in found]))
    boxes = np.array([each.box for each in found])
    overlaps = pairwise_overlaps(boxes, boxes)
    kept: list[int] = []
    for number in np.argsort(-odds, kind="stable"):
        if overlaps[number, kept].max(initial=0) < _SAME_OBJECT:
            kept.append(number)
    return [(float(odds[number]), found[number]) for number in kept[:_MOST_OBJECTS]]


def found_objects(name: str, grid: Grid, seen: Scan, detector: Detector, present: float) -> list[FoundObject]:
    """Best first, and at least one. `present` is the log-odds that the photo holds this class."""
    found = []
    for rank, (odds, candidate) in enumerate(ranked(seen.candidates, detector.quality)):
        score = float(chance(present) * chance(odds))
        counted = bool(present > 0) and (rank == 0 or odds >= detector.least_quality)
        if rank == 0 or counted or score >= _LEAST_SCORE:
            coverage = _coverage(grid, seen.odds, candidate.patches)
            found.append(FoundObject(name, score, _in_pixels(grid, candidate), counted, coverage))
    return found


def _in_pixels(grid: Grid, candidate: Candidate) -> Box:
    """Whole pixels, within the photo, and never empty."""
    sides = np.array([grid.photo.width, grid.photo.height])
    box = np.rint(candidate.box * grid.pixels_per_patch)
    near = box[:2].clip(0, sides - 1)
    x0, y0, x1, y1 = np.concatenate([near, box[2:].clip(near + 1, sides)]).tolist()
    return x0, y0, x1, y1


def _coverage(grid: Grid, odds: Floats, patches: NDArray[np.intp]) -> NDArray[np.uint8]:
    """The group's own patches and the unsure ones around them. Those of its neighbours are left at 0."""
    own = np.zeros(grid.shape, bool)
    own.flat[patches] = True
    near = np.lib.stride_tricks.sliding_window_view(np.pad(own, 1), (3, 3)).any(axis=(2, 3))
    # A weak candidate is raised, so that it too has a mask.
    chances = chance(odds + max(0, 1 - odds[patches].max())).reshape(grid.shape)
    return np.rint(255 * chances * (own | near & (chances < 0.5))).astype(np.uint8)
