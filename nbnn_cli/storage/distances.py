"""Distances files: sums, counts, pooled vectors and peaks per photo, and for detection each point's too.

A model file holds the same about its own photos.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import Distances, Measured, MeasuredPhoto, Measurement, Points
from nbnn_cli.heads.base import Query, TrainingSet
from nbnn_cli.storage.axes import put_axes, read_axes
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.on_demand import RowsOnDemand
from nbnn_cli.storage.photos import append_photos, read_photos

_COLUMNS = ("xy", "scale", "on_object", "distances")


def begin_distances(writer: Writer, axes: Axes, thinning: NDArray[np.float64]) -> None:
    put_axes(writer, axes)
    writer.put("distances/thinning", thinning)


def append_distances(
    writer: Writer, axes: Axes, batch: Sequence[MeasuredPhoto], tokens: Sequence[Patches] | None = None
) -> None:
    """Append some photos. Each point's distances are stored too, if the measurements have them.

    `tokens` are the photos' patches in `axes.token_channel`, for a detector that has only this file.
    """
    append_photos(writer, [each.photo for each in batch])
    sets, channels = len(axes.sets), len(axes.channels)
    measurements = [each.measurement for each in batch]
    writer.append(
        "distances/sums", np.array([each.sums for each in measurements]).reshape(-1, sets, channels)
    )
    counts = np.array([each.counts for each in measurements], np.int64)
    writer.append("distances/counts", counts.reshape(-1, channels))
    if axes.poolings:
        pooled = np.array([each.pooled for each in measurements], np.float32)
        writer.append("distances/pooled", pooled.reshape(-1, *axes.pooled_shape))
    if axes.peaks:
        peaks = np.array([each.peaks for each in measurements])
        writer.append("distances/peaks", peaks.reshape(-1, sets, channels))
    if axes.summary:
        empty = np.empty((0, axes.summary.dimensions), np.float16)
        summaries = [empty if each.summaries is None else each.summaries for each in measurements]
        vectors = np.concatenate([empty, *summaries])
        writer.append_table("summaries", list(map(len, summaries)), {"vectors": vectors})
    writer.append("distances/indexed", np.array([each.indexed for each in batch], bool))
    writer.append("distances/left_out", np.array([each.left_out for each in batch], np.float64))
    none = Points(
        np.empty((0, 2), np.float32),
        np.empty(0, np.float32),
        np.empty(0, bool),
        np.empty((0, sets), np.float32),
    )
    for number in range(channels) if axes.keeps_points or any(each.points for each in measurements) else ():
        parts = [each.points[number] for each in measurements]
        columns = {
            name: np.concatenate([getattr(part, name) for part in [none, *parts]]) for name in _COLUMNS
        }
        if number == axes.token_channel and tokens is not None:
            columns["vectors"] = Patches.joined(
                [Patches.none(axes.kind_of(axes.channels[number])), *tokens]
            ).vectors
        writer.append_table(f"points/{number}", [len(part.xy) for part in parts], columns)


class DistancesFile:
    """Reads a distances file, and offers it to a head as searches that have already been run."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.axes = read_axes(reader)
        self.photos = read_photos(reader)
        self.indexed: NDArray[np.bool_] = reader.array("distances/indexed")
        self.left_out: NDArray[np.float64] = reader.array("distances/left_out")
        self.thinning: NDArray[np.float64] = reader.array("distances/thinning")
        optional = {"pooled": reader.has("distances/pooled"), "peaks": self.axes.peaks}
        self.has_pooled = optional["pooled"]
        self._arrays = ["sums", "counts", *(name for name, held in optional.items() if held)]

    def distances(self, rows: slice | None = None) -> Distances:
        return Distances(**{name: self.reader.array(f"distances/{name}", rows) for name in self._arrays})

    def measurement(self, row: int) -> Measurement:
        return self._completed(self.distances(slice(row, row + 1)).measurement(0), row, self.reader.array)

    def query(self, row: int) -> Query:
        found = self.measurement(row)

        def search(channels: tuple[int, ...] | None = None) -> Measurement:
            return found if channels is None else found.in_channels(self.axes, channels)

        return Query(self.photos[row], self._patches(row), search)

    def training_set(self) -> TrainingSet:
        """The file's photos as a training set, read on demand. The file must stay open."""
        measured = self.measured(on_demand=True)

        def search(channels: tuple[int, ...] | None = None) -> Measured:
            return measured if channels is None else measured.in_channels(channels)

        return TrainingSet(str(self.reader.path), self.axes, self.photos, self._patches, search)

    def measured(self, on_demand: bool = False) -> Measured:
        """Read the whole file. With `on_demand`, the points stay in the file, which must stay open."""
        distances = self.distances()
        measurements: Sequence[Measurement] = RowsOnDemand(len(self.photos), self.measurement)
        if not on_demand:
            whole = functools.cache(self.reader.array)
            measurements = [
                self._completed(distances.measurement(row), row, lambda name, rows: whole(name)[rows])
                for row in range(len(distances))
            ]
        rows = self.photos, measurements, self.indexed, self.left_out
        return Measured(self.axes, self.thinning, *rows, distances)

    def _completed(
        self, found: Measurement, row: int, read: Callable[[str, slice], NDArray[Any]]
    ) -> Measurement:
        """A photo's measurement with the points and the summaries that the file has of it."""
        points = [
            Points(*(read(f"points/{channel}/{name}", slice(*offsets[row : row + 2])) for name in _COLUMNS))
            for channel, offsets in enumerate(self._offsets)
        ]
        start, stop = self._summary_offsets[row : row + 2] if self.axes.summary else (0, 0)
        summaries = read("summaries/vectors", slice(start, stop)) if start < stop else None
        return replace(found, points=points, summaries=summaries)

    @functools.cached_property
    def _summary_offsets(self) -> NDArray[Any]:
        return self.reader.array("summaries/offsets")

    def _patches(self, row: int) -> dict[int, Patches]:
        """The descriptors that the file keeps of a photo, by their channel."""
        channel = self.axes.token_channel
        if channel is None or not self.reader.has(f"points/{channel}/vectors"):
            return {}
        rows, names = slice(*self._offsets[channel][row : row + 2]), ("vectors", "xy", "scale", "on_object")
        return {channel: Patches(*(self.reader.array(f"points/{channel}/{name}", rows) for name in names))}

    @functools.cached_property
    def _offsets(self) -> list[NDArray[Any]]:
        channels = range(len(self.axes.channels)) if self.reader.has("points") else ()
        return [self.reader.array(f"points/{channel}/offsets") for channel in channels]
