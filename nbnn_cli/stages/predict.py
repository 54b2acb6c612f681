"""`nbnn predict`: a model labels photos."""

import functools
import tempfile
from collections.abc import Callable, Generator, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Album
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import WHOLE, AnswerSettings, DetectSettings, PhotoSettings, Shard, require
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations.detectors import for_scoring
from nbnn_cli.inputs.cache import open_cache
from nbnn_cli.inputs.descriptions import (
    content_digest,
    describe_files,
    listing_digest,
    report_statuses,
)
from nbnn_cli.inputs.labels import as_classes
from nbnn_cli.model.answers import settled
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.reports.answers import report_strangers
from nbnn_cli.reports.drawing_files import check_drawing, draw_predictions
from nbnn_cli.reports.exports.targets import Exports, check_exports
from nbnn_cli.reports.exports.writing import write_exports
from nbnn_cli.reports.prediction_table import write_prediction_csv
from nbnn_cli.reports.sorted_folder import check_sorting, sort_photos, without_sorted_copies
from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.file_kinds import CSV, HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs, is_stream
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import fair_slices, threaded_map
from nbnn_cli.stages.evaluate import evaluate
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.chunks import Job, run_job
from nbnn_cli.storage.container import Header, Reader, Writer, settings_of, stored_kind
from nbnn_cli.storage.model import opened_model
from nbnn_cli.storage.photos import each_photo
from nbnn_cli.storage.predictions import append_predictions, kind_for, stored_answers
from nbnn_cli.storage.weights import put_weights


