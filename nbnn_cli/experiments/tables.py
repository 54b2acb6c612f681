"""An experiment's JSON as Markdown and as CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nbnn_cli.runtime.csv_files import write_csv

Json = Mapping[str, Any]

_TITLES = {
    "accuracy": "Accuracy",
    "corloc": "CorLoc",
    "corloc_whole_image": "CorLoc of a box around the whole image",
    "average_precision": "Average precision",
    "sum_error": "Error in the distance sums",
}


def markdown(result: Json) -> str:
    """A table per rate, with a row per data set and variant, and a column per method."""
    parts = [f"# {literal(result['title'])}"]
    if result["quick"]:
        parts.append("A miniature run: its figures mean nothing.")
    for rate, title in _TITLES.items():
        cases = [case for case in result["cases"] if rate in case["summary"]]
        cells = {
            (row_name(case), case["method"]): f"{percent(case['summary'][rate])} ({len(case['runs'])})"
            for case in cases
        }
        rows, methods = (list(dict.fromkeys(cell[axis] for cell in cells)) for axis in (0, 1))
        body = [[literal(row), *(cells.get((row, method), "") for method in methods)] for row in rows]
        if cells:
            parts += [f"{title}, in percent: mean ± standard deviation (runs)"]
            parts += [markdown_table(["", *map(literal, methods)], body)]
    return "\n\n".join(parts) + "\n"


def write_table_csv(output: Path, result: Json) -> None:
    rates = list(dict.fromkeys(rate for case in result["cases"] for rate in case["summary"]))
    columns = [(rate, statistic) for rate in rates for statistic in ("mean", "std")]
    rows = (
        [case["data"], case["variant"], case["method"], len(case["runs"])]
        + [case["summary"].get(rate, {}).get(statistic) for rate, statistic in columns]
        + [case["calibration_error"]]
        for case in result["cases"]
    )
    header = ["data", "variant", "method", "runs", *map("_".join, columns), "calibration_error"]
    write_csv(output, header, rows)


def row_name(case: Json) -> str:
    return ", ".join(filter(None, (case["data"], case["variant"])))


def percent(spread: Json) -> str:
    return f"{100 * spread['mean']:.1f}" + ("" if spread["std"] is None else f" ± {100 * spread['std']:.1f}")


def literal(text: str) -> str:
    """Text that Markdown shows as it is, in a table's cell too."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", re.sub(r"[\x00-\x1f\x7f]", " ", text))


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Padded, so that it also reads in a terminal."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
