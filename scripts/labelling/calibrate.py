"""Fit the weights of the estimate in nbnn_cli/labelling/estimate.py, on the tuning photos.

python -m scripts.labelling.calibrate DATA --out out/labelling
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.special import expit

from nbnn_cli.labelling import estimate
from nbnn_cli.labelling.guesses import UNLABELLED
from scripts.accuracy import SETS
from scripts.labelling.piles import KnownPile, rounds

_PILES = {"deep": 6, "balanced": 1}
_MOST_LABELS = 160
_ERRATIC = "has erratic classes"
"""A quarter of the true labels are random. Nothing shows which, so this is reported and not fitted."""
_NEAR_THE_END = 0.92
"""A user decides whether to stop when the pile is about this right, so the fit weighs those rounds more."""


class Moment(NamedTuple):
    data_set: str
    user: str
    terms: NDArray[np.float64]
    right: float
    is_late: bool

    def error(self, weights: NDArray[np.float64]) -> float:
        return expit(self.terms @ weights).mean() - self.right


def moments_of(name: str, pile: KnownPile, seed: int, varied: bool) -> Iterator[Moment]:
    """With `varied`, also of users who label otherwise than they are asked to, or whose classes are odd."""
    survey, truth, random = pile.survey(), pile.truth, np.random.default_rng(seed)
    classes, numbers = np.unique(truth, return_inverse=True)
    broad = (random.permutation(len(classes)) % (2 + seed % 2))[numbers].astype(str)
    users = {"answers": rounds(survey, truth)}
    if varied:
        users["labels at random"] = rounds(survey, truth, at_random=True)
        users["confirms grids"] = rounds(survey, truth, confirmed=15)
        users["has broad classes"] = rounds(survey, broad)
        users["has unseeable classes"] = rounds(survey, random.permutation(broad))
        users[_ERRATIC] = rounds(
            survey, np.where(random.random(len(truth)) < 0.25, random.permutation(truth), truth)
        )
    for user, screens in users.items():
        for each in screens:
            scored = each.advice.scored
            terms = estimate.terms(scored)[scored.labels == UNLABELLED]
            # A small pile also gets right by being labelled nearly whole, which is not such an end.
            is_late = each.pile_right > _NEAR_THE_END and each.right.mean() > 0.8
            yield Moment(name, user, terms, each.right.mean(), is_late)
            if each.pile_right > 0.975 or len(each.advice.labels) >= _MOST_LABELS:
                break


def fitted(moments: list[Moment]) -> NDArray[np.float64]:
    """Least squares on the share that is right. A likelihood per photo would neglect a pile's bias."""
    moments = [each for each in moments if each.user != _ERRATIC]
    scales = [
        np.sqrt((10 if each.is_late else 1) / (each.right * (1 - each.right) + 0.05)) for each in moments
    ]
    return least_squares(
        lambda weights: scales * np.array([each.error(weights) for each in moments]), estimate.WEIGHTS
    ).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the descriptors")
    options = parser.parse_args()
    by_preset: dict[str, list[Moment]] = {preset: [] for preset in _PILES}
    for preset, piles in _PILES.items():
        for name in SETS:
            whole = KnownPile.whole(options.data, name, "tune", preset, options.out)
            for seed in range(piles):
                by_preset[preset] += moments_of(name, whole.drawn(seed), seed, varied=seed < 2)
    moments = [each for some in by_preset.values() for each in some]
    print("WEIGHTS =", fitted(moments).round(2).tolist())

    print("\nPoints too high, and off by, with weights from the three other sets:")
    without = {name: fitted([each for each in moments if each.data_set != name]) for name in SETS}
    for preset, some in by_preset.items():
        for user, is_late in sorted({(each.user, each.is_late) for each in some}):
            errors = 100 * np.array(
                [
                    each.error(without[each.data_set])
                    for each in some
                    if (each.user, each.is_late) == (user, is_late)
                ]
            )
            stage = "late" if is_late else "early"
            print(f"{preset:9} {user:22} {stage:6} {errors.mean():+5.1f} {np.abs(errors).mean():5.1f}")


if __name__ == "__main__":
    main()
