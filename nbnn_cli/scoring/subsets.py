"""Which features are worth having: a search over their subsets, for any classifier."""

import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.progress import progress
from nbnn_cli.scoring.metrics import Scores, wilson_interval

Subset = tuple[int, ...]
"""Positions in the list of features, ascending."""

_ALWAYS_REACHED = 32
_PATIENCE = 8

OUTER_FOLDS = 5
"""Of the nested cross-validation that scores the choice of a subset."""

_ENOUGH_PER_CLASS = 500
"""With this many held-out items, a class's rate is known to ±4 points, and no further fold is searched."""

_CHANCE_ERRORS = 2.5
"""Standard errors by which the mean class rate must beat chance. Of 240 small tables of noise, 3 did."""


@dataclass(frozen=True)
class Trial:
    subset: Subset
    features: list[str]
    scores: Scores

    @functools.cached_property
    def merit(self) -> tuple[float, int, float]:
        """The worst class's rate decides, then fewer features, then the mean rate."""
        return self.scores.min_class_accuracy, -len(self.subset), self.scores.mean_class_accuracy


@dataclass(frozen=True)
class Holdout:
    """How well choosing a subset does on items that had no part in the choice."""

    scores: Scores
    choices: list[list[str]]
    """The features that each fold's own search chose."""

    @classmethod
    def pooled(cls, folds: Iterable[Trial]) -> Self | None:
        """Each trial is the subset that was chosen without one fold, with its scores on that fold."""
        trials: list[Trial] = []
        for trial in folds:
            trials.append(trial)
            if np.min(sum(each.scores.support for each in trials)) >= _ENOUGH_PER_CLASS:
                break
        if not trials:
            return None
        confusion = np.sum([each.scores.confusion for each in trials], axis=0)
        scores = Scores(trials[0].scores.classes, confusion, confusion.sum(axis=1))
        return cls(scores, [each.features for each in trials])

    @property
    def interval(self) -> tuple[float, float]:
        """Of the worst class's rate: the lowest ends of the classes' 95% intervals."""
        lows, highs = zip(*(wilson_interval(*count) for count in self.scores.counts.values()), strict=True)
        return min(lows), min(highs)

    @property
    def beats_chance(self) -> bool:
        """Whether the mean class rate is clearly above 1 / classes, which any guessing achieves."""
        sizes = self.scores.support[self.scores.support > 0]
        chance = 1 / len(sizes)
        error = math.sqrt(chance * (1 - chance) * np.sum(1 / sizes)) / len(sizes)
        return self.scores.mean_class_accuracy > chance + _CHANCE_ERRORS * error


@dataclass(frozen=True)
class Study:
    features: list[str]
    exhaustive: bool
    trials: list[Trial]
    """By size, then in the order of the features."""
    holdout: Holdout | None = None
    """None if there are too few items to set some aside."""

    @functools.cached_property
    def ranked(self) -> list[Trial]:
        """Best first. Ties go to the earlier trial."""
        return sorted(self.trials, key=lambda trial: trial.merit, reverse=True)

    @property
    def best(self) -> Trial:
        return self.ranked[0]

    @property
    def best_by_size(self) -> dict[int, Trial]:
        return dict(sorted({len(trial.subset): trial for trial in reversed(self.ranked)}.items()))

    def as_json(self, seen_in_training: int = 0) -> dict[str, Any]:
        def entry(features: list[str], scores: Scores) -> dict[str, Any]:
            return {"features": features, **scores.as_json(), "seen_in_training": seen_in_training}

        best, held = self.best, self.holdout
        holdout = held and entry(best.features, held.scores) | {
            "min_class_accuracy_interval": held.interval,
            "beats_chance": held.beats_chance,
            "choices": held.choices,
        }
        return {
            "features": self.features,
            "search": "exhaustive" if self.exhaustive else "greedy",
            "best": entry(best.features, best.scores),
            "best_chosen_on_scoring_data": len(self.trials) > 1,
            "holdout": holdout,
            "subsets": [entry(trial.features, trial.scores) for trial in self.trials],
        }


def check_search(features: int, exhaustive_limit: int, max_size: int | None, most: int) -> None:
    """Refuse a search that would score more than `most` subsets."""
    if features <= exhaustive_limit:
        counts = (math.comb(features, size) for size in range(1, min(max_size or features, features) + 1))
        search, advice = (
            "Trying every subset",
            f"Set --exhaustive-limit below {features}, or lower --max-size.",
        )
    else:
        counts = (features - size for size in range(min(max_size or _ALWAYS_REACHED, features)))
        search, advice = "A greedy search", "Lower --max-size, or start from fewer."
    if any(total > most for total in itertools.accumulate(counts)):
        raise NbnnError(f"{search} of {features:,} would pass the limit of {most:,} subsets. {advice}")


def study_subsets(
    features: Sequence[str],
    score: Callable[[Subset], Scores],
    exhaustive_limit: int,
    max_size: int | None = None,
    most: int = sys.maxsize,
) -> Study:
    """Score every subset if there are at most `exhaustive_limit` features, or else search greedily.

    The greedy search adds the most useful feature at each step. It goes on to `max_size` features even when a
    step loses, since a later one may gain more. With no `max_size` it goes on to 32, and from there until
    eight steps in a row have gained nothing, or until it would score more than `most` subsets.
    """
    check_search(len(features), exhaustive_limit, max_size, most)
    everything = range(len(features))
    exhaustive = len(features) <= exhaustive_limit
    winners: list[Trial] = []
    trials: list[Trial] = []
    for size in range(1, min(max_size or len(features), len(features)) + 1):
        if exhaustive:
            candidates = list(itertools.combinations(everything, size))
        else:
            kept = winners[-1].subset if winners else ()
            candidates = [tuple(sorted((*kept, added))) for added in everything if added not in kept]
            if max_size is None and size > _ALWAYS_REACHED:
                best = max(winners, key=lambda trial: trial.merit)
                if size > len(best.subset) + _PATIENCE or len(trials) + len(candidates) > most:
                    break
        with progress(f"Subsets of {size}", len(candidates), "subset") as bar:
            for subset in candidates:
                trials.append(Trial(subset, [features[position] for position in subset], score(subset)))
                bar.update()
        winners.append(max(trials[-len(candidates) :], key=lambda trial: trial.merit))
    return Study(list(features), exhaustive, trials)
