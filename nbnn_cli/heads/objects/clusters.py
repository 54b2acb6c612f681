"""Clustering of foreground patches into candidate objects, for the weakly supervised detector.

Each connected region of the foreground is one candidate. Detectors of format version 2 may have a voter
(votes.py), and then patches are clustered by the boxes that they vote for, which separates touching objects.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import OUTWARDS, Floats, Grid, pairwise_overlaps
from nbnn_cli.heads.objects.votes import Voter, voted_sides
from nbnn_cli.learning.logistic import chance

CLUSTER_FEATURES = ("size", "share", "confidence", "fit", "agreement")
"""The features from which a cluster is scored. Each is the logarithm of:

    size        the sum of its patches' foreground probabilities
    share       its size, divided by that of the photo's largest cluster
    confidence  the mean of its patches' foreground probabilities
    fit         the IoU of the box around its patches with the box that they vote for; 1 without a voter
    agreement   the mean IoU of its patches' votes with each other; 1 without a voter
"""

_MIN_ODDS = -0.1
"""The log-odds that a patch needs to join a cluster. It is lowered to 1 below the photo's best patch, if that
is less, so that every photo has a cluster."""
_MIN_AGREEMENT = 0.42
"""Two clusters are merged if the mean IoU of their votes is at least this."""
_PATCH_BOX_WEIGHT = 0.6
"""The final box is a weighted mean of the voted box and, with this weight, the box around the patches."""
_DISTANCE_POWER = 3
"""A patch locates a near side best, so its vote for a side has the weight 1 / (1 + distance) to this
power."""
_MIN_COMPONENT_SHARE = 0.2
"""A connected component smaller than this share of its cluster's largest one does not widen the box."""
_LINK_TOLERANCE = 1.5
"""Without a voter, two regions are joined if patches link them whose log-odds are at most this far below the
threshold. So a car behind a post stays one car."""


class Cluster(NamedTuple):
    """Foreground patches that may form one object: their numbers, their box and their CLUSTER_FEATURES."""

    patches: NDArray[np.intp]
    box: NDArray[Any]
    features: NDArray[np.float64]


def find_clusters(grid: Grid, odds: Floats, voter: Voter | None = None) -> list[Cluster]:
    """Cluster a photo's foreground patches. Returns at least one cluster.

    `odds` has the shape (patches,), and holds each patch's log-odds of lying on the object.
    """
    least = min(_MIN_ODDS, odds.max() - 1)
    patches, chances = np.flatnonzero(odds > least), chance(odds.astype(float)) + 1e-9

    def around(members: NDArray[np.intp]) -> NDArray[Any]:
        return _box_around(grid, members, odds - (least - _MIN_ODDS))

    # Each cluster as (patches, box, fit, agreement).
    clusters: list[tuple[NDArray[np.intp], NDArray[Any], float, float]] = []
    if voter is None or len(patches) < 2:
        linked = np.flatnonzero(odds > least - _LINK_TOLERANCE)
        components = _components(grid, linked)[np.searchsorted(linked, patches)]
        clusters = [
            (each, around(each), 1, 1) for each in (patches[components == n] for n in np.unique(components))
        ]
    else:
        to_sides = voted_sides(voter, grid, patches)
        votes = np.tile(grid.centres()[patches], 2) + to_sides * OUTWARDS
        votes = votes.clip(0, np.tile(grid.shape[::-1], 2).astype(np.float32))
        overlaps, components = pairwise_overlaps(votes, votes), _components(grid, patches)
        for rows in _cluster_votes(overlaps):
            weights = chances[patches[rows], None] / (1 + to_sides[rows]) ** _DISTANCE_POWER
            voted, enclosing = np.average(votes[rows], axis=0, weights=weights), around(patches[rows])
            fit = pairwise_overlaps(voted[None], enclosing[None]).item() + 0.01
            # Votes are biased towards the typical size. An object may continue behind a neighbour, but not
            # into the background, so clip the voted box to the connected foreground.
            limits = around(patches[np.isin(components, components[rows])]) * OUTWARDS + 0.5
            voted = np.minimum(voted * OUTWARDS, limits) * OUTWARDS
            box = voted + _PATCH_BOX_WEIGHT * (enclosing - voted)
            clusters.append((patches[rows], box, fit, overlaps[rows][:, rows].mean()))

    sizes = [chances[members].sum() for members, *_ in clusters]
    return [
        Cluster(members, box, np.log([size, size / max(sizes), size / len(members), fit, agreement]))
        for (members, box, fit, agreement), size in zip(clusters, sizes, strict=True)
    ]


def _cluster_votes(overlaps: Floats) -> list[NDArray[np.intp]]:
    """Cluster the votes by average linkage on their IoU matrix. Returns the rows of each cluster."""
    from scipy.cluster.hierarchy import fcluster, linkage  # Slow to import, and only voters need it.

    tree = linkage((1 - overlaps[np.triu(np.ones(overlaps.shape, bool), 1)]).clip(0), "average")
    numbers = fcluster(tree, 1 - _MIN_AGREEMENT, "distance")
    return [np.flatnonzero(numbers == number) for number in np.unique(numbers)]


def _components(grid: Grid, patches: NDArray[np.intp]) -> NDArray[Any]:
    """The number of each patch's connected component, of shape (patches,)."""
    import cv2  # Slow to import, and classifiers do without.

    marked = np.zeros(grid.shape, np.uint8)
    marked.flat[patches] = 1
    return cv2.connectedComponents(marked)[1].ravel()[patches]


def _box_around(grid: Grid, patches: NDArray[np.intp], odds: Floats) -> NDArray[Any]:
    """The box around some patches, ignoring small stray components.

    An object fills more of a patch whose probability is high, so the box extends further beyond its centre.
    """
    components, chances = _components(grid, patches), chance(odds[patches])
    sizes = np.bincount(components, chances)
    kept = sizes[components] >= _MIN_COMPONENT_SHARE * sizes.max()
    centres, reach = grid.centres()[patches[kept]], np.maximum(chances[kept, None] - 0.5, 0.1)
    return np.concatenate([(centres - reach).min(axis=0), (centres + reach).max(axis=0)])
