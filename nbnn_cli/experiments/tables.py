"""An experiment's JSON as Markdown and as CSV."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nbnn_cli.runtime.csv_files import write_csv

Json = Mapping[str, Any]

_TITLES = {
    "accuracy": "Accuracy",
    "mean_class_accuracy": "Mean class accuracy",
    "corloc": "CorLoc",
    "corloc_whole_image": "CorLoc of a box around the whole image",
    "average_precision": "Average precision",
    "sum_error": "Error in the distance sums",
}
_PAIRED = ("against", "runs", "mean", "std")


def markdown(result: Json) -> str:
    """A table per rate, with a row per data set and variant, and a column per method."""
    parts = [f"# {literal(result['title'])}"]
    if result["quick"]:
        parts.append("A miniature run: its figures mean nothing.")
    cases = result["cases"]
    for rate, title in _TITLES.items():
        if rate != "mean_class_accuracy" or any(map(_is_unbalanced, cases)):
            heading = f"{title}, in percent: mean ± standard deviation (runs)"
            parts += _table(heading, cases, functools.partial(_rate, rate))
    parts += _table("Gain in accuracy on the same test photos, in points (runs)", cases, _gain)
    parts += _table("Seconds per run (and to describe the photos, once)", cases, _time)
    return "\n\n".join(parts) + "\n"


def _table(title: str, cases: Sequence[Json], cell_of: Callable[[Json], str | None]) -> list[str]:
    """The title and the table, or nothing if no case has a cell."""
    cells = {(row_name(case), case["method"]): cell for case in cases if (cell := cell_of(case))}
    rows, methods = (list(dict.fromkeys(cell[axis] for cell in cells)) for axis in (0, 1))
    body = [[literal(row), *(cells.get((row, method), "") for method in methods)] for row in rows]
    return [title, markdown_table(["", *map(literal, methods)], body)] if cells else []


def _rate(rate: str, case: Json) -> str | None:
    spread = case["summary"].get(rate)
    return spread and f"{percent(spread)} ({len(case['runs'])})"


def _gain(case: Json) -> str | None:
    paired = case["paired"]
    return paired and f"{percent(paired, '+')} over {literal(paired['against'])} ({paired['runs']})"


def _time(case: Json) -> str:
    return f"{case['seconds']['mean']:.1f} ({case['extract_seconds']:.1f})"


def _is_unbalanced(case: Json) -> bool:
    """With test classes of one size, the mean class accuracy only repeats the accuracy."""
    rates = case["summary"]
    return not math.isclose(rates["accuracy"]["mean"], rates["mean_class_accuracy"]["mean"])


def write_table_csv(output: Path, result: Json) -> None:
    rates = list(dict.fromkeys(rate for case in result["cases"] for rate in case["summary"]))
    columns = [(rate, statistic) for rate in rates for statistic in ("mean", "std")]
    rows = (
        [case["data"], case["variant"], case["method"], len(case["runs"])]
        + [case["summary"].get(rate, {}).get(statistic) for rate, statistic in columns]
        + [case["calibration_error"]]
        + [(case["paired"] or {}).get(key) for key in _PAIRED]
        + [case["seconds"]["mean"], case["extract_seconds"]]
        for case in result["cases"]
    )
    header = ["data", "variant", "method", "runs", *map("_".join, columns), "calibration_error"]
    header += [*(f"paired_{key}" for key in _PAIRED), "seconds", "extract_seconds"]
    write_csv(output, header, rows)


def row_name(case: Json) -> str:
    return ", ".join(filter(None, (case["data"], case["variant"])))


def percent(spread: Json, sign: str = "") -> str:
    mean = f"{100 * spread['mean']:{sign}.1f}"
    return mean if spread["std"] is None else f"{mean} ± {100 * spread['std']:.1f}"


def literal(text: str) -> str:
    """Text that Markdown shows as it is, in a table's cell too."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", re.sub(r"[\x00-\x1f\x7f]", " ", text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it also reads in a terminal."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
