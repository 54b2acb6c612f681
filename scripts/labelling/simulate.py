"""`nbnn label` with a simulated user: the labels needed, the estimate, and the wrong labels found.

python -m scripts.labelling.simulate DATA [--out DIR] [--part tune]
"""

import functools
import logging
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from nbnn_cli.core.photos import Photo
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.labelling.advice import Snapshot
from nbnn_cli.labelling.questions import PER_SCREEN
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.runtime.threads import single_threaded_blas
from scripts.labelling.piles import LABEL_COUNTS, SETS, KnownPile, Round, rounds
from scripts.results import studies
from scripts.results.runs import Json
from scripts.results.saving import saved_run, study_parser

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
    """The share of the page's guesses that is right."""
    model: float | None
    """The same for the model that would be saved, where one was trained."""


def probe_needs(pile: KnownPile) -> int:
    """How many random labels a linear probe needs to reach GOAL, with whichever C does better."""
    truth = pile.truth
    for count in range(PER_SCREEN, len(truth), PER_SCREEN):
        turned = PCA().fit(pile.tokens[:count]).transform(pile.tokens)
        turned /= np.sqrt(turned[:count].var(axis=0).sum())
        for cost in _COSTS if len(set(truth[:count])) > 1 else ():
            probe = LogisticRegression(C=cost, max_iter=1000).fit(turned[:count], truth[:count])
            if np.count_nonzero(probe.predict(turned[count:]) != truth[count:]) <= (1 - GOAL) * len(truth):
                return count
    return len(truth)


@functools.cache
def _extractor() -> Extractor:
    return Extractor(Preset.named("deep").extract).augmented()


@functools.cache
def _with_views(path: str, label: str) -> TrainingPhoto:
    """A labelled photo as the page describes it for the saved model."""
    return describe([Photo(path, label)], [Path(path)], _extractor(), strict=True)[0]


def model_right(pile: KnownPile, last: Round) -> float:
    """The share of the unlabelled photos that the saved model would get right."""
    photos = [pile.photos[row].photo for row in last.advice.labels]
    labelled = [_with_views(each.path, each.label) for each in photos]
    model = TrainedModel.fit(
        labelled, pile.kinds, Preset.named("deep").index, LearnSettings(), {}, Work("a pile")
    )
    rest = [pile.photos[row][:2] for row in last.rest]
    queries = Searches(model.index, math.inf, None).queries(rest)
    predictions = [model.head.predict(query, DetectSettings()) for query in queries]
    return float(np.mean([each.label == each.photo.label for each in predictions]))


def labelling_of(pile: KnownPile, snapshot: Snapshot) -> tuple[int, list[Check]]:
    """How many labels the page needs to reach GOAL, and its estimate at each of LABEL_COUNTS."""
    needed, checks = len(pile.photos), []
    for each in rounds(snapshot, pile.truth):
        labels = len(each.advice.labels)
        needed = min(needed, labels) if each.pile_right >= GOAL else needed
        if labels in LABEL_COUNTS and len(each.rest) >= min(LABEL_COUNTS):
            model = model_right(pile, each) if labels in _MODEL_COUNTS else None
            checks.append(Check(labels, *each.advice.estimate, each.right.mean(), model))
        if labels >= max(needed, *LABEL_COUNTS):
            break
    return needed, checks


def wrong_labels_found(pile: KnownPile, snapshot: Snapshot, seed: int) -> list[bool]:
    """Some answers name another class, at random. Whether each of those is among the first suspects."""
    random, (classes, truth) = np.random.default_rng(seed), np.unique(pile.truth, return_inverse=True)
    is_wrong = random.random(len(truth)) < _WRONG_SHARE
    answers = classes[(truth + is_wrong * random.integers(1, len(classes), len(truth))) % len(classes)]
    advice = next(
        each.advice for each in rounds(snapshot, answers) if len(each.advice.labels) >= _WRONG_AMONG
    )
    return [row in advice.suspects[:_FIRST_SUSPECTS] for row in advice.labels if is_wrong[row]]


def figures(whole: KnownPile, seed: int) -> Json:
    pile = whole.drawn(seed)
    snapshot = pile.snapshot()
    needed, checks = labelling_of(pile, snapshot)
    return {
        "photos": len(pile.photos),
        "probe_needs": probe_needs(pile),
        "needs": needed,
        "checks": [each._asdict() for each in checks],
        "wrong_labels_found": wrong_labels_found(pile, snapshot, seed),
    }


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--piles", type=int, default=8, help="of each set")
    options = parser.parse_args()
    logging.captureWarnings(True)  # scikit-learn suspects a regression when most classes have one photo.
    with saved_run("labelling", options) as run, single_threaded_blas():
        run["sets"], kept = {}, options.out / "work" / "piles" / run["origin"]["code"]
        for name, title in SETS.items():
            whole = KnownPile.whole(options.data, name, options.part, "deep", kept)
            run["sets"][title] = [figures(whole, seed) for seed in range(options.piles)]
    print(studies.labels_needed(run), studies.labelling_estimate(run), sep="\n\n")


if __name__ == "__main__":
    main()
