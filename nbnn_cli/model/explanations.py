"""Why a photo got its label: where the evidence lies, and the references that its strongest patches found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.heads.base import Head
from nbnn_cli.model.searches import Searches

_MATCHES_FOR = 4
_MATCHES_AGAINST = 2
_APART = 1 / 8
"""The least distance between two patches that are shown, as a share of the photo's longer side."""


class Match(NamedTuple):
    """A patch of the photo, and the training patch that is nearest to it."""

    label: str
    """The class that the patch speaks for."""
    xy: tuple[float, float]
    scale: float
    training_photo: str
    """Its name in the model."""
    training_xy: tuple[float, float]
    training_scale: float


@dataclass(frozen=True, eq=False)
class Explanation:
    """Why a photo got its label. Places and widths are in pixels of the upright, full-size photos."""

    prediction: Prediction
    label: str
    """The likeliest class. For a detector, the object. For a model of one class, "unknown"."""
    rival: str
    """The true class if that is known and differs, or else the runner-up. For a detector, the background."""
    xy: NDArray[np.float32]
    """(patches, 2): the patches' centres."""
    scale: NDArray[np.float32]
    """(patches,): their widths."""
    evidence: NDArray[np.float64]
    """(patches,): positive for `label`, and negative for `rival`."""
    matches: tuple[Match, ...]
    """The strongest patches for `label`, and then those for `rival`."""
    lead: float | None = None
    """For a classifier, the energy by which `label` beats `rival`. It is the sum of `evidence` and of what
    has no place in the photo: the biases, the texture, and descriptors of the whole photo."""


class _Pick(NamedTuple):
    """A patch, and which reference it matched."""

    xy: NDArray[np.float32]
    scale: float
    set: int
    channel: int
    row: int


def explanation_of(
    prediction: Prediction, described: Described, head: Head, searches: Searches
) -> Explanation:
    """Explain a prediction. The photo's patches are searched again, and this time the matches are kept."""
    [query] = searches.queries([(prediction.photo, described)], keep_points=True)
    evidence, found = head.explain(query, prediction), query.search()
    channels, values = evidence.channels, evidence.scores.values
    votes = values - evidence.least_shown, -values
    if not channels:  # Only whole photos were compared, so each side shows its nearest.
        channels, votes = [0], (np.ones(found.counts[0]),) * 2
    apart = _APART * max(prediction.photo.width, prediction.photo.height)
    sides = (
        (evidence.label, evidence.label_sets, votes[0], _MATCHES_FOR),
        (evidence.rival, evidence.rival_sets, votes[1], _MATCHES_AGAINST),
    )
    matches = tuple(
        _match(name, pick, searches)
        for name, sets, own_votes, most in sides
        for pick in (_strongest(found, channels, sets, own_votes, most, apart) if sets else ())
    )
    return Explanation(prediction, evidence.label, evidence.rival, *evidence.scores, matches, evidence.lead)


def _match(label: str, pick: _Pick, searches: Searches) -> Match:
    references = searches.opened(pick.set, pick.channel)
    path = searches.index.photos[references.photo[pick.row]].path
    xy, training_xy = tuple(pick.xy.tolist()), tuple(references.xy[pick.row].tolist())
    return Match(label, xy, pick.scale, path, training_xy, float(references.scale[pick.row]))


def _strongest(
    found: Measurement,
    channels: Sequence[int],
    sets: Sequence[int],
    votes: NDArray[Any],
    most: int,
    apart: float,
) -> list[_Pick]:
    """The points with the highest positive votes, apart from each other and each with another reference."""
    points = [found.points[channel] for channel in channels]
    channel_of = np.repeat(channels, [len(each.xy) for each in points])
    xy, scale = np.concatenate([each.xy for each in points]), np.concatenate([each.scale for each in points])
    nearest = np.array(sets)[np.concatenate([each.distances[:, sets] for each in points]).argmin(axis=1)]
    rows = np.concatenate([found.matches[channel] for channel in channels])[np.arange(len(xy)), nearest]
    votes = np.where(rows >= 0, votes, 0)
    matches: list[_Pick] = []
    while len(matches) < most and votes.max(initial=0) > 0:
        best = votes.argmax()
        matches.append(
            _Pick(xy[best], float(scale[best]), int(nearest[best]), int(channel_of[best]), int(rows[best]))
        )
        votes[np.abs(xy - xy[best]).max(axis=1) < max(apart, scale[best])] = 0
        votes[(rows == rows[best]) & (nearest == nearest[best]) & (channel_of == channel_of[best])] = 0
    return matches
