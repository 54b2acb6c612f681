"""Which photos a report lists where, and which of them get a picture. A photo is its row in the file."""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from nbnn_cli.core.novelty import USUAL_RATE
from nbnn_cli.core.predictions import UNSURE, Prediction
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.heads.base import Head
from nbnn_cli.model.answers import threshold_of
from nbnn_cli.reports.outlines import judged_outlines, true_overlap
from nbnn_cli.scoring.box_metrics import HIT
from nbnn_cli.scoring.evaluation import scored_rows
from nbnn_cli.scoring.localisation import true_class

GALLERY_SIZE = 12


class Galleries:
    def __init__(
        self,
        predictions: Sequence[Prediction],
        head: Head,
        answers: AnswerSettings,
        all_objects: bool = False,
    ) -> None:
        self.predictions, self.head, axes = predictions, head, head.axes
        self.rejecting = answers.rejects
        marking = answers if self.rejecting else AnswerSettings(USUAL_RATE)
        self.rate, self.threshold = marking.reject, threshold_of(marking, head.novelty)
        """The rate is None where the threshold did not come from one."""
        self.has_threshold = self.threshold < math.inf
        scored = set(scored_rows(predictions))
        self.truth = [true_class(each, axes) if row in scored else "" for row, each in enumerate(predictions)]
        self.overlaps = [
            true_overlap(each, axes) if row in scored else None for row, each in enumerate(predictions)
        ]
        self.gaps = [float(np.ptp(np.sort(each.energies)[:2])) for each in predictions]
        """By how much energy the label beat the runner-up."""
        self.undecided = [row for row, each in enumerate(predictions) if not each.measured]
        self.unsure = [row for row, each in enumerate(predictions) if each.status == UNSURE]
        strangest = sorted(range(len(predictions)), key=lambda row: -(predictions[row].novelty or 0))
        self.strange = [each.novelty is not None and each.novelty > self.threshold for each in predictions]
        self.strangers = [row for row in strangest if self.strange[row]]

        self.surest = sorted(
            (row for row, each in enumerate(predictions) if each.label),
            key=lambda row: (self.strange[row], -(predictions[row].probability or 0), -self.gaps[row]),
        )
        self.least_certain = [row for row in self.surest[::-1] if not self.strange[row]][:GALLERY_SIZE]
        self.wrong = [row for row in self.surest if self.truth[row] not in ("", predictions[row].label)]
        self.lost = [row for row in self.strangers if self.rejecting and self.truth[row] in axes.classes]
        self.outlines = [judged_outlines(each, axes, all_objects) for each in predictions]
        self.verdicts = [Counter(each.verdict for each in own) for own in self.outlines]
        self.total = sum(one.counted for each in predictions for one in each.objects)
        self.boxed = [row for row in self.surest if predictions[row].listed(all_objects)]
        errors = [each["false"] + each["missed"] for each in self.verdicts]
        misses = [
            (-errors[row], self.overlaps[row] or 0, row)
            for row in self.surest
            if errors[row] or self._box_missed(row)
        ]
        self.misplaced = [row for *_, row in sorted(misses)]
        """The photos with a false, missed or ill-fitting box, the worst first."""

        cells = defaultdict(list)
        for row in self.surest:
            cells[self.truth[row], predictions[row].label].append(row)
        for row in self.strangers if self.rejecting else ():
            if self.truth[row] not in ("", *axes.classes):  # Rightly rejected.
                cells[self.truth[row], self.truth[row]].append(row)
        self.cells = dict(sorted(cells.items(), key=lambda cell: (-len(cell[1]), cell[0])))
        """By true and predicted class, the fullest first. The true class is empty where it is not scored."""

    def _box_missed(self, row: int) -> bool:
        return (fit := self.overlaps[row]) is not None and fit < HIT

    @property
    def example(self) -> list[int]:
        """The photo that opens the page, if any: a typical success, since the surest are often odd."""
        flawed, rows = {*self.wrong, *self.misplaced, *self.strangers}, self.boxed or self.surest
        rows = [row for row in rows if row not in flawed] or rows or self.strangers or self.unsure
        return rows[len(rows) // 2 :][:1]

    def pictured(self, most: int) -> list[int]:
        """The galleries are filled first. Then the cells get a picture each, then a second, and so on."""
        galleries = [self.example, self.strangers, self.wrong, self.least_certain, self.boxed, self.misplaced]
        galleries += [self.lost, self.unsure]
        shown = dict.fromkeys(itertools.chain(*(rows[:GALLERY_SIZE] for rows in galleries)))
        return list(shown | dict.fromkeys(self._across_cells()))[: max(most, len(shown))]

    def _across_cells(self) -> Iterator[int]:
        # With more cells than pictures, the mistakes are the ones to see.
        ordered = sorted(self.cells, key=lambda cell: cell[0] == cell[1])
        for rank in range(max(map(len, self.cells.values()), default=0)):
            ordered = [cell for cell in ordered if rank < len(self.cells[cell])]
            yield from (self.cells[cell][rank] for cell in ordered)
