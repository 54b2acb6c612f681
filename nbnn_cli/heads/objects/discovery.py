"""Object discovery: a first guess at which patches lie on the object, from the photos' labels alone.

A patch of the object has close matches in the other photos of its class, but neither in the photos without
the object nor along the photos' borders. For a set S of photos, let sim(S) be the mean over S of the patch's
best cosine in each photo. Then the patch's cue is

    0.7 × (sim(the best-matching half of the class) − sim(the two best-matching other photos))
    +      sim(the class) − sim(the borders of the class's photos)
    − 0.5 × the mean cosine with the border of its own photo

The first line alone would take grass for kangaroo if only kangaroos stand on grass. The other two alone would
take anything that is often in the middle of a photo. A patch is never compared with its own group of photos.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import Floats, Grid

_AGAINST_OTHERS, _AGAINST_OWN_BORDER = 0.7, 0.5
"""The weights of the first and the last line of the formula."""
_MOST_PHOTOS = 24
"""Patches are compared with at most this many photos with the object, and as many without. More do not
help."""
_PATCHES_PER_PHOTO = 225
_BORDER_PATCHES_PER_PHOTO = 60
"""Each of those photos is represented by this many of its patches, and of its border patches, at most."""


class Cues:
    """The cues of some tokens. The cosines are computed once, so that each fold can reuse them."""

    def __init__(
        self,
        tokens: Floats,
        owners: NDArray[Any],
        grids: Sequence[Grid],
        has_object: NDArray[np.bool_],
        groups: NDArray[Any],
    ) -> None:
        """`tokens` is (tokens, dimensions), and `owners` gives each token's row in `grids`.

        `has_object` and `groups` have an entry per photo.
        """
        self._with, self._without = (
            _evenly_spaced(np.flatnonzero(each), _MOST_PHOTOS) for each in (has_object, ~has_object)
        )

        def best_cosines(rows: NDArray[Any], patches: Callable[[Grid], NDArray[Any]]) -> Floats:
            table = np.empty((len(rows), len(tokens)), np.float32)
            for cosines, row in zip(table, rows, strict=True):
                cosines[:] = (grids[row].tokens(patches(grids[row])) @ tokens.T).max(axis=0)
                cosines[groups[owners] == groups[row]] = np.nan
            return table.T

        self._in_class, self._in_others = (
            best_cosines(each, _random_patches) for each in (self._with, self._without)
        )
        self._in_borders = best_cosines(
            self._with, lambda grid: _evenly_spaced(grid.border(), _BORDER_PATCHES_PER_PHOTO)
        )
        borders = {row: grids[row].tokens(grids[row].border()).mean(axis=0) for row in np.unique(owners)}
        self._own_border = np.einsum("pd,pd->p", tokens, np.array([borders[row] for row in owners]))

    def among(self, training: NDArray[np.bool_]) -> Floats:
        """Each token's cue, of shape (tokens,), using only the photos selected by the mask `training`."""
        in_class, in_borders = (each[:, training[self._with]] for each in (self._in_class, self._in_borders))
        in_others = self._in_others[:, training[self._without]]
        every, half = in_class.shape[1], max(1, (in_class.shape[1] - 1) // 2)
        cue = (
            _mean_of_best(in_class, every)
            - _mean_of_best(in_borders, every)
            - _AGAINST_OWN_BORDER * self._own_border
        )
        if in_others.size:
            cue += _AGAINST_OTHERS * (_mean_of_best(in_class, half) - _mean_of_best(in_others, 2))
        return cue


def otsu_threshold(values: NDArray[Any]) -> float:
    """Otsu's threshold: the one that minimises the variance within the values below it and above it."""
    ordered = np.sort(values - values.mean()).astype(float)
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])
    return float(values.mean() + (ordered[between.argmax() :][:2].mean() if len(below) else 0))


def _evenly_spaced(items: NDArray[Any], most: int) -> NDArray[Any]:
    """At most `most` of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _random_patches(grid: Grid) -> NDArray[Any]:
    """A fixed random sample of a photo's patches. Evenly spaced ones could all fall into a few columns."""
    return np.random.default_rng(0).permutation(grid.size)[:_PATCHES_PER_PHOTO]


def _mean_of_best(cosines: Floats, best: int) -> Floats:
    """The mean of each row's `best` highest values, ignoring NaN. It is 0 for a row that has only NaN."""
    kept = -np.sort(-cosines, axis=1)[:, :best]
    return np.nansum(kept, axis=1) / np.maximum(np.isfinite(kept).sum(axis=1, dtype=np.float32), 1)