def predict(
    model: AnyPath,
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath | None = None,
    photo_settings: PhotoSettings = PhotoSettings(labels="none"),
    settings: DetectSettings = DetectSettings(),
    *,
    csv: AnyPath | None = None,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    draw: AnyPath | None = None,
    crop: AnyPath | None = None,
    masks: AnyPath | None = None,
    coco: AnyPath | None = None,
    yolo: AnyPath | None = None,
    voc: AnyPath | None = None,
    reject: float | None = None,
    min_probability: float | None = None,
    top: int = 1,
    sort: AnyPath | None = None,
    annotations: AnyPath | Sequence[AnyPath] | None = None,
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    deep_model: str | None = None,
    index_memory: float | None = None,
    shard: Shard = WHOLE,
    cache: AnyPath | None = None,
    jobs: int | None = None,
    then: Callable[[Path], object] | None = None,
) -> Path | None:
    """Label photos with a model, as `nbnn predict` does. An interrupted call goes on where it stopped.

    Args:
        model: A file from `train` or `update`.
        photos: Folders, single photos, or CSV lists with the column `path`.
        output: A predictions file to write, which `evaluate` and `merge` take.
        photo_settings: Which photos to take. With `labels="folders"`, subfolders are their true classes.
        settings: For a detector, how many boxes to find, and how.
        csv: A table of the labels to write.
        json: A file to write the scores to, with the keys of `evaluate`. The photos need true labels.
        report: An HTML page to write, which explains the labels.
        draw: A folder for a picture of what was found in each photo.
        crop: A folder for a picture of each object, under its class.
        masks: A folder for a PNG per photo, in which the objects are numbered as in the CSV.
        coco: A COCO file to write the objects to.
        yolo: A folder for YOLO labels.
        voc: A folder for Pascal VOC files.
        reject: The share of known photos to lose, so that strangers get the status "unknown" and no label.
        min_probability: A photo whose label is less likely gets the status "unsure" and no label.
        top: How many of the likeliest classes the table lists.
        sort: A folder to copy the photos into, with a subfolder per label.
        annotations: Folders or files with the true objects, against which boxes are scored.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        deep_model: Where the model's network is, if it has moved.
        index_memory: The megabytes of the index that may stay in memory. By default, half of what there is.
        shard: The part of the photos to do. `merge` joins the parts.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.
        then: Is called with the predictions file, which without `output` exists only until it returns.

    Returns:
        The first of `output`, `csv`, `report`, `json` and `coco` that was given.

    Example:
        >>> predict("model.h5", "new/", csv="labels.csv")
    """
    exports = Exports.of(crop=crop, masks=masks, coco=coco, yolo=yolo, voc=voc)
    named = [Path(path) for path in (output, csv, report, json, coco) if path is not None]
    require(
        bool(named or exports.wanted or sort or draw) or then is not None,
        "Give an output, a CSV file or a report to write.",
    )
    require(shard == WHOLE or output is not None, "--shard needs -o, since `nbnn merge` joins those files.")
    answers = AnswerSettings(reject, min_probability, top)
    sources, marks = as_paths(photos), as_paths(annotations or ())
    home = next(
        (path for path in named if not is_stream(path)), Path(tempfile.gettempdir(), "nbnn-predictions")
    )
    with Reader(Path(model), "model") as reader:
        trained = opened_model(reader)
        album = find_photos(sources, photo_settings, marks, as_paths(photo_folders))
        if sort is not None:
            album = without_sorted_copies(album, Path(sort), trained.axes.classes)
        album = Album(album.folder, as_classes(album.photos, trained.axes.classes))
        album, annotation_files, inputs = for_scoring(
            album, marks, photo_settings, trained.axes.objects, jobs
        )
        files = (photo.location(album.folder) for photo in album.photos)
        wanted = [
            (output, stored_kind("predictions")),
            (csv, CSV),
            (report, HTML),
            (json, JSON),
            (coco, JSON),
        ]
        check_outputs(wanted, [model, *sources, *files, *annotation_files])
        check_exports(exports, album, trained.axes, annotation_files, model)
        draws_objects = draw is not None and not trained.axes.one_class
        for flag, given in (("--all-objects", settings.all_objects), ("--draw", draws_objects)):
            require(
                bool(trained.axes.objects) or not given,
                f"{model} has no objects, so there is nothing for {flag}. Train with --object CLASS or "
                "--annotations.",
            )
        if draw is not None:
            check_drawing(album, Path(draw), [Path(model), *annotation_files])
        if json is not None and not any(photo.label for photo in album.photos):
            raise NbnnError(
                f"{listed(sources)} has no true labels, so there are no scores for --json. Give --labels "
                "folders or a CSV list with labels, or write the predictions with --csv."
            )
        if (marks or photo_settings.labels == "folders") and not any(photo.label for photo in album.photos):
            log.warning(
                "No photo has a true label to score. That takes --labels folders, and class subfolders."
            )
        answers = settled(answers, trained.axes, trained.learned.weights, model)
        if sort is not None:
            check_sorting(Path(sort), trained.axes.classes)
        predictor = Predictor(
            trained,
            trained.extractor(deep_model),
            Searches(trained.index, index_memory, jobs),
            settings,
            answers,
        )
        kept = open_cache(cache, predictor.extractor)

        def predict_rows(rows: Sequence[int]) -> list[Prediction]:
            some = [album.photos[row] for row in rows]
            return predictor.predict(
                describe_files(
                    some, album.folder, predictor.extractor, photo_settings.strict, sketches=False, cache=kept
                )
            )

        def batches(rows: range) -> Generator[list[Prediction], None, None]:
            yield from threaded_map(
                predict_rows, fair_slices(rows, predictor.searches.photos_per_batch, jobs), jobs
            )

        def begin(writer: Writer) -> None:
            put_axes(writer, trained.axes)
            put_weights(writer, trained.learned.weights)

        def append(writer: Writer, batch: Sequence[Prediction]) -> None:
            append_predictions(writer, trained.axes, batch)

        inputs |= {"model": reader.digest, "photos": listing_digest(album)}
        header = Header(
            kind_for(trained.axes),
            settings_of(photo_settings, settings) | stored_answers(answers),
            inputs,
            str(album.folder),
            shard,
            earlier=reader.header.history,
        )
        rows = shard.of(len(album.photos))
        job = Job("Predicting", header, rows, batches, begin, append, content_digest(album, rows))
        finish = functools.partial(
            _finish,
            predictor=predictor,
            csv=csv,
            json=json,
            report=report,
            draw=draw,
            exports=exports,
            sort=sort,
            then=then,
            jobs=jobs,
        )
        with scratch(home) as temporary:
            run_job(job, temporary if output is None else Path(output), home, finish)
    return named[0] if named else None


def _finish(
    predictions: Path,
    predictor: Predictor,
    csv: AnyPath | None,
    json: AnyPath | None,
    report: AnyPath | None,
    draw: AnyPath | None,
    exports: Exports,
    sort: AnyPath | None,
    then: Callable[[Path], object] | None,
    jobs: int | None,
) -> None:
    with Reader(predictions) as reader:
        report_statuses(each_photo(reader))
        report_strangers(reader)
    if csv is not None:
        write_prediction_csv(predictions, csv)
    write_exports(predictions, exports, jobs=jobs)
    if draw is not None:
        draw_predictions(predictions, Path(draw), predictor, jobs)
    if json is not None:
        evaluate(predictions, json=json)
    if report is not None:
        from nbnn_cli.reports.prediction_report import write_report

        write_report(predictions, Path(report), predictor=predictor, jobs=jobs)
    if sort is not None:
        sort_photos(predictions, Path(sort))
    if then:
        then(predictions)
