"""From the patches that lie on a class of object to groups of them, each of which may be one object."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import OUTWARDS, Floats, Grid, pairwise_overlaps
from nbnn_cli.heads.objects.votes import Voter, voted_reaches
from nbnn_cli.learning.logistic import chance

TRAITS = ("size", "share", "sureness", "fit", "agreement")
"""What is known of a candidate, each as a logarithm:

size       the sum of its patches' chances of lying on the object
share      that, against the largest among the photo's candidates
sureness   the mean of those chances
fit        the overlap of the box around its patches with the box that they vote for
agreement  the mean overlap of its patches' votes with each other
"""

_LEAST_ODDS = -0.1
"""In log-odds, for a patch to join a group. In a photo with no surer patch, those near its best join."""
_AGREEMENT = 0.42
"""Two groups of patches are one object if their votes overlap by this much on average."""
_TRUST_IN_PATCHES = 0.6
"""A box lies this far from the voted one to the one around its patches."""
_NEARNESS = 3
"""A patch sees a near side best, so its vote for a side weighs 1 / (1 + distance) to this power."""
_STRAY = 0.2
"""An island of patches with less than this share of its group's largest does not widen the box."""
_BRIDGE = 1.5
"""Without a voter, regions are one if linked by patches whose log-odds fall short by no more than this. So a
car behind a post stays one car."""


class Candidate(NamedTuple):
    patches: NDArray[np.intp]
    box: NDArray[Any]
    traits: NDArray[np.float64]


def candidates(grid: Grid, odds: Floats, voter: Voter | None = None) -> list[Candidate]:
    """At least one. `odds` are each patch's log-odds of lying on the object."""
    least = min(_LEAST_ODDS, odds.max() - 1)
    patches, chances = np.flatnonzero(odds > least), chance(odds.astype(float)) + 1e-9

    def around(members: NDArray[np.intp]) -> NDArray[Any]:
        return _box_around(grid, members, odds - (least - _LEAST_ODDS))

    # Each group as its patches, its box, its fit and its agreement.
    groups: list[tuple[NDArray[np.intp], NDArray[Any], float, float]] = []
    if voter is None or len(patches) < 2:
        linked = np.flatnonzero(odds > least - _BRIDGE)
        islands = _islands(grid, linked)[np.searchsorted(linked, patches)]
        groups = [(each, around(each), 1, 1) for each in (patches[islands == n] for n in np.unique(islands))]
    else:
        reaches = voted_reaches(voter, grid, patches)
        votes = np.tile(grid.centres()[patches], 2) + reaches * OUTWARDS
        votes = votes.clip(0, np.tile(grid.shape[::-1], 2).astype(np.float32))
        overlaps, islands = pairwise_overlaps(votes, votes), _islands(grid, patches)
        for rows in _agreeing(overlaps):
            weights = chances[patches[rows], None] / (1 + reaches[rows]) ** _NEARNESS
            voted, seen = np.average(votes[rows], axis=0, weights=weights), around(patches[rows])
            fit = pairwise_overlaps(voted[None], seen[None]).item() + 0.01
            # Votes lean to the usual size. An object may go on behind its neighbour, but not into the open.
            limits = around(patches[np.isin(islands, islands[rows])]) * OUTWARDS + 0.5
            voted = np.minimum(voted * OUTWARDS, limits) * OUTWARDS
            box = voted + _TRUST_IN_PATCHES * (seen - voted)
            groups.append((patches[rows], box, fit, overlaps[rows][:, rows].mean()))

    sizes = [chances[members].sum() for members, *_ in groups]
    return [
        Candidate(members, box, np.log([size, size / max(sizes), size / len(members), fit, agreement]))
        for (members, box, fit, agreement), size in zip(groups, sizes, strict=True)
    ]


def _agreeing(overlaps: Floats) -> list[NDArray[np.intp]]:
    """The groups that average linkage makes of the votes."""
    from scipy.cluster.hierarchy import fcluster, linkage  # Slow to import, and only voters need it.

    tree = linkage((1 - overlaps[np.triu(np.ones(overlaps.shape, bool), 1)]).clip(0), "average")
    numbers = fcluster(tree, 1 - _AGREEMENT, "distance")
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _islands(grid: Grid, patches: NDArray[np.intp]) -> NDArray[Any]:
    """A number for each patch, shared by those that are connected."""
    import cv2  # Slow to import, and classifiers do without.

    marked = np.zeros(grid.shape, np.uint8)
    marked.flat[patches] = 1
    return cv2.connectedComponents(marked)[1].ravel()[patches]


def _box_around(grid: Grid, patches: NDArray[np.intp], odds: Floats) -> NDArray[Any]:
    """An object fills more of a surer patch, so the box reaches further beyond that patch's centre."""
    islands, chances = _islands(grid, patches), chance(odds[patches])
    sizes = np.bincount(islands, chances)
    kept = sizes[islands] >= _STRAY * sizes.max()
    centres, reach = grid.centres()[patches[kept]], np.maximum(chances[kept, None] - 0.5, 0.1)
    return np.concatenate([(centres - reach).min(axis=0), (centres + reach).max(axis=0)])
