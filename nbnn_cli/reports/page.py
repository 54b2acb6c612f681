"""The frame of every HTML report: one file that needs no network and no files beside it."""

import base64
import functools
import io
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from nbnn_cli.core.errors import counted
from nbnn_cli.core.version import VERSION
from nbnn_cli.reports import heat
from nbnn_cli.runtime.outputs import write_text
from nbnn_cli.scoring.metrics import Scores

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GALLERY_SIZE = 12
"""How many photos of a list are in view. The others are folded away."""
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


def chance(probability: float) -> str:
    """A probability, rounded down so that it never reads as certain, or as a threshold that it missed."""
    return ">99%" if probability > 0.99 else f"{int(100 * probability)}%"


def mean_class_interval(scores: Scores) -> tuple[float, float]:
    """The 95% interval of the mean rate: the classes' Wilson margins, added as independent errors are."""
    rates = np.array(list(scores.per_class.values()))
    margins = np.array([scores.interval(*each) for each in scores.counts.values()]) - rates[:, None]
    below, above = np.linalg.norm(margins, axis=0) / len(rates)
    return max(0.0, rates.mean() - below), min(1.0, rates.mean() + above)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nbnn_cli.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, chance=chance, thousands="{:,}".format)
    environment.globals.update(
        version=VERSION,
        heat=heat,
        counted=counted,
        gallery_size=GALLERY_SIZE,
        mean_class_interval=mean_class_interval,
    )
    return environment
