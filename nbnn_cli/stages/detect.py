"""`nbnn detect`: distances per point and weights become labels and boxes."""

from pathlib import Path

from nbnn_cli.core.photos import Album
from nbnn_cli.core.settings import AnswerSettings, DetectSettings, require
from nbnn_cli.reports.count_table import count_rows
from nbnn_cli.reports.drawing_files import check_drawing, draw_detections
from nbnn_cli.reports.exports.targets import Exports, check_exports
from nbnn_cli.reports.exports.writing import write_exports
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.file_kinds import CSV, JSON
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.stages.classify import decide_all
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader, stored_kind
from nbnn_cli.storage.photos import read_photos


def detect(
    distances: AnyPath,
    output: AnyPath,
    settings: DetectSettings = DetectSettings(),
    *,
    weights: AnyPath | None = None,
    csv: AnyPath | None = None,
    counts: AnyPath | None = None,
    draw: AnyPath | None = None,
    draw_plain: bool = False,
    crop: AnyPath | None = None,
    masks: AnyPath | None = None,
    coco: AnyPath | None = None,
    yolo: AnyPath | None = None,
    voc: AnyPath | None = None,
    reject: float | None = None,
    max_novelty: float | None = None,
    min_probability: float | None = None,
    top: int = 1,
    sort: AnyPath | None = None,
    photos: AnyPath | None = None,
    allow_other_index: bool = False,
) -> Path:
    """Give each photo a class, and boxes around its objects (eq. 19), as `nbnn detect` does.

    Args:
        distances: A file from `distances`, measured against an index with objects.
        output: The detections file to write.
        settings: How many boxes to find, and how.
        weights: A file from `learn`, or a model. Without it, this is plain NBNN.
        csv: A table to write as well.
        counts: A table to write of each photo's objects or flaws: their number and area, by class.
        draw: A folder for a picture of what was found in each photo.
        draw_plain: Whether those pictures also show plain NBNN's box.
        crop: A folder for a picture of each object, under its class.
        masks: A folder for a PNG per photo, in which the objects are numbered as in the CSV.
        coco: A COCO file to write the objects to.
        yolo: A folder for YOLO labels.
        voc: A folder for Pascal VOC files.
        reject: The share of known photos that may be called "unknown". It sets the threshold of novelty.
        max_novelty: The threshold of novelty itself, in place of `reject`.
        min_probability: A photo whose label is less likely gets the status "unsure" and no label.
        top: How many of the likeliest classes the table lists.
        sort: A folder to copy the photos into, with a subfolder per label.
        photos: The folder of the photos, if it has moved. Drawings, crops, masks and sorting need them.
        allow_other_index: Whether to take weights that were learned on another index.

    Returns:
        The path of `output`.

    Example:
        >>> detect("test.h5", "detections.h5", DetectSettings(max_objects=3), weights="weights.h5")
    """
    answers = AnswerSettings(reject, min_probability, top, max_novelty)
    exports = Exports.of(crop=crop, masks=masks, coco=coco, yolo=yolo, voc=voc)
    moved_to = None if photos is None else Path(photos)
    require(draw is not None or not draw_plain, "--draw-plain needs --draw DIR.")
    if exports.wanted or draw is not None or counts is not None:
        check_outputs(
            [(output, stored_kind("detections")), (csv, CSV), (counts, CSV), (coco, JSON)],
            [distances, weights],
        )
        with Reader(Path(distances), "distances") as reader:
            album = Album(PhotoFinder(reader, moved_to).folder, read_photos(reader))
            check_exports(exports, album, read_axes(reader), (), distances)
        if draw is not None:
            check_drawing(album, Path(draw), [Path(distances)])
    decide_all(
        Path(distances), Path(output), weights, csv, settings, answers, sort, photos, allow_other_index
    )
    if counts is not None:
        rows = count_rows(Path(output), moved_to)
        write_csv(Path(counts), next(rows), rows)
    write_exports(Path(output), exports, moved_to)
    if draw is not None:
        draw_detections(Path(output), Path(distances), Path(draw), draw_plain, moved_to)
    return Path(output)
