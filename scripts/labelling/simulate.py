"""How many labels make a pile 95% right, against random choice with a linear probe.

python -m scripts.labelling.simulate DATA --out out/labelling [--part tune]
"""

import argparse
import logging
import math
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import AnswerSettings, LearnSettings
from nbnn_cli.labelling.questions import PER_SCREEN
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from scripts.accuracy import SETS
from scripts.labelling.piles import KnownPile, Round, rounds
from scripts.parts import PARTS

GOAL = 0.95
_COSTS = (1000, 10)


def probe_needs(pile: KnownPile) -> int:
    """The first photos of a pile are a random choice. The probe gets its better C in hindsight."""
    truth = pile.truth
    for count in range(PER_SCREEN, len(truth), PER_SCREEN):
        turned = PCA().fit(pile.tokens[:count]).transform(pile.tokens)
        turned /= np.sqrt(turned[:count].var(axis=0).sum())
        for cost in _COSTS if len(set(truth[:count])) > 1 else ():
            probe = LogisticRegression(C=cost, max_iter=1000).fit(turned[:count], truth[:count])
            if np.count_nonzero(probe.predict(turned[count:]) != truth[count:]) <= (1 - GOAL) * len(truth):
                return count
    return len(truth)


def model_right(pile: KnownPile, last: Round) -> float:
    """The share of the unlabelled photos that the saved model would get right."""
    taught = [pile.photos[row] for row in last.advice.labels]
    model = TrainedModel.fit(
        taught, pile.kinds, Preset.named("deep").index, LearnSettings(), {}, Work("a pile")
    )
    rest = [each[:2] for row, each in enumerate(pile.photos) if row not in last.advice.labels]
    predictions = Predictor(
        model, Searches(model.index, math.inf, None), answers=AnswerSettings(reject=0)
    ).predict(rest)
    return float(np.mean([each.label == each.photo.label for each in predictions]))


def figures_of(pile: KnownPile) -> tuple[float, ...]:
    last = next(each for each in rounds(pile.survey(), pile.truth) if each.pile_right >= GOAL)
    counts = len(pile.photos), probe_needs(pile), len(last.advice.labels)
    return *counts, last.right.mean(), last.estimate, model_right(pile, last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the descriptors")
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--piles", type=int, default=8, help="of each set")
    options = parser.parse_args()
    logging.disable()  # Training warns of each class that has one photo.
    logging.captureWarnings(True)

    print(
        "| Set | Photos | Labels: probe | Labels: nbnn | Ratio "
        "| Guesses right | Estimate | Its error | Saved model |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|")
    ratios, errors = [], []
    for name, title in SETS.items():
        whole = KnownPile.whole(options.data, name, options.part, "deep", options.out)
        figures = np.array([figures_of(whole.drawn(seed)) for seed in range(options.piles)])
        photos, probe, ours, right, estimate, model = figures.mean(axis=0)
        ratios.append(ours / probe)
        errors.append(100 * np.abs(figures[:, 4] - figures[:, 3]))
        print(
            f"| {title} | {photos:.0f} | {probe:.0f} | {ours:.0f} | {ratios[-1]:.2f} "
            f"| {right:.1%} | {estimate:.1%} "
            f"| {errors[-1].mean():.1f} | {model:.1%} |",
            flush=True,
        )
    print(
        f"\nMean ratio {np.mean(ratios):.2f}. The estimate is off by {np.mean(errors):.1f} points on "
        f"average, by at most 4 in {np.count_nonzero(np.array(errors) <= 4)} of {np.size(errors)} piles, "
        f"and by {np.max(errors):.1f} at worst."
    )


if __name__ == "__main__":
    main()
