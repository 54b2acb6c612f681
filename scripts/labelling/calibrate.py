"""Fit the weights of the estimate in nbnn_cli/labelling/estimate.py, on the tuning photos.

python -m scripts.labelling.calibrate DATA --out out/labelling
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.labelling.estimate import Calibration, Outcomes
from nbnn_cli.learning.logistic import fit_logistic
from scripts.labelling.piles import LABEL_COUNTS, SETS, KnownPile, rounds

_ANSWERS = "answers"
_ERRATIC = "has erratic classes"
"""A pile in which 15% of the true labels are random. No weights could predict that, so it is not fitted."""
_PHOTOS_PER_MOMENT = 60


class Moment(NamedTuple):
    """A pile after some screens of answers."""

    data_set: str
    user: str
    labels: int
    outcomes: Outcomes
    terms: NDArray[np.float64]
    """The estimate's inputs for each unlabelled photo, the least certain first."""
    right: NDArray[np.bool_]

    def figures(self, weights: NDArray[np.float64]) -> tuple[float, bool, float]:
        """The estimate's error, whether the range holds the truth, and its width at 50 labels."""
        (share, low, high), truth = (
            Calibration(self.outcomes, weights).estimate(self.terms),
            self.right.mean(),
        )
        return share - truth, low <= truth <= high, high - low if self.labels == 50 else np.nan


def moments_of(name: str, pile: KnownPile, seed: int) -> Iterator[Moment]:
    """The first two seeds add users who ignore the questions, or whose classes are broad or noisy."""
    snapshot, truth, random = pile.snapshot(), pile.truth, np.random.default_rng(seed)
    users = {_ANSWERS: rounds(snapshot, truth)}
    if seed < 2:
        classes, numbers = np.unique(truth, return_inverse=True)
        broad = (random.permutation(len(classes)) % (2 + seed))[numbers].astype(str)
        erratic = np.where(random.random(len(truth)) < 0.15, random.permutation(truth), truth)
        users["labels at random"] = rounds(snapshot, truth, at_random=True)
        users["confirms grids"] = rounds(snapshot, truth, confirmed=10)
        users["has broad classes"] = rounds(snapshot, broad)
        users[_ERRATIC] = rounds(snapshot, erratic)
    for user, screens in users.items():
        for each in screens:
            labels = len(each.advice.labels)
            if labels > max(LABEL_COUNTS) or len(each.rest) < min(LABEL_COUNTS):
                break
            if labels in LABEL_COUNTS or user == "confirms grids":
                terms, outcomes = each.advice.calibration_data()
                order = np.argsort(terms[each.rest, 0])
                yield Moment(name, user, labels, outcomes, terms[each.rest][order], each.right[order])


def fitted(moments: list[Moment]) -> NDArray[np.float64]:
    """A logistic regression, on equally many photos of each moment."""
    places = (np.arange(_PHOTOS_PER_MOMENT) + 0.5) / _PHOTOS_PER_MOMENT
    samples = [(each, (places * len(each.right)).astype(int)) for each in moments if each.user != _ERRATIC]
    terms = np.concatenate([each.terms[rows, :-1] for each, rows in samples])
    right = np.concatenate([each.right[rows] for each, rows in samples])
    return fit_logistic(terms, right, np.ones(len(right)), ridge=0.01)


def report(moments: list[Moment]) -> None:
    print("WEIGHTS =", fitted(moments).round(2).tolist())
    print("\nWith weights from the other sets: points too high, % of ranges that hold, width at 50 labels")
    without = {name: fitted([each for each in moments if each.data_set != name]) for name in SETS}
    groups = {
        title: [m for m in moments if (m.data_set, m.user) == (name, _ANSWERS)]
        for name, title in SETS.items()
    }
    for user in sorted({each.user for each in moments}):
        groups[f"A user who {user}"] = [each for each in moments if each.user == user]
    for title, some in groups.items():
        bias, held, width = 100 * np.nanmean([each.figures(without[each.data_set]) for each in some], axis=0)
        print(f"{title:32} {bias:+5.1f} {held:4.0f} {width:4.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the descriptors")
    parser.add_argument("--piles", type=int, default=8, help="of each set")
    options = parser.parse_args()
    moments = []
    for name in SETS:
        whole = KnownPile.whole(options.data, name, "tune", "deep", options.out)
        for seed in range(options.piles):
            moments += moments_of(name, whole.drawn(seed), seed)
    report(moments)


if __name__ == "__main__":
    main()
