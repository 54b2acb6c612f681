"""Choosing which photos to ask about, by greedy weighted coverage (facility location).

A labelled photo covers the photos that are similar to it. Each question is the photo that would cover the
most doubt that is not yet covered:

    gain(i) = Σⱼ doubt(j) · max(cover(i, j) − covered(j), 0),    cover(i, j) = max(cosine(i, j), 0)⁴

With no labels all doubt is 1, and this picks a typical photo from each cluster, the largest first. Later it
picks photos whose guesses are unsure, or that are unlike every labelled one. Two questions are never alike,
since the first would cover the second.

After the first screen, every fifth question is drawn at random instead, to calibrate the estimate.
"""

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.labelling.embedding import Embedding
from nbnn_cli.labelling.guesses import Guesses

TYPICAL, UNSURE, UNLIKE, RANDOM = "typical", "unsure", "unlike", "random"
"""The reasons for asking about a photo, as the page knows them."""
PER_SCREEN = 10

_RANDOM_EVERY = 5
_POWER = 4
_POOL = 2000
"""The most candidates that are compared, since the cost is quadratic. More are sampled, weighted by doubt."""
_UNLIKE_BELOW = 0.6
"""A photo is called unlike any class if its likeness to the labelled photos is below this share of the median
cosine between neighbours."""


def random_places(labels: int, count: int) -> list[int]:
    """The positions of the random questions among the next `count`, when there are `labels` labels so far."""
    numbers = range(labels + 1, labels + count + 1)
    return [
        place for place, number in enumerate(numbers) if number > PER_SCREEN and number % _RANDOM_EVERY == 0
    ]


def questions(embedding: Embedding, guesses: Guesses, candidates: NDArray[np.intp], count: int) -> list[int]:
    """At most `count` of the candidates, the most useful first."""
    doubt = guesses.doubt[candidates]
    if len(candidates) > _POOL:
        keys = np.random.default_rng(len(candidates)).exponential(size=len(candidates))
        candidates, doubt = candidates[np.argsort(keys / doubt)], np.ones(_POOL)
    pool = candidates[:_POOL]
    points, weights = embedding.points[pool], doubt.astype(np.float32)
    cover, covered = np.maximum(points @ points.T, 0) ** _POWER, guesses.likeness[pool] ** _POWER
    gains, chosen = weights @ np.maximum(cover - covered[:, None], 0), []
    for _ in range(min(count, len(pool))):
        best = int(gains.argmax())
        chosen.append(int(pool[best]))
        rows = np.flatnonzero(cover[best] > covered)  # Only these photos' terms of the gains change.
        before, after = covered[rows, None], cover[best, rows, None]
        gains -= weights[rows] @ (np.clip(cover[rows], before, after) - before)
        covered[rows], gains[best] = cover[best, rows], -np.inf
    return chosen + candidates[_POOL:count].tolist()


def reasons(embedding: Embedding, guesses: Guesses, asked: list[int]) -> list[str]:
    """Why each photo is asked about, for the user to read."""
    if guesses.classes < 2:
        return [TYPICAL] * len(asked)
    points = embedding.points
    usual = np.median(np.einsum("id,ikd->ik", points[:_POOL], points[embedding.neighbours[:_POOL]]))
    return [UNLIKE if guesses.likeness[row] < _UNLIKE_BELOW * usual else UNSURE for row in asked]
