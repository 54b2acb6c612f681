"""The page about predictions or detections."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.novelty import shortfall
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.reports import heat
from nbnn_cli.reports.exhibits import Exhibit
from nbnn_cli.reports.galleries import GALLERY_SIZE, Galleries
from nbnn_cli.reports.outlines import CROWD, TRUTH, Outline, class_pens
from nbnn_cli.reports.page import write_page
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import is_known
from nbnn_cli.scoring.metrics import Scores, wilson_interval

_MOST_NAMES = 10_000
"""Photos without a picture are listed by name. The matrix's cells share this many."""
_MOST_CLASSES_IN_MATRIX = 150
_MOST_CONFUSIONS = 15


def write_predictions_page(
    path: Path,
    galleries: Galleries,
    exhibits: Mapping[int, Exhibit],
    estimate: Mapping[str, Any] | None = None,
) -> Path:
    """`exhibits` are the photos that have a picture, and `estimate` the scores expected at training."""
    predictions, head, axes = galleries.predictions, galleries.head, galleries.head.axes
    evaluation = (
        Evaluation.of(predictions, axes, rejecting=galleries.rejecting) if any(galleries.truth) else None
    )
    confusions = [cell for cell in galleries.cells if cell[0] not in ("", cell[1])][:_MOST_CONFUSIONS]
    has_matrix = evaluation is not None and len(evaluation.scores.classes) <= _MOST_CLASSES_IN_MATRIX
    cells = [cell for cell in galleries.cells if has_matrix or cell[0] in ("", cell[1]) or cell in confusions]
    return write_page(
        path,
        "predictions.html",
        predictions=predictions,
        axes=axes,
        wording=head.wording,
        galleries=galleries,
        exhibits=exhibits,
        explained=sum(each.explanation is not None for each in exhibits.values()),
        outlines={row: _true_boxes(predictions[row]) + galleries.outlines[row] for row in exhibits},
        is_known=is_known,
        evaluation=evaluation,
        mean_interval=mean_class_interval(evaluation.scores) if evaluation else None,
        estimate=estimate,
        counts=evaluation.scores.counts if evaluation else {},
        warnings=page_warnings(galleries, exhibits, evaluation),
        has_matrix=has_matrix,
        confusions=confusions,
        cell_numbers={cell: number for number, cell in enumerate(cells)},
        weight_table=head.weight_table(),
        gallery_size=GALLERY_SIZE,
        names_per_cell=int(np.clip(_MOST_NAMES // max(len(cells), 1), 3, 500)),
        pens=class_pens(axes).values(),
        true_pen=TRUTH,
        heat=heat,
        counted=counted,
        interval=evaluation.scores.interval if evaluation else wilson_interval,
    )


def _true_boxes(prediction: Prediction) -> list[Outline]:
    objects = prediction.photo.objects if prediction.windows else ()
    return [Outline(each.box, TRUTH) for each in objects] if len(objects) <= CROWD else []


def mean_class_interval(scores: Scores) -> tuple[float, float]:
    """The 95% interval of the mean rate: the classes' Wilson margins, added as independent errors are."""
    rates = np.array(list(scores.per_class.values()))
    margins = np.array([scores.interval(*each) for each in scores.counts.values()]) - rates[:, None]
    below, above = np.linalg.norm(margins, axis=0) / len(rates)
    return max(0.0, rates.mean() - below), min(1.0, rates.mean() + above)


def page_warnings(
    galleries: Galleries,
    exhibits: Mapping[int, Exhibit],
    evaluation: Evaluation | None,
) -> list[str]:
    warnings = []
    if evaluation and evaluation.training_note:
        warnings.append(evaluation.training_note)
    elif seen := sum(each.seen_in_training for each in galleries.predictions):
        warnings.append(f"{counted(seen, 'photo')} served in training. The model is less sure of new photos.")
    if evaluation and evaluation.unknown_classes and not galleries.rejecting:
        warnings.append(
            f"The model lacks {listed(evaluation.unknown_classes)}: those photos count as errors."
        )
    novelty, rate = galleries.head.novelty, galleries.rate if galleries.rejecting else None
    if novelty and rate and (caveat := shortfall(novelty.independent, rate)):
        warnings.append(caveat)
    if missing := sum(each.uri is None for each in exhibits.values()):
        warnings.append(
            f"Placeholders stand for {counted(missing, 'photo')} that had gone or changed when this page was "
            "made. If they have moved, give nbnn evaluate their folder with --photos DIR."
        )
    return warnings
