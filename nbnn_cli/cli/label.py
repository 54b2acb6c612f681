"""`nbnn label`."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.options import PATH, cache_option, jobs_option, output_option
from nbnn_cli.cli.settings_options import annotations_option, object_size_option
from nbnn_cli.core.presets import AUTO_PRESET, PRESETS
from nbnn_cli.core.settings import LABEL_SOURCES


@click.command()
@click.argument("photos", nargs=-1, required=True, type=PATH)
@click.option(
    "--csv",
    required=True,
    type=PATH,
    metavar="FILE",
    help="The labels and guesses, or the marks. It is continued if it exists.",
)
@click.option("--objects", is_flag=True, help="Mark objects in the photos, to find and count them.")
@object_size_option
@annotations_option
@click.option("--model", type=PATH, metavar="FILE", help="Start with this model's classes and photos.")
@output_option("model", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="The port on 127.0.0.1.  [default: a free one]",
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
@click.option(
    "--suggest",
    type=click.IntRange(min=1),
    metavar="N",
    help="Print the next N photos or places to label, and exit.",
)
@click.option(
    "--json", type=PATH, metavar="FILE", help="At the end, write the estimate and the doubtful labels."
)
@click.option(
    "--sort",
    type=PATH,
    metavar="DIR",
    help="Where the page copies the photos, if asked to.  [default: beside the CSV]",
)
@click.option(
    "--labels",
    type=click.Choice(LABEL_SOURCES),
    default="folders",
    show_default=True,
    help="Whether subfolders are classes.",
)
@click.option(
    "--preset", type=click.Choice([AUTO_PRESET, *PRESETS]), help=f"As for train.  [default: {AUTO_PRESET}]"
)
@click.option("--deep-model", metavar="NAME", help="The DINOv2 network's name or folder.")
@cache_option
@jobs_option
def label(photos: tuple[Path, ...], port: int, no_browser: bool, suggest: int | None, **options: Any) -> None:
    """Label a pile of photos in the browser, while a model guesses the rest.

    PHOTOS are folders, photos or CSV lists. Every decision is saved at once. Finishing, on the page or with
    Ctrl-C, writes the model. With --objects, you click on a few objects, and it finds and counts the others.

    \b
    Examples:
      nbnn label pile/ --csv labels.csv -o model.h5
      nbnn label pile/ --csv labels.csv --suggest 20
      nbnn label photos/ --objects --csv marks.csv -o model.h5
    """
    from nbnn_cli.labelling import command, opening

    request = opening.Request(photos, **options)
    if suggest:
        lines = command.suggest(request, suggest)
    else:
        lines = command.label(request, port, not no_browser, _announce)
    for line in lines:
        click.echo(line)


def _announce(address: str) -> None:
    click.echo(f"Label the photos at {address}\nFinish there, or here with Ctrl-C.")
