"""Which photos a report of predictions lists where. A photo is given by its row in the predictions file."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nbnn_cli.core.novelty import USUAL_RATE
from nbnn_cli.core.photos import OK
from nbnn_cli.core.predictions import UNKNOWN, UNSURE, Prediction
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.heads.base import Head
from nbnn_cli.model.answers import threshold_of
from nbnn_cli.reports.outlines import judged_outlines, true_overlap
from nbnn_cli.reports.page import GALLERY_SIZE
from nbnn_cli.scoring.box_metrics import HIT
from nbnn_cli.scoring.evaluation import scored_rows
from nbnn_cli.scoring.localisation import true_class

DOUBTFUL_BELOW = 0.8
"""A label with a lower probability is worth checking."""
_CLOSE_CALL = 0.25
"""Without probabilities, a label is worth checking if its margin is below this share of the median one."""


class Cell(NamedTuple):
    """A cell of the confusion matrix. Photos with no label have a column for each status."""

    truth: str
    """Empty for photos that are not scored."""
    label: str
    status: str = OK


class Galleries:
    """The lists of photos on a page."""

    def __init__(
        self,
        predictions: Sequence[Prediction],
        head: Head,
        answers: AnswerSettings,
        all_objects: bool = False,
    ) -> None:
        self.predictions, self.head, self.answers, axes = predictions, head, answers, head.axes
        # Strangers are marked on the page even if they were not rejected.
        marking = answers if answers.rejects else AnswerSettings(USUAL_RATE)
        self.rate, self.threshold = marking.reject, threshold_of(marking, head.novelty)
        """The rate is None if the threshold was not set by --reject."""
        self.has_threshold = self.threshold < math.inf
        scored = set(scored_rows(predictions))
        self.truth = [true_class(each, axes) if row in scored else "" for row, each in enumerate(predictions)]
        self.is_strange = [each.novelty is not None and each.novelty > self.threshold for each in predictions]
        self._list_answers()

        self.overlaps = [
            true_overlap(each, axes) if row in scored else None for row, each in enumerate(predictions)
        ]
        self.outlines = [judged_outlines(each, axes, all_objects) for each in predictions]
        self.verdicts = [Counter(each.verdict for each in own) for own in self.outlines]
        self.objects_found = sum(one.counted for each in predictions for one in each.objects)
        self.boxed = [row for row in self.labelled if predictions[row].listed(all_objects)]
        errors = [each["false"] + each["missed"] for each in self.verdicts]
        misses = [
            (-errors[row], self.overlaps[row] or 0, row)
            for row in self.labelled
            if errors[row] or ((fit := self.overlaps[row]) is not None and fit < HIT)
        ]
        self.misplaced = [row for *_, row in sorted(misses)]
        """The photos with a false, missed or ill-fitting box, the worst first."""

    def _list_answers(self) -> None:
        predictions, truth, rows = self.predictions, self.truth, range(len(self.predictions))
        margins = [float(np.ptp(np.sort(each.energies)[:2])) for each in predictions]  # Over the runner-up.
        self.labelled = sorted(
            (row for row in rows if predictions[row].label),
            key=lambda row: (self.is_strange[row], -(predictions[row].probability or 0), -margins[row]),
        )
        """The labelled photos, most confident first."""
        close = _CLOSE_CALL * float(np.median([margins[row] for row in self.labelled] or [0]))
        self.doubtful = [
            row
            for row in reversed(self.labelled)
            if not self.is_strange[row]
            and (
                margins[row] < close
                if (chance := predictions[row].probability) is None
                else chance < DOUBTFUL_BELOW
            )
        ]
        self.wrong = [row for row in self.labelled if truth[row] not in ("", predictions[row].label)]
        self.unsure = [row for row in rows if predictions[row].status == UNSURE]
        self.unusable = [row for row in rows if not predictions[row].measured]
        """Photos that are unreadable, or gave no descriptors."""
        self.strangers = sorted(
            (row for row in rows if self.is_strange[row]),
            key=lambda row: (truth[row] not in self.head.axes.classes, -(predictions[row].novelty or 0)),
        )
        """The photos above the novelty threshold: those of known classes first, then by falling novelty."""

        cells = defaultdict(list)
        for row in dict.fromkeys([*self.labelled, *rows]):
            if truth[row] or predictions[row].label:
                cells[Cell(truth[row], predictions[row].label, predictions[row].status)].append(row)
        self.cells = dict(sorted(cells.items(), key=lambda cell: (-len(cell[1]), cell[0])))
        """The photos in each cell of the confusion matrix, largest cell first."""

    def is_mistake(self, cell: Cell) -> bool:
        """A photo of a class that the model lacks is right if it is rejected."""
        rightly_rejected = cell.status == UNKNOWN and cell.truth not in self.head.axes.classes
        return cell.truth not in ("", cell.label) and not rightly_rejected

    def likeliest(self, row: int) -> list[tuple[str, float | None]]:
        """A photo's two likeliest classes, with their probabilities if the model gives any."""
        chances, classes = self.predictions[row].probabilities, self.head.axes.classes
        best = np.argsort(self.predictions[row].energies, kind="stable")[:2]
        return [(classes[each], None if chances is None else float(chances[each])) for each in best]

    @property
    def example(self) -> list[int]:
        """The photo that shows how labels are explained, if any: a typical success."""
        flawed, rows = {*self.wrong, *self.misplaced, *self.strangers}, self.boxed or self.labelled
        rows = [row for row in rows if row not in flawed] or rows or self.unsure
        return rows[len(rows) // 2 :][:1]

    def pictured(self, most: int) -> list[int]:
        """The photos that get a picture, the most important first.

        Up to `most` are photos that need review. Up to `most / 4` others are drawn evenly from the cells.
        """
        lists = self.wrong, self.misplaced, self.unsure, self.doubtful, self.strangers
        to_check, others = _interleaved(lists), _interleaved(self.cells.values())
        in_view = [row for rows in (self.example, self.boxed, *lists) for row in rows[:GALLERY_SIZE]]
        needed = set(to_check)
        others = [row for row in others if row not in needed and self.predictions[row].measured]
        rows = [*in_view, *others[: 2 * GALLERY_SIZE], *to_check[:most], *others[: most // 4]]
        return list(dict.fromkeys(rows))


def _interleaved(lists: Iterable[Sequence[int]]) -> list[int]:
    """The first row of each list, then the second of each, and so on, without repeats."""
    ranked = (enumerate(rows) for rows in lists)
    return list(dict.fromkeys(row for _, row in sorted(itertools.chain(*ranked), key=lambda each: each[0])))
