"""The guesses, the estimate, the suspect labels and the next questions, for one state of the labels.

The modules that compute them number the photos by their position in the embedding, and the classes from 0.
`Advice` translates those numbers into the pile's rows and the classes' names.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.labelling import estimate, questions
from nbnn_cli.labelling.embedding import Embedding
from nbnn_cli.labelling.guesses import UNLABELLED, Guesses


class Snapshot(NamedTuple):
    """The embedding of the photos that have been described so far."""

    rows: NDArray[np.intp]
    """(photos,): the row in the pile of each photo in the embedding."""
    embedding: Embedding


class Guess(NamedTuple):
    """A photo's likeliest class, and the probability that it is right."""

    label: str
    chance: float


class Advice:
    """All that is computed from one snapshot and one state of the labels. It does not change afterwards."""

    def __init__(self, snapshot: Snapshot, labels: Mapping[int, str], shuffled: Sequence[int]) -> None:
        """`labels` gives the class of each labelled row.

        `shuffled` lists the rows that the estimate is about, in the order in which random questions are
        asked. So the rows before its first unlabelled one are a labelled random sample of the pile.
        """
        self.rows, self._embedding = snapshot
        self._positions = {row: place for place, row in enumerate(self.rows.tolist())}
        self.labels = {row: label for row, label in labels.items() if row in self._positions}
        self.shuffled = [row for row in shuffled if row in self._positions]
        self.classes = sorted(set(self.labels.values()))
        numbers = {name: number for number, name in enumerate(self.classes)}
        known = [numbers[labels[row]] if row in labels else UNLABELLED for row in self._positions]
        self.scored = Guesses.of(self._embedding, np.array(known))
        self.guesses: dict[int, Guess] = {}
        """By row. A labelled photo's is its leave-one-out guess. Empty with fewer than two classes."""
        self.suspects: list[int] = []
        self.estimate: estimate.Estimate | None = None
        """The accuracy of the guesses for the rows of `shuffled` that have no label."""
        self.is_early = estimate.is_early(self.scored)
        if len(self.classes) > 1:
            terms, outcomes = self.calibration_data()
            calibration = estimate.Calibration(outcomes)
            found = zip(self._positions, self.scored.best, calibration.chances(terms).tolist(), strict=True)
            self.guesses = {row: Guess(self.classes[best], chance) for row, best, chance in found}
            self.suspects = self.rows[estimate.suspects(self.scored)].tolist()
            if guessed := [self._positions[row] for row in self.shuffled if row not in labels]:
                self.estimate = calibration.estimate(terms[guessed])

    def calibration_data(self) -> tuple[NDArray[np.float64], estimate.Outcomes]:
        """Every photo's `estimate.terms`, and which labelled photos' leave-one-out guesses are right."""
        terms = estimate.terms(self.scored, self._embedding.neighbours)
        sample = [
            self._positions[row] for row in itertools.takewhile(self.labels.__contains__, self.shuffled)
        ]
        return terms, estimate.outcomes(self.scored, terms, np.array(sample, np.intp))

    def questions(self, candidates: Sequence[int], count: int) -> dict[int, str]:
        """Up to `count` rows to ask about, each with the reason. `candidates` are ordered like `shuffled`."""
        at_random = questions.random_places(len(self.labels), min(count, len(candidates)))
        places = np.flatnonzero(np.isin(self.rows, candidates[len(at_random) :]))
        chosen = questions.questions(self._embedding, self.scored, places, count - len(at_random))
        reasons = questions.reasons(self._embedding, self.scored, chosen)
        asked = list(zip(self.rows[chosen].tolist(), reasons, strict=True))
        for place, row in zip(at_random, candidates, strict=False):
            asked.insert(place, (row, questions.RANDOM))
        return dict(asked)

    def ranking(self, row: int) -> list[str]:
        """The classes, ordered from a photo's likeliest to its least likely. Empty if it has no guess."""
        if row not in self.guesses:
            return []
        return [self.classes[number] for number in np.argsort(-self.scored.scores[self._positions[row]])]

    def most_like(self, row: int, label: str, count: int) -> list[int]:
        """The `count` photos with that label that are most similar to a photo, excluding itself."""
        return self.nearest(row, [other for other, own in self.labels.items() if own == label], count)

    def nearest(self, row: int, candidates: Sequence[int], count: int) -> list[int]:
        """The `count` candidates most similar to a photo, excluding itself.

        Empty if it is not described yet.
        """
        if row not in self._positions:
            return []
        others = [self._positions[other] for other in candidates if other != row]
        cosines = self._embedding.points[others] @ self._embedding.points[self._positions[row]]
        return self.rows[others][np.argsort(-cosines)[:count]].tolist()
