"""Predictions and detections files. They also carry the axes and the weights that decided."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.predictions import Detection, Prediction, window_objects
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.learning.calibration import probabilities
from nbnn_cli.model.answers import threshold_of
from nbnn_cli.scoring.metrics import NO_PREDICTION
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.found_objects import append_objects, read_objects
from nbnn_cli.storage.head import read_head
from nbnn_cli.storage.photos import append_photos, read_photos

KINDS = ("predictions", "detections")

_ROWS_AT_ONCE = 1024
_FIELDS = len(Detection._fields)


def kind_for(axes: Axes) -> str:
    return "detections" if axes.objects else "predictions"


def append_predictions(writer: Writer, axes: Axes, batch: Sequence[Prediction]) -> None:
    append_photos(writer, [each.photo for each in batch])
    numbers = [axes.classes.index(each.label) if each.label else NO_PREDICTION for each in batch]
    columns = {
        "class": np.array(numbers, np.int32),
        "probability": np.array([each.probability for each in batch], float),  # None becomes NaN.
        "energies": np.array([each.energies for each in batch]).reshape(-1, len(axes.classes)),
        "seen_in_training": np.array([each.seen_in_training for each in batch], bool),
        "novelty": np.array([each.novelty for each in batch], float),
    }
    if axes.one_class:
        blank = np.zeros((axes.map_side, axes.map_side), np.float16)
        maps = [blank if each.novelty_map is None else each.novelty_map for each in batch]
        columns["novelty_map"] = np.array(maps, np.float16).reshape(-1, *blank.shape)
    if axes.objects:
        columns["windows"] = np.array([each.windows for each in batch]).reshape(
            -1, len(axes.objects), _FIELDS
        )
        boxes = np.array([box for each in batch for box in each.boxes]).reshape(-1, _FIELDS)
        writer.append_table("predictions/boxes", [len(each.boxes) for each in batch], {"scored": boxes})
        append_objects(writer, axes.classes, [each.objects for each in batch])
    for name, column in columns.items():
        writer.append(f"predictions/{name}", column)


def read_predictions(reader: Reader) -> Iterator[Prediction]:
    head, photos = read_head(reader), read_photos(reader)
    axes, threshold = head.axes, threshold_of(answer_settings(reader), head.novelty)
    for start in range(0, len(photos), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        numbers, chances, energies, seen = (
            reader.array(f"predictions/{name}", rows)
            for name in ("class", "probability", "energies", "seen_in_training")
        )
        boxes: list[tuple[Detection, ...]] = [()] * len(numbers)
        windows = boxes
        if axes.objects:
            windows = [_detections(each) for each in reader.array("predictions/windows", rows)]
            offsets = reader.array("predictions/boxes/offsets", slice(rows.start, rows.stop + 1))
            scored = reader.array("predictions/boxes/scored", slice(offsets[0], offsets[-1]))
            boxes = [
                _detections(scored[first:last]) for first, last in itertools.pairwise(offsets - offsets[0])
            ]
        novelties = _novelties(reader, rows, len(numbers))
        objects = read_objects(reader, axes.classes, rows)
        for row, photo in enumerate(photos[rows]):
            rated = not math.isnan(chances[row])
            label = "" if numbers[row] == NO_PREDICTION else axes.classes[numbers[row]]
            yield Prediction(
                photo,
                label,
                float(chances[row]) if rated else None,
                energies[row],
                boxes[row],
                windows[row],
                bool(seen[row]),
                objects[row]
                if objects
                else window_objects(label, boxes[row], dict(zip(axes.objects, windows[row], strict=True))),
                probabilities=probabilities(energies[row], head.temperature or 1) if rated else None,
                max_novelty=threshold,
                counted_classes=head.counted_classes,
                **novelties[row],
            )


def _novelties(reader: Reader, rows: slice, count: int) -> list[dict[str, Any]]:
    """Each prediction's fields about novelty, where it has them."""
    if not reader.has("predictions/novelty"):
        return [{}] * count
    has_maps = reader.has("predictions/novelty_map")
    maps = reader.array("predictions/novelty_map", rows) if has_maps else [None] * count
    return [
        {} if math.isnan(value) else {"novelty": value, "novelty_map": cells}
        for value, cells in zip(reader.array("predictions/novelty", rows).tolist(), maps, strict=True)
    ]


def stored_answers(settings: AnswerSettings) -> dict[str, Any]:
    """For a header's settings: those that were given."""
    return {name: value for name, value in asdict(settings).items() if value != getattr(AnswerSettings, name)}


def answer_settings(reader: Reader) -> AnswerSettings:
    stored = reader.header.settings
    return AnswerSettings(
        **{each.name: stored[each.name] for each in fields(AnswerSettings) if each.name in stored}
    )


def predicted_counts(reader: Reader) -> dict[str, int]:
    """How many photos each class was given, the most first."""
    classes, numbers = read_axes(reader).classes, reader.array("predictions/class")
    return dict(Counter(classes[number] for number in numbers[numbers != NO_PREDICTION]).most_common())


def lists_all_objects(reader: Reader) -> bool:
    """Whether the file was made with --all-objects."""
    return reader.header.settings.get("all_objects", False)


def _detections(rows: Iterable[NDArray[np.float64]]) -> tuple[Detection, ...]:
    return tuple(Detection(*row.tolist()) for row in rows)
