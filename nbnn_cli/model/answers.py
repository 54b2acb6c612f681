"""From a head's decision to the answer that a user gets: the step behind `classify`, `detect` and `predict`.

If a photo's novelty is too high or its probability too low, its label and its objects are withheld.
"""

import math
from dataclasses import replace

import numpy as np

from nbnn_cli.core.errors import NbnnError, suggestion
from nbnn_cli.core.novelty import NoveltyScale, shortfall
from nbnn_cli.core.photos import OK
from nbnn_cli.core.predictions import NO_WINDOW, UNKNOWN, UNSURE, Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings
from nbnn_cli.heads.base import Head, Query
from nbnn_cli.runtime.progress import log


def answer(
    head: Head, query: Query, settings: DetectSettings, answers: AnswerSettings, seen: bool
) -> Prediction:
    """Predict one photo. `answers` must come from `checked_answers`. `seen` marks a training photo."""
    if query.photo.status == OK:
        prediction = head.predict(query, settings)
    else:
        windows = (NO_WINDOW,) * len(head.axes.objects)
        prediction = Prediction(query.photo, "", None, np.zeros(len(head.axes.classes)), windows=windows)
    return withheld(
        replace(prediction, seen_in_training=seen, counted_classes=head.counted_classes), head, answers
    )


def withheld(prediction: Prediction, head: Head, answers: AnswerSettings) -> Prediction:
    """The prediction, without its label if the settings call it "unknown" or "unsure"."""
    status, threshold = prediction.status, threshold_of(answers, head.novelty)
    if prediction.probability is not None and prediction.probability < (answers.min_probability or 0):
        status = UNSURE
    if prediction.novelty is not None and prediction.novelty > threshold:
        status = UNKNOWN
    if status != prediction.status:
        prediction = replace(
            prediction, photo=replace(prediction.photo, status=status), label="", boxes=(), objects=()
        )
    return replace(prediction, max_novelty=threshold)


def threshold_of(answers: AnswerSettings, novelty: NoveltyScale | None) -> float:
    """The novelty above which a photo gets no label."""
    if answers.max_novelty is not None:
        return answers.max_novelty
    return math.inf if novelty is None or answers.reject is None else novelty.threshold(answers.reject)


def check_min_scores(settings: DetectSettings, head: Head, name: object) -> None:
    """Refuse a --min-score that the head cannot apply. `name` is the model's name in messages."""
    if settings.min_scores and not head.min_scores:
        way_out = "--reject" if head.temperature is None else "--min-probability"
        raise NbnnError(f"{name} gives no scores from 0 to 1 for --min-score. Use {way_out} instead.")
    for label in sorted(settings.min_scores.keys() - {"", *head.min_scores}):
        raise NbnnError(f"{name} finds no {label!r} for --min-score. {suggestion(label, head.min_scores)}")


def checked_answers(
    answers: AnswerSettings, head: Head, name: object, new_photos: bool = False
) -> AnswerSettings:
    """Fill in the head's defaults, and refuse settings that it cannot apply. `name` is for messages.

    `new_photos` rejects clear outliers by default. `predict` sets it, while the stages assume a closed set.
    """
    if answers.min_probability is not None and head.temperature is None:
        cause = "has one class" if len(head.axes.classes) == 1 else "was not calibrated"
        raise NbnnError(
            f"{name} {cause}, so it gives no probabilities for --min-probability. Use --reject instead."
        )
    answers = answers if answers.rejects else head.usual_answers(answers)
    answers = replace(answers, lists_novelty=answers.max_novelty is not None)
    if head.novelty is None:
        if answers.reject or answers.max_novelty is not None:
            raise NbnnError(
                f"{name} has not learned to tell strangers. For a model, run `nbnn update MODEL -o MODEL`, "
                "which needs no photos. For weights, run `nbnn learn` again."
            )
    elif answers.reject is not None:
        if caveat := shortfall(head.novelty.independent, answers.reject):
            log.warning(caveat)
    elif new_photos and not answers.rejects and (threshold := head.clear_threshold()) < math.inf:
        answers = replace(answers, max_novelty=threshold)
    return replace(answers, top=min(answers.top, len(head.axes.classes)))
