"""Matplotlib figures that show users' names as they are."""

import contextlib
import warnings
from collections.abc import Iterator

import matplotlib
from matplotlib.figure import Figure

_STYLE = {
    "text.parse_math": False,  # A `$` in a name starts no formula.
    "text.usetex": False,
    "font.size": 11,
    "axes.titlesize": 11,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.fontsize": 10,
    "legend.frameon": False,
}
_LONGEST_NAME = 28


@contextlib.contextmanager
def drawing(width: float = 5.6, height: float = 3.9) -> Iterator[Figure]:
    """A figure, sized in inches. Render it inside the block, since tick labels are only made then."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The page's own text has the name in full.
        yield Figure((width, height), layout="constrained")


def short(name: str) -> str:
    """A long name without its middle, since names often differ only at their end."""
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
