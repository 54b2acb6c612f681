"""`nbnn classify`: distances and weights become predictions."""

from pathlib import Path
from typing import Any

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings
from nbnn_cli.heads.base import Head
from nbnn_cli.heads.registry import plain_head
from nbnn_cli.model.answers import answer, check_min_scores, checked_answers
from nbnn_cli.reports.prediction_table import write_prediction_csv
from nbnn_cli.reports.sorted_folder import check_sorting, sort_photos
from nbnn_cli.runtime.file_kinds import CSV
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas, slices
from nbnn_cli.storage.axes import put_axes, read_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, stored_kind, writing
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.head import put_head, read_learned
from nbnn_cli.storage.predictions import append_predictions, kind_for, stored_answers

_PHOTOS_PER_BATCH = 256


def classify(
    distances: AnyPath,
    output: AnyPath,
    *,
    weights: AnyPath | None = None,
    csv: AnyPath | None = None,
    reject: float | None = None,
    max_novelty: float | None = None,
    min_probability: float | None = None,
    top: int = 1,
    sort: AnyPath | None = None,
    photos: AnyPath | None = None,
    allow_other_index: bool = False,
) -> Path:
    """Give each photo the class with the lowest energy (eq. 12), as `nbnn classify` does.

    Args:
        distances: A file from `distances`.
        output: The predictions file to write.
        weights: A file from `learn`, or a model. Without it, this is plain NBNN (eq. 4).
        csv: A table to write as well.
        reject: The share of known photos that may be called "unknown". It sets the threshold of novelty.
        max_novelty: The threshold of novelty itself, in place of `reject`.
        min_probability: A photo whose label is less likely gets the status "unsure" and no label.
        top: How many of the likeliest classes the table lists.
        sort: A folder to copy the photos into, with a subfolder per label.
        photos: The folder of the photos to sort, if it has moved.
        allow_other_index: Whether to take weights that were learned on another index.

    Returns:
        The path of `output`.

    Example:
        >>> classify("test.h5", "predictions.h5", weights="weights.h5", csv="labels.csv")
    """
    answers = AnswerSettings(reject, min_probability, top, max_novelty)
    return decide_all(
        Path(distances), Path(output), weights, csv, None, answers, sort, photos, allow_other_index
    )


def decide_all(
    distances: Path,
    output: Path,
    weights_path: AnyPath | None,
    csv: AnyPath | None,
    settings: DetectSettings | None,
    answers: AnswerSettings,
    sort: AnyPath | None,
    photos: AnyPath | None,
    allow_other_index: bool,
) -> Path:
    """Predict every photo of a distances file. With `settings`, objects are located too."""
    check_outputs([(output, stored_kind("predictions")), (csv, CSV)], [distances, weights_path])
    with Reader(distances, "distances") as reader:
        source = DistancesFile(reader)
        axes = source.axes
        if settings and not axes.keeps_points:
            raise NbnnError(f"{distances} has no distances per point. Build the index with --object CLASS.")
        if axes.objects and not settings:
            raise NbnnError(f"{distances} was measured against an index with --object. Use `nbnn detect`.")
        head, learned, inputs, history = _head_for(axes, reader, weights_path, allow_other_index)
        if weights_path is None and (axes.one_class or answers.withholds):
            raise NbnnError(
                f"Plain NBNN cannot say when a photo of {distances} should get no label. Give --weights, "
                "from `nbnn learn`."
            )
        if (answers.reject or answers.max_novelty is not None) and axes.poolings and not source.has_pooled:
            raise NbnnError(f"{distances} lacks the pooled tokens for --reject. Run `nbnn distances` again.")
        check_min_scores(settings or DetectSettings(), head, weights_path or "Plain NBNN")
        answers = checked_answers(answers, head, weights_path)
        if sort is not None:
            check_sorting(Path(sort), axes.classes)
        stored = (settings_of(settings) if settings else {}) | stored_answers(answers)
        # Shards of distances give shards of predictions, so all must name the same input: their job.
        inputs["distances"] = reader.header.job if reader.header.shard.total > 1 else reader.digest
        earlier = reader.header.history | history
        header = Header(
            kind_for(axes), stored, inputs, reader.header.folder, reader.header.shard, earlier=earlier
        )

        def predicted(row: int) -> Prediction:
            seen = bool(source.indexed[row]) or source.photos[row].digest in learned
            return answer(head, source.query(row), settings or DetectSettings(), answers, seen)

        with (
            single_threaded_blas(),
            writing(output, header) as writer,
            progress("Deciding", len(source.photos)) as bar,
        ):
            put_axes(writer, axes)
            put_head(writer, head)
            append_predictions(writer, axes, [])
            for rows in slices(range(len(source.photos)), _PHOTOS_PER_BATCH):
                append_predictions(writer, axes, [predicted(row) for row in rows])
                bar.update(len(rows))
    if csv is not None:
        write_prediction_csv(output, csv)
    if sort is not None:
        sort_photos(output, Path(sort), None if photos is None else Path(photos))
    return output


def _head_for(
    axes: Axes, distances: Reader, path: AnyPath | None, allow_other_index: bool
) -> tuple[Head, frozenset[str], dict[str, str], dict[str, Any]]:
    """The head, the digests of its training photos, its entry among the inputs, and its settings."""
    if path is None:
        if bare := [name for name in axes.objects if ReferenceSet(name) in axes.sets]:
            log.warning(
                f"Plain NBNN ignores the photos of {listed(bare)} with no annotation. Give --weights."
            )
        return plain_head(axes), frozenset(), {}, {}
    with Reader(Path(path), "weights", "model") as reader:
        if difference := read_axes(reader).difference(axes):
            raise NbnnError(
                f"{path} does not fit {distances.path}: it was learned for {difference[0]}, and "
                f"{distances.path} has {difference[1]}. Run `nbnn learn` on distances from the same index."
            )
        # A model is its own index, and may have been merged from the stages' one.
        own = *map(reader.header.inputs.get, ("index", "stages")), reader.stated_digest, reader.digest
        if distances.header.inputs["index"] not in own and not allow_other_index:
            raise NbnnError(
                f"{path} was learned on another index than the one that {distances.path} was measured "
                "against, and may label every photo wrongly. Run `nbnn learn` on distances from the same "
                "index, or give --allow-other-index."
            )
        learned = read_learned(reader)
        return learned.head, learned.record.digests, {"weights": reader.digest}, reader.header.history
