"""An experiment's JSON as tables in Markdown, LaTeX and CSV."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
"""The scores that get a table, with its title."""
_PAIRED = ("against", "runs", "mean", "std")
MINIATURE = "A miniature run: its figures mean nothing."

_LATEX = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # At the start of a row, these two would be arguments of the \\ before them.
    "*": "{*}",
    "±": r"$\pm$",
    "χ": r"$\chi$",
}
"""The escapes of characters that are special in LaTeX."""


def markdown(result: Json) -> str:
    """A table per score, with a row per data set and variant, and a column per method."""
    parts, cases = [f"# {literal(result['title'])}", *[MINIATURE] * result["quick"]], result["cases"]
    tables = [
        *_rate_tables(cases),
        ("Gain in accuracy on the same test photos, in points (runs)", _grid(cases, _gain)),
        ("Seconds per run (and to describe the photos, once)", _grid(cases, _time)),
    ]
    for title, grid in tables:
        if grid:
            header, *rows = ([literal(cell) for cell in row] for row in grid)
            parts += [title, markdown_table(header, rows)]
    return "\n\n".join(parts) + "\n"


def latex(result: Json) -> str:
    """A `table` environment per score, to be included with \\input. It needs no package."""
    tables = []
    for title, grid in _rate_tables(result["cases"]):
        caption = f"{result['title']}. {title}." + f" {MINIATURE}" * result["quick"]
        header, *rows = (" & ".join(map(_latex_literal, row)) + r" \\" for row in grid)
        lines = [r"\begin{table}", r"\centering", rf"\caption{{{_latex_literal(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{l{'r' * (len(grid[0]) - 1)}}}", r"\hline", header, r"\hline"]
        tables.append("\n".join([*lines, *rows, r"\hline", r"\end{tabular}", r"\end{table}", ""]))
    return "\n".join(tables)


def _latex_literal(text: str) -> str:
    return _one_line(text).translate(str.maketrans(_LATEX))


def _rate_tables(cases: Sequence[Json]) -> Iterator[tuple[str, list[list[str]]]]:
    """The title and the cells of a table for each score that some case has."""
    for rate, title in _TITLES.items():
        grid = _grid(cases, functools.partial(_rate, rate))
        if grid and (rate != "mean_class_accuracy" or any(map(_is_unbalanced, cases))):
            yield f"{title}, in percent: mean ± standard deviation (runs)", grid


def _grid(cases: Sequence[Json], cell_of: Callable[[Json], str | None]) -> list[list[str]]:
    """A table's header and rows, or nothing if no case has a cell."""
    cells = {(row_name(case), case["method"]): cell for case in cases if (cell := cell_of(case))}
    rows, methods = (list(dict.fromkeys(cell[axis] for cell in cells)) for axis in (0, 1))
    body = [[row, *(cells.get((row, method), "") for method in methods)] for row in rows]
    return [["", *methods], *body] if cells else []


def _rate(rate: str, case: Json) -> str | None:
    spread = case["summary"].get(rate)
    return spread and f"{percent(spread)} ({len(case['runs'])})"


def _gain(case: Json) -> str | None:
    paired = case["paired"]
    return paired and f"{percent(paired, '+')} over {paired['against']} ({paired['runs']})"


def _time(case: Json) -> str:
    return f"{case['seconds']['mean']:.1f} ({case['extract_seconds']:.1f})"


def _is_unbalanced(case: Json) -> bool:
    """Whether the mean class accuracy differs from the accuracy, as it can if test classes differ in size."""
    rates = case["summary"]
    return not math.isclose(rates["accuracy"]["mean"], rates["mean_class_accuracy"]["mean"])


def write_table_csv(output: Path, result: Json) -> None:
    """A row per case, with the mean and the standard deviation of each score."""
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


def write_runs_csv(output: Path, result: Json) -> None:
    """A row per run, with a column for each score and for each swept setting."""
    cases = result["cases"]
    rates, swept = (
        list({name: None for case in cases for name in case[key]}) for key in ("summary", "sweep")
    )
    rows = (
        [case["data"], case["variant"], case["method"], run["seed"]]
        + [(run["scores"] | run).get(rate) for rate in rates]
        + [sum(run["scores"]["support"])]
        + [f"{case['sweep'][key]:.15g}" if key in case["sweep"] else None for key in swept]
        for case in cases
        for run in case["runs"]
    )
    write_csv(output, ["data", "variant", "method", "seed", *rates, "test_photos", *swept], rows)


def row_name(case: Json) -> str:
    return ", ".join(filter(None, (case["data"], case["variant"])))


def percent(spread: Json, sign: str = "") -> str:
    """A mean and a standard deviation in percent, such as "71.2 ± 0.8". `sign` may be "+"."""
    mean = f"{100 * spread['mean']:{sign}.1f}"
    return mean if spread["std"] is None else f"{mean} ± {100 * spread['std']:.1f}"


def literal(text: str) -> str:
    """Escape text so that Markdown shows it unchanged, also inside a table's cell."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f]", " ", text)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A Markdown table, padded so that its columns also line up in a terminal."""
    lines = [header, *rows]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)
