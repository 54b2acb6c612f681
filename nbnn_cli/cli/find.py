"""`nbnn find`."""

from pathlib import Path
from typing import Any

import click

from nbnn_cli.cli.options import PATH, cache_option, jobs_option, report_option
from nbnn_cli.cli.settings_options import photo_folders_option


def _box(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        x0, y0, x1, y1 = map(float, text.split(","))
    except ValueError:
        raise click.BadParameter(f"it must be four numbers, such as 120,80,260,200, not {text!r}.") from None
    return x0, y0, x1, y1


@click.command()
@click.argument("query", type=PATH)
@click.argument("photos", nargs=-1, required=True, type=PATH)
@click.option(
    "--box",
    metavar="X0,Y0,X1,Y1",
    callback=_box,
    help="Find this detail of the query, at any place and at half to twice its size. In pixels.",
)
@click.option(
    "--top",
    type=click.IntRange(min=1),
    default=20,
    show_default=True,
    metavar="K",
    help="How many photos to list.",
)
@click.option("--csv", type=PATH, metavar="FILE", help="Write the matches as a table.")
@report_option
@cache_option
@photo_folders_option
@click.option("--deep-model", metavar="NAME", help="The DINOv2 network's name or folder.")
@jobs_option
def find(query: Path, photos: tuple[Path, ...], **options: Any) -> None:
    """List the photos that are most like QUERY, or like a detail of it.

    PHOTOS are folders, photos or CSV lists. It needs no model. With a cache, only the first search of a pile
    has to describe it.

    \b
    Examples:
      nbnn find leaf.jpg pile/ --cache cache/ --report like.html
      nbnn find leaf.jpg pile/ --cache cache/ --box 120,80,260,200 --csv spots.csv
    """
    from nbnn_cli.reports.text import table
    from nbnn_cli.stages.find import Match, find

    shown = slice(None if options["box"] else 2)
    rows = [(path, f"{score:.3f}", *box) for path, score, *box in find(query, photos, **options)]
    click.echo(table([row[shown] for row in (Match._fields, *rows)]))
