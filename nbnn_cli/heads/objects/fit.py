"""Training the detector of one class, with cross-validation.

`fit_detector` chooses one of three ways, by the annotations that there are:

    _from_marks      Fully annotated photos in at least two folds, or masks. Each photo is scanned by a
                     detector that has not seen it, and those scans calibrate the scores and the threshold.
    _from_few_marks  Other annotations, such as clicks. The marks set the threshold (mark_threshold.py).
    _from_labels     No annotations, or very few. This gives the weakly supervised detector.

For the estimate of the counting error, each fold is counted at the threshold that the other folds give.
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
from nbnn_cli.heads.objects.centres import CentreSamples
from nbnn_cli.heads.objects.detector import Detector, Scan, regions
from nbnn_cli.heads.objects.foreground import ForegroundSamples, foreground_odds
from nbnn_cli.heads.objects.grids import Candidates, Grid
from nbnn_cli.heads.objects.mark_threshold import threshold_from_marks
from nbnn_cli.heads.objects.point_boxes import with_boxes_for_points
from nbnn_cli.heads.objects.weak_detector import WeakDetector, WeakScan
from nbnn_cli.learning.logistic import chance, fit_logistic, odds_of
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.box_metrics import IGNORED, PhotoBoxes, ap50, matches
from nbnn_cli.scoring.localisation import is_known, photo_boxes

_FEWEST_MARKS = 6
"""A class with fewer marks is learned from its labels, if some of its photos have no mark. What those photos
have in common then says more than the marks do."""
_REGIONS_ADVANTAGE = 0.15
"""If every object has a mask, candidates are regions of the foreground, which give better areas than centres.
Centres are used only if their held-out AP50 is higher by this much."""
_WIDENING = 0.2
"""Added to the foreground's log-odds for regions, because tracing an outline loses a little of the area."""
_HELD_OUT_SHARE = 0.6
"""The default threshold, as a share of the median strength of the objects while they were held out."""
_DEFAULT_WEIGHT = 3
"""The threshold is a weighted mean of the one that makes the held-out count right, weighted by the number of
objects, and the default, with this weight."""
_MIN_THRESHOLD = 0.03
"""A floor under the threshold on a candidate's strength."""
_SCORING, _SCORING_RIDGE = np.array([4.0, 0.0]), 1.0
"""The prior of the logistic regression that gives the scores, and the penalty for leaving it. The prior is a
slope on strength / threshold − 1, and an intercept."""
_LOOKALIKE = 0.5
"""A background photo is reported if a candidate in it has this share of the objects' median strength."""

# For classes without annotations.
_CLUSTER_QUALITY = np.array([0.5, 1, 2, 0, 0, 0])
"""`WeakDetector.quality`: the slopes on size, share, confidence, fit and agreement, then the intercept. It is
fixed, since there are no boxes to learn it from."""
_MIN_CLUSTER_QUALITY = -1.0
"""`WeakDetector.least_quality`."""
_PRESENCE, _PRESENCE_RIDGE = np.array([1.5, -1.0]), 1.0
"""The prior of `WeakDetector.presence`, as a slope and an intercept, and the penalty for leaving it."""
_MIN_AUROC = 0.75
"""A warning is given if the held-out AUROC between photos with and without the object is below this."""

AnyDetector = Detector | WeakDetector


class Fitted(NamedTuple):
    """The trained detector of one class, and its cross-validation."""

    detector: AnyDetector
    held_out: list[tuple[AnyDetector, Any]]
    """For each photo: a detector with which to score its scan, and that scan, made by a detector that was
    trained without the photo. The scan of a partly annotated photo may be None."""
    can_hold_out: bool
    """False if the class has too few photos to hold any out."""


class _Matched(NamedTuple):
    """The candidates in one photo, matched to its annotations by their centres."""

    boxes: PhotoBoxes
    """The found and the true boxes. The found ones have their strengths as scores."""
    hits: NDArray[np.bool_]
    """(found,): whether each is on an annotated object."""
    complete: bool
    """Whether the photo is fully annotated, so that its true count is known."""

    @classmethod
    def of(cls, grid: Grid, name: str, found: Candidates) -> "_Matched":
        pairs = zip(found.strengths.tolist(), grid.in_pixels(found.boxes), strict=True)
        boxes = photo_boxes(grid.photo, name, [Detection(strength, *box) for strength, box in pairs])
        numbers = matches(boxes, by_centre=True)
        kept = [each for each, number in zip(boxes.found, numbers, strict=True) if number != IGNORED]
        return cls(boxes._replace(found=kept), numbers[numbers != IGNORED] >= 0, is_known(grid.photo, name))

    @property
    def strengths(self) -> NDArray[np.float64]:
        return np.array([each.score for each in self.boxes.found], float)


