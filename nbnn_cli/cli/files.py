"""The commands for files of any kind, and the summaries that the stages print about theirs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from nbnn_cli.cli.options import PATH, csv_option, output_option

if TYPE_CHECKING:
    from nbnn_cli.model.learned import Learned


@click.command()
@click.argument("parts", metavar="PART.h5...", nargs=-1, required=True, type=PATH)
@output_option("merged")
@csv_option
def merge(parts: tuple[Path, ...], output: Path, csv: Path | None) -> None:
    """Join shards, or features files of different photos or with different descriptors.

    An index, its distances and its weights make a model.

    \b
    Examples:
      nbnn merge features-*.h5 -o whole.h5
      nbnn merge index.h5 train.h5 weights.h5 -o model.h5
    """
    from nbnn_cli.stages.merge import merge

    show_contents(merge(parts, output, csv=csv))


@click.command()
@click.argument("file", metavar="FILE.h5|CACHE", type=PATH)
@click.option("--json", "as_json", is_flag=True, help="Print everything, as JSON.")
def info(file: Path, as_json: bool) -> None:
    """Check a file, and say what it holds and what made it. Of a cache's folder, give the size.

    \b
    Examples:
      nbnn info model.h5
      nbnn info cache/
    """
    from nbnn_cli.reports.file_text import info_text
    from nbnn_cli.stages.info import info

    found = info(file)
    training = training_summary(file, found["kind"], with_losses=True) if "training" in found else ""
    click.echo(json.dumps(found, indent=2) if as_json else info_text(found, training))


def show_contents(path: Path) -> None:
    from nbnn_cli.reports.file_text import contents_text
    from nbnn_cli.stages.info import info

    click.echo(contents_text(info(path, verify=False)))


def training_of(path: Path, kind: str) -> "Learned":
    from nbnn_cli.storage.container import Reader
    from nbnn_cli.storage.head import read_learned

    with Reader(path, kind) as reader:
        return read_learned(reader)


def training_summary(path: Path, kind: str, with_losses: bool = False) -> str:
    from nbnn_cli.reports.text import training_text
    from nbnn_cli.storage.container import Reader
    from nbnn_cli.storage.head import read_learned
    from nbnn_cli.storage.photos import read_photos

    with Reader(path, kind) as reader:
        model, photos = (path, read_photos(reader)) if kind == "model" else (None, [])
        return training_text(read_learned(reader), model, photos, with_losses)


def show_training(path: Path, kind: str) -> None:
    click.echo(training_summary(path, kind, with_losses=kind == "weights"))


def show_predicted(path: Path) -> None:
    from nbnn_cli.reports.file_text import predicted_text
    from nbnn_cli.stages.info import info

    click.echo(predicted_text(info(path, verify=False)))
