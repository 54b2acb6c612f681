"""Novelty detection metrics: AUROC per photo and per pixel, and the error rates of rejection."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.predictions import UNKNOWN, Prediction

NOVELTY_KEYS = ("novelty_auroc", "false_reject_rate", "false_accept_rate")


def novelty_scores(labelled: Sequence[Prediction], axes: Axes, rejecting: bool) -> dict[str, Any]:
    """Score how well novelty separates photos of unknown classes from those of the model's classes.

    Returns the keys of `evaluate --json`, with None for a metric that is undefined. Photos without a novelty
    score are ignored.
    """
    rated = [each for each in labelled if each.novelty is not None]
    if not rated:
        return {}
    novel = np.array([axes.class_of(each.photo.label) not in axes.classes for each in rated])
    rejected = np.array([each.status == UNKNOWN for each in rated])
    scores = {
        "novelty_auroc": _auroc(novel, np.array([each.novelty for each in rated])),
        "false_reject_rate": float(rejected[~novel].mean()) if rejecting and not novel.all() else None,
        "false_accept_rate": float(1 - rejected[novel].mean()) if rejecting and novel.any() else None,
    }
    return scores | ({"pixel_auroc": _pixel_auroc(rated, novel.tolist())} if axes.one_class else {})


def _pixel_auroc(predictions: Sequence[Prediction], novel: Sequence[bool]) -> float | None:
    """The AUROC over all pixels of the good photos, and of the defective photos that have a true mask.

    All pixels in one cell of the novelty map share its score. So each cell is entered as one positive and one
    negative sample, weighted by its numbers of defective and normal pixels.
    """
    novelties, defective, normal = [], [], []
    for each, is_novel in zip(predictions, novel, strict=True):
        truth = each.photo.true_pixels() if is_novel else np.zeros((1, 1), bool)
        if truth is not None and (cells := each.novelty_map) is not None:
            shares = cv2.resize(truth.astype(np.float32), cells.shape, interpolation=cv2.INTER_AREA).ravel()
            novelties.append(cells.ravel())
            defective.append(shares * each.photo.width * each.photo.height)
            normal.append((1 - shares).clip(0) * each.photo.width * each.photo.height)
    if not any(each.any() for each in defective):
        return None
    # Merge equal scores, of which float16 has many.
    levels, level = np.unique(np.concatenate(novelties), return_inverse=True)
    weights = np.concatenate([np.bincount(level, np.concatenate(side)) for side in (defective, normal)])
    return _auroc(np.repeat([True, False], len(levels)), np.tile(levels.astype(float), 2), weights)


def _auroc(positive: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    if np.all(positive) or not np.any(positive):
        return None
    from sklearn.metrics import roc_auc_score  # Slow to import.

    return float(roc_auc_score(positive, scores, sample_weight=weights))
