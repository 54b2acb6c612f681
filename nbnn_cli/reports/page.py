"""The frame of every HTML report: one file that needs no network and no files beside it."""

import base64
import functools
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2

from nbnn_cli.core.version import VERSION
from nbnn_cli.runtime.outputs import write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FIGURE_DPI = 144  # Sharp on a dense screen at the width of the page.


def write_page(path: Path, template_name: str, **context: Any) -> Path:
    """Fill a template of `templates/`. One that extends base.html gives the blocks `title` and `content`."""
    return write_text(path, _environment().get_template(template_name).render(context))


def image_uri(image: bytes, media_type: str = "image/jpeg") -> str:
    """An encoded image as the `src` of an <img>."""
    return f"data:{media_type};base64,{base64.b64encode(image).decode()}"


def figure_uri(figure: "Figure") -> str:
    """A figure as the `src` of an <img>."""
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=_FIGURE_DPI, metadata={"Software": None})
    return image_uri(stream.getvalue(), "image/png")


def percent(rate: float, digits: int = 1) -> str:
    return f"{rate:.{digits}%}"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nbnn_cli.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, thousands="{:,}".format)
    environment.globals["version"] = VERSION
    return environment
