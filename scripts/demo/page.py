"""The demo's last page: a section per job, with a picture, the commands and links to their files."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
from PIL import Image

from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.reports.page import image_uri
from nbnn_cli.runtime.outputs import write_text
from scripts.demo.samples import Source

Point = tuple[float, float]

_MAX_SIDE = 400


@dataclass(frozen=True)
class Tile:
    """A photo on the page. Its clicks and outlines are in the photo's pixels."""

    file: Path
    caption: str = ""
    clicks: Sequence[Point] = ()
    outlines: Sequence[Sequence[Point]] = ()


@dataclass(frozen=True)
class Panel:
    """One side of a job's picture. Its tiles are in groups by name, and the name "" is not shown."""

    title: str
    groups: dict[str, list[Tile]]


@dataclass(frozen=True)
class Section:
    name: str
    """The section's anchor, and its layout in page.html."""
    title: str
    task: str
    result: str
    commands: list[str]
    links: dict[str, Path]
    panels: list[Panel] = field(default_factory=list)
    """What went in, and what came out."""
    try_next: tuple[str, str] | None = None
    """A sentence, and the command that it introduces."""


def write_index(
    target: Path, sections: list[Section], notes: list[str], preamble: list[str], sources: list[Source]
) -> Path:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["split"] = str.split
    page = environment.get_template("page.html").render(
        sections=sections, notes=notes, preamble=preamble, sources=sources, embedded=_embedded
    )
    return write_text(target, page)


def _embedded(file: Path) -> tuple[str, int, int]:
    """A small copy of the photo as a data URI, and the original's width and height."""
    picture, stream = read_picture(file, _MAX_SIDE), io.BytesIO()
    image = Image.fromarray(picture.pixels)
    image.thumbnail((_MAX_SIDE, _MAX_SIDE))
    image.save(stream, "JPEG", quality=92)
    return image_uri(stream.getvalue()), picture.width, picture.height
