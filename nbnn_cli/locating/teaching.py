"""Learning a detector for one class.

The cover and the voter are learned once per fold, so that every photo is seen by a detector that never met it
or its label. Those sightings set the scores and the count, and give the estimate.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.detector import Detector, Voter
from nbnn_cli.learning.logistic import chance, fit_logistic
from nbnn_cli.locating.cover import CoverLessons
from nbnn_cli.locating.detector import Sighting, ranked, sighting
from nbnn_cli.locating.grids import Grid, pairwise_overlaps
from nbnn_cli.locating.proposals import proposals
from nbnn_cli.locating.votes import VoteLessons
from nbnn_cli.scoring.box_metrics import HIT

# Where the scores start from, and how firmly they stay there. For the order of the traits, see proposals.py.
_VOTED_QUALITY = np.array([0.25, 1.0, 8.0, 2.0, 2.0, 4.0])
_REGION_QUALITY = np.array([0.5, 1.0, 2.0, 0.0, 0.0, 0.0])
_QUALITY_RIDGE = 2.0
_NEAR_MISS = 0.05
"""A box counts as partly right within about this much of an overlap of one half."""
_PRESENCE = np.array([1.5, -1.0])
_PRESENCE_RIDGE = 1.0

_LEAST_QUALITIES = np.linspace(-3, 3, 25)
_USUAL_LEAST_QUALITY = 0.0
"""Straying from it by 1 must save a miscounted object, and straying by 2 must save four."""
_LEAST_REGION_QUALITY = -1.0
_FEWEST_FOR_VOTES = 2
_HEAD_START = 0.03
"""Few annotations can give poor votes. They are dropped if plain regions fit better by this much."""


def learned_detector(
    grids: Sequence[Grid], name: str, groups: NDArray[Any], folds: NDArray[Any], seed: int
) -> tuple[Detector, list[Sighting]]:
    """The detector, and what was seen in each photo while its fold was held out."""
    holders = np.array([grid.holds(name) for grid in grids])
    annotated = np.array([len(grid.boxes_of(name)) > 0 for grid in grids])
    covers = CoverLessons(grids, name, groups, seed)
    votes = VoteLessons(grids, name, seed) if annotated.sum() >= _FEWEST_FOR_VOTES else None

    def learned(teaching: NDArray[np.bool_]) -> tuple[NDArray[np.float64], Voter | None]:
        cover = covers.cover(teaching)
        return cover, votes.voter(teaching, cover) if votes else None

    held_out: dict[int, Sighting] = {}
    fair = np.zeros(len(grids), bool)  # Whether the other folds had the class at all.
    for fold in np.unique(folds):
        cover, voter = learned(folds != fold)
        fair[folds == fold] = holders[folds != fold].any()
        for row in np.flatnonzero(folds == fold).tolist():
            held_out[row] = sighting(grids[row], grids[row].tokens(), cover, voter)
    seen = [held_out[row] for row in range(len(grids))]

    cover, voter = learned(np.ones(len(grids), bool))
    truth = {row: grids[row].boxes_of(name) for row in np.flatnonzero(annotated & fair).tolist()}
    if voter:
        regions = [
            Sighting(each.odds, proposals(grid, each.odds)) for grid, each in zip(grids, seen, strict=True)
        ]
        if _fit(regions, truth, _REGION_QUALITY) > _fit(seen, truth, _VOTED_QUALITY) + _HEAD_START:
            seen, voter = regions, None
    checked = [(seen[row], true) for row, true in truth.items()]
    quality = _quality(checked, _VOTED_QUALITY if voter else _REGION_QUALITY)
    presence = _presence(np.array([each.strength for each in seen])[fair], holders[fair])
    least = _least_quality(checked, quality) if voter else _LEAST_REGION_QUALITY
    return Detector(cover, presence, quality, least, voter), seen


def _fit(seen: Sequence[Sighting], truth: Mapping[int, NDArray[Any]], quality: NDArray[np.float64]) -> float:
    """The mean overlap of the true boxes, given by photo, with as many of the best found ones."""
    fits = []
    for row, true in truth.items():
        found = np.array([each.box for _, each in ranked(seen[row].proposals, quality)[: len(true)]])
        fits += pairwise_overlaps(true, found).max(axis=1).tolist()
    return sum(fits) / max(len(fits), 1)


def _presence(strengths: NDArray[np.float64], holders: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Photos with and without the object weigh the same. It takes both kinds to learn anything."""
    if holders.all() or not holders.any():
        return _PRESENCE
    shares = 0.5 / np.where(holders, holders.mean(), 1 - holders.mean())
    weights = fit_logistic(strengths, holders, shares, _PRESENCE_RIDGE, _PRESENCE)
    # A falling slope only says that nothing was learned. Kept, it would flatter the estimate.
    return weights if weights[0] > 0 else np.array([1e-3, -1e-3 * strengths.mean()])


def _quality(checked: Sequence[tuple[Sighting, NDArray[Any]]], prior: NDArray[Any]) -> NDArray[np.float64]:
    if not checked:
        return prior
    traits = np.array([each.traits for seen, _ in checked for each in seen.proposals])
    fits = [
        pairwise_overlaps(np.array([each.box for each in seen.proposals]), true) for seen, true in checked
    ]
    right = chance((np.concatenate([each.max(axis=1) for each in fits]) - HIT) / _NEAR_MISS)
    return fit_logistic(traits, right, np.ones(len(right)), _QUALITY_RIDGE, prior)


def _least_quality(checked: Sequence[tuple[Sighting, NDArray[Any]]], quality: NDArray[np.float64]) -> float:
    """Where the counts are most nearly right. Many levels do about as well, so it is their weighted mean."""
    errors = (_LEAST_QUALITIES - _USUAL_LEAST_QUALITY) ** 2
    for seen, true in checked:
        further = np.array([odds for odds, _ in ranked(seen.proposals, quality)[1:]])
        errors += abs(1 + (further[:, None] >= _LEAST_QUALITIES).sum(axis=0) - len(true))
    return float(np.average(_LEAST_QUALITIES, weights=np.exp(errors.min() - errors)))
