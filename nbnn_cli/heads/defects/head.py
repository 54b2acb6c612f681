"""Anomaly detection with a model of one class: a photo is scored by the patches least like any good patch.

A flaw in one place must count, however normal the rest of the photo is. So each channel's signal is the mean
of the photo's few largest nearest-neighbour distances, similar to PatchCore (Roth et al., 2022). Each signal
is standardised on the held-out training photos, and the photo's novelty is the largest of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import AREAS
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
from nbnn_cli.core.predictions import FLAW, UNKNOWN, Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings, LearnSettings
from nbnn_cli.heads.base import Head, Query, TrainingSet
from nbnn_cli.heads.defects.threshold import best_threshold, trade_offs
from nbnn_cli.heads.evidence import Evidence, PatchScores
from nbnn_cli.heads.examples import labelled_rows
from nbnn_cli.heads.record import Record
from nbnn_cli.heads.stored import ANY, Stored, arrays_of

LEARNER = "nearest good patch"

# These three were chosen on the tuning photos, which scripts/novelty.py scores.
_COARSE_PENALTY = 1.0
"""Subtracted from the standardised signal of coarse channels, which describe the whole photo or wide areas.
They notice a wrong part or texture best, but miss small flaws. So they decide only if they exceed the patch
channels by this many standard deviations."""
_LEAST_PATCH_SPREAD, _LEAST_COARSE_SPREAD = 0.05, 0.3
"""Floors under a signal's standard deviation, as shares of its mean, since a few photos may agree by
chance."""

_MAP_BLUR = 0.7
"""The standard deviation of the Gaussian that smooths the novelty map, in units of the patches' spacing."""


@dataclass(frozen=True, eq=False)
class DefectDetector(Head):
    """Scores how unlike the good training photos a photo is, and maps where."""

    centres: NDArray[np.float64]
    """(channels,): the signal at which the novelty is 0. It is the held-out mean, plus the coarse penalty."""
    gains: NDArray[np.float64]
    """(channels,): 1 / the signal's standard deviation."""
    bad: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """(examples,): the novelty of each photo given with --bad."""
    threshold: float | None = None
    """The threshold on novelty that those photos have set, if any."""

    name = "defects"

    @classmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        return training.axes.one_class

    @classmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        axes, measured = training.axes, training.search()
        rows = np.array(labelled_rows(measured, training.name))
        held_out = rows[measured.left_out[rows] < 1]
        coarse = np.array([_is_coarse(axes, each) for each in range(len(axes.channels))])
        signals = np.reshape([_signals(measured.measurements[row]) for row in held_out], (-1, len(coarse)))
        centres, deviations = moments(signals)
        floors = np.where(coarse, _LEAST_COARSE_SPREAD, _LEAST_PATCH_SPREAD) * centres
        deviations = np.maximum(deviations, np.maximum(floors, LEAST_SPREAD))
        centres = centres + _COARSE_PENALTY * (coarse & ~coarse.all()) * deviations
        scale = NoveltyScale(
            np.sort(((signals - centres) / deviations).max(axis=1)),
            independent_photos(group_numbers(measured.photos)[held_out]),
        )
        details = {"one_class": axes.classes[0], "independent_photos": scale.independent}
        record = Record.of(LEARNER, [measured.photos[row] for row in rows], details=details)
        return cls(axes, centres, 1 / deviations, novelty=scale), record

    def with_bad(self, examples: Sequence[Query]) -> Self:
        """A copy with the threshold set from examples of defects.

        If too few good photos could be held out, the examples' novelty is recorded, but no threshold is set.
        """
        assert self.novelty is not None
        bad = np.array([self._novelty(each.search()).max() for each in examples])
        if self.novelty.threshold(USUAL_RATE) == np.inf:
            return replace(self, bad=bad)
        lowest = -self.centres[0] * self.gains[0]  # The first channel's novelty at a distance of 0.
        return replace(self, bad=bad, threshold=best_threshold(self.novelty, bad, lowest))

    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        found = query.search()
        return self.lowest_energy(
            query.photo,
            found.sums.sum(axis=1),
            novelty=float(self._novelty(found).max()),
            novelty_map=self._novelty_map(found, query.photo),
        )

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        channels = self._fine_channels or self.axes.patch_channels
        scores = self._patch_novelty(query.search(), channels)
        # Always show the most anomalous patches, even in a good photo.
        least = scores.values.min(initial=0) - 1
        return Evidence(UNKNOWN, self.axes.classes[0], scores, channels, [0], [], least_shown=least)

    @property
    def _fine_channels(self) -> list[int]:
        """The channels of small patches, which can locate a flaw."""
        return [each for each in self.axes.patch_channels if not _is_coarse(self.axes, each)]

    def _novelty(self, found: Measurement) -> NDArray[np.float64]:
        """Each channel's standardised signal, of shape (channels,)."""
        return (_signals(found) - self.centres) * self.gains

    def _novelty_map(self, found: Measurement, photo: Photo) -> NDArray[np.float16]:
        """The novelty at each position, of shape (side, side): the maximum over small patches and areas.

        A small flaw also raises the novelty of the whole area around it, which would blur its outline. So an
        area channel's values are capped at 0, unless it has the photo's highest novelty and the small patches
        alone would let the photo pass.
        """
        fine, side, novelty = self._fine_channels, self.axes.map_side, self._novelty(found)
        cells = _smoothed(self._patch_novelty(found, fine), photo, side)
        assert self.novelty is not None
        is_sharp = novelty[fine].max(initial=-np.inf) > self.novelty.threshold(USUAL_RATE)
        for each in set(self.axes.patch_channels) - set(fine):
            areas = _smoothed(self._patch_novelty(found, [each]), photo, side)
            decides = novelty.argmax() == each and not is_sharp
            cells = np.maximum(cells, areas if decides else np.minimum(areas, 0))
        return cells

    def _patch_novelty(self, found: Measurement, channels: Sequence[int]) -> PatchScores:
        """Each patch's distance in some channels, standardised like that channel's signal."""
        values = (
            (found.points[each].distances[:, 0] - self.centres[each]) * self.gains[each] for each in channels
        )
        return PatchScores.of(found, channels, values)

    def arrays(self) -> dict[str, Any]:
        assert self.novelty is not None
        scale = {"novelty/held_out": self.novelty.held_out, "novelty@independent": self.novelty.independent}
        return arrays_of(self, "novelty") | scale | {"novelty@threshold": self.threshold}

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        centres, gains = (
            stored.array(f"novelty/{name}", len(axes.channels)) for name in ("centres", "gains")
        )
        scale = NoveltyScale(stored.array("novelty/held_out", ANY), stored.value("novelty@independent"))
        if "novelty/bad" not in stored:
            return cls(axes, centres, gains, novelty=scale)
        bad, threshold = stored.array("novelty/bad", ANY), stored.value("novelty@threshold")
        return cls(axes, centres, gains, bad, threshold, novelty=scale)

    def usual_answers(self, answers: AnswerSettings) -> AnswerSettings:
        if self.threshold is None:
            return replace(answers, reject=USUAL_RATE)
        return replace(answers, max_novelty=self.threshold)

    def headline(self, record: Record) -> list[str]:
        assert self.novelty is not None
        first = (
            f"This is a model of one class, '{self.axes.classes[0]}', from "
            f"{counted(record.photos, 'photo')}. It finds what is unlike them, such as defects."
        )
        if self.threshold is not None:
            return [first, *trade_offs(self.novelty, self.bad, self.threshold)]
        return [
            first,
            "If you meant several classes, put each in its own subfolder, and train on their parent folder.",
            shortfall(record.details["independent_photos"], USUAL_RATE)
            or f"Expect about {USUAL_RATE:.0%} of new photos like these to be flagged, at a threshold of "
            f"novelty of {self.novelty.threshold(USUAL_RATE):.2f}. --bad sets it from examples of defects.",
        ]

    @property
    def counted_classes(self) -> tuple[str, ...]:
        return (FLAW,)


