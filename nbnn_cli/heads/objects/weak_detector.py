"""The weakly supervised detector: it is learned from the photos' labels, without annotations.

    tokens → each patch's log-odds of lying on the object (foreground.py) → clusters of patches (clusters.py)
           → the best clusters that do not overlap, each with the probability that its box is right

Files of format version 2 use this detector for every class, annotated or not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.heads.objects.clusters import CLUSTER_FEATURES, Cluster, find_clusters
from nbnn_cli.heads.objects.foreground import foreground_odds
from nbnn_cli.heads.objects.grids import Floats, Grid, pairwise_overlaps
from nbnn_cli.heads.objects.votes import Voter
from nbnn_cli.heads.stored import ANY, Stored, arrays_of
from nbnn_cli.learning.logistic import chance, log_odds

_STRONGEST_PATCHES = 6
"""Whether a photo holds the object is judged by the mean log-odds of this many of its best patches."""
_NMS_OVERLAP = 0.5
"""Non-maximum suppression drops a box whose IoU with a better one is at least this."""
_MIN_SCORE = 0.005
"""Candidates below this score are dropped, unless they are counted or the photo's best."""


@dataclass(frozen=True)
class WeakDetector:
    """The detector of one class. Each array is a logistic regression: its slopes, then its intercept."""

    foreground: NDArray[np.float64]
    """(dimensions + 1,): from a token to whether its patch lies on the object."""
    presence: NDArray[np.float64]
    """(2,): from `WeakScan.strength` to whether the photo holds the object."""
    quality: NDArray[np.float64]
    """(6,): from a cluster's features to whether its box is right."""
    least_quality: float
    """The log-odds of `quality` that a cluster needs to be counted, unless it is the photo's best."""
    voter: Voter | None = None
    """Only files of format version 2 have one. Without it, each connected region is one object."""

    min_score = None
    """There is no fixed threshold: in a photo that holds the class, the best candidate always counts."""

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
        regressions = (
            array("cover", dimensions + 1),
            array("presence", 2),
            array("quality", len(CLUSTER_FEATURES) + 1),
        )
        return cls(*regressions, array("least_quality", 1).item(), voter)

    def scan(self, grid: Grid) -> "WeakScan":
        odds = foreground_odds(self.foreground, grid)
        return WeakScan(odds, find_clusters(grid, odds, self.voter))

    def present(self, scan: "WeakScan") -> float:
        """The log-odds that the photo holds the class."""
        return float(log_odds(self.presence, scan.strength))

    def objects(self, name: str, grid: Grid, scan: "WeakScan", present: float) -> list[FoundObject]:
        """The scored candidates, best first, and at least one. `present` is the log-odds of the class."""
        found = []
        for rank, (odds, cluster) in enumerate(_ranked(scan.candidates, self.quality)):
            score = float(chance(present) * chance(odds))
            counted = bool(present > 0) and (rank == 0 or odds >= self.least_quality)
            if rank == 0 or counted or score >= _MIN_SCORE:
                [box] = grid.in_pixels(cluster.box[None])
                coverage = _coverage(grid, scan.odds, cluster.patches)
                found.append(FoundObject(name, score, box, counted, coverage))
        return found


class WeakScan(NamedTuple):
    """A photo's foreground and candidates for one class, before they are scored."""

    odds: Floats
    """(patches,): the log-odds of lying on the object."""
    candidates: list[Cluster]

    @property
    def strength(self) -> NDArray[np.float64]:
        """(1,): the mean log-odds of the photo's strongest patches, which is the input of `presence`."""
        return np.array([np.sort(self.odds)[-_STRONGEST_PATCHES:].mean()], float)


def _ranked(found: Sequence[Cluster], quality: NDArray[np.float64]) -> list[tuple[float, Cluster]]:
    """The clusters that survive non-maximum suppression, best first, each with its quality as log-odds."""
    odds = log_odds(quality, np.array([each.features for each in found]))
    boxes = np.array([each.box for each in found])
    overlaps = pairwise_overlaps(boxes, boxes)
    kept: list[int] = []
    for number in np.argsort(-odds, kind="stable"):
        if overlaps[number, kept].max(initial=0) < _NMS_OVERLAP:
            kept.append(number)
    return [(float(odds[number]), found[number]) for number in kept]


def _coverage(grid: Grid, odds: Floats, patches: NDArray[np.intp]) -> NDArray[np.uint8]:
    """`FoundObject.coverage` of a cluster: the foreground probability, out of 255, of shape (rows, columns).

    It is 0 except on the cluster's patches and on the background patches that touch them, so that the mask
    does not spread to a neighbouring object.
    """
    own = np.zeros(grid.shape, bool)
    own.flat[patches] = True
    near = np.lib.stride_tricks.sliding_window_view(np.pad(own, 1), (3, 3)).any(axis=(2, 3))
    # Shift the log-odds of a weak candidate up, so that its mask is not empty.
    chances = chance(odds + max(0, 1 - odds[patches].max())).reshape(grid.shape)
    return np.rint(255 * chances * (own | near & (chances < 0.5))).astype(np.uint8)
