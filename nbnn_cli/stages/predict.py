"""`nbnn predict`: a model labels photos."""

import tempfile
from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import counted
from nbnn_cli.core.photos import Album
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import WHOLE, AnswerSettings, DetectSettings, PhotoSettings, Shard, require
from nbnn_cli.inputs.cache import facts_of
from nbnn_cli.inputs.descriptions import listing_digest
from nbnn_cli.inputs.table_names import remember_folders, unlisted
from nbnn_cli.model.explanations import Explanation
from nbnn_cli.model.predictor import Explainer, Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.reports.exports.targets import Exports, no_objects_message
from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.outputs import AnyPath, as_paths, is_stream
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import fair_slices, threaded_map
from nbnn_cli.stages.prediction_outputs import PredictionOutputs
from nbnn_cli.stages.prediction_sources import PredictionSource, from_features, from_photos
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.chunks import Job, run_job
from nbnn_cli.storage.container import Header, Reader, Writer, settings_of
from nbnn_cli.storage.earlier import ReadRows, Reuse
from nbnn_cli.storage.features import is_features
from nbnn_cli.storage.head import put_head
from nbnn_cli.storage.model import opened_model
from nbnn_cli.storage.predictions import append_predictions, kind_for, read_predictions, stored_answers


def predict(
    model: AnyPath,
    photos: AnyPath | Sequence[AnyPath],
    output: AnyPath | None = None,
    photo_settings: PhotoSettings = PhotoSettings(labels="none"),
    settings: DetectSettings = DetectSettings(),
    *,
    csv: AnyPath | None = None,
    counts: AnyPath | None = None,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    draw: AnyPath | None = None,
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
    annotations: AnyPath | Sequence[AnyPath] | None = None,
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    deep_model: str | None = None,
    index_memory: float | None = None,
    shard: Shard = WHOLE,
    only_new: bool = False,
    cache: AnyPath | None = None,
    jobs: int | None = None,
    then: Callable[[Path], object] | None = None,
) -> Path | None:
    """Label photos with a model, as `nbnn predict` does. An interrupted call goes on where it stopped.

    Args:
        model: A file from `train` or `update`.
        photos: Folders, single photos, or CSV lists with the column `path`. Or a features file.
        output: A predictions file to write, which `evaluate` and `merge` take.
        photo_settings: Which photos to take. With `labels="folders"`, subfolders are their true classes.
        settings: For a detector, how many boxes to find, and how.
        csv: A table of the labels to write.
        counts: A table to write of each photo's objects or flaws: their number and area, by class.
        json: A file to write the scores to, with the keys of `evaluate`. The photos need true labels.
        report: An HTML page to write, which explains the labels.
        draw: A folder for a picture of what was found in each photo.
        crop: A folder for a picture of each object, under its class.
        masks: A folder for a PNG per photo, in which the objects are numbered as in the CSV.
        coco: A COCO file to write the objects to.
        yolo: A folder for YOLO labels.
        voc: A folder for Pascal VOC files.
        reject: The share of known photos that may be called "unknown". It sets the threshold of novelty.
            By default, a classifier rejects only clear outliers, and 0 turns that off.
        max_novelty: The threshold of novelty itself, in place of `reject`.
        min_probability: A photo whose label is less likely gets the status "unsure" and no label.
        top: How many of the likeliest classes the table lists.
        sort: A folder to copy the photos into, with a subfolder per label.
        annotations: Folders or files with the true objects, against which boxes are scored.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        deep_model: Where the model's network is, if it has moved.
        index_memory: The megabytes of the index that may stay in memory. By default, half of what there is.
        shard: The part of the photos to do. `merge` joins the parts.
        only_new: Whether to skip the photos that `csv` and `counts` list already, and append the others.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.
        then: Is called with the predictions file, which without `output` exists only until it returns.

    Returns:
        The first of `output`, `csv`, `counts`, `report`, `json` and `coco` that was given.

    Example:
        >>> predict("model.h5", "new/", csv="labels.csv")
    """
    exports = Exports.of(crop=crop, masks=masks, coco=coco, yolo=yolo, voc=voc)
    named = (None if path is None else Path(path) for path in (output, csv, report, json, draw, sort, counts))
    outputs = replace(PredictionOutputs(exports, *named), only_new=only_new)
    require(outputs.wanted or then is not None, "Give an output, a CSV file or a report to write.")
    require(shard == WHOLE or output is not None, "--shard needs -o, since `nbnn merge` joins those files.")
    answers = AnswerSettings(reject, min_probability, top, max_novelty)
    sources, marks, starts = as_paths(photos), as_paths(annotations or ()), as_paths(photo_folders)
    with Reader(Path(model), "model") as reader:
        trained = opened_model(reader)
        require(
            bool(trained.axes.objects) or not settings.all_objects,
            no_objects_message("--all-objects", Path(model)),
        )
        if is_features(sources):
            is_plain = not (marks or starts or photo_settings.classes or photo_settings.object_size)
            require(
                is_plain,
                f"{sources[0]} is described already. Give --annotations, --photos, --class and "
                "--object-size to `nbnn extract`.",
            )
            opened = from_features(trained, sources[0])
        else:
            opened = from_photos(
                trained,
                sources,
                marks,
                starts,
                photo_settings,
                sort=outputs.sort,
                deep_model=deep_model,
                cache=cache,
                jobs=jobs,
            )
        with opened as source:
            outputs.check(Path(model), trained.head, sources, source)
            if (marks or photo_settings.labels == "folders") and not any(
                each.label for each in source.album.photos
            ):
                log.warning(
                    "No photo has a true label to score. That takes --labels folders, and class subfolders."
                )
            predictor = Predictor(trained, Searches(trained.index, index_memory, jobs), settings, answers)
            stored = settings_of(photo_settings, settings) | stored_answers(predictor.answers)
            inputs = source.inputs | {"model": reader.digest}
            table = next(
                (Path(each).resolve() for each in (csv, counts) if each and not is_stream(Path(each))), None
            )
            if only_new and table:
                done = outputs.done(trained.head, predictor.answers)
                new = sorted(unlisted(table, source.album, done), key=lambda photo: photo.path)
                log.info(
                    f"New to {csv or counts}: {len(new):,} of {counted(len(source.album.photos), 'photo')}."
                )
                if not new:
                    return outputs.csv or outputs.counts
                source = source._replace(album=Album(source.album.folder, new))
                inputs["photos"] = listing_digest(source.album)
            header = Header(
                kind_for(trained.axes),
                stored,
                inputs,
                str(source.album.folder),
                shard,
                earlier=reader.header.history,
            )
            _run(predictor, source, header, outputs, then, jobs)
            if table:
                remember_folders(table, source.album, keep_earlier=only_new and bool(done))
    return next(iter(outputs.files), None)


