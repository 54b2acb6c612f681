"""An experiment's accuracies as an SVG plot: curves for a sweep, and otherwise points."""

import io
import math
import textwrap
from collections import defaultdict
from collections.abc import Sequence

from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.container import Container

from nbnn_cli.experiments.settings import sweep_name, unswept
from nbnn_cli.experiments.tables import MINIATURE, Json, row_name
from nbnn_cli.reports.charts import drawing

_ACCURACY = "Accuracy (%)"
_MARKERS = "osD^vPX"
"""These seven markers and Matplotlib's ten colours give 70 different styles of line."""
_LOGARITHMIC_FROM = 8
"""A sweep whose largest value is this many times its smallest, as in 1, 2, 4, 8, gets a logarithmic axis."""


def plot(result: Json) -> str:
    """The SVG text.

    It has a panel per data set and swept setting, and one for all data sets without a sweep.
    """
    cases = result["cases"]
    swept = dict.fromkeys((case["data"], _axis(case)) for case in cases if case["sweep"])
    plain = [case for case in cases if case["data"] not in {data for data, _ in swept}]
    panels = len(swept) + bool(plain)
    across = min(panels, 2)
    down = math.ceil(panels / across)
    height = max(4.2, 1.5 + max(0.14 * len(plain), 0.4 * len(set(map(row_name, plain)))))  # In inches.
    with drawing(7.5 * across, height * down) as figure:
        for number, (data, key) in enumerate(swept, 1):
            axes = figure.add_subplot(down, across, number, title=data)
            _curves(axes, [case for case in cases if case["data"] == data and _axis(case) in (key, "")], key)
        if plain:
            _points(figure.add_subplot(down, across, panels), plain)
        figure.suptitle(MINIATURE if result["quick"] else result["title"], wrap=True)
        figure.supxlabel("Means over the seeds, with one standard deviation to either side", size="small")
        # A fixed salt makes the file reproducible, and the font type keeps its text selectable.
        with rc_context({"svg.hashsalt": "nbnn", "svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()


def _axis(case: Json) -> str:
    """The swept setting on the x axis, or "" without a sweep. Other swept settings give a curve per value."""
    return "split.train" if "split.train" in case["sweep"] else next(iter(case["sweep"]), "")


def _curves(axes: Axes, cases: Sequence[Json], key: str) -> None:
    """Plot accuracy against the swept setting `key`. A case without a sweep is a horizontal line."""
    lines = defaultdict(list)
    ticks = sorted({case["sweep"][key] for case in cases if case["sweep"]})
    for case in cases:
        others = sweep_name(pair for pair in case["sweep"].items() if pair[0] != key)
        name = case["method"], unswept(case["variant"], case["sweep"].items()), others
        for x in [case["sweep"][key]] if case["sweep"] else (ticks[0], ticks[-1]):
            lines[name, bool(case["sweep"])].append((x, *_accuracy(case)))
    handles = []
    for number, ((_, is_swept), points) in enumerate(lines.items()):
        xs, means, _ = zip(*(points := sorted(points)), strict=True)
        style = f"{_MARKERS[number % len(_MARKERS)]}-" if is_swept else "--"
        handles += axes.plot(xs, means, style, color=f"C{number}")
        low, high = ([min(max(mean + sign * std, 0), 100) for _, mean, std in points] for sign in (-1, 1))
        axes.fill_between(xs, low, high, color=f"C{number}", alpha=0.15, linewidth=0)
    if 0 < _LOGARITHMIC_FROM * ticks[0] <= ticks[-1]:
        axes.set_xscale("log")
    ticks = ticks[:: math.ceil(len(ticks) / 12)]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    title = "Training photos per class" if ticks[0] >= 1 else "Share of each class that is trained on"
    is_whole = key == "split.train" and not any(case["settings"]["split"]["tune"] for case in cases)
    axes.set(xlabel=title if is_whole else key, ylabel=_ACCURACY)
    axes.grid(alpha=0.3)
    _legend(axes, handles, [", ".join(filter(None, name)) for name, _ in lines])


def _points(axes: Axes, cases: Sequence[Json]) -> None:
    """Plot accuracies as error bars: a band per row of the table, with one bar per method in it."""
    rows, methods = list(dict.fromkeys(map(row_name, cases))), list({case["method"]: None for case in cases})
    handles = []
    for number, method in enumerate(methods):
        own = [case for case in cases if case["method"] == method]
        shift = 0.7 * ((number + 0.5) / len(methods) - 0.5)
        means, stds = zip(*map(_accuracy, own), strict=True)
        places = [rows.index(row_name(case)) + shift for case in own]
        marker = _MARKERS[number % len(_MARKERS)]
        handles.append(axes.errorbar(means, places, xerr=stds, fmt=marker, color=f"C{number}"))
    axes.set_yticks(range(len(rows)), _wrapped(rows))
    for line in range(1, len(rows)):
        axes.axhline(line - 0.5, color="0.8", linewidth=0.8)
    axes.tick_params(axis="y", length=0)
    axes.set(xlabel=_ACCURACY, ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)
    _legend(axes, handles, methods)


def _legend(axes: Axes, handles: Sequence[Artist | Container], names: Sequence[str]) -> None:
    if any(names):
        axes.legend(handles, _wrapped(names), loc="upper left", bbox_to_anchor=(1, 1))


def _wrapped(names: Sequence[str]) -> list[str]:
    return [textwrap.fill(name, 26, max_lines=3, placeholder="…") for name in names]


def _accuracy(case: Json) -> tuple[float, float]:
    """The mean and the standard deviation, in percent."""
    spread = case["summary"]["accuracy"]
    return 100 * spread["mean"], 100 * (spread["std"] or 0)
