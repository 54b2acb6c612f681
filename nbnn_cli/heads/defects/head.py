"""The head of a model of one class: it scores a photo by its patches that are least like any good patch.

A flaw in one place must count, however usual the rest of the photo is. So each channel's signal is the mean
of the photo's few largest patch distances, as in PatchCore (Roth et al., 2022). The novelty is the largest
signal, once each is standardised on the held-out training photos.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.errors import counted
from nbnn_cli.core.novelty import (
    LEAST_SPREAD,
    ODD_PATCHES,
    USUAL_RATE,
    NoveltyScale,
    independent_photos,
    moments,
    shortfall,
)
from nbnn_cli.core.photos import Photo, group_numbers
from nbnn_cli.core.predictions import FLAW, MAP_SIDE, UNKNOWN, Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings, LearnSettings
from nbnn_cli.heads.base import Head, Query, TrainingSet
from nbnn_cli.heads.evidence import Evidence, PatchScores
from nbnn_cli.heads.examples import labelled_rows
from nbnn_cli.heads.record import Record
from nbnn_cli.heads.stored import ANY, Stored, arrays_of

LEARNER = "nearest good patch"

# These three were chosen on the tuning photos, which scripts/novelty.py scores.
_WHOLE_PHOTO_HANDICAP = 1.0
"""In standard deviations. A descriptor of the whole photo recognises another kind of thing best, but is blind
to small flaws, so it decides only if it exceeds the patches by this much."""
_LEAST_PATCH_SPREAD, _LEAST_WHOLE_PHOTO_SPREAD = 0.05, 0.3
"""Floors under a signal's standard deviation, as shares of its mean. A few photos may agree by chance."""

_MAP_BLUR = 0.7
"""The standard deviation of the Gaussian that spreads a patch over the map, in spacings of the patches."""


@dataclass(frozen=True, eq=False)
class DefectDetector(Head):
    centres: NDArray[np.float64]
    """(channels,): the usual signal."""
    gains: NDArray[np.float64]
    """(channels,): the novelty per unit above that."""

    name = "defects"

    @classmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        return training.axes.one_class

    @classmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        axes, measured = training.axes, training.search()
        rows = np.array(labelled_rows(measured, training.name))
        held_out = rows[measured.left_out[rows] < 1]
        whole = np.array([axes.kind_of(channel).whole_image for channel in axes.channels])
        signals = np.array([_signals(measured.measurements[row]) for row in held_out]).reshape(-1, len(whole))
        centres, deviations = moments(signals)
        floors = np.where(whole, _LEAST_WHOLE_PHOTO_SPREAD, _LEAST_PATCH_SPREAD) * centres
        deviations = np.maximum(deviations, np.maximum(floors, LEAST_SPREAD))
        centres = centres + _WHOLE_PHOTO_HANDICAP * (whole & ~whole.all()) * deviations
        scale = NoveltyScale(
            np.sort(((signals - centres) / deviations).max(axis=1)),
            independent_photos(group_numbers(measured.photos)[held_out]),
        )
        details = {"one_class": axes.classes[0], "independent_photos": scale.independent}
        record = Record.of(LEARNER, [measured.photos[row] for row in rows], details=details)
        return cls(axes, centres, 1 / deviations, novelty=scale), record

    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        found = query.search()
        return self.lowest_energy(
            query.photo,
            found.sums.sum(axis=1),
            novelty=float(np.max((_signals(found) - self.centres) * self.gains)),
            novelty_map=_novelty_map(self._patch_novelty(found), query.photo),
        )

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        scores, channels = self._patch_novelty(query.search()), self.axes.patch_channels
        least = scores.values.min(initial=0) - 1  # The oddest patches are shown, also where none is odd.
        return Evidence(UNKNOWN, self.axes.classes[0], scores, channels, [0], [], least_shown=least)

    def _patch_novelty(self, found: Measurement) -> PatchScores:
        channels = self.axes.patch_channels
        values = (
            (found.points[each].distances[:, 0] - self.centres[each]) * self.gains[each] for each in channels
        )
        return PatchScores.of(found, channels, values)

    def arrays(self) -> dict[str, Any]:
        assert self.novelty is not None
        scale = {"novelty/held_out": self.novelty.held_out, "novelty@independent": self.novelty.independent}
        return arrays_of(self, "novelty") | scale

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        centres, gains = (
            stored.array(f"novelty/{name}", len(axes.channels)) for name in ("centres", "gains")
        )
        scale = NoveltyScale(stored.array("novelty/held_out", ANY), stored.value("novelty@independent"))
        return cls(axes, centres, gains, novelty=scale)

    def usual_answers(self, answers: AnswerSettings) -> AnswerSettings:
        return replace(answers, reject=USUAL_RATE)

    def headline(self, record: Record) -> list[str]:
        return [
            f"This is a model of one class, '{self.axes.classes[0]}', from "
            f"{counted(record.photos, 'photo')}. "
            "It finds what is unlike them, such as defects.",
            "If you meant several classes, put each in its own subfolder, and train on the folder above "
            "them.",
            shortfall(record.details["independent_photos"], USUAL_RATE)
            or f"Expect about {USUAL_RATE:.0%} of new photos like these to be rejected: --reject sets that.",
        ]

    @property
    def counted_classes(self) -> tuple[str, ...]:
        return (FLAW,)


def _signals(measurement: Measurement) -> NDArray[np.float64]:
    """(channels,): the mean of the largest patch distances."""
    largest = (np.sort(points.distances[:, 0])[-ODD_PATCHES:] for points in measurement.points)
    return np.array([each.sum(dtype=np.float64) / max(len(each), 1) for each in largest])


def _novelty_map(patches: PatchScores, photo: Photo) -> NDArray[np.float16]:
    """(MAP_SIDE, MAP_SIDE), stretched over the photo: the mean novelty of the patches around each cell."""
    if not len(patches.values) or not photo.width:  # Imported descriptors may lack their photo's size.
        return np.zeros((MAP_SIDE, MAP_SIDE), np.float16)
    spacing = np.sqrt(photo.width * photo.height / len(np.unique(patches.xy, axis=0)))

    def gaussians(axis: int, side: int) -> NDArray[np.float64]:
        centres = (np.arange(MAP_SIDE) + 0.5) * side / MAP_SIDE
        return np.exp(-0.5 * ((centres - patches.xy[:, axis, None]) / (_MAP_BLUR * spacing)) ** 2)

    down, across = gaussians(1, photo.height), gaussians(0, photo.width)
    total, weight = down.T @ (patches.values[:, None] * across), down.T @ across
    # Where no patch reaches, as between keypoints, the map falls to the most usual patch's value.
    return ((total + 1e-6 * patches.values.min()) / (weight + 1e-6)).astype(np.float16)
