"""The foreground classifier: which patches lie on an object. It learns from masks, boxes or labels alone.

1. The first guess at the foreground is the patches inside the annotated masks and boxes. In photos of the
   class that have no annotation, it is the patches with a strong cue (discovery.py). If the annotations show
   that the cue finds something else, such as the person and not the helmet, those photos are left out.
2. Fisher's linear discriminant is fitted between the guessed foreground and all patches. Its scores are far
   less noisy than the guess, so thresholding them gives a better one. This trims the boxes to their objects.
3. The classifier is a logistic regression from the token to the last guess.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.discovery import Cues, otsu_threshold
from nbnn_cli.heads.objects.grids import Floats, Grid, centre_of
from nbnn_cli.learning.logistic import fit_logistic, log_odds

_PATCHES_WITH, _PATCHES_WITHOUT = 12_000, 5_000
"""How many patches are sampled from all photos with the object, and from all others. The sample's fixed size
keeps the training time nearly constant."""
_SHARE_IF_PARTIAL = 0.2
"""If every photo is partly annotated, only this share is sampled. That keeps refitting after a click fast."""
_ROUNDS = 2
"""How often step 2 is run."""
_CUT = 0.55
"""Step 2's threshold lies this share of the way from the background's mean score to the foreground's."""
_MIN_AGREEMENT = 0.65
"""The cue is trusted if, in the median annotated photo, this share of its patches lies in the annotations."""
_FISHER_RIDGE = 0.003
"""The discriminant's regularisation, as a share of the tokens' total variance."""
_RIDGE = 0.04
"""The logistic regression's penalty, as a share of the variance between foreground and background. Scaling it
so makes the probabilities equally confident for faint and for small objects."""
_UNMARKED_WEIGHT = 0.1
"""The sample weight of an unmarked patch that looks like the object, in a partly annotated photo."""
_TINY = 1e-6
_BALANCE = 0.5
"""Foreground patches are weighted by the ratio of background to foreground, to this power. At 1 the two would
weigh the same, and at 0 small objects would be lost."""


def foreground_odds(weights: NDArray[np.float64], grid: Grid) -> Floats:
    """Each patch's log-odds of lying on an object, of shape (patches,)."""
    return np.concatenate([log_odds(weights, grid.tokens(band)) for band in grid.bands()])


class _Sample(NamedTuple):
    """Sampled training patches. Every field has a row per patch."""

    tokens: Floats
    owners: NDArray[Any]
    """The row of the patch's photo."""
    shares: NDArray[Any]
    """The sample weight, which undoes the higher sampling rate on the objects."""
    marked: NDArray[np.bool_]
    """Whether it lies in an annotated mask or box."""
    certain: NDArray[np.bool_]
    """Whether it surely lies on an object: in a mask, or at the centre of a box."""


class ForegroundSamples:
    """The training samples of one class.

    They are drawn once, and each fold fits on those of its own photos.
    """

    def __init__(self, grids: Sequence[Grid], name: str, groups: NDArray[Any], seed: int) -> None:
        self._grids, self._groups = grids, groups
        self._has_object = np.array([grid.holds(name) for grid in grids])
        self._annotated = np.array([len(grid.boxes_of(name)) > 0 for grid in grids])
        random, with_object = np.random.default_rng(seed), self._has_object.sum()
        quotas = np.where(
            self._has_object,
            _PATCHES_WITH / max(with_object, 1),
            _PATCHES_WITHOUT / max(len(grids) - with_object, 1),
        )
        if all(grid.photo.partial for grid in grids):
            quotas *= _SHARE_IF_PARTIAL
        parts = [_sampled(grid, row, name, quotas[row], random) for row, grid in enumerate(grids)]
        self._sample = _Sample(*map(np.concatenate, zip(*parts, strict=True)))
        self._cues: Cues | None = None

    def fit(self, training: NDArray[np.bool_]) -> NDArray[np.float64]:
        """Fit on the photos selected by the mask `training`. Returns the slopes, then the intercept."""
        guess, usable = self._first_guess(training)
        tokens, owners, shares, marked, certain = _Sample._make(column[usable] for column in self._sample)
        in_class, annotated, on = self._has_object[owners], self._annotated[owners], guess[usable]
        if not on.any() or on.all():
            return np.append(np.zeros(tokens.shape[1]), 1.0 if on.any() else -1.0)

        mean = np.average(tokens, axis=0, weights=shares).astype(np.float32)
        centred = tokens - mean
        scaled = centred * np.sqrt(shares / shares.sum()).astype(np.float32)[:, None]
        covariance = scaled.T @ scaled
        whitening = np.linalg.inv(
            covariance + (_FISHER_RIDGE * covariance.trace() + _TINY) * np.eye(len(mean))
        )
        for _ in range(_ROUNDS):
            scores = centred @ (whitening @ (shares[on] @ centred[on])).astype(np.float32)
            sides = on, in_class & ~on if (in_class & ~on).any() else ~on
            side_means = [np.average(scores[side], weights=shares[side]) for side in sides]
            threshold = np.dot(side_means, (_CUT, 1 - _CUT))
            guess = certain | (scores > threshold) & np.where(annotated, marked, in_class)
            on = guess if guess.any() and not guess.all() else on

        is_partial = np.array([grid.photo.partial for grid in self._grids])[owners]
        shares = shares * np.where(is_partial & ~marked & (scores > threshold), _UNMARKED_WEIGHT, 1)
        shares = shares * np.where(on, (shares[~on].sum() / shares[on].sum()) ** _BALANCE, 1)
        shares /= shares.sum()
        means = [np.average(centred[side], axis=0, weights=shares[side]) for side in (on, ~on)]
        between = shares[on].sum() * shares[~on].sum() * np.sum((means[0] - means[1]) ** 2)
        weights = fit_logistic(centred, on, shares, _RIDGE * between + _TINY)
        weights[-1] -= weights[:-1] @ mean
        return weights

    def _first_guess(self, training: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Step 1. Returns two masks over the sample: the guessed foreground, and the patches to train on."""
        owners, shares, marked = self._sample.owners, self._sample.shares, self._sample.marked
        used, annotated = training[owners], self._annotated[owners]
        unannotated = self._has_object[owners] & ~annotated
        if not (used & unannotated).any():
            return marked, used
        cued = self._by_cues(training)
        within, cued_in_all = (np.bincount(owners, shares * each) for each in (cued & marked, cued))
        checked = np.unique(owners[used & annotated])
        if len(checked) and np.median(within[checked] / (cued_in_all[checked] + _TINY)) < _MIN_AGREEMENT:
            return marked, used & ~unannotated
        return np.where(annotated, marked, cued), used

    def _by_cues(self, training: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A mask over the sample: the patches, in training photos of the class, whose cue is strong."""
        tokens, owners = self._sample.tokens, self._sample.owners
        in_class, on = self._has_object[owners], np.zeros(len(owners), bool)
        if (used := training[owners[in_class]]).any():
            if self._cues is None:
                self._cues = Cues(
                    tokens[in_class], owners[in_class], self._grids, self._has_object, self._groups
                )
            cues = self._cues.among(training)
            on[in_class] = used & (cues > otsu_threshold(cues[used]))
        return on


def _sampled(grid: Grid, row: int, name: str, quota: float, random: np.random.Generator) -> _Sample:
    """Sample about `quota` patches of one photo.

    Up to half come from the annotated objects, however small those are. Crowds and difficult objects are
    skipped.
    """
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
            certain[np.linalg.norm(xy - centre_of(each.box), axis=1).argmin()] = True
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
