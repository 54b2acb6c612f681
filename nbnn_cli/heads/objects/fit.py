"""Learning a detector for one class.

It is fitted once per fold, so that every photo is scanned by a detector that has not seen it. Those held-out
scans calibrate the scores and set the threshold. For the estimate, each fold is counted at the threshold that
the other folds give. With fewer than two photos that are marked in full, the marks set it (answers.py).
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.predictions import Detection
from nbnn_cli.heads.objects.answers import answered_threshold
from nbnn_cli.heads.objects.centres import CentreSamples
from nbnn_cli.heads.objects.detector import Detector, Scan, regions
from nbnn_cli.heads.objects.extents import with_grown_points
from nbnn_cli.heads.objects.foreground import ForegroundSamples, foreground_odds
from nbnn_cli.heads.objects.grids import Candidates, Grid
from nbnn_cli.heads.objects.groups import GroupDetector, GroupScan
from nbnn_cli.learning.logistic import chance, fit_logistic, odds_of
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.box_metrics import IGNORED, PhotoBoxes, ap50, matches
from nbnn_cli.scoring.localisation import is_known, photo_boxes

# All these were chosen on the tuning photos.
_FEWEST_MARKS = 6
"""With fewer, and photos of the class that have none, more is learned from what those have in common."""
_HEAD_START = 0.15
"""Masks teach regions, whose areas are better, unless centres have a held-out AP50 that is higher by this."""
_WIDENING = 0.2
"""Added to the log-odds of regions, since tracing their outlines takes a little from their area."""
_HELD_OUT_SHARE = 0.6
"""The default threshold, as a share of the median strength of the objects while they were held out."""
_DEFAULT_WEIGHT = 3
"""Against the threshold that makes the held-out count right, the default weighs as much as so many
objects."""
_LEAST_THRESHOLD = 0.03
_SCORING, _SCORING_RIDGE = np.array([4.0, 0.0]), 1.0
"""The prior of the scores: the slope on strength / threshold − 1, and the intercept."""
_LOOKALIKE = 0.5
"""A background photo seems to hold the object if a candidate has this share of the objects' median
strength."""

# For classes without annotations.
_GROUP_QUALITY = np.array([*{"size": 0.5, "share": 1, "sureness": 2, "fit": 0, "agreement": 0}.values(), 0.0])
_LEAST_GROUP_QUALITY = -1.0
_PRESENCE, _PRESENCE_RIDGE = np.array([1.5, -1.0]), 1.0
"""The prior of the regression for presence: its slope on `GroupScan.strength`, and its intercept."""
_LEAST_SEPARATION = 0.75
"""The share of held-out pairs, a photo with the object and one without, that must be in the right order."""

AnyDetector = Detector | GroupDetector


class Fitted(NamedTuple):
    detector: AnyDetector
    held_out: list[tuple[AnyDetector, Any]]
    """For each photo: how to score a scan, and its scan by a detector that has not seen it. A partly
    annotated photo may have none."""
    is_fair: bool
    """False if the class has too few photos to hold any out."""


class _Checked(NamedTuple):
    """The candidates in one photo, against its marks."""

    boxes: PhotoBoxes
    """Their scores are strengths."""
    hits: NDArray[np.bool_]
    complete: bool
    """Whether the photo's count is known."""

    @classmethod
    def of(cls, grid: Grid, name: str, found: Candidates) -> "_Checked":
        pairs = zip(found.strengths.tolist(), grid.in_pixels(found.boxes), strict=True)
        boxes = photo_boxes(grid.photo, name, [Detection(strength, *box) for strength, box in pairs])
        matched = matches(boxes, by_centre=True)
        kept = [each for each, number in zip(boxes.found, matched, strict=True) if number != IGNORED]
        return cls(boxes._replace(found=kept), matched[matched != IGNORED] >= 0, is_known(grid.photo, name))

    @property
    def strengths(self) -> NDArray[np.float64]:
        return np.array([each.score for each in self.boxes.found], float)


