"""Learning a detector for one class.

The foreground classifier and the voter are fitted once per fold, so that every photo is scanned by a detector
that has not seen it. Those held-out scans calibrate the scores and the count, and give the estimate.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.heads.objects.candidates import candidates
from nbnn_cli.heads.objects.detector import Detector, Scan, ranked, scan
from nbnn_cli.heads.objects.foreground import ForegroundSamples
from nbnn_cli.heads.objects.grids import Grid, pairwise_overlaps
from nbnn_cli.heads.objects.votes import Voter, VoteSamples
from nbnn_cli.learning.logistic import chance, fit_logistic
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.box_metrics import HIT

# The priors of the regression for a candidate's quality: a slope per trait, and the intercept. With few
# annotations the fit stays near them. They were chosen on the tuning photos.
_VOTED_QUALITY = np.array(
    [*{"size": 0.25, "share": 1, "sureness": 8, "fit": 2, "agreement": 2}.values(), 4.0]
)
_REGION_QUALITY = np.array(
    [*{"size": 0.5, "share": 1, "sureness": 2, "fit": 0, "agreement": 0}.values(), 0.0]
)
_QUALITY_RIDGE = 2.0
_NEAR_MISS = 0.05
"""A box counts as partly right within about this much of an overlap of one half."""
_PRESENCE = np.array([1.5, -1.0])
"""The prior of the regression for presence: its slope on `Scan.strength`, and its intercept."""
_PRESENCE_RIDGE = 1.0

_LEAST_QUALITIES = np.linspace(-3, 3, 25)
_USUAL_LEAST_QUALITY = 0.0
"""Straying from it by 1 must save a miscounted object, and straying by 2 must save four."""
_LEAST_REGION_QUALITY = -1.0
_FEWEST_FOR_VOTES = 2
_HEAD_START = 0.03
"""Few annotations can give poor votes. They are dropped if plain regions fit better by this much."""
_LEAST_SEPARATION = 0.75
"""The share of held-out pairs, a photo with the object and one without, that must be in the right order."""


def fit_detector(
    grids: Sequence[Grid], name: str, groups: NDArray[Any], folds: NDArray[Any], seed: int
) -> tuple[Detector, list[Scan]]:
    """The detector, and what was seen in each photo while its fold was held out."""
    holders = np.array([grid.holds(name) for grid in grids])
    annotated = np.array([len(grid.boxes_of(name)) > 0 for grid in grids])
    patches = ForegroundSamples(grids, name, groups, seed)
    votes = VoteSamples(grids, name, seed) if annotated.sum() >= _FEWEST_FOR_VOTES else None

    def learned(training: NDArray[np.bool_]) -> tuple[NDArray[np.float64], Voter | None]:
        foreground = patches.fit(training)
        return foreground, votes.fit(training, foreground) if votes else None

    held_out: dict[int, Scan] = {}
    fair = np.zeros(len(grids), bool)  # Whether the other folds had the class at all.
    for fold in np.unique(folds):
        foreground, voter = learned(folds != fold)
        fair[folds == fold] = holders[folds != fold].any()
        for row in np.flatnonzero(folds == fold).tolist():
            held_out[row] = scan(grids[row], grids[row].tokens(), foreground, voter)
    seen = [held_out[row] for row in range(len(grids))]

    foreground, voter = learned(np.ones(len(grids), bool))
    truth = {
        row: grids[row].boxes_of(name)
        for row in np.flatnonzero(annotated & fair).tolist()
        if not grids[row].photo.partial
    }
    if voter:
        regions = [
            Scan(each.odds, candidates(grid, each.odds)) for grid, each in zip(grids, seen, strict=True)
        ]
        if _fit(regions, truth, _REGION_QUALITY) > _fit(seen, truth, _VOTED_QUALITY) + _HEAD_START:
            seen, voter = regions, None
    checked = [(seen[row], true) for row, true in truth.items()]
    quality = _quality(checked, _VOTED_QUALITY if voter else _REGION_QUALITY)
    presence = _presence(np.array([each.strength for each in seen])[fair], holders[fair])
    least = _least_quality(checked, quality) if voter else _LEAST_REGION_QUALITY
    return Detector(foreground, presence, quality, least, voter), seen


def _fit(seen: Sequence[Scan], truth: Mapping[int, NDArray[Any]], quality: NDArray[np.float64]) -> float:
    """The mean overlap of the true boxes, given by photo, with as many of the best found ones."""
    fits = []
    for row, true in truth.items():
        found = np.array([each.box for _, each in ranked(seen[row].candidates, quality)[: len(true)]])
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


def _quality(checked: Sequence[tuple[Scan, NDArray[Any]]], prior: NDArray[Any]) -> NDArray[np.float64]:
    if not checked:
        return prior
    traits = np.array([each.traits for seen, _ in checked for each in seen.candidates])
    fits = [
        pairwise_overlaps(np.array([each.box for each in seen.candidates]), true) for seen, true in checked
    ]
    right = chance((np.concatenate([each.max(axis=1) for each in fits]) - HIT) / _NEAR_MISS)
    return fit_logistic(traits, right, np.ones(len(right)), _QUALITY_RIDGE, prior)


def _least_quality(checked: Sequence[tuple[Scan, NDArray[Any]]], quality: NDArray[np.float64]) -> float:
    """Where the counts are most nearly right. Many levels do about as well, so it is their weighted mean."""
    errors = (_LEAST_QUALITIES - _USUAL_LEAST_QUALITY) ** 2
    for seen, true in checked:
        further = np.array([odds for odds, _ in ranked(seen.candidates, quality)[1:]])
        errors += abs(1 + (further[:, None] >= _LEAST_QUALITIES).sum(axis=0) - len(true))
    return float(np.average(_LEAST_QUALITIES, weights=np.exp(errors.min() - errors)))


def check_single_photos(names: Sequence[str], grids: Sequence[Grid], source: object) -> None:
    """Refuse or warn of these classes, which have at most one photo, or only copies of one."""
    if absent := [name for name in names if not any(grid.holds(name) for grid in grids)]:
        raise NbnnError(f"{source} has no photo of {listed(absent)}. Measure photos of every object class.")
    if bare := [name for name in names if not any(len(grid.boxes_of(name)) for grid in grids)]:
        raise NbnnError(
            f"{source} has only one photo of {listed(bare)}, or copies of one. An object is found as what "
            "its photos have in common, so give at least two, and better ten, or annotate it."
        )
    if names:
        log.warning(
            f"There is only one photo of {listed(names)}, or copies of one. It will be found poorly, and the "
            "estimate leaves it out. Add more photos."
        )


def check_separation(name: str, held_out: Sequence[Scan], grids: Sequence[Grid]) -> None:
    """Warn if the held-out scans do not tell the photos with the object from those without it."""
    holders = np.array([grid.holds(name) for grid in grids])
    if holders.all():
        annotated = any(len(grid.boxes_of(name)) for grid in grids)
        guess = (
            "" if annotated else "It takes for the object whatever the photos share away from their borders. "
        )
        log.warning(
            f"Every photo shows {name}, so the model cannot learn what else to ignore. {guess}"
            "It may box similar things, and the estimate cannot show that. Add photos without it."
        )
        return
    strengths = np.concatenate([each.strength for each in held_out])
    if (1 + np.sign(strengths[holders, None] - strengths[~holders]).mean()) / 2 < _LEAST_SEPARATION:
        log.warning(
            f"Nothing sets the photos of {name} apart from the others: held out, they were told apart little "
            "better than by chance. Its boxes will mean little. Check the labels, add photos, or annotate."
        )
