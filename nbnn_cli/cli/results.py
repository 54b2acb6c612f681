"""The commands from distances to labels, boxes and scores."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.files import show_predicted
from nbnn_cli.cli.options import (
    EXPORTS,
    PATH,
    csv_option,
    export_options,
    json_option,
    output_option,
    report_option,
    settings_from,
)
from nbnn_cli.cli.settings_options import ANSWER_OPTIONS, answer_options, detect_options, seed_option, setting
from nbnn_cli.core.settings import STUDY_UNITS, ChannelStudySettings, DetectSettings, require

_weights_option = click.option("--weights", type=PATH, help="Weights or a model.  [default: plain NBNN]")
_other_index_option = click.option(
    "--allow-other-index", is_flag=True, help="Take weights that were learned on another index."
)
_photos_option = click.option(
    "--photos", type=PATH, metavar="DIR", help="Where the photos are, if they have moved."
)


@click.command()
@click.argument("distances", type=PATH)
@_weights_option
@_other_index_option
@output_option("predictions")
@csv_option
@answer_options
@_photos_option
def classify(distances: Path, output: Path, **options: Any) -> None:
    """Give each photo the class with the lowest energy.

    \b
    Example:
      nbnn classify test.h5 --weights weights.h5 -o predictions.h5 --csv predictions.csv
    """
    from nbnn_cli.stages.classify import classify

    show_predicted(classify(distances, output, **options))


@click.command()
@click.argument("distances", type=PATH)
@_weights_option
@_other_index_option
@output_option("detections")
@csv_option
@answer_options
@detect_options
@export_options
@click.option("--draw-plain", is_flag=True, help="Also draw plain NBNN's box, as the paper's Figure 1 does.")
@_photos_option
def detect(
    distances: Path,
    weights: Path | None,
    output: Path,
    csv: Path | None,
    photos: Path | None,
    **options: Any,
) -> None:
    """Give each photo a class, and boxes around its objects.

    The distances must come from an index with --object.

    \b
    Example:
      nbnn detect test.h5 --weights weights.h5 -o detections.h5 --csv boxes.csv --draw drawn/
    """
    from nbnn_cli.stages.detect import detect

    passed = {
        name: options[name]
        for name in ("allow_other_index", "counts", "draw", "draw_plain", *EXPORTS, *ANSWER_OPTIONS)
    }
    settings = settings_from(DetectSettings, options)
    show_predicted(detect(distances, output, settings, weights=weights, csv=csv, photos=photos, **passed))


@click.command()
@click.argument("predictions", nargs=-1, required=True, type=PATH)
@json_option
@report_option
@_photos_option
def evaluate(
    predictions: tuple[Path, ...], json: Path | None, report: Path | None, photos: Path | None
) -> None:
    """Score predictions or detections against the true labels.

    Several files are shown side by side, with the settings in which they differ, and with the mean and
    the spread of those that differ only in their seed.

    \b
    Examples:
      nbnn evaluate predictions.h5 --json scores.json --report report.html
      nbnn evaluate plain.h5 learned.h5
    """
    from nbnn_cli.reports.comparison import comparison_text
    from nbnn_cli.reports.text import scores_text
    from nbnn_cli.stages.evaluate import evaluate, evaluate_several

    if len(predictions) == 1:
        click.echo(scores_text(evaluate(predictions[0], json=json, report=report, photos=photos)))
    else:
        require(report is None, "--report shows one file. Give only that one, or drop --report.")
        click.echo(comparison_text(evaluate_several(predictions, json, photos)))


@click.command()
@click.argument("distances", type=PATH)
@json_option
@report_option
@setting(ChannelStudySettings, "by", "--by", "The unit of selection.", type=click.Choice(STUDY_UNITS))
@setting(ChannelStudySettings, "folds", "--folds", "Cross-validation folds.", type=int, metavar="K")
@setting(
    ChannelStudySettings,
    "exhaustive_limit",
    "--exhaustive-limit",
    "With more units than this, search greedily.",
    type=int,
    metavar="N",
)
@setting(ChannelStudySettings, "max_size", "--max-size", "The largest subset to try.", type=int, metavar="N")
@seed_option
def subsets(distances: Path, json: Path | None, report: Path | None, **options: Any) -> None:
    """Find which descriptors and regions improve accuracy.

    Subsets of the channels are scored by cross-validation, with no new search.

    \b
    Example:
      nbnn subsets train.h5 --json channels.json --report channels.html
    """
    from nbnn_cli.stages.subsets import channel_subsets

    click.echo(
        channel_subsets(distances, settings_from(ChannelStudySettings, options), json=json, report=report)
    )
