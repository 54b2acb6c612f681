"""The objects that were found, in a detections file."""

import itertools
from collections.abc import Sequence

import numpy as np

from nbnn_cli.core.predictions import WHOLE_PHOTO, FoundObject
from nbnn_cli.storage.container import Reader, Writer

_OBJECTS = "predictions/objects"
_COVERAGE = "predictions/coverage"


def append_objects(writer: Writer, classes: Sequence[str], batch: Sequence[Sequence[FoundObject]]) -> None:
    """The candidates of some photos."""
    found = [each for objects in batch for each in objects]
    grids = [np.empty((0, 0), np.uint8) if each.coverage is None else each.coverage for each in found]
    columns = {
        "class": np.array([classes.index(each.label) for each in found], np.int32),
        "scored": np.array([(each.score, *each.box) for each in found], float).reshape(-1, 5),
        "counted": np.array([each.counted for each in found], bool),
        "grid": np.array([grid.shape for grid in grids], np.int32).reshape(-1, 2),
        "extent": np.array([each.extent for each in found], float).reshape(-1, 4),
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
    extents = [WHOLE_PHOTO] * len(numbers)
    if reader.has(f"{_OBJECTS}/extent"):
        extents = list(
            map(tuple, reader.array(f"{_OBJECTS}/extent", slice(offsets[0], offsets[-1])).tolist())
        )
    found = [
        FoundObject(
            classes[number], score, tuple(box), counts, grid.reshape(shape) if grid.size else None, extent
        )
        for number, (score, *box), counts, shape, grid, extent in zip(
            numbers, scored, counted, shapes, grids, extents, strict=True
        )
    ]
    return [tuple(found[first:last]) for first, last in itertools.pairwise(offsets - offsets[0])]
