"""Feature subset selection for any classifier, by exhaustive or greedy forward search."""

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
"""Indices into the list of features, in ascending order."""

_MIN_GREEDY_SIZE = 32
"""Without a maximum size, the greedy search does not stop early before it has this many features."""

_PATIENCE = 8
"""Beyond that, it stops after this many steps in a row without improvement."""

OUTER_FOLDS = 5
"""The outer folds of the nested cross-validation that estimates the accuracy of the chosen subset."""

_ENOUGH_PER_CLASS = 500
"""Outer folds stop once each class has this many held-out items: its accuracy is then known to ±4 points."""

_CHANCE_ERRORS = 2.5
"""The standard errors by which mean class accuracy must exceed chance. 3 of 240 small noise tables did so."""


@dataclass(frozen=True)
class Trial:
    """One subset of the features, with its scores."""

    subset: Subset
    features: list[str]
    scores: Scores

    @functools.cached_property
    def merit(self) -> tuple[float, int, float]:
        """Sort key (higher is better): worst class accuracy, then fewer features, then mean accuracy."""
        return self.scores.min_class_accuracy, -len(self.subset), self.scores.mean_class_accuracy


@dataclass(frozen=True)
class Holdout:
    """The nested cross-validation estimate: scores on items that were not used to choose the subset."""

    scores: Scores
    choices: list[list[str]]
    """The features that were chosen in each outer fold."""

    @classmethod
    def pooled(cls, folds: Iterable[Trial]) -> Self | None:
        """Pool the results of the outer folds, or return None if there are none.

        Each trial holds the subset that was chosen without one fold, and its scores on that fold. `folds` is
        consumed lazily, and only until there are enough held-out items.
        """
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
        """An interval for the worst class accuracy: the minimum of each end of the classes' 95% intervals."""
        lows, highs = zip(*(wilson_interval(*count) for count in self.scores.counts.values()), strict=True)
        return min(lows), min(highs)

    @property
    def beats_chance(self) -> bool:
        """Whether mean class accuracy is significantly above 1 / classes, which guessing achieves."""
        sizes = self.scores.support[self.scores.support > 0]
        chance = 1 / len(sizes)
        error = math.sqrt(chance * (1 - chance) * np.sum(1 / sizes)) / len(sizes)
        return self.scores.mean_class_accuracy > chance + _CHANCE_ERRORS * error


@dataclass(frozen=True)
class Study:
    """The result of a subset search."""

    features: list[str]
    exhaustive: bool
    trials: list[Trial]
    """Every subset that was scored, ordered by size and then by the order of the features."""
    holdout: Holdout | None = None
    """None if there are too few items for nested cross-validation."""

    @functools.cached_property
    def ranked(self) -> list[Trial]:
        """The trials from best to worst. Ties keep their order."""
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
    """Raise NbnnError if the search would score more than `most` subsets."""
    if features <= exhaustive_limit:
        counts = (math.comb(features, size) for size in range(1, min(max_size or features, features) + 1))
        search = "Trying every subset"
        advice = f"Set --exhaustive-limit below {features}, or lower --max-size."
    else:
        counts = (features - size for size in range(min(max_size or _MIN_GREEDY_SIZE, features)))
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
    """Score every subset if there are at most `exhaustive_limit` features, and otherwise search greedily.

    Greedy forward selection adds the best feature at each step. It continues to `max_size` features even if a
    step lowers the score, because a later step may raise it again. Without `max_size` it continues to 32
    features, and then until eight steps in a row bring no improvement or it would exceed `most` subsets.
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
            if max_size is None and size > _MIN_GREEDY_SIZE:
                best = max(winners, key=lambda trial: trial.merit)
                if size > len(best.subset) + _PATIENCE or len(trials) + len(candidates) > most:
                    break
        with progress(f"Subsets of {size}", len(candidates), "subset") as bar:
            for subset in candidates:
                trials.append(Trial(subset, [features[position] for position in subset], score(subset)))
                bar.update()
        winners.append(max(trials[-len(candidates) :], key=lambda trial: trial.merit))
    return Study(list(features), exhaustive, trials)
