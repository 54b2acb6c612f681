"""The foreground classifier: which patches lie on an object. It learns from masks, boxes or labels alone.

1. A first guess marks the patches in the annotated masks and boxes. In other photos of the class, it marks
   those with a strong cue (discovery.py). If the annotations show that the cue finds something else, such as
   the person and not the helmet, those photos are left out.
2. Fisher's discriminant between the marked patches and all others is far less noisy than the guess. Its high
   side is the new guess. That trims the boxes to their objects.
3. A logistic regression from the token to the last guess is the result.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.discovery import Cues, otsu_threshold
from nbnn_cli.heads.objects.grids import Floats, Grid
from nbnn_cli.learning.logistic import fit_logistic, log_odds

# The constants of this package were chosen on the tuning photos, with scripts/object_accuracy.py.
_PATCHES_WITH, _PATCHES_WITHOUT = 12_000, 5_000
"""How many are drawn from the photos with the object, and from the others. So the time hardly grows."""
_SHARE_IF_PARTIAL = 0.2
"""A few marks need fewer, and a click is then learned quickly."""
_ROUNDS = 2
_CUT = 0.55
"""How far from the mean score of the background to that of the object the new guess begins."""
_LEAST_AGREEMENT = 0.65
"""The share of the cued patches that must lie in the annotations, in a typical annotated photo."""
_FISHER_RIDGE = 0.003
"""As a share of the tokens' variance."""
_RIDGE = 0.04
"""As a share of the variance between the two sides. So the odds are as sure for a faint or a small object."""
_UNMARKED_WEIGHT = 0.1
"""Of an unmarked patch that looks like the object, in a partly annotated photo."""
_TINY = 1e-6
_BALANCE = 0.5
"""An object's patches weigh this power of how much rarer they are. At 0, small objects would be lost."""


def foreground_odds(weights: NDArray[np.float64], grid: Grid) -> Floats:
    """(patches,): the log-odds that each lies on an object."""
    return np.concatenate([log_odds(weights, grid.tokens(band)) for band in grid.bands()])


class _Sample(NamedTuple):
    """Patches, and what is known of each."""

    tokens: Floats
    owners: NDArray[Any]
    """Its photo."""
    shares: NDArray[Any]
    """How many patches it stands for."""
    marked: NDArray[np.bool_]
    """Whether it lies in an annotated mask or box."""
    certain: NDArray[np.bool_]
    """Whether it lies in a mask, or in the middle of a box."""


