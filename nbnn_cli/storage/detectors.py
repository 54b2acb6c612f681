"""Detectors among the weights, the tokens that they work on, and the objects that they find."""

import itertools
from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.detector import Detector, Voter
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.locating.proposals import TRAITS
from nbnn_cli.storage.container import Reader, Writer

_DETECTORS = "weights/detectors"
_REGRESSIONS = ("cover", "presence", "quality")
_VOTER = tuple(array.name for array in fields(Voter))
_OBJECTS = "predictions/objects"
_COVERAGE = "predictions/coverage"


def put_detectors(writer: Writer, detectors: Sequence[Detector]) -> None:
    for number, detector in enumerate(detectors):
        for name in (*_REGRESSIONS, "least_quality"):
            writer.put(f"{_DETECTORS}/{number}/{name}", np.atleast_1d(getattr(detector, name)))
        for name in _VOTER if detector.voter else ():
            writer.put(f"{_DETECTORS}/{number}/voter/{name}", getattr(detector.voter, name))


def read_detectors(reader: Reader) -> tuple[Detector, ...]:
    def detector(group: str) -> Detector:
        cover, presence, quality = (reader.array(f"{group}/{name}") for name in _REGRESSIONS)
        voter = None
        if reader.has(f"{group}/voter"):
            voter = Voter(*(reader.array(f"{group}/voter/{name}") for name in _VOTER))
        return Detector(cover, presence, quality, reader.array(f"{group}/least_quality").item(), voter)

    groups = (f"{_DETECTORS}/{number}" for number in itertools.count())
    return tuple(map(detector, itertools.takewhile(reader.has, groups)))


def detectors_fit(detectors: Sequence[Detector], axes: Axes) -> bool:
    """Whether there is one per object, with finite arrays of the right shapes."""
    if axes.token_channel is None or len(detectors) != len(axes.objects):
        return False
    dimensions = axes.kind_of(axes.channels[axes.token_channel]).dimensions
    expected: list[tuple[NDArray[Any], tuple[int, ...]]] = []
    for each in detectors:
        expected += [
            (each.cover, (dimensions + 1,)),
            (each.presence, (2,)),
            (each.quality, (len(TRAITS) + 1,)),
        ]
        if voter := each.voter:
            examples = len(voter.examples)
            expected += [(voter.centre, (dimensions,)), (voter.examples, (examples, dimensions))]
            expected += [(voter.coefficients, (examples, 4)), (voter.mean, (4,))]
    return all(array.shape == shape and np.isfinite(array).all() for array, shape in expected)


def append_objects(writer: Writer, classes: Sequence[str], batch: Sequence[Sequence[FoundObject]]) -> None:
    """The candidates of some photos."""
    found = [each for objects in batch for each in objects]
    grids = [np.empty((0, 0), np.uint8) if each.coverage is None else each.coverage for each in found]
    columns = {
        "class": np.array([classes.index(each.label) for each in found], np.int32),
        "scored": np.array([(each.score, *each.box) for each in found], float).reshape(-1, 5),
        "counted": np.array([each.counted for each in found], bool),
        "grid": np.array([grid.shape for grid in grids], np.int32).reshape(-1, 2),
    }
    writer.append_table(_OBJECTS, list(map(len, batch)), columns)
    values = np.concatenate([np.empty(0, np.uint8), *grids], axis=None)
    writer.append_table(_COVERAGE, [grid.size for grid in grids], {"values": values})


def read_objects(reader: Reader, classes: Sequence[str], rows: slice) -> list[tuple[FoundObject, ...]] | None:
    """The candidates of some photos. None for format version 1, which kept only windows."""
    if not reader.has(_OBJECTS):
        return None
    offsets = reader.array(f"{_OBJECTS}/offsets", slice(rows.start, rows.stop + 1))
    numbers, scored, counted, shapes = (
        reader.array(f"{_OBJECTS}/{name}", slice(offsets[0], offsets[-1])).tolist()
        for name in ("class", "scored", "counted", "grid")
    )
    ends = reader.array(f"{_COVERAGE}/offsets", slice(offsets[0], offsets[-1] + 1))
    grids = np.split(reader.array(f"{_COVERAGE}/values", slice(ends[0], ends[-1])), ends[1:] - ends[0])[:-1]
    found = [
        FoundObject(classes[number], score, tuple(box), counts, grid.reshape(shape) if grid.size else None)
        for number, (score, *box), counts, shape, grid in zip(
            numbers, scored, counted, shapes, grids, strict=True
        )
    ]
    return [tuple(found[first:last]) for first, last in itertools.pairwise(offsets - offsets[0])]
