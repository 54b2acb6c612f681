"""The guesses for one state of the labels, by the pile's rows and the classes' names."""

from collections.abc import Collection, Mapping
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
    def __init__(self, survey: Survey, labels: Mapping[int, str]) -> None:
        """`labels` are the classes of some rows."""
        self.rows, self._layout = survey
        self._places = {row: place for place, row in enumerate(self.rows.tolist())}
        self.labels = {row: label for row, label in labels.items() if row in self._places}
        self.classes = sorted(set(self.labels.values()))
        numbers = {name: number for number, name in enumerate(self.classes)}
        known = [numbers[labels[row]] if row in labels else UNLABELLED for row in self._places]
        self.scored = Guesses.of(self._layout, np.array(known))
        self.guesses: dict[int, Guess] = {}
        """That of a labelled photo is what the other labels say of it. It takes two classes to have any."""
        self.suspects: list[int] = []
        self.is_early = estimate.is_early(self.scored)
        if len(self.classes) > 1:
            found = zip(self._places, self.scored.best, estimate.chances(self.scored).tolist(), strict=True)
            self.guesses = {row: Guess(self.classes[best], chance) for row, best, chance in found}
            self.suspects = self.rows[estimate.suspects(self.scored)].tolist()

    def questions(self, candidates: Collection[int], count: int) -> dict[int, str]:
        """The rows to ask about, the most useful first, each with the reason."""
        places = np.flatnonzero(np.isin(self.rows, list(candidates)))
        asked = questions.questions(self._layout, self.scored, places, count)
        reasons = questions.reasons(self._layout, self.scored, asked)
        return dict(zip(self.rows[asked].tolist(), reasons, strict=True))

    def ranking(self, row: int) -> list[str]:
        """The classes, the likeliest for a photo first."""
        if row not in self.guesses:
            return []
        return [self.classes[number] for number in np.argsort(-self.scored.scores[self._places[row]])]

    def most_like(self, row: int, label: str, count: int) -> list[int]:
        """Other photos with that label."""
        others = [self._places[other] for other, own in self.labels.items() if own == label and other != row]
        cosines = self._layout.points[others] @ self._layout.points[self._places[row]]
        return self.rows[others][np.argsort(-cosines)[:count]].tolist()
