"""What --reject and --top add to the table of predictions, and what `predict` says of strangers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted
from nbnn_cli.core.novelty import USUAL_RATE
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.novelty import read_novelty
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
    """Say how many photos got a label although they resemble no class."""
    novelty = read_novelty(predictions)
    if novelty is None or answer_settings(predictions).reject is not None:
        return
    values, threshold = predictions.array("predictions/novelty"), novelty.threshold(USUAL_RATE)
    if np.isfinite(threshold) and (rated := int(np.count_nonzero(~np.isnan(values)))):
        strangers = np.count_nonzero(values > threshold)
        advice = (
            f" About {USUAL_RATE:.0%} of known photos look that strange too. "
            f"--reject {USUAL_RATE} gives them no label."
        )
        log.info(
            f"{strangers:,} of {counted(rated, 'photo')} resemble no class.{advice if strangers else ''}"
        )


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 6)
