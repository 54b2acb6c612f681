"""The subset study of the histogram classifier: which rows train, which score, and the scoring itself."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import Tally, bins_of
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import DEFAULT_FOLDS, HistogramSettings, StudySettings
from nbnn_cli.scoring.folds import class_fraction, stratified_folds
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import Study, Subset, study_subsets

Rows = NDArray[np.bool_]


@dataclass(frozen=True)
class HistogramScores(Scores):
    unseen: int
    """How many of the rows the rule for unseen cells decided."""

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"unseen": self.unseen}


def study_histograms(
    features: list[str],
    classes: list[str],
    values: NDArray[np.float64],
    labels: NDArray[Any],
    histogram: HistogramSettings,
    settings: StudySettings,
) -> tuple[Study, Rows]:
    """The study, and which rows it trained on. Every class needs two rows that are not held out.

    The rows are counted once per split, over all features. Each subset then only merges cells.
    """

    def counted(train: Rows, test: Rows) -> tuple[HistogramBayes, Tally]:
        model = HistogramBayes.fit(features, classes, values[train], labels[train], histogram)
        return model, Tally.of_rows(bins_of(values[test], model.widths), labels[test])

    held = held_out(labels, settings)
    splits = list(_splits(labels, ~held, settings))
    parts = [counted(train, test) for train, test in splits]
    study = study_subsets(
        features, lambda subset: _scores(parts, subset), settings.exhaustive_limit, settings.max_size
    )
    if held.any():
        study = replace(study, holdout=_scores([counted(~held, held)], study.best.subset))
    return study, np.any([train for train, _ in splits], axis=0)


def held_out(labels: NDArray[Any], settings: StudySettings) -> Rows:
    """The rows that have no part in choosing the best subset."""
    if settings.holdout is None:
        return np.zeros(len(labels), bool)
    return class_fraction(labels, settings.holdout, settings.seed)


def _splits(labels: NDArray[Any], usable: Rows, settings: StudySettings) -> Iterator[tuple[Rows, Rows]]:
    """Pairs of training and test rows."""
    folds = np.full(len(labels), -1)
    if fraction := settings.train_first or settings.train_random:
        seed = None if settings.train_first else settings.seed
        folds[usable] = class_fraction(labels[usable], fraction, seed)
        tested = 1
    else:
        tested = min(settings.folds or DEFAULT_FOLDS, int(usable.sum()))
        folds[usable] = stratified_folds(labels[usable], None, tested, settings.seed)
    for fold in range(tested):
        yield usable & (folds != fold), folds == fold


def _scores(parts: list[tuple[HistogramBayes, Tally]], subset: Subset) -> HistogramScores:
    """Scores pooled over the test rows of all splits."""
    classes = parts[0][0].classes
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    unseen = 0
    for model, test in parts:
        decisions = model.over(subset).decide(test.cells[:, list(subset)])
        np.add.at(confusion, (test.labels, decisions.labels), test.counts)
        unseen += int(test.counts[decisions.unseen].sum())
    return HistogramScores(classes, confusion, confusion.sum(axis=1), unseen)
