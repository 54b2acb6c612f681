"""Which photos to ask about.

A labelled photo covers those that are like it. Each question is the photo that would cover the most doubt
that is not covered yet:

    gain(i) = Σⱼ doubt(j) · max(cover(i, j) − covered(j), 0),    cover(i, j) = max(cosine(i, j), 0)⁴

With no labels all doubt is 1, and this picks a typical photo from each cluster, the largest first. Later it
picks where the guesses are unsure, and where nothing like the photos has been labelled. Two questions are
never alike, since the first covers the second.

After the first screen, every fifth question is instead drawn at random, to test the estimate.
"""

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.labelling.guesses import Guesses
from nbnn_cli.labelling.layout import Layout

TYPICAL, UNSURE, UNLIKE, RANDOM = "typical", "unsure", "unlike", "random"
PER_SCREEN = 10

_RANDOM_EVERY = 5
_POWER = 4
_POOL = 2000
"""The gains take the square of this many photos. A larger pile is sampled, by doubt."""
_UNLIKE_BELOW = 0.6
"""Of the likeness that photos of the pile usually have with their neighbours."""


def random_places(labels: int, count: int) -> list[int]:
    """Which of the next `count` questions are random, when there are that many labels already."""
    numbers = range(labels + 1, labels + count + 1)
    return [
        place for place, number in enumerate(numbers) if number > PER_SCREEN and number % _RANDOM_EVERY == 0
    ]


def questions(layout: Layout, guesses: Guesses, candidates: NDArray[np.intp], count: int) -> list[int]:
    """At most `count` of the candidates, the most useful first."""
    doubt = guesses.doubt[candidates]
    if len(candidates) > _POOL:
        luck = np.random.default_rng(len(candidates)).exponential(size=len(candidates))
        candidates, doubt = candidates[np.argsort(luck / doubt)], np.ones(_POOL)
    pool = candidates[:_POOL]
    points, weights = layout.points[pool], doubt.astype(np.float32)
    cover, covered = np.maximum(points @ points.T, 0) ** _POWER, guesses.likeness[pool] ** _POWER
    gains, chosen = weights @ np.maximum(cover - covered[:, None], 0), []
    for _ in range(min(count, len(pool))):
        best = int(gains.argmax())
        chosen.append(int(pool[best]))
        rows = np.flatnonzero(cover[best] > covered)  # Only their terms change.
        before, after = covered[rows, None], cover[best, rows, None]
        gains -= weights[rows] @ (np.clip(cover[rows], before, after) - before)
        covered[rows], gains[best] = cover[best, rows], -np.inf
    return chosen + candidates[_POOL:count].tolist()


def reasons(layout: Layout, guesses: Guesses, asked: list[int]) -> list[str]:
    """Why each photo is asked about, for the user to read."""
    if guesses.classes < 2:
        return [TYPICAL] * len(asked)
    points = layout.points
    usual = np.median(np.einsum("id,ikd->ik", points[:_POOL], points[layout.neighbours[:_POOL]]))
    return [UNLIKE if guesses.likeness[row] < _UNLIKE_BELOW * usual else UNSURE for row in asked]
