"""The feature subset study for the histogram classifier: splitting the rows, and scoring each subset."""

from collections.abc import Callable, Iterator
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
from nbnn_cli.scoring.subsets import OUTER_FOLDS, Holdout, Study, Subset, Trial, check_search, study_subsets

Rows = NDArray[np.bool_]
"""A mask over the table's rows."""


class _Split(NamedTuple):
    """One train/test split: the fitted model, the test rows' histogram, and their likelihoods by subset."""

    model: HistogramBayes
    test: Tally
    log_likelihoods: Callable[[Subset], NDArray[np.float64]]


@dataclass(frozen=True)
class HistogramScores(Scores):
    unseen: int
    """The number of test rows in unseen cells."""

    def as_json(self) -> dict[str, Any]:
        return super().as_json() | {"unseen": self.unseen}


def study_histograms(
    table: Table, histogram: HistogramSettings, settings: StudySettings
) -> tuple[Study, HistogramSettings, Rows]:
    """Run a subset study. Returns it, the histogram settings that it used, and the rows that it trained on.

    The study's `holdout` is an unbiased estimate. It comes from the rows of `--holdout`, or else from nested
    cross-validation, which chooses the settings and the subset again within each outer fold.
    """
    held = held_out(table.labels, settings)
    study, chosen, trained = _search(table, ~held, histogram, settings)

    def outer_folds() -> Iterator[Trial]:
        is_single_split = settings.train_first or settings.train_random
        outer = settings if is_single_split else replace(settings, folds=OUTER_FOLDS)
        for train, test in _splits(table.labels, ~held, outer):
            inner, its_settings, _ = _search(table, train, histogram, settings)
            yield scored(inner.best, its_settings, train, test)

    def scored(best: Trial, its_settings: HistogramSettings, train: Rows, test: Rows) -> Trial:
        return replace(best, scores=_scores([_fit_split(table, its_settings, train, test)], best.subset))

    folds = [scored(study.best, chosen, ~held, held)] if held.any() else outer_folds()
    return replace(study, holdout=Holdout.pooled(folds)), chosen, trained


def _search(
    table: Table, rows: Rows, histogram: HistogramSettings, settings: StudySettings
) -> tuple[Study, HistogramSettings, Rows]:
    """Search the subsets using only `rows`. One model per split is fitted, and reused for every subset."""
    features = table.columns.features
    count = 1 if settings.train_first or settings.train_random else settings.folds or DEFAULT_FOLDS
    most = _most_subsets(table, min(count, int(rows.sum())))
    check_search(len(features), settings.exhaustive_limit, settings.max_size, most)
    splits = _splits(table.labels, rows, settings)
    trained = splits[0][0] if count == 1 else rows
    values, labels = table.values[trained], table.labels[trained]
    histogram = chosen_settings(
        table.classes, values, labels, histogram, table.nominal, settings.exhaustive_limit
    )
    parts = [_fit_split(table, histogram, train, test) for train, test in splits]
    study = study_subsets(
        features, lambda subset: _scores(parts, subset), settings.exhaustive_limit, settings.max_size, most
    )
    return study, histogram, trained


def _fit_split(table: Table, histogram: HistogramSettings, train: Rows, test: Rows) -> _Split:
    values, labels = table.values, table.labels
    model = HistogramBayes.fit(
        table.columns.features, table.classes, values[train], labels[train], histogram, table.nominal
    )
    tested = Tally.of_rows(model.grid.cells(values[test]), labels[test])
    return _Split(model, tested, SubsetLikelihoods.of(model, tested.cells))


def held_out(labels: NDArray[Any], settings: StudySettings) -> Rows:
    """The rows that `--holdout` sets aside, which are not used to choose the best subset."""
    if settings.holdout is None:
        return np.zeros(len(labels), bool)
    return class_fraction(labels, settings.holdout, settings.seed)


def _splits(labels: NDArray[Any], usable: Rows, settings: StudySettings) -> list[tuple[Rows, Rows]]:
    """The (train, test) masks of each split of the `usable` rows."""
    folds = np.full(len(labels), -1)
    if fraction := settings.train_first or settings.train_random:
        seed = None if settings.train_first else settings.seed
        folds[usable], tested = class_fraction(labels[usable], fraction, seed), 1
    else:
        tested = min(settings.folds or DEFAULT_FOLDS, int(usable.sum()))
        folds[usable] = stratified_folds(labels[usable], None, tested, settings.seed)
    # Within an outer fold, a class may have only one row. Always train on it, so that the class exists.
    alone = (np.bincount(labels[usable]) == 1)[labels]
    return [(usable & ((folds != fold) | alone), folds == fold) for fold in range(tested)]


def _most_subsets(table: Table, splits: int) -> int:
    """The number of subsets that the limits allow for this table. Raises NbnnError if it is too large."""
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
