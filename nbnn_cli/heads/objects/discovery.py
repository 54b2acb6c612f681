"""A first guess at the object, from class labels alone.

A patch of the object has its like in the other photos of its class, but neither in the photos without it nor
along the photos' borders. With like(S), the mean over a set S of photos of the patch's best cosine in each:

    cue = 0.7 × (like(the better half of the class) − like(the two best other photos))
        +        like(the class) − like(the borders of the class's photos)
        − 0.5 ×  the mean cosine with its own photo's border

The first line alone takes grass for kangaroo, if only the kangaroos stand on grass. The others alone take
whatever else is often in the middle. A patch is never compared with its own group of photos.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import Floats, Grid

_AGAINST_OTHERS, _AGAINST_OWN_BORDER = 0.7, 0.5
_MOST_PHOTOS = 24
"""With the object, and as many without. More would cost time, and say the same."""
_PATCHES_PER_PHOTO = 225
_BORDER_PATCHES_PER_PHOTO = 60


class Cues:
    """The cosines are found once, so that the cue is cheap for any subset of the photos."""

    def __init__(
        self,
        tokens: Floats,
        owners: NDArray[Any],
        grids: Sequence[Grid],
        holders: NDArray[np.bool_],
        groups: NDArray[Any],
    ) -> None:
        """`owners` is each token's photo, and `holders` marks the photos with the object."""
        self._with, self._without = (
            spread(np.flatnonzero(each), _MOST_PHOTOS) for each in (holders, ~holders)
        )

        def best_cosines(rows: NDArray[Any], patches: Callable[[Grid], NDArray[Any]]) -> Floats:
            table = np.empty((len(rows), len(tokens)), np.float32)
            for cosines, row in zip(table, rows, strict=True):
                cosines[:] = (grids[row].tokens(patches(grids[row])) @ tokens.T).max(axis=0)
                cosines[groups[owners] == groups[row]] = np.nan
            return table.T

        self._in_class, self._in_others = (best_cosines(each, _some) for each in (self._with, self._without))
        self._in_borders = best_cosines(
            self._with, lambda grid: spread(grid.border(), _BORDER_PATCHES_PER_PHOTO)
        )
        borders = {row: grids[row].tokens(grids[row].border()).mean(axis=0) for row in np.unique(owners)}
        self._own_border = np.einsum("pd,pd->p", tokens, np.array([borders[row] for row in owners]))

    def among(self, training: NDArray[np.bool_]) -> Floats:
        """Each token's cue, if only the marked photos are known."""
        in_class, in_borders = (each[:, training[self._with]] for each in (self._in_class, self._in_borders))
        in_others = self._in_others[:, training[self._without]]
        every, half = in_class.shape[1], max(1, (in_class.shape[1] - 1) // 2)
        cue = _like(in_class, every) - _like(in_borders, every) - _AGAINST_OWN_BORDER * self._own_border
        if in_others.size:
            cue += _AGAINST_OTHERS * (_like(in_class, half) - _like(in_others, 2))
        return cue


def otsu_threshold(values: NDArray[Any]) -> float:
    """The cut that leaves the least variance on its two sides (Otsu)."""
    ordered = np.sort(values - values.mean()).astype(float)
    below = np.arange(1, len(ordered))
    between = np.cumsum(ordered)[:-1] ** 2 / (below * below[::-1])
    return float(values.mean() + (ordered[between.argmax() :][:2].mean() if len(below) else 0))


def spread(items: NDArray[Any], most: int) -> NDArray[Any]:
    """At most that many of the items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


def _some(grid: Grid) -> NDArray[Any]:
    """Random ones, since evenly spaced patches could fall into a few columns."""
    return np.random.default_rng(0).permutation(grid.size)[:_PATCHES_PER_PHOTO]


def _like(cosines: Floats, best: int) -> Floats:
    """The mean of each row's best few, less those that are NaN. 0 if there is none."""
    kept = -np.sort(-cosines, axis=1)[:, :best]
    return np.nansum(kept, axis=1) / np.maximum(np.isfinite(kept).sum(axis=1, dtype=np.float32), 1)
