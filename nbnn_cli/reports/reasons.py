"""Why a photo got its label: where the evidence lies, and the references that its strongest patches found."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import OBJECT, Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.weights import Weights
from nbnn_cli.locating.evidence import Evidence, class_evidence, object_evidence, patch_channels
from nbnn_cli.reports.outlines import shown_object

_MATCHES_FOR = 4
_MATCHES_AGAINST = 2
_APART = 1 / 8
"""The least distance between two patches that are shown, as a share of the photo's longer side."""


class Match(NamedTuple):
    """A patch of the photo, and its nearest reference in one set."""

    xy: NDArray[np.float32]
    scale: float
    set: int
    channel: int
    row: int


class Side(NamedTuple):
    name: str
    matches: list[Match]


@dataclass(frozen=True)
class Reasons:
    evidence: Evidence
    """Positive for the first side, and negative for the second."""
    sides: tuple[Side, Side]


def reasons_for(prediction: Prediction, found: Measurement, axes: Axes, weights: Weights) -> Reasons:
    """A label is set against the true class if it is wrong, and else against the runner-up.

    In detection, an object is set against its absence. The measurement must have points and matches.
    """
    if weights.window:
        number = shown_object(prediction, axes)
        evidence = object_evidence(found, axes, weights.window, number, weights.normalised)[0]
        name = axes.objects[number]
        names, own = (name, BACKGROUND), [axes.set_number(name, OBJECT)]
        others = [number for number, each in enumerate(axes.sets) if each.part != OBJECT]
    else:
        ranked = [axes.classes[number] for number in np.argsort(prediction.energies, kind="stable")]
        rival = next(
            name for name in (prediction.photo.label, *ranked) if name in ranked and name != prediction.label
        )
        names = prediction.label, rival
        evidence = class_evidence(found, axes, weights, *map(axes.classes.index, names))
        own, others = ([axes.set_number(name)] for name in names)

    channels, votes = patch_channels(axes), (evidence.values, -evidence.values)
    if not channels:  # Only whole photos were compared, so each side shows its nearest.
        channels, votes = [0], (np.ones(found.counts[0]),) * 2
    apart = _APART * max(prediction.photo.width, prediction.photo.height)
    return Reasons(
        evidence,
        (
            Side(names[0], _strongest(found, channels, own, votes[0], _MATCHES_FOR, apart)),
            Side(names[1], _strongest(found, channels, others, votes[1], _MATCHES_AGAINST, apart)),
        ),
    )


def _strongest(
    found: Measurement,
    channels: Sequence[int],
    sets: Sequence[int],
    votes: NDArray[Any],
    most: int,
    apart: float,
) -> list[Match]:
    """The points with the highest positive votes, apart from each other and each with another reference."""
    points = [found.points[channel] for channel in channels]
    channel_of = np.repeat(channels, [len(each.xy) for each in points])
    xy, scale = np.concatenate([each.xy for each in points]), np.concatenate([each.scale for each in points])
    nearest = np.array(sets)[np.concatenate([each.distances[:, sets] for each in points]).argmin(axis=1)]
    rows = np.concatenate([found.matches[channel] for channel in channels])[np.arange(len(xy)), nearest]
    votes = np.where(rows >= 0, votes, 0)
    matches: list[Match] = []
    while len(matches) < most and votes.max(initial=0) > 0:
        best = votes.argmax()
        matches.append(
            Match(xy[best], float(scale[best]), int(nearest[best]), int(channel_of[best]), int(rows[best]))
        )
        votes[np.abs(xy - xy[best]).max(axis=1) < max(apart, scale[best])] = 0
        votes[(rows == rows[best]) & (nearest == nearest[best]) & (channel_of == channel_of[best])] = 0
    return matches
