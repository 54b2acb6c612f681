"""The outputs of `predict`: tables, scores, a report, drawings, exports and sorted copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.settings import AnswerSettings, require
from nbnn_cli.heads.base import Head
from nbnn_cli.inputs.descriptions import report_statuses
from nbnn_cli.model.predictor import Explainer
from nbnn_cli.reports.answers import report_strangers
from nbnn_cli.reports.count_table import count_columns, count_rows
from nbnn_cli.reports.drawing_files import check_drawing, draw_predictions
from nbnn_cli.reports.earlier_table import EarlierTable
from nbnn_cli.reports.exports.targets import Exports, check_exports, no_objects_message
from nbnn_cli.reports.exports.writing import write_exports
from nbnn_cli.reports.prediction_table import prediction_columns, prediction_rows
from nbnn_cli.reports.sorted_folder import check_sorting, sort_photos
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.file_kinds import CSV, HTML, JSON
from nbnn_cli.runtime.outputs import check_outputs, is_stream
from nbnn_cli.stages.evaluate import evaluate
from nbnn_cli.stages.prediction_sources import PredictionSource
from nbnn_cli.storage.container import Reader, stored_kind
from nbnn_cli.storage.photos import each_photo


@dataclass(frozen=True)
class PredictionOutputs:
    """The paths that the user has named, by their option."""

    exports: Exports
    output: Path | None
    csv: Path | None
    report: Path | None
    json: Path | None
    draw: Path | None
    sort: Path | None
    counts: Path | None
    only_new: bool = field(default=False, kw_only=True)
    """Whether the tables are added to. The other outputs then cover the new photos alone."""

    @property
    def files(self) -> list[Path]:
        return list(
            filter(None, (self.output, self.csv, self.counts, self.report, self.json, self.exports.coco))
        )

    @property
    def wanted(self) -> bool:
        return bool(self.files or self.exports.wanted or self.sort or self.draw)

    def check(self, model: Path, head: Head, sources: Sequence[Path], source: PredictionSource) -> None:
        """Refuse, before any work, what cannot or must not be written."""
        album, annotations = source.album, source.annotation_files
        kinds = [
            (self.output, stored_kind("predictions")),
            (self.csv, CSV),
            (self.counts, CSV),
            (self.report, HTML),
        ]
        photos = (photo.location(album.folder) for photo in album.photos)
        check_outputs(
            [*kinds, (self.json, JSON), (self.exports.coco, JSON)], [model, *sources, *photos, *annotations]
        )
        if self.only_new:
            tables = [path for path in (self.csv, self.counts) if path]
            require(
                bool(tables) and not any(map(is_stream, tables)),
                "--only-new adds to a table. Name it with --csv or --counts.",
            )
            require(
                not (self.output or self.exports.coco),
                "With --only-new, -o and --coco would be replaced by files of the new photos alone. Leave "
                "them out, or predict all photos, which --cache makes quick.",
            )
        check_exports(self.exports, album, head.axes, annotations, model)
        require(bool(head.counted_classes) or not self.counts, no_objects_message("--counts", model))
        if self.draw:
            require(bool(head.counted_classes), no_objects_message("--draw", model))
            check_drawing(album, self.draw, [model, *annotations])
        if self.json and not any(photo.label for photo in album.photos):
            raise NbnnError(
                f"{listed(sources)} has no true labels, so there are no scores for --json. Give --labels "
                "folders or a CSV list with labels, or write the predictions with --csv."
            )
        if self.sort:
            check_sorting(self.sort, head.axes.classes)

    def done(self, head: Head, answers: AnswerSettings) -> set[str]:
        """For --only-new, the photos that every table has already."""
        tables = (
            (self.csv, prediction_columns(head.axes, answers)),
            (self.counts, count_columns(head.counted_classes)),
        )
        return set.intersection(*(_earlier(path, columns, head).paths for path, columns in tables if path))

    def write(self, predictions: Path, explainer: Explainer, jobs: int | None) -> None:
        with Reader(predictions) as reader:
            report_statuses(each_photo(reader))
            report_strangers(reader)
        head = explainer.model.head
        for path, rows in (
            (self.csv, prediction_rows(predictions)),
            (self.counts, count_rows(predictions, jobs=jobs)),
        ):
            if path and self.only_new:  # The table is read again, since it may have been corrected meanwhile.
                _earlier(path, next(rows), head).append(rows)
            elif path:
                write_csv(path, next(rows), rows)
        write_exports(predictions, self.exports, jobs=jobs)
        if self.draw:
            draw_predictions(predictions, self.draw, explainer, jobs)
        if self.json:
            evaluate(predictions, json=self.json)
        if self.report:
            from nbnn_cli.reports.prediction_report import write_report  # Jinja is slow to import.

            write_report(predictions, self.report, explainer=explainer, jobs=jobs)
        if self.sort:
            sort_photos(predictions, self.sort)


def _earlier(path: Path, columns: Sequence[str], head: Head) -> EarlierTable:
    return EarlierTable(path, columns, {*head.axes.classes, BACKGROUND})
