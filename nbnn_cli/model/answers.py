"""Knowing when not to answer: each photo's novelty, and the labels that are withheld."""

import math
from collections.abc import Sequence
from dataclasses import replace

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.novelty import USUAL_RATE, Novelty, photos_needed
from nbnn_cli.core.predictions import UNKNOWN, UNSURE, Prediction
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.novelty import novelty_of
from nbnn_cli.locating.flaws import novelty_map, patch_novelty
from nbnn_cli.runtime.progress import log


def settled(settings: AnswerSettings, axes: Axes, weights: Weights, name: object) -> AnswerSettings:
    """The settings as they apply to these weights, which `name` has. What they cannot do is refused."""
    if axes.one_class and settings.reject is None:
        settings = replace(settings, reject=USUAL_RATE)
    if settings.min_probability is not None and weights.temperature is None:
        cause = "has one class" if axes.one_class else "was not calibrated"
        raise NbnnError(
            f"{name} {cause}, so it gives no probabilities for --min-probability. Use --reject instead."
        )
    if settings.reject is not None:
        if weights.novelty is None:
            raise NbnnError(
                f"{name} has format version 1, and cannot tell strangers. For a model, run `nbnn update "
                "MODEL -o MODEL`, which needs no photos. For weights, run `nbnn learn` again."
            )
        if caveat := shortfall(weights.novelty.independent, settings.reject):
            log.warning(caveat)
    return replace(settings, top=min(settings.top, len(axes.classes)))


def shortfall(independent: float, rate: float) -> str:
    """What to tell the user if so many held-out photos cannot promise the rate. Empty if they can."""
    if rate in (0, 1) or independent >= photos_needed(rate) - 1e-6:
        return ""
    outcome = "so its threshold is a guess" if independent >= 1.5 else "so nothing is rejected"
    return (
        f"Too few photos to promise that {100 * rate:g}% of known photos are rejected. That takes "
        f"{math.ceil(photos_needed(rate) - 1e-6):,} held-out photos that are no copies of each other, and "
        f"the model has {math.floor(independent + 1e-6):,}, {outcome}. Train on more."
    )


def with_novelty(
    prediction: Prediction, measurement: Measurement, axes: Axes, novelty: Novelty | None
) -> Prediction:
    if novelty is None or (novelty.tokens and measurement.pooled is None):  # Distances of format version 1.
        return prediction
    where = None
    if axes.one_class:
        where = novelty_map(patch_novelty(measurement, axes, novelty), prediction.photo)
    return replace(prediction, novelty=novelty_of(measurement, axes, novelty), novelty_map=where)


def answered(
    predictions: Sequence[Prediction], weights: Weights, settings: AnswerSettings
) -> list[Prediction]:
    """The predictions, of which those that are too strange or too unsure lose their label and objects."""
    threshold = math.inf
    if settings.reject is not None and weights.novelty:
        threshold = weights.novelty.threshold(settings.reject)
    return [_answered(each, threshold, settings.min_probability or 0) for each in predictions]


def _answered(prediction: Prediction, threshold: float, least_probability: float) -> Prediction:
    status = prediction.status
    if prediction.probability is not None and prediction.probability < least_probability:
        status = UNSURE
    if prediction.novelty is not None and prediction.novelty > threshold:
        status = UNKNOWN
    if status == prediction.status:
        return prediction
    return replace(prediction, photo=replace(prediction.photo, status=status), label="", boxes=(), objects=())