def fit_detector(
    grids: Sequence[Grid], name: str, groups: NDArray[Any], folds: NDArray[Any], seed: int, source: object
) -> Fitted:
    """Train and cross-validate the detector of class `name`.

    `groups` and `folds` have a number per photo. `source` names the photos' origin in messages.
    """
    has_object, marks = np.array([(grid.holds(name), len(grid.boxes_of(name))) for grid in grids]).T
    has_object, grown = has_object > 0, with_boxes_for_points(grids, name)
    patches = ForegroundSamples(grown, name, groups, seed)
    from_marks = marks.any() and (marks.sum() >= _FEWEST_MARKS or marks[has_object].all())
    can_hold_out = len(set(groups[marks > 0 if from_marks else has_object])) > 1
    if not has_object.any():
        raise NbnnError(f"{source} has no photo of {name}. Measure photos of every object class.")
    if not (can_hold_out or marks.any()):
        raise NbnnError(
            f"{source} has only one photo of {name}, or copies of one. An object is found as what its photos "
            "have in common, so give at least two photos (ten are better), or annotate it."
        )
    if not can_hold_out and not all(grid.photo.partial for grid in grids):
        log.warning(
            f"There is only one photo of {name} to learn from, or copies of one. The threshold is a default, "
            "and the estimate leaves the class out. Annotate more photos."
        )
    outlined = all(each.mask for grid in grids for each in grid.photo.objects_of(name))
    is_counted = (marks > 0) & np.array([not grid.photo.partial for grid in grids])
    if from_marks and (outlined or len(set(folds[is_counted])) > 1):
        return _from_marks(grown, name, patches, folds, seed, can_hold_out)
    if from_marks:
        return _from_few_marks(grids, name, patches, folds, seed, can_hold_out)
    return _from_labels(grids, name, patches, folds, has_object, can_hold_out)


def fit_partial(grids: Sequence[Grid], name: str, seed: int) -> Detector:
    """Quickly train a detector on partly annotated photos, without cross-validation.

    It finds the same boxes as that of `fit_detector`. But for small objects its foreground classifier is all
    zeros, so it gives no useful masks.
    """
    grids, every = with_boxes_for_points(grids, name), np.ones(len(grids), bool)
    centres, foreground = CentreSamples(grids, name, seed).fit(every), np.zeros(grids[0].stored.shape[2] + 1)
    if centres.is_large:
        foreground = ForegroundSamples(grids, name, np.arange(len(grids)), seed).fit(every)
    threshold = max(threshold_from_marks(foreground, centres, grids, name), _MIN_THRESHOLD)
    return Detector(foreground, centres, np.array([_SCORING[0] / threshold, -_SCORING[0]]), 0.5)


def _from_few_marks(
    grids: Sequence[Grid],
    name: str,
    patches: ForegroundSamples,
    folds: NDArray[Any],
    seed: int,
    can_hold_out: bool,
) -> Fitted:
    """Train with a threshold from the marks.

    Held-out scans cannot set it: without its one fully annotated photo, a detector is much weaker than the
    final one. They serve only for the estimate.
    """
    final = fit_partial(grids, name, seed)
    if not (final.centres and final.centres.is_large):
        final = replace(final, foreground=patches.fit(np.ones(len(grids), bool)))

    @functools.cache
    def without(fold: int) -> Detector:
        others = list(itertools.compress(grids, folds != fold))
        return fit_partial(others, name, seed) if any(len(grid.boxes_of(name)) for grid in others) else final

    held_out: list[tuple[AnyDetector, Any]] = [
        (final, None) if grid.photo.partial else (without(fold), without(fold).scan(grid)._replace(odds=None))
        for grid, fold in zip(grids, folds, strict=True)
    ]
    return Fitted(final, held_out, can_hold_out)


def _from_marks(
    grids: Sequence[Grid],
    name: str,
    patches: ForegroundSamples,
    folds: NDArray[Any],
    seed: int,
    can_hold_out: bool,
) -> Fitted:
    """Train with scores and a threshold that are calibrated on held-out scans."""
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
    ) -> tuple[list[Candidates], list[_Matched]]:
        """Scan each photo with the finder that `learn` trains on the other folds, and match the result."""
        found = [Candidates(np.array([(0, 0, *grid.shape[::-1])]), np.zeros(1)) for grid in grids]
        for own in [folds == fold for fold in np.unique(folds)] if can_hold_out else [every]:
            if marked[training := ~own if can_hold_out else every].any():
                find = learn(training)
                for row in np.flatnonzero(own).tolist():
                    found[row] = find(grids[row])
        return found, [_Matched.of(grid, name, each) for grid, each in zip(grids, found, strict=True)]

    def precision(matched: Sequence[_Matched]) -> float:
        return ap50([each.boxes for each in matched if each.complete or each.boxes.true])

    found, matched = scanned(by_centres)
    has_centres = True
    if all(each.mask for grid in grids for each in grid.photo.objects_of(name)):
        rival = scanned(by_regions)
        if precision(rival[1]) + _REGIONS_ADVANTAGE > precision(matched):
            (found, matched), has_centres = rival, False
    foreground, centres = (
        (foreground_of(tuple(every)), samples.fit(every)) if has_centres else (widened(every), None)
    )

    def calibrated(rows: NDArray[np.bool_]) -> Detector:
        return Detector(
            foreground, centres, *_calibration(list(itertools.compress(matched, rows)) or matched)
        )

    by_fold = {fold: calibrated(folds != fold) for fold in np.unique(folds)}
    if can_hold_out:
        _warn_of_lookalikes(name, grids, matched)
    held_out = [(by_fold[fold], Scan(None, each)) for fold, each in zip(folds, found, strict=True)]
    return Fitted(calibrated(every), list(held_out), can_hold_out)


