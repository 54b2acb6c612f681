"""`nbnn predict`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.options import (
    EXPORTS,
    PATH,
    cache_option,
    csv_option,
    export_options,
    given,
    jobs_option,
    json_option,
    output_option,
    report_option,
    settings_from,
    shard_option,
)
from nbnn_cli.cli.settings_options import (
    ANSWER_OPTIONS,
    answer_options,
    deep_model_option,
    detect_options,
    index_memory_option,
    photo_options,
)
from nbnn_cli.core.settings import DetectSettings, PhotoSettings

_UNLABELLED = PhotoSettings(labels="none")


@click.command()
@click.argument("model", type=PATH)
@click.argument("photos", nargs=-1, required=True, type=PATH)
@output_option("predictions", required=False)
@csv_option
@click.option(
    "--only-new",
    is_flag=True,
    help="Append the photos that --csv and --counts lack. Their rows stay as they are, with any corrections.",
)
@json_option
@report_option
@answer_options
@photo_options(_UNLABELLED, groups=False)
@detect_options
@export_options
@deep_model_option
@index_memory_option
@shard_option
@cache_option
@jobs_option
def predict(model: Path, photos: tuple[Path, ...], output: Path | None, **options: Any) -> None:
    """Label photos with a model.

    With no file to write, it prints the labels. If the photos have true labels, from a CSV list or with
    --labels folders, it also prints the scores. PHOTOS may also be one features file.

    \b
    Example:
      nbnn predict model.h5 new/ --csv labels.csv --report report.html
    """
    from nbnn_cli.stages.predict import predict

    texts: list[str] = []
    writes = output or any(
        options[name] for name in ("csv", "counts", "json", "report", "sort", "draw", *EXPORTS)
    )

    def sum_up(predictions: Path) -> None:
        texts.extend(_results(predictions, options["json"], every_photo=not writes))

    settings = replace(_UNLABELLED, **given(PhotoSettings, options)), settings_from(DetectSettings, options)
    passed = (
        "csv",
        "counts",
        "json",
        "report",
        "draw",
        *EXPORTS,
        *ANSWER_OPTIONS,
        "annotations",
        "photo_folders",
        "deep_model",
        "index_memory",
        "shard",
        "only_new",
        "cache",
        "jobs",
    )
    predict(model, photos, output, *settings, then=sum_up, **{name: options[name] for name in passed})
    # Print only now, so that a closed pipe cannot keep the stage from cleaning up.
    click.echo("\n\n".join(texts), nl=bool(texts))


def _results(predictions: Path, scores: Path | None, every_photo: bool) -> Iterator[str]:
    from nbnn_cli.reports.file_text import counts_text, predicted_text
    from nbnn_cli.reports.prediction_table import prediction_rows
    from nbnn_cli.reports.text import scores_text, table
    from nbnn_cli.runtime.outputs import is_stream
    from nbnn_cli.stages.evaluate import evaluate
    from nbnn_cli.stages.info import info

    found = info(predictions, verify=False)
    if every_photo:
        rows = [["" if cell is None else cell for cell in row] for row in prediction_rows(predictions)]
        yield table(rows, left=4)
    else:
        yield predicted_text(found)
    if counts := counts_text(predictions):
        yield counts
    if found["labels"]:  # With --json, the stage has scored them, and has given the warnings.
        saved = scores and not is_stream(scores) and json.loads(scores.read_text())
        yield scores_text(saved or evaluate(predictions))
