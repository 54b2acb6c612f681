"""`nbnn evaluate`: predictions against their photos' labels."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import UNREADABLE
from nbnn_cli.core.predictions import UNKNOWN
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.reports.mask_scores import score_masks
from nbnn_cli.runtime.file_kinds import HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, check_outputs, write_json
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.evaluation import Evaluation, scored_rows
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import KINDS, answer_settings, read_predictions


def evaluate(
    predictions: AnyPath,
    *,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
    photos: AnyPath | None = None,
) -> dict[str, Any]:
    """Score predictions or detections against their photos' true labels, as `nbnn evaluate` does.

    Args:
        predictions: A file from `predict`, `classify` or `detect`.
        json: A file to write the scores to.
        report: An HTML page to write.
        photos: The folder of the photos, if it has moved. Masks and the report's pictures need them.

    Returns:
        The scores, with the keys that docs/formats.md lists.

    Example:
        >>> evaluate("predictions.h5")["accuracy"]
    """
    check_outputs([(json, JSON), (report, HTML)], [predictions])
    with Reader(Path(predictions), *KINDS) as reader:
        if reader.header.shard.total > 1:
            log.warning(
                f"These are the scores of shard {reader.header.shard} alone. `nbnn merge` joins shards."
            )
        axes, predicted = read_axes(reader), list(read_predictions(reader))
        masks = score_masks(predicted, reader, None if photos is None else Path(photos))
        answers = answer_settings(reader)
    if not any(each.photo.label for each in predicted):
        raise NbnnError(
            f"{predictions} has no true labels to score against. Give photos in class folders, and to "
            "`nbnn predict` also --labels folders."
        )
    evaluation = Evaluation.of(predicted, axes, masks, answers.rejects)
    scores = evaluation.as_json()
    if evaluation.training_note:
        log.warning(evaluation.training_note)
    # For a model of one class, flagging a good part is a prediction. `false_reject_rate` counts those.
    scored = [predicted[row] for row in scored_rows(predicted)]
    lost = sum(each.status == UNKNOWN and axes.class_of(each.photo.label) in axes.classes for each in scored)
    _warn(scores, answers, scores["no_prediction"] - lost * axes.one_class)
    objects = (
        each.photo for each in predicted if each.photo.label in axes.objects and each.status != UNREADABLE
    )
    if bare := [photo.path for photo in objects if not photo.objects_of(photo.label)]:
        log.warning(
            f"CorLoc leaves out {counted(len(bare), 'object photo')} with no annotation: {listed(bare, 3)}."
        )
    history = reader.header.history
    seeds = [history.get(step, {}).get("seed") for step in ("learn", "index", "training")]
    scores |= {"seed": next(filter(None, seeds), 0 if 0 in seeds else None), "settings": history}
    if json is not None:
        write_json(Path(json), scores)
    if report is not None:
        from nbnn_cli.reports.prediction_report import write_report

        write_report(Path(predictions), Path(report), photos=None if photos is None else Path(photos))
    return scores


def evaluate_several(files: Sequence[Path], json: Path | None, photos: Path | None) -> list[dict[str, Any]]:
    """The scores of each file, with its path under the key `file`."""
    check_outputs([(json, JSON)], files)
    results = []
    for file in files:
        log.info(f"Scoring {file}")  # It says which file a warning is about.
        results.append({"file": str(file)} | evaluate(file, photos=photos))
    if json is not None:
        write_json(json, results)
    return results


def _warn(scores: dict[str, Any], answers: AnswerSettings, unanswered: int) -> None:
    if unanswered:
        log.warning(f"Counted {counted(unanswered, 'photo')} with no prediction as errors.")
    if scores["unknown_classes"] and answers.reject is None and not answers.lists_novelty:
        log.warning(
            f"The model lacks {listed(scores['unknown_classes'])}: those photos count as errors, unless they "
            "got the status unknown. --reject sets how readily they do."
        )
    if scores["unlabelled"]:
        log.warning(f"Left out {counted(scores['unlabelled'], 'photo')} with no true label.")
