"""`--report`: predictions or detections as one HTML page."""

from pathlib import Path

from nbnn_cli.core.descriptors import Decoder
from nbnn_cli.core.predictions import UNKNOWN
from nbnn_cli.inputs.descriptions import describe_pictures
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.reports.exhibits import PICTURE_SIDE, Exhibit, ShownExplanation, layer_uri
from nbnn_cli.reports.galleries import Galleries
from nbnn_cli.reports.heat import flaw_layer
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.reports.predictions import write_predictions_page
from nbnn_cli.runtime.file_kinds import HTML
from nbnn_cli.runtime.outputs import check_outputs
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import KINDS, answer_settings, lists_all_objects, read_predictions
from nbnn_cli.storage.weights import read_weights

MOST_PICTURES = 200
MOST_EXPLAINED = 80
"""Each of these is searched again, and brings its matches along."""


def write_report(
    predictions: Path,
    report: Path,
    photos: Path | None = None,
    predictor: Predictor | None = None,
    jobs: int | None = None,
) -> Path:
    """`photos` is where the photos have moved. With a `predictor`, each photo that is shown is explained."""
    with Reader(predictions, *KINDS) as reader:
        axes, weights, predicted = read_axes(reader), read_weights(reader), list(read_predictions(reader))
        finder, reject = PhotoFinder(reader.header, photos), answer_settings(reader).reject
        all_objects = lists_all_objects(reader)
    check_outputs(
        [(report, HTML)], [predictions, *(each.photo.location(finder.folder) for each in predicted)]
    )
    galleries = Galleries(predicted, axes, weights.novelty, reject)
    side = max(PICTURE_SIDE, predictor.extractor.max_side if predictor else 0)

    decoder = predictor.extractor.decoder if predictor else Decoder()

    def exhibit(row: int) -> Exhibit:
        picture = finder.picture(predicted[row].photo, side, decoder)
        explanation = None
        if predictor and picture:
            [(_, described)] = describe_pictures([predicted[row].photo], [picture], predictor.extractor)
            explanation = ShownExplanation.of(predictor.explain(predicted[row], described), predictor.model)
        if picture and (cells := predicted[row].novelty_map) is not None:
            sides = explanation.sides if explanation else [(UNKNOWN, []), (axes.classes[0], [])]
            explanation = ShownExplanation(layer_uri(flaw_layer(cells, galleries.threshold)), sides)
        return Exhibit.of(predicted[row].photo, picture, explanation)

    rows = galleries.pictured(MOST_EXPLAINED if predictor else MOST_PICTURES)
    exhibits = {}
    with progress("Reporting", len(rows)) as bar, single_threaded_blas():
        for row, made in zip(rows, threaded_map(exhibit, rows, jobs), strict=True):
            exhibits[row] = made
            bar.update()
    finder.warn_of_missing()
    estimate = predictor.model.learned.record.get("estimate") if predictor else None
    return write_predictions_page(report, galleries, exhibits, weights, estimate, all_objects)
