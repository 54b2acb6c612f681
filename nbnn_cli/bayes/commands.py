"""The commands `bayes fit`, `bayes predict` and `bayes subsets`, as functions of paths and settings."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from nbnn_cli.bayes.choice import chosen_settings
from nbnn_cli.bayes.classifier import Decisions, HistogramBayes
from nbnn_cli.bayes.model_file import read_bayes, write_bayes
from nbnn_cli.bayes.settings import DEFAULT_FOLDS, HistogramSettings, StudySettings, TableSettings
from nbnn_cli.bayes.study import HistogramScores, held_out, study_histograms
from nbnn_cli.bayes.tables import NO_LABEL, Table, read_table
from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.limits import MAX_TABLE_CLASSES
from nbnn_cli.inputs.labels import respellings, warn_of_lookalikes, warn_of_placeholders
from nbnn_cli.reports.subsets import Wording, write_study_page
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.digests import file_digest
from nbnn_cli.runtime.file_kinds import CSV, HTML, JSON
from nbnn_cli.runtime.outputs import check_outputs, write_json
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import Study
from nbnn_cli.storage.container import Reader, stored_kind

_FEW_CLASSES = 20
"""A column with more classes than this, and under two rows per class, holds measurements or ids."""

_MANY_UNSEEN = 0.2
"""The fraction of rows in unseen cells above which the user is warned, with the advice below."""
_UNSEEN_ADVICE = "leave --joint, the bins and --smoothing to cross-validation."

_DEFAULT_SETTINGS = HistogramSettings(cross_validated=True)


@dataclass(frozen=True)
class TablePredictions:
    classes: list[str]
    decisions: Decisions
    scores: Scores | None
    """The scores of the rows that have a true label, or None if they could not be scored."""


def fit(
    source: Path,
    output: Path,
    settings: HistogramSettings | None = None,
    layout: TableSettings | None = None,
) -> Path:
    """Fit a model to the table `source`, and write it to `output`."""
    check_outputs([(output, stored_kind("bayes"))], [source])
    table = _training_table(source, layout)
    settings = chosen_settings(
        table.classes, table.values, table.labels, settings or _DEFAULT_SETTINGS, table.nominal
    )
    model = HistogramBayes.fit(
        table.columns.features, table.classes, table.values, table.labels, settings, table.nominal
    )
    # The Good-Turing estimate: new rows are unseen about as often as training rows are alone in their cell.
    alone = np.count_nonzero(model.tallies[0].cell_sizes() == 1) / len(table.labels)
    if alone > _MANY_UNSEEN and not settings.independent and "independent" in settings.given:
        log.warning(f"About {alone:.0%} of new rows will be in unseen cells: {_UNSEEN_ADVICE}")
    return write_bayes(output, model, table.columns, file_digest(source))


def predict(
    model_path: Path, source: Path, csv_path: Path | None = None, layout: TableSettings | None = None
) -> TablePredictions:
    """Classify every row of a table, and score those that have a label."""
    check_outputs([(csv_path, CSV)], [model_path, source])
    with Reader(model_path, "bayes") as reader:
        model, columns = read_bayes(reader)
    table = read_table(source, layout or TableSettings(), like=columns)
    decisions = model.predict(table.values)
    if csv_path:
        rows = zip(
            range(1, len(table.values) + 1),
            (model.classes[label] for label in decisions.labels.tolist()),
            decisions.probability.round(6).tolist(),
            decisions.unseen.astype(int).tolist(),
            strict=True,
        )
        write_csv(csv_path, ["row", "label", "probability", "unseen"], rows)
    return TablePredictions(model.classes, decisions, _scores(source, table, model, decisions))


def subsets(
    source: Path,
    settings: HistogramSettings | None = None,
    study_settings: StudySettings | None = None,
    layout: TableSettings | None = None,
    json_path: Path | None = None,
    report: Path | None = None,
) -> tuple[Study, Wording]:
    """Score subsets of a table's features. `reports.subsets.study_text` prints the result."""
    settings, study_settings = settings or _DEFAULT_SETTINGS, study_settings or StudySettings()
    check_outputs([(json_path, JSON), (report, HTML)], [source])
    table = _training_table(source, layout)
    sizes = np.bincount(table.labels[~held_out(table.labels, study_settings)])
    if rare := [repr(name) for name, size in zip(table.classes, sizes, strict=True) if size < 2]:
        raise NbnnError(
            f"{source} has too few rows of class {listed(rare)} to both train and test"
            f"{' besides --holdout' if study_settings.holdout else ''}. Add rows, or remove the class."
        )
    study, settings, trained = study_histograms(table, settings, study_settings)
    wording = _wording(source, study, settings, study_settings)
    if json_path:
        write_json(json_path, study.as_json() | {"settings": asdict(settings) | asdict(study_settings)})
    if report:
        from nbnn_cli.bayes.plots import histogram_plots

        plots = histogram_plots(study, table, trained, settings)
        write_study_page(report, study, wording, plots)
    return study, wording


