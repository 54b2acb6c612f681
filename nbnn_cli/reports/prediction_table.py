"""A predictions file as the rows of a table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.predictions import Detection
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.reports.answers import answer_cells, answer_columns
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import KINDS, answer_settings, lists_all_objects, read_predictions


def write_prediction_csv(predictions: Path, csv: AnyPath) -> Path:
    rows = prediction_rows(predictions)
    return write_csv(Path(csv), next(rows), rows)


def prediction_columns(axes: Axes, answers: AnswerSettings) -> list[str]:
    box_columns = Detection._fields if axes.objects else ()
    return ["path", "label", "probability", "status", *box_columns, *answer_columns(answers)]


def prediction_rows(predictions: Path) -> Iterator[list[Any]]:
    """The header, and then a row for each box, or for each photo that has none."""
    with Reader(predictions, *KINDS) as reader:
        axes, answers = read_axes(reader), answer_settings(reader)
        every = lists_all_objects(reader)
        box_columns = Detection._fields if axes.objects else ()
        yield prediction_columns(axes, answers)
        for each in read_predictions(reader):
            last = answer_cells(each, axes.classes, answers)
            lines: list[tuple[str, list[Any]]] = [
                (found.label, [round(found.score, 6), *map(int, found.box)]) for found in each.listed(every)
            ]
            unboxed = BACKGROUND if every and each.label else each.label
            for label, box in lines or [(unboxed, [None] * len(box_columns))]:
                probability = each.probability if label == each.label else None
                yield [each.path, label, probability and round(probability, 6), each.status, *box, *last]
