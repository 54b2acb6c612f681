"""What a section has measured: a table, and how it compares with its targets."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

Value = str | int | float | list[float] | None
"""A list holds the figures of several runs."""
Row = dict[str, Value]


@dataclass(frozen=True)
class Target:
    """A limit that a change to the code must keep to. The benchmark prints it, and the docs leave it out."""

    work: str
    measured: float
    goal: float
    unit: str = "×"
    at_most: bool = False

    def row(self) -> Row:
        met = self.measured <= self.goal if self.at_most else self.measured >= self.goal
        return {
            "Work": self.work,
            "Target": f"{'≤' if self.at_most else '≥'} {self.goal:g}{self.unit}",
            "Measured": text_of(self.measured) + self.unit,
            "Met": "yes" if met else "**no**",
        }


@dataclass(frozen=True)
class Section:
    note: str
    """The sizes of the inputs, and whatever could not be measured."""
    rows: list[Row]
    targets: list[Target] = field(default_factory=list)
    plot: str | None = None
    """The name of a picture in the output folder."""

    def markdown(self, pictures: str = "") -> str:
        plot = f"![Time per query against recall]({pictures}{self.plot})" if self.plot else ""
        parts = [self.note, _table(self.rows), plot, _table([target.row() for target in self.targets])]
        return "\n\n".join(filter(None, parts))


def _table(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    rule = ["---" if all(isinstance(row.get(name, ""), str) for row in rows) else "--:" for name in columns]
    header, *lines = (
        f"| {' | '.join(map(text_of, line))} |"
        for line in (columns, *(map(row.get, columns) for row in rows))
    )
    return "\n".join([header, f"|{'|'.join(rule)}|", *lines]) if rows else ""


def text_of(value: Value) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list):
        return f"{statistics.fmean(value):.1f} ± {statistics.stdev(value):.1f}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"
