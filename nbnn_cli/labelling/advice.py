"""The guesses for one state of the labels, by the pile's rows and the classes' names."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.labelling import estimate, questions
from nbnn_cli.labelling.guesses import UNLABELLED, Guesses
from nbnn_cli.labelling.layout import Layout


class Survey(NamedTuple):
    """The photos that have been described so far."""

    rows: NDArray[np.intp]
    """Each one's row in the pile, in the layout's order."""
    layout: Layout


class Guess(NamedTuple):
    label: str
    chance: float


class Advice:
    def __init__(self, survey: Survey, labels: Mapping[int, str], shuffled: Sequence[int]) -> None:
        """`labels` are the classes of some rows. `shuffled` are the rows that count, in the order in which
        random questions are asked. Those before its first unlabelled row are a random sample of the pile.
        """
        self.rows, self._layout = survey
        self._places = {row: place for place, row in enumerate(self.rows.tolist())}
        self.labels = {row: label for row, label in labels.items() if row in self._places}
        self.shuffled = [row for row in shuffled if row in self._places]
        self.classes = sorted(set(self.labels.values()))
        numbers = {name: number for number, name in enumerate(self.classes)}
        known = [numbers[labels[row]] if row in labels else UNLABELLED for row in self._places]
        self.scored = Guesses.of(self._layout, np.array(known))
        self.guesses: dict[int, Guess] = {}
        """That of a labelled photo is what the other labels say of it. It takes two classes to have any."""
        self.suspects: list[int] = []
        self.estimate: estimate.Estimate | None = None
        """For the rows of `shuffled` that have no label."""
        self.is_early = estimate.is_early(self.scored)
        if len(self.classes) > 1:
            terms, outcomes = self.calibration_data()
            calibration = estimate.Calibration(outcomes)
            found = zip(self._places, self.scored.best, calibration.chances(terms).tolist(), strict=True)
            self.guesses = {row: Guess(self.classes[best], chance) for row, best, chance in found}
            self.suspects = self.rows[estimate.suspects(self.scored)].tolist()
            if guessed := [self._places[row] for row in self.shuffled if row not in labels]:
                self.estimate = calibration.estimate(terms[guessed])

    def calibration_data(self) -> tuple[NDArray[np.float64], estimate.Outcomes]:
        """Each photo's terms, in the layout's order, and how the guesses fare on the labelled photos."""
        terms = estimate.terms(self.scored, self._layout.neighbours)
        sample = [self._places[row] for row in itertools.takewhile(self.labels.__contains__, self.shuffled)]
        return terms, estimate.outcomes(self.scored, terms, np.array(sample, np.intp))

    def questions(self, candidates: Sequence[int], count: int) -> dict[int, str]:
        """The rows to ask about, each with the reason. `candidates` are in the order of `shuffled`."""
        at_random = questions.random_places(len(self.labels), min(count, len(candidates)))
        places = np.flatnonzero(np.isin(self.rows, candidates[len(at_random) :]))
        chosen = questions.questions(self._layout, self.scored, places, count - len(at_random))
        reasons = questions.reasons(self._layout, self.scored, chosen)
        asked = list(zip(self.rows[chosen].tolist(), reasons, strict=True))
        for place, row in zip(at_random, candidates, strict=False):
            asked.insert(place, (row, questions.RANDOM))
        return dict(asked)

    def ranking(self, row: int) -> list[str]:
        """The classes, the likeliest for a photo first."""
        if row not in self.guesses:
            return []
        return [self.classes[number] for number in np.argsort(-self.scored.scores[self._places[row]])]

    def most_like(self, row: int, label: str, count: int) -> list[int]:
        """Other photos with that label."""
        return self.nearest(row, [other for other, own in self.labels.items() if own == label], count)

    def nearest(self, row: int, candidates: Sequence[int], count: int) -> list[int]:
        """The other candidates that lie nearest to a photo. None if it has not been described."""
        if row not in self._places:
            return []
        others = [self._places[other] for other in candidates if other != row]
        cosines = self._layout.points[others] @ self._layout.points[self._places[row]]
        return self.rows[others][np.argsort(-cosines)[:count]].tolist()
