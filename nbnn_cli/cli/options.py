"""The options that several commands share. Each takes its default from the settings."""

import contextlib
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from nbnn_cli.core.limits import MAX_SHARDS
from nbnn_cli.core.settings import WHOLE, Shard

Settings = TypeVar("Settings")
Decorator = Callable[[Any], Any]


class _AnyPath(click.Path):
    """A path that click does not check. The stages do, so a missing file gets advice, not a usage error."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        from nbnn_cli.runtime.outputs import is_standard_output  # Imported late, to keep `--help` fast.

        if ctx and is_standard_output(Path(value)):  # An output goes to stdout, so print to stderr.
            ctx.with_resource(contextlib.redirect_stdout(sys.stderr))
        return Path(value)


PATH = _AnyPath()


def together(*options: Decorator) -> Decorator:
    def add(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def given(kind: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were set and that name fields of a settings class."""
    names = {field.name for field in fields(kind)}
    return {name: value for name, value in options.items() if name in names and value not in (None, ())}


def settings_from(kind: type[Settings], options: Mapping[str, Any]) -> Settings:
    return kind(**given(kind, options))


def _shard(context: click.Context, option: click.Parameter, text: str | None) -> Shard:
    if text is None:
        return WHOLE
    match = re.fullmatch(r"(\d{1,99})/(\d{1,99})", text)
    if not match or int(match[1]) >= int(match[2]):
        raise click.BadParameter(f"it must be I/N with I from 0 to N-1, such as 0/4, not {text!r}.")
    if int(match[2]) > MAX_SHARDS:
        raise click.BadParameter(f"{match[2]} shards are past the limit of {MAX_SHARDS:,}. Use fewer.")
    return Shard(int(match[1]), int(match[2]))


def output_option(what: str, required: bool = True) -> Decorator:
    return click.option("-o", "--output", required=required, type=PATH, help=f"The {what} file to write.")


jobs_option = click.option(
    "--jobs", type=click.IntRange(min=1), metavar="N", help="Threads.  [default: the CPUs of this process]"
)
cache_option = click.option(
    "--cache",
    type=PATH,
    metavar="DIR",
    help="Keep descriptors here, so that no photo is described twice.  [default: $NBNN_CACHE]",
)
shard_option = click.option(
    "--shard", metavar="I/N", callback=_shard, help="Do part I (from 0) of N. `nbnn merge` joins the parts."
)
csv_option = click.option("--csv", type=PATH, metavar="FILE", help="Also write the predictions as a table.")
json_option = click.option("--json", type=PATH, metavar="FILE", help="Write the scores as JSON.")
report_option = click.option("--report", type=PATH, metavar="FILE.html", help="Write a self-contained page.")

EXPORTS = {
    "crop": "Cut out each object, into a subfolder per class.",
    "masks": "Write a PNG per photo, with 1, 2, ... on its objects or flaws.",
    "coco": "Write the objects as a COCO data set.",
    "yolo": "Write the objects as YOLO labels.",
    "voc": "Write the objects as Pascal VOC files.",
}
export_options = together(
    *(
        click.option(f"--{name}", type=PATH, metavar="FILE" if name == "coco" else "DIR", help=text)
        for name, text in EXPORTS.items()
    )
)