def fit_detector(
    grids: Sequence[Grid], name: str, groups: NDArray[Any], folds: NDArray[Any], seed: int, source: object
) -> Fitted:
    """`groups` and `folds` have a number per photo. `source` is where the photos are from, for messages."""
    holders, marks = np.array([(grid.holds(name), len(grid.boxes_of(name))) for grid in grids]).T
    holders, grown = holders > 0, with_grown_points(grids, name)
    patches = ForegroundSamples(grown, name, groups, seed)
    from_marks = marks.any() and (marks.sum() >= _FEWEST_MARKS or marks[holders].all())
    is_fair = len(set(groups[marks > 0 if from_marks else holders])) > 1
    if not holders.any():
        raise NbnnError(f"{source} has no photo of {name}. Measure photos of every object class.")
    if not (is_fair or marks.any()):
        raise NbnnError(
            f"{source} has only one photo of {name}, or copies of one. An object is found as what its photos "
            "have in common, so give at least two, and better ten, or annotate it."
        )
    if not is_fair and not all(grid.photo.partial for grid in grids):
        log.warning(
            f"There is only one photo of {name} to learn from, or copies of one. The threshold is a default, "
            "and the estimate leaves the class out. Annotate more photos."
        )
    outlined = all(each.mask for grid in grids for each in grid.photo.objects_of(name))
    is_counted = (marks > 0) & np.array([not grid.photo.partial for grid in grids])
    if from_marks and (outlined or len(set(folds[is_counted])) > 1):
        return _from_marks(grown, name, patches, folds, seed, is_fair)
    if from_marks:
        return _from_few_marks(grids, name, patches, folds, seed, is_fair)
    return _from_labels(grids, name, patches, folds, holders, is_fair)


def fit_marks(grids: Sequence[Grid], name: str, seed: int) -> Detector:
    """What `fit_detector` gives for partly marked photos, but quickly: small objects get no masks."""
    grids, every = with_grown_points(grids, name), np.ones(len(grids), bool)
    centres, foreground = CentreSamples(grids, name, seed).fit(every), np.zeros(grids[0].stored.shape[2] + 1)
    if centres.is_large:
        foreground = ForegroundSamples(grids, name, np.arange(len(grids)), seed).fit(every)
    threshold = max(answered_threshold(foreground, centres, grids, name), _LEAST_THRESHOLD)
    return Detector(foreground, centres, np.array([_SCORING[0] / threshold, -_SCORING[0]]), 0.5)


def _from_few_marks(
    grids: Sequence[Grid],
    name: str,
    patches: ForegroundSamples,
    folds: NDArray[Any],
    seed: int,
    is_fair: bool,
) -> Fitted:
    """Without its one complete photo, the detector would be too weak to give the final one a threshold."""
    final = fit_marks(grids, name, seed)
    if not (final.centres and final.centres.is_large):
        final = replace(final, foreground=patches.fit(np.ones(len(grids), bool)))

    @functools.cache
    def without(fold: int) -> Detector:
        others = list(itertools.compress(grids, folds != fold))
        return fit_marks(others, name, seed) if any(len(grid.boxes_of(name)) for grid in others) else final

    held_out: list[tuple[AnyDetector, Any]] = [
        (final, None) if grid.photo.partial else (without(fold), without(fold).scan(grid)._replace(odds=None))
        for grid, fold in zip(grids, folds, strict=True)
    ]
    return Fitted(final, held_out, is_fair)


def _from_marks(
    grids: Sequence[Grid],
    name: str,
    patches: ForegroundSamples,
    folds: NDArray[Any],
    seed: int,
    is_fair: bool,
) -> Fitted:
    samples, every = CentreSamples(grids, name, seed), np.ones(len(grids), bool)
    marked = np.array([len(grid.boxes_of(name)) > 0 for grid in grids])

    @functools.cache
    def foreground_of(training: tuple[bool, ...]) -> NDArray[np.float64]:
        return patches.fit(np.array(training))

    def widened(training: NDArray[np.bool_]) -> NDArray[np.float64]:
        foreground = foreground_of(tuple(training))
        return np.append(foreground[:-1], foreground[-1] + _WIDENING)

    def by_regions(training: NDArray[np.bool_]) -> Callable[[Grid], Candidates]:
        foreground = widened(training)
        return lambda grid: regions(foreground_odds(foreground, grid).reshape(grid.shape))

    def by_centres(training: NDArray[np.bool_]) -> Callable[[Grid], Candidates]:
        if not (centres := samples.fit(training)).is_large:
            return centres.candidates
        return lambda grid: centres.candidates(grid, foreground_odds(foreground_of(tuple(training)), grid))

    def scanned(
        learn: Callable[[Any], Callable[[Grid], Candidates]],
    ) -> tuple[list[Candidates], list[_Checked]]:
        found = [Candidates(np.array([(0, 0, *grid.shape[::-1])]), np.zeros(1)) for grid in grids]
        for own in [folds == fold for fold in np.unique(folds)] if is_fair else [every]:
            if marked[training := ~own if is_fair else every].any():
                find = learn(training)
                for row in np.flatnonzero(own).tolist():
                    found[row] = find(grids[row])
        return found, [_Checked.of(grid, name, each) for grid, each in zip(grids, found, strict=True)]

    def precision(checked: Sequence[_Checked]) -> float:
        return ap50([each.boxes for each in checked if each.complete or each.boxes.true])

    found, checked = scanned(by_centres)
    has_centres = True
    if all(each.mask for grid in grids for each in grid.photo.objects_of(name)):
        rival = scanned(by_regions)
        if precision(rival[1]) + _HEAD_START > precision(checked):
            (found, checked), has_centres = rival, False
    foreground, centres = (
        (foreground_of(tuple(every)), samples.fit(every)) if has_centres else (widened(every), None)
    )

    def calibrated(rows: NDArray[np.bool_]) -> Detector:
        return Detector(
            foreground, centres, *_calibration(list(itertools.compress(checked, rows)) or checked)
        )

    by_fold = {fold: calibrated(folds != fold) for fold in np.unique(folds)}
    if is_fair:
        _warn_of_lookalikes(name, grids, checked)
    held_out = [(by_fold[fold], Scan(None, each)) for fold, each in zip(folds, found, strict=True)]
    return Fitted(calibrated(every), list(held_out), is_fair)