def _median_strength(matched: Sequence[_Matched]) -> float:
    """The median strength of the candidates that are on an annotated object, or 0 if there are none."""
    strengths = [strength for each in matched for strength in each.strengths[each.hits]]
    return float(np.median(strengths)) if strengths else 0


def _calibration(matched: Sequence[_Matched]) -> tuple[NDArray[np.float64], float]:
    """`Detector.scoring` and `min_score`, set so that about as many objects are counted as there are."""
    complete = [each for each in matched if each.complete]
    threshold = _median_strength(matched) * _HELD_OUT_SHARE
    strengths = np.concatenate([[], *(each.strengths for each in complete)])
    hits = np.concatenate([[], *(each.hits for each in complete)])
    if true := sum(len(each.boxes.true) for each in complete):
        # Halfway between the last candidate that should count and the first that should not.
        balanced = np.pad(np.sort(strengths)[::-1], (0, true + 1))[true - 1 : true + 1].mean()
        threshold = (true * balanced + _DEFAULT_WEIGHT * threshold) / (true + _DEFAULT_WEIGHT)
    threshold = max(threshold, _MIN_THRESHOLD)
    inputs = strengths[:, None] / threshold - 1
    slope, odds = (
        fit_logistic(inputs, hits, np.ones(len(hits)), _SCORING_RIDGE, _SCORING) if true else _SCORING
    )
    # Round the score at the threshold, so that passing the printed value to --min-score changes nothing.
    slope, min_score = max(slope, 1), float(np.clip(round(chance(odds), 2), 0.05, 0.95))
    return np.array([slope / threshold, odds_of(min_score) - slope]), min_score


def _warn_of_lookalikes(name: str, grids: Sequence[Grid], matched: Sequence[_Matched]) -> None:
    """Warn of photos that have no annotation, but a candidate nearly as strong as the annotated objects."""
    least = max(_LOOKALIKE * _median_strength(matched), 2 * _MIN_THRESHOLD)
    if paths := [
        grid.photo.path
        for grid, each in zip(grids, matched, strict=True)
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
    has_object: NDArray[np.bool_],
    can_hold_out: bool,
) -> Fitted:
    """Train the weakly supervised detector. Only its `presence` is calibrated on held-out scans."""

    def detector(training: NDArray[np.bool_], presence: NDArray[np.float64] = _PRESENCE) -> WeakDetector:
        return WeakDetector(patches.fit(training), presence, _CLUSTER_QUALITY, _MIN_CLUSTER_QUALITY)

    by_fold = {fold: detector(folds != fold) for fold in np.unique(folds)}
    scans = [by_fold[fold].scan(grid) for fold, grid in zip(folds, grids, strict=True)]
    usable = np.array([has_object[folds != fold].any() for fold in folds])
    presence = _presence(np.array([each.strength for each in scans])[usable], has_object[usable])
    if can_hold_out:
        _check_separation(name, scans, has_object, any(len(grid.boxes_of(name)) for grid in grids))
    final = detector(np.ones(len(grids), bool), presence)
    return Fitted(final, [(final, each) for each in scans], can_hold_out)


def _presence(strengths: NDArray[np.float64], has_object: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Fit `WeakDetector.presence`, with equal total weights for the photos with and without the object.

    If either kind is missing, the prior is returned.
    """
    if has_object.all() or not has_object.any():
        return _PRESENCE
    shares = 0.5 / np.where(has_object, has_object.mean(), 1 - has_object.mean())
    weights = fit_logistic(strengths, has_object, shares, _PRESENCE_RIDGE, _PRESENCE)
    # A negative slope means that nothing was learned. Keeping it would make the estimate too optimistic.
    return weights if weights[0] > 0 else np.array([1e-3, -1e-3 * strengths.mean()])


def _check_separation(
    name: str, held_out: Sequence[WeakScan], has_object: NDArray[np.bool_], annotated: bool
) -> None:
    """Warn if the held-out scans do not tell the photos with the object from those without it."""
    if has_object.all():
        guess = "Whatever the photos share away from their borders is taken to be the object. "
        log.warning(
            f"Every photo shows {name}, so the model cannot learn what else to ignore. "
            f"{'' if annotated else guess}It may box similar things, and the estimate cannot show that. "
            "Add photos without it."
        )
        return
    strengths = np.concatenate([each.strength for each in held_out])
    if (1 + np.sign(strengths[has_object, None] - strengths[~has_object]).mean()) / 2 < _MIN_AUROC:
        log.warning(
            f"Nothing sets the photos of {name} apart from the others: held out, they were told apart little "
            "better than by chance. Its boxes will mean little. Check the labels, add photos, or annotate."
        )
