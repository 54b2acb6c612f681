"""`nbnn subsets`: which channels improve accuracy, by cross-validation on distances already measured."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.limits import MAX_CHANNEL_SUBSETS
from nbnn_cli.core.settings import ChannelStudySettings, LearnSettings
from nbnn_cli.heads.classes.fit import default_fit
from nbnn_cli.heads.examples import Examples, rows_with_own_distance, too_few_classes
from nbnn_cli.reports.subsets import Wording, study_text, write_study_page
from nbnn_cli.runtime.file_kinds import HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, check_outputs, write_json
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.scoring.folds import stratified_folds
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import OUTER_FOLDS, Holdout, Study, Subset, Trial, study_subsets
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile


def channel_subsets(
    distances: AnyPath,
    settings: ChannelStudySettings,
    *,
    json: AnyPath | None = None,
    report: AnyPath | None = None,
) -> str:
    """Run the study, and return it as text."""
    check_outputs([(json, JSON), (report, HTML)], [distances])
    with Reader(Path(distances), "distances") as reader:
        reader.require_whole()
        source = DistancesFile(reader).measured(on_demand=True)
        examples = Examples.of(source, rows_with_own_distance(source, distances))
    if len(np.unique(examples.truth)) < 2:
        raise too_few_classes(distances)
    axes = examples.axes
    # A grid's cells are chosen together, as `index --regions` offers them.
    names = axes.channel_names
    units = [
        name.rpartition(".")[0] if settings.by == "grid" and channel.is_region else name
        for name, channel in zip(names, axes.channels, strict=True)
    ]
    if settings.by == "descriptor":
        units = [channel.descriptor for channel in axes.channels]
    features = list(dict.fromkeys(units))
    learn_settings = LearnSettings(folds=settings.folds, seed=settings.seed)

    def held_out_labels(part: Examples, subset: Subset) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The rows that can be scored, and the class that each gets from weights learned without it."""
        channels = tuple(number for number, unit in enumerate(units) if features.index(unit) in subset)
        fit = default_fit(part.in_channels(channels), learn_settings)
        return fit.rows, fit.held_out.argmin(axis=1)

    def score(part: Examples, subset: Subset) -> Scores:
        rows, labels = held_out_labels(part, subset)
        return Scores.from_numbers(axes.classes, part.truth[rows], labels)

    def search(part: Examples) -> Study:
        limits = settings.exhaustive_limit, settings.max_size, MAX_CHANNEL_SUBSETS
        return study_subsets(features, functools.partial(score, part), *limits)

    def outer_folds() -> Iterator[Trial]:
        fold_of = stratified_folds(examples.truth, examples.groups, OUTER_FOLDS, settings.seed)
        for fold in np.unique(fold_of):
            rest = examples[np.flatnonzero(fold_of != fold)]
            if len(rest.truth) and len(np.unique(rest.truth[rest.scorable])) > 1:
                best = search(rest).best
                rows, labels = held_out_labels(examples, best.subset)
                own = fold_of[rows] == fold
                yield replace(
                    best, scores=Scores.from_numbers(axes.classes, examples.truth[rows[own]], labels[own])
                )

    with single_threaded_blas():
        study = replace(search(examples), holdout=Holdout.pooled(outer_folds()))
    method = (
        f"Each subset is scored by {settings.folds}-fold cross-validation on {len(examples.truth):,} photos."
    )
    if axes.summary:
        method += " Augmented views and texture belong to no channel, and are left out."
    wording = Wording(Path(distances).name, method, settings.by)
    if json is not None:
        write_json(Path(json), study.as_json())
    if report is not None:
        write_study_page(Path(report), study, wording)
    return study_text(study, wording)
