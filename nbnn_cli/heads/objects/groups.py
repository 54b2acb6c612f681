"""The detector of a class that was learned from folder names, and of every class in format version 2.

tokens → each patch's odds of lying on the object (foreground.py) → groups of patches (candidates.py)
       → the best groups that do not overlap, with the chance that each one's box is right
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.heads.objects.candidates import TRAITS, Candidate, candidates
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Floats, Grid, pairwise_overlaps
from nbnn_cli.heads.objects.votes import Voter
from nbnn_cli.heads.stored import ANY, Stored, arrays_of
from nbnn_cli.learning.logistic import chance, log_odds

_STRONGEST_PATCHES = 6
_SAME_OBJECT = 0.5
"""A box that overlaps a better one by this much is dropped."""
_LEAST_SCORE = 0.005


@dataclass(frozen=True)
class GroupDetector:
    """Each array is a logistic regression: its slopes, then its intercept."""

    foreground: NDArray[np.float64]
    """From a token to whether its patch lies on the object."""
    presence: NDArray[np.float64]
    """From the photo's strongest patches to whether it holds the object."""
    quality: NDArray[np.float64]
    """From a candidate's traits to whether its box is right."""
    least_quality: float
    """In log-odds. A candidate after the photo's best needs this much to be counted."""
    voter: Voter | None = None
    """Only files of format version 2 have one. Without it, each connected region is one object."""

    min_score = None
    """No one score decides: in a photo that holds the class, the best candidate always counts."""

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

    def scan(self, grid: Grid) -> "GroupScan":
        odds = foreground_odds(self.foreground, grid)
        return GroupScan(odds, candidates(grid, odds, self.voter))

    def present(self, seen: "GroupScan") -> float:
        """The log-odds that the photo holds the class."""
        return float(log_odds(self.presence, seen.strength))

    def objects(self, name: str, grid: Grid, seen: "GroupScan", present: float) -> list[FoundObject]:
        """Best first, and at least one."""
        found = []
        for rank, (odds, candidate) in enumerate(_ranked(seen.candidates, self.quality)):
            score = float(chance(present) * chance(odds))
            counted = bool(present > 0) and (rank == 0 or odds >= self.least_quality)
            if rank == 0 or counted or score >= _LEAST_SCORE:
                [box], coverage = (
                    grid.in_pixels(candidate.box[None]),
                    _coverage(grid, seen.odds, candidate.patches),
                )
                found.append(FoundObject(name, score, box, counted, coverage))
        return found


class GroupScan(NamedTuple):
    """A photo's foreground and candidates for one class, before they are scored."""

    odds: Floats
    """(patches,): the log-odds of lying on the object."""
    candidates: list[Candidate]

    @property
    def strength(self) -> NDArray[np.float64]:
        """What `GroupDetector.presence` goes by."""
        return np.array([np.sort(self.odds)[-_STRONGEST_PATCHES:].mean()], float)


def _ranked(found: Sequence[Candidate], quality: NDArray[np.float64]) -> list[tuple[float, Candidate]]:
    """One candidate per object, best first, each with the log-odds that its box is right."""
    odds = log_odds(quality, np.array([each.traits for each in found]))
    boxes = np.array([each.box for each in found])
    overlaps = pairwise_overlaps(boxes, boxes)
    kept: list[int] = []
    for number in np.argsort(-odds, kind="stable"):
        if overlaps[number, kept].max(initial=0) < _SAME_OBJECT:
            kept.append(number)
    return [(float(odds[number]), found[number]) for number in kept]


def _coverage(grid: Grid, odds: Floats, patches: NDArray[np.intp]) -> NDArray[np.uint8]:
    """The group's own patches and the unsure ones around them. Those of its neighbours are left at 0."""
    own = np.zeros(grid.shape, bool)
    own.flat[patches] = True
    near = np.lib.stride_tricks.sliding_window_view(np.pad(own, 1), (3, 3)).any(axis=(2, 3))
    # A weak candidate is raised, so that it too has a mask.
    chances = chance(odds + max(0, 1 - odds[patches].max())).reshape(grid.shape)
    return np.rint(255 * chances * (own | near & (chances < 0.5))).astype(np.uint8)