class ForegroundSamples:
    """The training samples for one class: patches drawn once, so that each fold can fit on its own photos."""

    def __init__(self, grids: Sequence[Grid], name: str, groups: NDArray[Any], seed: int) -> None:
        self._grids, self._groups = grids, groups
        self._holders = np.array([grid.holds(name) for grid in grids])
        self._annotated = np.array([len(grid.boxes_of(name)) > 0 for grid in grids])
        random, holders = np.random.default_rng(seed), self._holders.sum()
        quotas = np.where(
            self._holders, _PATCHES_WITH / max(holders, 1), _PATCHES_WITHOUT / max(len(grids) - holders, 1)
        )
        if all(grid.photo.partial for grid in grids):
            quotas *= _SHARE_IF_PARTIAL
        parts = [_sampled(grid, row, name, quotas[row], random) for row, grid in enumerate(grids)]
        self._sample = _Sample(*map(np.concatenate, zip(*parts, strict=True)))
        self._cues: Cues | None = None

    def fit(self, training: NDArray[np.bool_]) -> NDArray[np.float64]:
        """The logistic regression on the photos that `training` marks."""
        guess, usable = self._first_guess(training)
        tokens, owners, shares, marked, certain = _Sample._make(column[usable] for column in self._sample)
        in_class, annotated, on = self._holders[owners], self._annotated[owners], guess[usable]
        if not on.any() or on.all():
            return np.append(np.zeros(tokens.shape[1]), 1.0 if on.any() else -1.0)

        mean = np.average(tokens, axis=0, weights=shares).astype(np.float32)
        centred = tokens - mean
        scaled = centred * np.sqrt(shares / shares.sum()).astype(np.float32)[:, None]
        spread = scaled.T @ scaled
        whitening = np.linalg.inv(spread + (_FISHER_RIDGE * spread.trace() + _TINY) * np.eye(len(mean)))
        for _ in range(_ROUNDS):
            scores = centred @ (whitening @ (shares[on] @ centred[on])).astype(np.float32)
            sides = on, in_class & ~on if (in_class & ~on).any() else ~on
            middle = np.dot(
                [np.average(scores[side], weights=shares[side]) for side in sides], (_CUT, 1 - _CUT)
            )
            guess = certain | (scores > middle) & np.where(annotated, marked, in_class)
            on = guess if guess.any() and not guess.all() else on

        is_partial = np.array([grid.photo.partial for grid in self._grids])[owners]
        shares = shares * np.where(is_partial & ~marked & (scores > middle), _UNMARKED_WEIGHT, 1)
        shares = shares * np.where(on, (shares[~on].sum() / shares[on].sum()) ** _BALANCE, 1)
        shares /= shares.sum()
        means = [np.average(centred[side], axis=0, weights=shares[side]) for side in (on, ~on)]
        between = shares[on].sum() * shares[~on].sum() * np.sum((means[0] - means[1]) ** 2)
        weights = fit_logistic(centred, on, shares, _RIDGE * between + _TINY)
        weights[-1] -= weights[:-1] @ mean
        return weights

    def _first_guess(self, training: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Which patches of the sample may lie on the object, and which are to be learned from."""
        owners, shares, marked = self._sample.owners, self._sample.shares, self._sample.marked
        used, annotated = training[owners], self._annotated[owners]
        bare = self._holders[owners] & ~annotated
        if not (used & bare).any():
            return marked, used
        cued = self._by_cues(training)
        within, cued_in_all = (np.bincount(owners, shares * each) for each in (cued & marked, cued))
        checked = np.unique(owners[used & annotated])
        if len(checked) and np.median(within[checked] / (cued_in_all[checked] + _TINY)) < _LEAST_AGREEMENT:
            return marked, used & ~bare
        return np.where(annotated, marked, cued), used

    def _by_cues(self, training: NDArray[np.bool_]) -> NDArray[np.bool_]:
        tokens, owners = self._sample.tokens, self._sample.owners
        in_class, on = self._holders[owners], np.zeros(len(owners), bool)
        if (used := training[owners[in_class]]).any():
            if self._cues is None:
                self._cues = Cues(
                    tokens[in_class], owners[in_class], self._grids, self._holders, self._groups
                )
            cues = self._cues.among(training)
            on[in_class] = used & (cues > otsu_threshold(cues[used]))
        return on


def _sampled(grid: Grid, row: int, name: str, quota: float, random: np.random.Generator) -> _Sample:
    """About `quota` patches. Half are on the annotated objects, however small, and none is in a crowd."""
    xy = grid.centres() * grid.pixels_per_patch[:2]
    marked, certain, unclear = np.zeros((3, grid.size), bool)
    for each in grid.photo.objects_of(name):
        covered = each.covers(xy)
        if each.difficult:
            unclear |= covered
            continue
        if each.mask:
            certain |= covered
        if not each.mask or not covered.any():
            middle = np.add(each.box[:2], each.box[2:]) / 2
            certain[np.linalg.norm(xy - middle, axis=1).argmin()] = True
        marked |= covered | certain
    for crowd in grid.photo.crowds:
        unclear |= crowd.covers(xy) & (crowd.label == name)

    sides = [side for side in (marked, ~marked & ~unclear) if side.any()]
    rates = np.zeros(grid.size)
    for side in sides:
        rates[side] = min(1, quota / len(sides) / side.sum())
    drawn = np.flatnonzero(random.random(grid.size) < rates)
    shares = min(quota / grid.size, 1) / rates[drawn]
    return _Sample(grid.tokens(drawn), np.full(len(drawn), row), shares, marked[drawn], certain[drawn])
