"""`nbnn bayes`: the histogram classifier, for tables and for the colours of photos."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.bayes.settings import (
    DECIMAL_MARKS,
    DEFAULT_FOLDS,
    DELIMITERS,
    UNSEEN_RULES,
    HistogramSettings,
    StudySettings,
    TableSettings,
)
from nbnn_cli.cli.options import PATH, given, jobs_option, output_option, settings_from, together
from nbnn_cli.core.errors import counted


def _names(context: click.Context, option: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",")) if text else ()


_table_options = together(
    click.option("--columns", callback=_names, metavar="A,B,…", help="Names for all columns, in order."),
    click.option(
        "--label",
        metavar="COLUMN",
        help="The column of classes, by name or position. [default: `label` or `class`, else the last]",
    ),
    click.option(
        "--header/--no-header", default=None, help="Whether there is a row of names. [default: detect]"
    ),
    click.option("--delimiter", type=click.Choice(list(DELIMITERS)), help="[default: detect]"),
    click.option("--decimal", type=click.Choice(DECIMAL_MARKS), help="The decimal mark. [default: detect]"),
)

_histogram_options = together(
    click.option("--features", callback=_names, metavar="A,B,…", help="The columns to use. [default: all]"),
    click.option("--bin-width", type=float, help="A value's bin is floor(value / width)."),
    click.option("--bins", type=int, help="Or about this many bins over each feature's range."),
    click.option(
        "--independent/--joint",
        default=None,
        help="Multiply one-feature histograms (naive Bayes), or count all features together.",
    ),
    click.option("--smoothing", type=float, help="Added to every count; 1 is Laplace's."),
    click.option(
        "--blur",
        type=float,
        help="A row also counts for the bins within this share of the range. Implies --independent.",
    ),
    click.option(
        "--unseen",
        type=click.Choice(UNSEEN_RULES),
        help="A row that no class explains goes to the first class, or to the largest prior.",
    ),
    click.option(
        "--priors", default=HistogramSettings.priors, help="empirical, equal, or such as 1=0.4,2=0.6."
    ),
)


@click.group(context_settings={"show_default": True})
def bayes() -> None:
    """Classify table rows or pixels with histograms.

    \b
    Example:
      nbnn bayes subsets table.csv --report study.html
      nbnn bayes fit table.csv -o bayes.h5
      nbnn bayes predict bayes.h5 new.csv -o labels.csv
    """


@bayes.command()
@click.argument("table", type=PATH)
@output_option("model")
@_histogram_options
@_table_options
def fit(table: Path, output: Path, **options: Any) -> None:
    """Count a table of numbers, words and labels into a model.

    Cross-validation chooses whichever of the mode, the bins, the smoothing, the blur and the rule for unseen
    cells are not given.

    \b
    Example:
      nbnn bayes fit Skin_NonSkin.txt --columns B,G,R,label --bin-width 10 -o skin.h5
    """
    from nbnn_cli.bayes import commands as stage
    from nbnn_cli.bayes.model_file import describe_bayes
    from nbnn_cli.storage.container import Reader

    histogram = HistogramSettings.asked_for(**given(HistogramSettings, options))
    stage.fit(table, output, histogram, settings_from(TableSettings, options))
    with Reader(output) as reader:
        for name, value in [*describe_bayes(reader), ("written to", output)]:
            click.echo(f"{name:<16}{value}")


@bayes.command()
@click.argument("model", type=PATH)
@click.argument("sources", metavar="TABLE|PHOTOS...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", "--csv", type=PATH, help="For a table: the CSV file of labels to write.")
@click.option("--masks", type=PATH, metavar="DIR", help="For photos: where masks and probability maps go.")
@click.option("--class", "name", metavar="NAME", help="The class to mask. [default: `skin`, else the first]")
@jobs_option
@_table_options
def predict(
    model: Path,
    sources: tuple[Path, ...],
    output: Path | None,
    masks: Path | None,
    name: str | None,
    jobs: int | None,
    **options: Any,
) -> None:
    """Classify the rows of a table, or the pixels of photos.

    Rows that have a label are scored too. Photos need a model whose features are called R, G or B.

    \b
    Examples:
      nbnn bayes predict skin.h5 colours.csv -o labels.csv
      nbnn bayes predict skin.h5 photos/ --masks masks/
    """
    from nbnn_cli.inputs.folders import is_photo

    layout = settings_from(TableSettings, options)
    if masks:
        if output or layout != TableSettings():
            raise click.UsageError("--masks is for photos, and goes with neither -o nor the table options.")
        _predict_photos(model, sources, masks, name, jobs)
    elif name or len(sources) > 1 or sources[0].is_dir() or is_photo(sources[0].name):
        raise click.UsageError("Give one table, or for photos, --masks DIR in place of -o.")
    else:
        _predict_table(model, sources[0], output, layout)


def _predict_table(model: Path, table: Path, output: Path | None, layout: TableSettings) -> None:
    from nbnn_cli.bayes import commands as stage

    result = stage.predict(model, table, output, layout)
    decisions = result.decisions
    click.echo(
        f"Classified {counted(len(decisions.labels), 'row')}, {decisions.unseen.sum():,} in unseen cells."
    )
    for label, name in enumerate(result.classes):
        click.echo(f"  class {name}: {(decisions.labels == label).sum():,}")
    if scores := result.scores:
        click.echo(
            f"On {counted(scores.total, 'labelled row')}: accuracy {scores.accuracy:.4f}, "
            f"class mean {scores.mean_class_accuracy:.4f}, MCCR {scores.min_class_accuracy:.4f}."
        )
    click.echo(f"Wrote {output}." if output else "Add -o labels.csv to keep each row's label.")


def _predict_photos(
    model: Path, sources: tuple[Path, ...], folder: Path, name: str | None, jobs: int | None
) -> None:
    from nbnn_cli.bayes.pixels import write_masks

    name, photos = write_masks(model, sources, folder, name, jobs)
    click.echo("In mask  Unseen  Photo")
    for photo in photos:
        click.echo(f"{photo.share:7.1%}  {photo.unseen:6.1%}  {photo.path}")
    click.echo(
        f"Wrote the mask and probability map of class {name} for {counted(len(photos), 'photo')} to {folder}."
    )


@bayes.command()
@click.argument("table", type=PATH)
@click.option("--json", "json_path", type=PATH, help="Write every subset's scores.")
@click.option("--report", type=PATH, help="Write an HTML page with plots.")
@click.option("--folds", type=int, help=f"Cross-validate in this many folds. [default: {DEFAULT_FOLDS}]")
@click.option("--train-first", type=float, help="Or train on this first fraction of each class.")
@click.option("--train-random", type=float, help="Or train on this random fraction of each class.")
@click.option(
    "--holdout",
    type=float,
    help="Score the best subset on this fraction alone, and save the repeated searches.",
)
@click.option("--seed", default=StudySettings.seed, help="For the random splits.")
@click.option(
    "--exhaustive-limit", default=StudySettings.exhaustive_limit, help="With more features, search greedily."
)
@click.option("--max-size", type=int, help="The most features in a subset. [default: all]")
@_histogram_options
@_table_options
def subsets(table: Path, json_path: Path | None, report: Path | None, **options: Any) -> None:
    """Find which features of a table are worth having.

    Subsets are ranked by MCCR, the share of the worst class that is classified correctly. The headline
    is scored on rows that had no part in the choice. The histograms' settings are chosen as by `fit`.

    \b
    Example:
      nbnn bayes subsets Skin_NonSkin.txt --columns B,G,R,label --train-first 0.9 \\
          --priors 1=0.4,2=0.6 --joint --bin-width 10 --smoothing 0 --unseen prior --report study.html
    """
    from nbnn_cli.bayes import commands as stage
    from nbnn_cli.reports.subsets import study_text

    histogram = HistogramSettings.asked_for(**given(HistogramSettings, options))
    split = settings_from(StudySettings, options)
    study, wording = stage.subsets(
        table, histogram, split, settings_from(TableSettings, options), json_path, report
    )
    click.echo(study_text(study, wording))
