"""Finding the objects of one class in a photo. See docs/objects.md for the method as a whole.

tokens → each patch's odds of lying on the object (cover.py) → groups of patches (proposals.py)
       → the best groups that do not overlap, with the chance that each one's box is right
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.detector import Detector, Voter
from nbnn_cli.core.photos import Box
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.learning.logistic import chance, log_odds
from nbnn_cli.locating.grids import Floats, Grid, pairwise_overlaps
from nbnn_cli.locating.proposals import Proposal, proposals

_STRONGEST_PATCHES = 6
_SAME_OBJECT = 0.5
"""A box that overlaps a better one by this much is dropped."""
_MOST_OBJECTS = 100
_LEAST_SCORE = 0.005


class Sighting(NamedTuple):
    """What a photo shows of one class, before anything is scored."""

    odds: Floats
    """(patches,): the log-odds of lying on the object."""
    proposals: list[Proposal]

    @property
    def strength(self) -> NDArray[np.float64]:
        """What `Detector.presence` goes by."""
        return np.array([np.sort(self.odds)[-_STRONGEST_PATCHES:].mean()], float)


def sighting(grid: Grid, tokens: Floats, cover: NDArray[np.float64], voter: Voter | None) -> Sighting:
    odds = log_odds(cover, tokens)
    return Sighting(odds, proposals(grid, odds, voter))


def ranked(found: Sequence[Proposal], quality: NDArray[np.float64]) -> list[tuple[float, Proposal]]:
    """One proposal per object, best first, each with the log-odds that its box is right."""
    odds = log_odds(quality, np.array([each.traits for each in found]))
    boxes = np.array([each.box for each in found])
    overlaps = pairwise_overlaps(boxes, boxes)
    kept: list[int] = []
    for number in np.argsort(-odds, kind="stable"):
        if overlaps[number, kept].max(initial=0) < _SAME_OBJECT:
            kept.append(number)
    return [(float(odds[number]), found[number]) for number in kept[:_MOST_OBJECTS]]


def found_objects(
    name: str, grid: Grid, seen: Sighting, detector: Detector, present: float
) -> list[FoundObject]:
    """Best first, and at least one. `present` is the log-odds that the photo holds this class."""
    found = []
    for rank, (odds, proposal) in enumerate(ranked(seen.proposals, detector.quality)):
        score = float(chance(present) * chance(odds))
        counted = bool(present > 0) and (rank == 0 or odds >= detector.least_quality)
        if rank == 0 or counted or score >= _LEAST_SCORE:
            coverage = _coverage(grid, seen.odds, proposal.patches)
            found.append(FoundObject(name, score, _in_pixels(grid, proposal), counted, coverage))
    return found


def _in_pixels(grid: Grid, proposal: Proposal) -> Box:
    """Whole pixels, within the photo, and never empty."""
    sides = np.array([grid.photo.width, grid.photo.height])
    box = np.rint(proposal.box * grid.pixels_per_patch)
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
