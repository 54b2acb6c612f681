"""What --reject and --top add to the table of predictions, and what `predict` says of strangers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted
from nbnn_cli.core.novelty import USUAL_RATE
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.model.answers import threshold_of
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.head import read_head
from nbnn_cli.storage.predictions import answer_settings


def answer_columns(settings: AnswerSettings) -> list[str]:
    ranked = [f"{name}_{rank}" for rank in range(2, settings.top + 1) for name in ("label", "probability")]
    return ["novelty", *ranked] if settings.reject is not None else ranked


def answer_cells(prediction: Prediction, classes: Sequence[str], settings: AnswerSettings) -> list[Any]:
    cells: list[Any] = [] if settings.reject is None else [_rounded(prediction.novelty)]
    chances = prediction.probabilities
    for number in np.argsort(prediction.energies, kind="stable")[1 : settings.top]:
        label = classes[number] if prediction.measured else ""
        cells += [label, None if chances is None else _rounded(chances[number])]
    return cells


def report_strangers(predictions: Reader) -> None:
    """Say how many photos resemble no class, unless --reject was given."""
    novelty, settings = read_head(predictions).novelty, answer_settings(predictions)
    if novelty is None or settings.reject is not None:
        return
    values = predictions.array("predictions/novelty")
    threshold = threshold_of(settings, novelty) if settings.rejects else novelty.threshold(USUAL_RATE)
    if strangers := np.count_nonzero(values > threshold):
        advice = (
            "They have the status unknown, and no label. --reject 0 gives every photo the nearest class."
            if settings.rejects
            else f"About {USUAL_RATE:.0%} of known photos look that strange too. "
            f"--reject {USUAL_RATE} gives them no label."
        )
        rated = int(np.count_nonzero(~np.isnan(values)))
        log.info(f"{strangers:,} of {counted(rated, 'photo')} resemble no class. {advice}")


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 6)
