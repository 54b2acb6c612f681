"""The page about the predictions of a classifier or a detector."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.novelty import shortfall
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.reports.commands import Commands
from nbnn_cli.reports.exhibits import Exhibit, class_examples
from nbnn_cli.reports.galleries import DOUBTFUL_BELOW, Cell, Galleries
from nbnn_cli.reports.outlines import CROWD, TRUTH, Outline, class_pens
from nbnn_cli.reports.page import write_page
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import is_known

MOST_CONFUSIONS = 15
_MOST_CLASSES_IN_MATRIX = 150
_MOST_NAMES = 10_000
"""Photos without a picture are listed by name. The cells of the matrix share this many names."""


def write_predictions_page(
    path: Path,
    galleries: Galleries,
    exhibits: Mapping[int, Exhibit],
    model: TrainedModel | None,
    commands: Commands | None,
) -> Path:
    """`exhibits` are the photos that have a picture. `evaluate` has no `model`, and so no `commands`."""
    predictions, head, axes = galleries.predictions, galleries.head, galleries.head.axes
    rejecting = galleries.answers.rejects
    evaluation = Evaluation.of(predictions, axes, rejecting=rejecting) if any(galleries.truth) else None
    confusions = list(filter(galleries.is_mistake, galleries.cells))[:MOST_CONFUSIONS]
    has_matrix = evaluation is not None and len(evaluation.scores.classes) <= _MOST_CLASSES_IN_MATRIX
    opening = [cell for cell in galleries.cells if has_matrix or not cell.truth or cell in confusions]
    by_class: dict[tuple[str, bool], dict[Cell, list[int]]] = defaultdict(dict)
    for cell, rows in galleries.cells.items():
        by_class[cell.truth, galleries.is_mistake(cell)][cell] = rows
    nearest = {galleries.likeliest(row)[0][0] for row in galleries.strangers if row in exhibits}
    examples = class_examples(model, nearest) if model else {}
    return write_page(
        path,
        "predictions.html",
        predictions=predictions,
        axes=axes,
        galleries=galleries,
        exhibits=exhibits,
        training_examples=examples,
        outlines={row: _true_boxes(predictions[row]) + galleries.outlines[row] for row in exhibits},
        is_known=is_known,
        evaluation=evaluation,
        scores=evaluation.scores if evaluation else None,
        estimate=model.learned.record.estimate if model else None,
        commands=commands,
        warnings=page_warnings(galleries, exhibits, evaluation),
        has_matrix=has_matrix,
        confusions=confusions,
        cell_numbers={cell: number for number, cell in enumerate(opening)},
        cells_by_class=by_class,
        weight_table=head.weight_table(),
        doubtful_below=DOUBTFUL_BELOW,
        names_per_cell=int(np.clip(_MOST_NAMES // max(len(galleries.cells), 1), 3, 500)),
        pens=class_pens(axes).values(),
        true_pen=TRUTH,
    )


def _true_boxes(prediction: Prediction) -> list[Outline]:
    objects = prediction.photo.objects if prediction.windows else ()
    return [Outline(each.box, TRUTH) for each in objects] if len(objects) <= CROWD else []


def page_warnings(
    galleries: Galleries,
    exhibits: Mapping[int, Exhibit],
    evaluation: Evaluation | None,
) -> list[str]:
    warnings, answers, novelty = [], galleries.answers, galleries.head.novelty
    if evaluation and evaluation.training_note:
        warnings.append(evaluation.training_note)
    elif seen := sum(each.seen_in_training for each in galleries.predictions):
        warnings.append(
            f"These include {counted(seen, 'training photo')}. The model is less sure of new photos."
        )
    if evaluation and evaluation.unknown_classes and not answers.rejects:
        warnings.append(
            f"The model lacks {listed(evaluation.unknown_classes)}: those photos count as errors."
        )
    if novelty and answers.reject and (caveat := shortfall(novelty.independent, answers.reject)):
        warnings.append(caveat)
    if missing := sum(each.uri is None for each in exhibits.values()):
        warnings.append(
            f"Placeholders stand for {counted(missing, 'photo')} that had gone or changed when this page was "
            "made. If they have moved, give nbnn evaluate their folder with --photos DIR."
        )
    return warnings
