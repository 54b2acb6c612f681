"""A simulated user, for the tables of docs/labelling.md: labels needed, the estimate, wrong labels found.

python -m scripts.labelling.simulate DATA --out out/labelling [--part tune]
"""

import argparse
import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.labelling.advice import Survey
from nbnn_cli.labelling.questions import PER_SCREEN
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.runtime.threads import single_threaded_blas
from scripts.labelling.piles import LABEL_COUNTS, SETS, KnownPile, Round, rounds
from scripts.parts import PARTS

GOAL = 0.95
_COSTS = (1000, 10)
_MODEL_COUNTS = (20, 50)
"""The numbers of labels at which a model is trained."""
_WRONG_SHARE, _WRONG_AMONG, _FIRST_SUSPECTS = 0.1, 50, 10


class Check(NamedTuple):
    """The estimate against the truth, at one number of labels."""

    labels: int
    estimate: float
    low: float
    high: float
    page: float
    model: float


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
    rest = [pile.photos[row][:2] for row in last.rest]
    queries = Searches(model.index, math.inf, None).queries(rest)
    predictions = [model.head.predict(query, DetectSettings()) for query in queries]
    return float(np.mean([each.label == each.photo.label for each in predictions]))


def labelling_of(pile: KnownPile, survey: Survey) -> tuple[int, list[Check]]:
    """The labels that make the pile right enough, and the estimates on the way there and beyond."""
    needed, checks = len(pile.photos), []
    for each in rounds(survey, pile.truth):
        labels = len(each.advice.labels)
        needed = min(needed, labels) if each.pile_right >= GOAL else needed
        if labels in LABEL_COUNTS and len(each.rest) >= min(LABEL_COUNTS):
            model = model_right(pile, each) if labels in _MODEL_COUNTS else np.nan
            checks.append(Check(labels, *each.advice.estimate, each.right.mean(), model))
        if labels >= max(needed, *LABEL_COUNTS):
            break
    return needed, checks


def wrong_labels_found(pile: KnownPile, survey: Survey, seed: int) -> list[bool]:
    """Some answers name another class, at random. Whether each of those is among the first suspects."""
    random, (classes, truth) = np.random.default_rng(seed), np.unique(pile.truth, return_inverse=True)
    is_wrong = random.random(len(truth)) < _WRONG_SHARE
    answers = classes[(truth + is_wrong * random.integers(1, len(classes), len(truth))) % len(classes)]
    advice = next(each.advice for each in rounds(survey, answers) if len(each.advice.labels) >= _WRONG_AMONG)
    return [row in advice.suspects[:_FIRST_SUSPECTS] for row in advice.labels if is_wrong[row]]


def rows_of(whole: KnownPile, piles: int) -> tuple[list[str], list[str]]:
    """One data set's cells in the two tables."""
    counts, checks, found = [], [], []
    for seed in range(piles):
        pile = whole.drawn(seed)
        survey = pile.survey()
        needed, some = labelling_of(pile, survey)
        counts.append((len(pile.photos), probe_needs(pile), needed))
        checks, found = checks + some, found + wrong_labels_found(pile, survey, seed)
    photos, probe, ours = np.mean(counts, axis=0)
    labels, estimate, low, high, page, model = np.transpose(checks)
    trained = ~np.isnan(model)
    effort = [f"{photos:.0f}", f"{probe:.0f}", f"{ours:.0f}", f"{ours / probe:.2f}", f"{np.mean(found):.0%}"]
    return effort, [
        f"{100 * np.mean(estimate - page):+.1f}",
        f"{np.mean((low <= page) & (page <= high)):.0%}",
        f"{100 * np.mean((high - low)[labels == 50]):.0f}",
        f"{page[trained].mean():.1%}",
        f"{model[trained].mean():.1%}",
        f"{np.mean(((low <= model) & (model <= high))[trained]):.0%}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--out", type=Path, required=True, help="a folder for the descriptors")
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--piles", type=int, default=8, help="of each set")
    options = parser.parse_args()
    logging.disable()  # Training warns of each class that has one photo.
    logging.captureWarnings(True)
    with single_threaded_blas():
        rows = [
            rows_of(KnownPile.whole(options.data, name, options.part, "deep", options.out), options.piles)
            for name in SETS
        ]
    headings = (
        ["Photos", "Labels: probe", "Labels: nbnn", "Ratio", "Wrong labels found"],
        [
            "Too high by",
            "Range holds",
            "Width at 50",
            "Page right",
            "Model right",
            "Range holds for the model",
        ],
    )
    for heading, table in zip(headings, zip(*rows, strict=True), strict=True):
        print(f"\n| Set | {' | '.join(heading)} |\n|---|{'--:|' * len(heading)}")
        for title, cells in zip(SETS.values(), table, strict=True):
            print(f"| {title} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
