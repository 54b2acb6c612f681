"""`--report`: predictions or detections as one HTML page."""

from pathlib import Path

from nbnn_cli.model.predictor import Explainer
from nbnn_cli.reports.exhibits import PICTURE_SIDE, Exhibit, ShownExplanation, layer_uri
from nbnn_cli.reports.galleries import Galleries
from nbnn_cli.reports.heat import flaw_layer
from nbnn_cli.reports.inspection import Inspection, on_flaws, write_inspection_page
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

MOST_PICTURES = 200
MOST_EXPLAINED = 80
"""Each of these is searched again, and brings its matches along."""


def write_report(
    predictions: Path,
    report: Path,
    photos: Path | None = None,
    explainer: Explainer | None = None,
    jobs: int | None = None,
) -> Path:
    """`photos` is where the photos have moved. With an `explainer`, each photo that is shown is explained."""
    with Reader(predictions, *KINDS) as reader:
        head, predicted = read_head(reader), list(read_predictions(reader))
        finder, answers = PhotoFinder(reader.header, photos), answer_settings(reader)
        all_objects = lists_all_objects(reader)
    check_outputs(
        [(report, HTML)], [predictions, *(each.photo.location(finder.folder) for each in predicted)]
    )
    galleries = Galleries(predicted, head, answers, all_objects)
    side = PICTURE_SIDE * (3 if head.axes.is_tiled else 1)
    model = None
    if explainer:
        near = [home_of(Path(explainer.model.index.name)), finder.folder]
        model = TrainingPhotos(explainer.model, near).with_thumbnails()

    inspection = Inspection(galleries) if head.axes.one_class else None
    rows = (inspection or galleries).pictured(MOST_EXPLAINED if explainer else MOST_PICTURES)
    explained = set(rows[:MOST_EXPLAINED]).intersection(inspection.flagged) if inspection else set(rows)
    if head.axes.is_tiled and not inspection:  # An explanation describes its photo again, which takes long.
        explained = set(galleries.example)

    def exhibit(row: int) -> Exhibit:
        prediction, shown = predicted[row], None
        picture = finder.picture(prediction.photo, side, head.axes.kinds[0].decoder)
        if explainer and model and picture and row in explained:
            explanation = explainer.explain(prediction)
            shown = ShownExplanation.of(
                on_flaws(explanation, prediction) if inspection else explanation, model
            )
        if picture and (cells := prediction.novelty_map) is not None:
            shown = ShownExplanation(
                layer_uri(flaw_layer(cells, galleries.threshold)), shown.sides if shown else []
            )
        return Exhibit.of(prediction.photo, picture, shown, side)

    exhibits = {}
    with progress("Reporting", len(rows)) as bar, single_threaded_blas():
        for row, made in zip(rows, threaded_map(exhibit, rows, jobs), strict=True):
            exhibits[row] = made
            bar.update()
    finder.warn_of_missing()
    if inspection:
        return write_inspection_page(report, inspection, exhibits)
    estimate = model.learned.record.estimate if model else None
    return write_predictions_page(report, galleries, exhibits, estimate)
