"""`--report`: predictions or detections as one HTML page."""

from pathlib import Path

from nbnn_cli.core.predictions import UNKNOWN
from nbnn_cli.model.predictor import Explainer
from nbnn_cli.reports.commands import Commands
from nbnn_cli.reports.exhibits import (
    MOST_LARGE,
    MOST_PICTURES,
    Exhibit,
    ShownExplanation,
    layer_uri,
    picture_side_at,
)
from nbnn_cli.reports.galleries import Galleries
from nbnn_cli.reports.heat import flaw_layer
from nbnn_cli.reports.inspection import Inspection, with_flaws_only, write_inspection_page
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.reports.predictions import write_predictions_page
from nbnn_cli.runtime.file_kinds import HTML
from nbnn_cli.runtime.outputs import check_outputs
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.head import read_head
from nbnn_cli.storage.places import home_of
from nbnn_cli.storage.predictions import KINDS, answer_settings, lists_all_objects, read_predictions
from nbnn_cli.storage.training_photos import TrainingPhotos

MOST_EXPLAINED = 80
"""The most photos explained per page. Each is described and searched again, and adds several pictures."""
_TILED_ZOOM = 3
"""Photos that were described in tiles hold small objects, and get pictures this many times as wide."""


def write_report(
    predictions: Path,
    report: Path,
    photos: Path | None = None,
    explainer: Explainer | None = None,
    jobs: int | None = None,
) -> Path:
    """`photos` is where the photos have moved. With an `explainer`, some photos are explained."""
    with Reader(predictions, *KINDS) as reader:
        head, predicted = read_head(reader), list(read_predictions(reader))
        finder, answers = PhotoFinder(reader, photos), answer_settings(reader)
        all_objects = lists_all_objects(reader)
    check_outputs(
        [(report, HTML)], [predictions, *(each.photo.location(finder.folder) for each in predicted)]
    )
    galleries = Galleries(predicted, head, answers, all_objects)
    inspection = Inspection(galleries) if head.axes.one_class else None
    model, commands = None, None
    if explainer:
        file = Path(explainer.model.index.name)
        model = TrainingPhotos(explainer.model, [home_of(file), finder.folder]).with_thumbnails()
        commands = Commands.for_page(file, report, head.axes)

    zoom = _TILED_ZOOM if head.axes.is_tiled else 1
    if inspection:
        rows = inspection.pictured(MOST_LARGE)
        explained = set(rows[:MOST_EXPLAINED]).intersection(inspection.flagged)
    else:
        rows = galleries.pictured(MOST_PICTURES // zoom**2)
        # A heat map compares two classes, so it cannot explain why a photo was rejected.
        explainable = [row for row in rows if predicted[row].status != UNKNOWN]
        # An explanation describes its photo again, which takes long in tiles.
        explained = set(galleries.example if head.axes.is_tiled else explainable[:MOST_EXPLAINED])

    def exhibit(rank: int) -> Exhibit:
        prediction, shown = predicted[rows[rank]], None
        side = picture_side_at(0 if inspection else rank, zoom)
        picture = finder.picture(prediction.photo, side)
        if explainer and model and picture and rows[rank] in explained:
            explanation = explainer.explain(prediction)
            shown = ShownExplanation.of(
                with_flaws_only(explanation, prediction) if inspection else explanation, model
            )
        if picture and (cells := prediction.novelty_map) is not None:
            shown = ShownExplanation(
                layer_uri(flaw_layer(cells, galleries.threshold)), shown.sides if shown else []
            )
        return Exhibit.of(prediction.photo, picture, shown, side)

    exhibits = {}
    with progress("Reporting", len(rows)) as bar, single_threaded_blas():
        for row, made in zip(rows, threaded_map(exhibit, range(len(rows)), jobs), strict=True):
            exhibits[row] = made
            bar.update()
    finder.warn_of_missing()
    if inspection:
        return write_inspection_page(report, inspection, exhibits, commands)
    return write_predictions_page(report, galleries, exhibits, model, commands)