def _run(
    predictor: Predictor,
    source: PredictionSource,
    header: Header,
    outputs: PredictionOutputs,
    then: Callable[[Path], object] | None,
    jobs: int | None,
) -> None:
    """Predict into a file, in chunks that survive an interruption, and make the other outputs from it."""
    model, photos = predictor.model, source.album.photos

    def batches(rows: Sequence[int]) -> Generator[list[Prediction], None, None]:
        some = fair_slices([photos[row] for row in rows], predictor.searches.photos_per_batch, jobs)
        yield from threaded_map(lambda batch: predictor.predict(source.describe(batch)), some, jobs)

    def begin(writer: Writer) -> None:
        put_axes(writer, model.axes)
        put_head(writer, model.head)

    def append(writer: Writer, batch: Sequence[Prediction]) -> None:
        append_predictions(writer, model.axes, batch)

    def explain(prediction: Prediction) -> Explanation:
        return predictor.explain(prediction, source.describe([prediction.photo])[0][1])

    def finish(predictions: Path) -> None:
        outputs.write(predictions, Explainer(model, explain), jobs)
        if then:
            then(predictions)

    def reading(chunk: Reader) -> ReadRows[Prediction]:
        earlier = list(read_predictions(chunk))
        return lambda some, numbers: [
            replace(each, photo=replace(photos[number], **facts_of(each.photo)))
            for each, number in zip(earlier[some], numbers, strict=True)
        ]

    rows = header.shard.of(len(photos))
    reuse = Reuse(source.keys(source.album, rows), reading) if source.keys else None
    job = Job("Predicting", header, rows, batches, begin, append, reuse=reuse)
    home = next(
        (path for path in outputs.files if not is_stream(path)),
        Path(tempfile.gettempdir(), "nbnn-predictions"),
    )
    with scratch(home) as temporary:
        run_job(job, outputs.output or temporary, home, finish)