def _training_table(source: Path, layout: TableSettings | None) -> Table:
    """Read a table to train on, and check that its label column really holds classes."""
    table = read_table(source, layout or TableSettings())
    classes, rows = len(table.classes), len(table.labels)
    if classes < 2 or classes > max(_FEW_CLASSES, rows // 2):
        raise NbnnError(
            f"{source}: column {table.columns.label!r} has {counted(classes, 'distinct value')} in "
            f"{counted(rows, 'row')}, so it does not divide them into classes. Name another with --label."
        )
    if classes > MAX_TABLE_CLASSES:
        raise NbnnError(
            f"{source}: column {table.columns.label!r} has {classes:,} distinct values, and the limit is "
            f"{MAX_TABLE_CLASSES:,} classes. Name another with --label."
        )
    warn_of_lookalikes(table.classes)
    warn_of_placeholders(source, dict(zip(table.classes, np.bincount(table.labels).tolist(), strict=True)))
    return table


def _scores(source: Path, table: Table, model: HistogramBayes, decisions: Decisions) -> Scores | None:
    if not table.classes:
        return None
    if len(model.classes) > MAX_TABLE_CLASSES:
        log.warning(f"{source} is not scored: the model has more than {MAX_TABLE_CLASSES:,} classes.")
        return None
    meant = respellings(table.classes, model.classes)
    labels = [meant.get(name, name) for name in table.classes]
    if unknown := sorted(set(labels) - set(model.classes)):
        log.warning("%s: the model has no class %s, so those rows count as errors.", source, listed(unknown))
    # Pool all unknown labels into one class, so that a column of ids cannot make the confusion matrix huge.
    classes = [*model.classes, "(other)"]
    positions = {name: position for position, name in enumerate(model.classes)}
    truth = np.array([positions.get(name, len(model.classes)) for name in labels])
    labelled = table.labels != NO_LABEL
    return Scores.from_numbers(classes, truth[table.labels[labelled]], decisions.labels[labelled])


def _wording(source: Path, study: Study, settings: HistogramSettings, split: StudySettings) -> Wording:
    """The texts that describe a study's method and its warnings in reports."""
    if split.train_first:
        rows = f"the first {100 * split.train_first:g}% of each class trains"
    elif split.train_random:
        rows = f"a random {100 * split.train_random:g}% of each class trains"
    else:
        rows = f"{split.folds or DEFAULT_FOLDS}-fold cross-validation"
    scores = study.best.scores
    rule = "the largest prior" if settings.unseen == "prior" else f"the first class ({scores.classes[0]})"
    method = (
        f"{'One histogram per feature' if settings.independent else 'Joint histograms'}; {rows}; "
        f"{counted(scores.total, 'test row')}. Rows in unseen cells go to {rule}."
    )
    if settings.cross_validated:
        method += f" Cross-validation on the training rows chose {settings.as_options()}."
    warnings = []
    sparse = [
        trial
        for trial in study.trials
        if isinstance(trial.scores, HistogramScores) and trial.scores.unseen > _MANY_UNSEEN * scores.total
    ]
    if sparse and "independent" in settings.given:
        warnings.append(
            f"For {counted(len(sparse), 'subset')}, over {_MANY_UNSEEN:.0%} of the test rows are in unseen "
            f"cells: {_UNSEEN_ADVICE}"
        )
    return Wording(source.name, method, counts={"Unseen rows": "unseen"}, warnings=warnings)
