"""The CSV columns of --reject and --top, and the message about photos that resemble no class."""

import math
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
    return ["novelty", *ranked] if _lists_novelty(settings) else ranked


def answer_cells(prediction: Prediction, classes: Sequence[str], settings: AnswerSettings) -> list[Any]:
    cells: list[Any] = [_rounded(prediction.novelty)] if _lists_novelty(settings) else []
    chances = prediction.probabilities
    for number in np.argsort(prediction.energies, kind="stable")[1 : settings.top]:
        label = classes[number] if prediction.measured else ""
        cells += [label, None if chances is None else _rounded(chances[number])]
    return cells


def report_strangers(predictions: Reader) -> None:
    """Say how many photos lie above the threshold of novelty, and what that threshold is."""
    head, settings = read_head(predictions), answer_settings(predictions)
    if head.novelty is None:
        return
    threshold = threshold_of(settings if settings.rejects else AnswerSettings(USUAL_RATE), head.novelty)
    values = predictions.array("predictions/novelty")
    above, rated = int(np.count_nonzero(values > threshold)), int(np.count_nonzero(~np.isnan(values)))
    if threshold == math.inf or not (above or _lists_novelty(settings)):
        return
    if _lists_novelty(settings):
        advice = "They have the status unknown. " * bool(above) + "--max-novelty sets another threshold."
    elif settings.rejects:
        advice = "They have the status unknown, and no label. --reject 0 gives every photo the nearest class."
    else:
        advice = (
            f"About {USUAL_RATE:.0%} of known photos look that strange too. --reject {USUAL_RATE} "
            "gives them no label."
        )
    verdict = "were flagged" if head.axes.one_class else "resemble no class"
    log.info(
        f"{above:,} of {counted(rated, 'photo')} {verdict}, at a threshold of novelty of {threshold:.2f}."
        + f" {advice}" * bool(above or head.axes.one_class)
    )


def _lists_novelty(settings: AnswerSettings) -> bool:
    return settings.reject is not None or settings.lists_novelty


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 6)