def _is_coarse(axes: Axes, channel: int) -> bool:
    """Whether a channel describes the whole photo or wide areas, rather than small patches."""
    kind = axes.kind_of(axes.channels[channel])
    return kind.whole_image or kind.name.endswith(AREAS)


def _signals(measurement: Measurement) -> NDArray[np.float64]:
    """Each channel's signal, of shape (channels,): the mean of its ODD_PATCHES largest distances."""
    largest = (np.sort(points.distances[:, 0])[-ODD_PATCHES:] for points in measurement.points)
    return np.array([each.sum(dtype=np.float64) / max(len(each), 1) for each in largest])


def _smoothed(patches: PatchScores, photo: Photo, cells: int) -> NDArray[np.float16]:
    """A (cells, cells) map that covers the photo: the Gaussian-weighted mean of the patches' values."""
    if not len(patches.values) or not photo.width:  # Imported descriptors may lack their photo's size.
        return np.zeros((cells, cells), np.float16)
    spacing = np.sqrt(photo.width * photo.height / len(np.unique(patches.xy, axis=0)))

    def gaussians(axis: int, side: int) -> NDArray[np.float64]:
        places, numbers = np.unique(patches.xy[:, axis], return_inverse=True)  # A grid has few distinct ones.
        centres, blur = (np.arange(cells) + 0.5) * side / cells, max(_MAP_BLUR * spacing, side / cells / 2)
        return np.exp(-0.5 * ((centres - places[:, None]) / blur) ** 2)[numbers]

    down, across = gaussians(1, photo.height), gaussians(0, photo.width)
    total, weight = down.T @ (patches.values[:, None] * across), down.T @ across
    # Far from every patch, as between keypoints, the map falls to the lowest value of any patch.
    return ((total + 1e-6 * patches.values.min()) / (weight + 1e-6)).astype(np.float16)
