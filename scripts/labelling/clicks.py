"""How well a few clicks teach a detector, with a simulated user.

python -m scripts.labelling.clicks DATA [--out DIR] [--part tune] [--only cars cells raccoons]

The user marks three objects of each class, and then answers sheets of ten questions from the true boxes. The
model that Finish writes is scored by `predict` on other photos.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import nbnn_cli
from nbnn_cli.core.photos import BACKGROUND, area_of
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations.collection import annotate
from nbnn_cli.labelling.objects import views
from nbnn_cli.labelling.objects.marks import Mark, by_key
from nbnn_cli.labelling.objects.session import ObjectsSession
from nbnn_cli.labelling.opening import Request, opened
from nbnn_cli.scoring.box_metrics import overlaps
from scripts.results.runs import Json
from scripts.results.saving import cache_of, saved_run, study_parser
from scripts.results.studies import clicks

SEEDS, SHEET = 5, 10
CLICK_NOISE = 0.07
"""The deviation of a click from an object's centre, as a share of its width."""


class Study(NamedTuple):
    taught: Sequence[Path]
    tested: Sequence[Path]
    truth: Sequence[Path]
    truth_of_tested: Sequence[Path]
    classes: Sequence[str]
    actions: Sequence[int]
    """The model is scored after each of these numbers of marks and answers."""


class User:
    def __init__(
        self, session: ObjectsSession, truth: Sequence[Path], classes: Sequence[str], seed: int
    ) -> None:
        self.session, self.classes, self.random = session, classes, np.random.default_rng(seed)
        self.photos = annotate(session.album, truth, PhotoSettings(labels="none")).album.photos

    def work_until(self, actions: int) -> None:
        session = self.session
        if not session.ledger.decisions.marks:
            self._add([mark for name in self.classes for mark in self._first_marks(name)])
        while (left := actions - len(session.ledger.decisions.marks)) > 0:
            while session.describe_next():
                pass
            self._add([self._answer(question) for question in views.sheet(session, min(left, SHEET))])

    def _first_marks(self, name: str) -> Iterator[Mark]:
        """A box around an object of middling size, and clicks on two more, in the same photo if possible."""
        objects = [
            (row, each.box)
            for row in self.random.permutation(len(self.photos))
            for each in self.random.permutation(self.photos[row].objects_of(name))
        ]
        low, high = np.percentile([area_of(box) for _, box in objects], (25, 75))
        first = next(at for at, (_, box) in enumerate(objects) if low <= area_of(box) <= high)
        for number, (row, box) in enumerate((objects * 2)[first : first + 3]):
            click = (
                np.reshape(box, (2, 2)).mean(axis=0)
                + self.random.normal(size=2) * CLICK_NOISE * area_of(box) ** 0.5
            )
            yield Mark(self.session.names[row], name, np.round(click if number else box, 1).tolist())

    def _answer(self, question: dict[str, Any]) -> Mark:
        """Of the true objects that hold the find's centre, the class of the one that it overlaps most."""
        centre, objects = np.array([question["centre"]]), self.photos[question["photo"]].objects
        there = [each for each in objects if each.label in self.classes and each.covers(centre)[0]]
        fits = overlaps(question["box"], [each.box for each in there])
        return Mark(question["path"], there[fits.argmax()].label if there else BACKGROUND, question["centre"])

    def _add(self, marks: Sequence[Mark]) -> None:
        assert marks, "There is nothing left to ask."
        self.session.ledger.change(
            "", "", lambda before: replace(before, marks={**before.marks, **by_key(marks)})
        )


def scores(study: Study, seed: int, cache: Path) -> Iterator[Json]:
    """AP by centre, the relative count error and CorLoc, after each number of actions."""
    with tempfile.TemporaryDirectory() as folder:
        marks, model, figures = (Path(folder, name) for name in ("marks.csv", "model.h5", "scores.json"))
        for actions in study.actions:
            with opened(Request(study.taught, marks, output=model, cache=cache, objects=True)) as finish:
                User(finish.session, study.truth, study.classes, seed).work_until(actions)
                finish.run(None)
            nbnn_cli.predict(
                model, study.tested, annotations=study.truth_of_tested, json=figures, cache=cache
            )
            found = json.loads(figures.read_text())
            yield {key: found[key] for key in ("ap_centre", "relative_count_error", "corloc")}


def studies(data: Path, part: str) -> dict[str, Study]:
    """Cells and animals come with no test folder, so every second photo is kept for testing."""
    cars, cells = data / "cars" / part, data / "cells" / part
    smears, folders = sorted(cells.glob("*.jpg")), [data / name / part for name in ("raccoons", "kangaroos")]
    animals, boxes = (
        [each for folder in folders for each in sorted((folder / "images").iterdir())],
        [folder / "annotations" for folder in folders],
    )
    return {
        "cars": Study(
            [cars / "train"], [cars / "test"], [cars / "train"], [cars / "test"], ["vehicle"], (3, 25)
        ),
        "cells": Study(smears[::2], smears[1::2], [cells], [cells], ["RBC", "WBC", "Platelets"], (40,)),
        "raccoons": Study(animals[::2], animals[1::2], boxes, boxes, ["raccoon"], (15,)),
    }


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--only", nargs="+", default=["cars", "cells", "raccoons"])
    parser.add_argument("--seeds", type=int, default=SEEDS)
    options = parser.parse_args()
    with saved_run("clicks", options) as run:
        run["sets"] = {}
        for name in options.only:
            study = studies(options.data, options.part)[name]
            by_seed = [list(scores(study, seed, cache_of(options))) for seed in range(options.seeds)]
            by_actions = zip(map(str, study.actions), zip(*by_seed, strict=True), strict=True)
            run["sets"][name.capitalize()] = dict(by_actions)
    print(clicks(run))


if __name__ == "__main__":
    main()
