"""How the options --runs, --backend and --quick change a case."""

import itertools
from dataclasses import replace

from nbnn_cli.experiments.settings import BaselineSettings, Case

_QUICK_CLASSES = 5
_QUICK_PART = 2
"""The photos per class in each of the train, tune and test parts."""
_QUICK_POINTS_ACROSS = 12
"""The most sampling points along a photo's longer side."""


def with_runs(case: Case, runs: int) -> Case:
    """The case with `runs` seeds: the config's own first, then the integers after the largest of them."""
    seeds = itertools.chain(case.general.seeds, itertools.count(max(case.general.seeds) + 1))
    return replace(case, general=replace(case.general, seeds=tuple(itertools.islice(seeds, runs))))


def with_backend(case: Case, backend: str) -> Case:
    return replace(case, index=replace(case.index, backend=backend))


def miniature(case: Case) -> Case:
    """The case under --quick: the same stages with one seed, a few photos and classes, and a coarse grid."""
    tune = _QUICK_PART if case.split.tune else 0
    train, most = case.split.train, 2 * _QUICK_PART - tune
    if train is not None and not 1 <= train <= most:
        train = most
    step = max(case.extract.step, case.extract.max_side // _QUICK_POINTS_ACROSS)
    return replace(
        case,
        general=replace(case.general, per_class=3 * _QUICK_PART, seeds=case.general.seeds[:1]),
        most_classes=_QUICK_CLASSES,
        extract=replace(case.extract, step=step),
        split=replace(case.split, train=train, tune=tune, test=case.split.test and _QUICK_PART),
        most_train=None,
        baseline=BaselineSettings((16, 32), case.baseline.widths[:2], case.baseline.costs[:2], folds=2),
    )
