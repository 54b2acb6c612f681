"""The subset study of the histogram classifier: which rows train, which score, and the scoring itself."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import Tally
from nbnn_cli.bayes.choice import chosen_settings
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import DEFAULT_FOLDS, HistogramSettings, StudySettings
from nbnn_cli.bayes.subset_likelihoods import SubsetLikelihoods
from nbnn_cli.bayes.tables import Table
from nbnn_cli.core import limits
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.scoring.folds import class_fraction, stratified_folds
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import Study, Subset, check_search, study_subsets

Rows = NDArray[np.bool_]


class _Split(NamedTuple):
    model: HistogramBayes
    test: Tally
    log_likelihoods: SubsetLikelihoods


@dataclass(frozen=True)
class HistogramScores(Scores):
    unseen: int
    """How many of the rows the rule for unseen cells decided."""

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"unseen": self.unseen}


def study_histograms(
    table: Table, histogram: HistogramSettings, settings: StudySettings
) -> tuple[Study, HistogramSettings, Rows]:
    """The study, the settings of its histograms, and which rows it trained on.

    Every class needs two rows that are not held out. The rows are counted once per split, over all features.
    """
    features, values, labels = table.columns.features, table.values, table.labels
    held = held_out(labels, settings)
    folds, splits = _folds(labels, ~held, settings)
    most = _most_subsets(table, splits)
    check_search(len(features), settings.exhaustive_limit, settings.max_size, most)
    trained = ~held & (folds != 0) if splits == 1 else ~held
    histogram = chosen_settings(
        table.classes, values[trained], labels[trained], histogram, settings.exhaustive_limit
    )

    def counted(train: Rows, test: Rows) -> _Split:
        model = HistogramBayes.fit(features, table.classes, values[train], labels[train], histogram)
        tested = Tally.of_rows(model.grid.cells(values[test]), labels[test])
        return _Split(model, tested, SubsetLikelihoods.of(model, tested.cells))

    parts = [counted(~held & (folds != fold), folds == fold) for fold in range(splits)]
    study = study_subsets(
        features, lambda subset: _scores(parts, subset), settings.exhaustive_limit, settings.max_size, most
    )
    if held.any():
        study = replace(study, holdout=_scores([counted(~held, held)], study.best.subset))
    return study, histogram, trained


def held_out(labels: NDArray[Any], settings: StudySettings) -> Rows:
    """The rows that have no part in choosing the best subset."""
    if settings.holdout is None:
        return np.zeros(len(labels), bool)
    return class_fraction(labels, settings.holdout, settings.seed)


def _folds(labels: NDArray[Any], usable: Rows, settings: StudySettings) -> tuple[NDArray[np.int64], int]:
    """The fold of each row, and how many folds from 0 on are tested. The other usable rows train."""
    folds = np.full(len(labels), -1)
    if fraction := settings.train_first or settings.train_random:
        seed = None if settings.train_first else settings.seed
        folds[usable] = class_fraction(labels[usable], fraction, seed)
        return folds, 1
    tested = min(settings.folds or DEFAULT_FOLDS, int(usable.sum()))
    folds[usable] = stratified_folds(labels[usable], None, tested, settings.seed)
    return folds, tested


def _most_subsets(table: Table, splits: int) -> int:
    """How many subsets of this table the limits allow. A table that is too large for any is refused."""
    rows, classes = len(table.labels), len(table.classes)
    if rows * classes > limits.MAX_STUDY_LIKELIHOODS or classes**2 > limits.MAX_STUDY_CONFUSIONS:
        raise NbnnError(
            f"{rows:,} rows in {classes:,} classes are past the limit of a study. Keep fewer of either."
        )
    if splits * table.values.size > limits.MAX_STUDY_VALUES or splits > limits.MAX_STUDY_FOLDS:
        raise NbnnError(
            f"Counting {table.values.size:,} values for each of {splits:,} folds is past the limit of a "
            "study. Lower --folds, or keep fewer rows or --features."
        )
    return min(
        limits.MAX_TABLE_SUBSETS * DEFAULT_FOLDS // max(splits, DEFAULT_FOLDS),
        limits.MAX_STUDY_WORK // (rows * classes),
        limits.MAX_STUDY_CONFUSIONS // classes**2,
    )


def _scores(parts: list[_Split], subset: Subset) -> HistogramScores:
    """Scores pooled over the test rows of all splits."""
    classes = parts[0].model.classes
    confusion = np.zeros((len(classes), len(classes)), np.int64)
    unseen = 0
    for model, test, log_likelihoods in parts:
        decisions = model.decide(log_likelihoods(subset))
        np.add.at(confusion, (test.labels, decisions.labels), test.counts)
        unseen += int(test.counts[decisions.unseen].sum())
    return HistogramScores(classes, confusion, confusion.sum(axis=1), unseen)
