"""`nbnn subsets`: which channels pay for themselves, by cross-validation on distances already measured."""

from pathlib import Path

import numpy as np

from nbnn_cli.core.limits import MAX_CHANNEL_SUBSETS
from nbnn_cli.core.settings import ChannelStudySettings, LearnSettings
from nbnn_cli.model.methods import default_fit
from nbnn_cli.model.teaching import examples_of, learnable_rows, too_few_classes
from nbnn_cli.reports.subsets import Wording, study_text, write_study_page
from nbnn_cli.runtime.file_kinds import HTML, JSON
from nbnn_cli.runtime.outputs import AnyPath, check_outputs, write_json
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import Subset, study_subsets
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
        examples = examples_of(source, learnable_rows(source, distances))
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

    def score(subset: Subset) -> Scores:
        channels = tuple(number for number, unit in enumerate(units) if features.index(unit) in subset)
        fit, rows = default_fit(examples.in_channels(channels), (), (), learn_settings)
        return Scores.from_numbers(axes.classes, examples.truth[rows], fit.held_out.argmin(axis=1))

    with single_threaded_blas():
        study = study_subsets(
            features, score, settings.exhaustive_limit, settings.max_size, MAX_CHANNEL_SUBSETS
        )
    method = (
        f"Each subset is scored by {settings.folds}-fold cross-validation on {len(examples.truth):,} photos."
    )
    wording = Wording(Path(distances).name, method, settings.by, "Index it, and confirm it on the test part.")
    if json is not None:
        write_json(Path(json), study.as_json())
    if report is not None:
        write_study_page(Path(report), study, wording)
    return study_text(study, wording)
