"""How well novelty tells strangers from photos of the model's classes, and flaws from their surroundings."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.predictions import UNKNOWN, Prediction

NOVELTY_KEYS = ("novelty_auroc", "false_reject_rate", "false_accept_rate")


def novelty_scores(labelled: Sequence[Prediction], axes: Axes, rejecting: bool) -> dict[str, Any]:
    """The keys of `evaluate --json`, over the photos that have a novelty. None where one cannot be had."""
    rated = [each for each in labelled if each.novelty is not None]
    if not rated:
        return {}
    strange = np.array([axes.class_of(each.photo.label) not in axes.classes for each in rated])
    rejected = np.array([each.status == UNKNOWN for each in rated])
    scores = {
        "novelty_auroc": _auroc(strange, np.array([each.novelty for each in rated])),
        "false_reject_rate": float(rejected[~strange].mean()) if rejecting and not strange.all() else None,
        "false_accept_rate": float(1 - rejected[strange].mean()) if rejecting and strange.any() else None,
    }
    return scores | ({"pixel_auroc": _pixel_auroc(rated, strange.tolist())} if axes.one_class else {})


def _pixel_auroc(predictions: Sequence[Prediction], strange: Sequence[bool]) -> float | None:
    """Over all pixels of the good photos, and of the flawed ones that have a mask.

    A pixel has the novelty of its cell in the map, so each cell stands for its flawed and its sound pixels.
    """
    novelties, flawed, sound = [], [], []
    for each, is_flawed in zip(predictions, strange, strict=True):
        truth = each.photo.true_pixels() if is_flawed else np.zeros((1, 1), bool)
        if truth is not None and (cells := each.novelty_map) is not None:
            shares = cv2.resize(truth.astype(np.float32), cells.shape, interpolation=cv2.INTER_AREA).ravel()
            novelties.append(cells.ravel())
            flawed.append(shares * each.photo.width * each.photo.height)
            sound.append((1 - shares).clip(0) * each.photo.width * each.photo.height)
    if not any(each.any() for each in flawed):
        return None
    levels, level = np.unique(np.concatenate(novelties), return_inverse=True)  # Float16 has few.
    weights = np.concatenate([np.bincount(level, np.concatenate(side)) for side in (flawed, sound)])
    return _auroc(np.repeat([True, False], len(levels)), np.tile(levels.astype(float), 2), weights)


def _auroc(positive: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    if np.all(positive) or not np.any(positive):
        return None
    from sklearn.metrics import roc_auc_score  # Slow to import.

    return float(roc_auc_score(positive, scores, sample_weight=weights))