def _usual_strength(checked: Sequence[_Checked]) -> float:
    """The median of the marked objects that were found."""
    strengths = [strength for each in checked for strength in each.strengths[each.hits]]
    return float(np.median(strengths)) if strengths else 0


def _calibration(checked: Sequence[_Checked]) -> tuple[NDArray[np.float64], float]:
    """`Detector.scoring` and `min_score`, at which as many objects are counted as there are."""
    complete, threshold = (
        [each for each in checked if each.complete],
        _usual_strength(checked) * _HELD_OUT_SHARE,
    )
    strengths = np.concatenate([[], *(each.strengths for each in complete)])
    hits = np.concatenate([[], *(each.hits for each in complete)])
    if true := sum(len(each.boxes.true) for each in complete):
        balanced = np.pad(np.sort(strengths)[::-1], (0, true + 1))[true - 1 : true + 1].mean()
        threshold = (true * balanced + _DEFAULT_WEIGHT * threshold) / (true + _DEFAULT_WEIGHT)
    threshold = max(threshold, _LEAST_THRESHOLD)
    inputs = strengths[:, None] / threshold - 1
    slope, odds = (
        fit_logistic(inputs, hits, np.ones(len(hits)), _SCORING_RIDGE, _SCORING) if true else _SCORING
    )
    # The threshold gets a round score, so that giving the printed one to --min-score changes nothing.
    slope, min_score = max(slope, 1), float(np.clip(round(chance(odds), 2), 0.05, 0.95))
    return np.array([slope / threshold, odds_of(min_score) - slope]), min_score


def _warn_of_lookalikes(name: str, grids: Sequence[Grid], checked: Sequence[_Checked]) -> None:
    """Name the photos that have no annotation at all, but a candidate as strong as the annotated objects."""
    least = max(_LOOKALIKE * _usual_strength(checked), 2 * _LEAST_THRESHOLD)
    if paths := [
        grid.photo.path
        for grid, each in zip(grids, checked, strict=True)
        if each.complete and not grid.photo.objects and each.strengths.max(initial=0) >= least
    ]:
        log.warning(
            f"{counted(len(paths), 'photo')} taken for background may hold {name}: {listed(paths, 10)}. If "
            "so, annotate them, or give --partial, which leaves out the photos that have no mark."
        )


def _from_labels(
    grids: Sequence[Grid],
    name: str,
    patches: ForegroundSamples,
    folds: NDArray[Any],
    holders: NDArray[np.bool_],
    is_fair: bool,
) -> Fitted:
    def detector(training: NDArray[np.bool_], presence: NDArray[np.float64] = _PRESENCE) -> GroupDetector:
        return GroupDetector(patches.fit(training), presence, _GROUP_QUALITY, _LEAST_GROUP_QUALITY)

    by_fold = {fold: detector(folds != fold) for fold in np.unique(folds)}
    seen = [by_fold[fold].scan(grid) for fold, grid in zip(folds, grids, strict=True)]
    fair = np.array([holders[folds != fold].any() for fold in folds])
    presence = _presence(np.array([each.strength for each in seen])[fair], holders[fair])
    if is_fair:
        _check_separation(name, seen, holders, any(len(grid.boxes_of(name)) for grid in grids))
    final = detector(np.ones(len(grids), bool), presence)
    return Fitted(final, [(final, each) for each in seen], is_fair)


def _presence(strengths: NDArray[np.float64], holders: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Photos with and without the object weigh the same. It takes both kinds to learn anything."""
    if holders.all() or not holders.any():
        return _PRESENCE
    shares = 0.5 / np.where(holders, holders.mean(), 1 - holders.mean())
    weights = fit_logistic(strengths, holders, shares, _PRESENCE_RIDGE, _PRESENCE)
    # A falling slope only says that nothing was learned. Kept, it would flatter the estimate.
    return weights if weights[0] > 0 else np.array([1e-3, -1e-3 * strengths.mean()])


def _check_separation(
    name: str, held_out: Sequence[GroupScan], holders: NDArray[np.bool_], annotated: bool
) -> None:
    """Warn if the held-out scans do not tell the photos with the object from those without it."""
    if holders.all():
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
