"""What a section has measured, as JSON, as Markdown, and in docs/performance.md."""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

Row = dict[str, str | int | float | None]

_DOCS = Path(__file__).parents[2] / "docs"
_PEERS = ("faiss-cpu", "hnswlib", "opencv-python-headless")


@dataclass(frozen=True)
class Target:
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
            "Measured": _text(self.measured) + self.unit,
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


def save(sections: dict[str, Section], machine: str, out: Path) -> None:
    document = {"machine": machine, "peers": _versions()} | {
        name: asdict(each) for name, each in sections.items()
    }
    (out / "results.json").write_text(json.dumps(document, indent=2, ensure_ascii=False) + "\n", "utf-8")
    parts = [f"## {name}\n\n{each.markdown()}" for name, each in sections.items()]
    (out / "results.md").write_text("\n\n".join([_summary(sections, machine), *parts]) + "\n", "utf-8")


def update_docs(
    sections: dict[str, Section], machine: str, out: Path, whole: bool, docs: Path = _DOCS
) -> None:
    """Replace what stands between each section's markers. Only a whole run replaces the summary."""
    blocks = {
        name: f"{each.markdown('images/')}\n\nMeasured on {machine}." for name, each in sections.items()
    }
    if whole:
        blocks["summary"] = _summary(sections, machine)
    text = (docs / "performance.md").read_text("utf-8")
    for name, block in blocks.items():
        marked = re.search(f"<!-- bench:{name} -->(.*?)<!-- /bench -->", text, re.DOTALL)
        if not marked:
            raise SystemExit(f"docs/performance.md has no marker <!-- bench:{name} -->")
        text = f"{text[: marked.start(1)]}\n{block}\n{text[marked.end(1) :]}"
    (docs / "performance.md").write_text(text, "utf-8")
    for plot in (each.plot for each in sections.values() if each.plot):
        (docs / "images").mkdir(exist_ok=True)
        shutil.copyfile(out / plot, docs / "images" / plot)


def _summary(sections: dict[str, Section], machine: str) -> str:
    peers = ", ".join(f"{name} {number}" for name, number in _versions().items())
    targets = [target.row() for each in sections.values() for target in each.targets]
    return f"Measured on {machine}, beside {peers}.\n\n{_table(targets)}"


def _versions() -> dict[str, str]:
    versions = {}
    for name in _PEERS:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:
            continue
    return versions


def _table(rows: Sequence[Row]) -> str:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    rule = ["---" if all(isinstance(row.get(name, ""), str) for row in rows) else "--:" for name in columns]
    lines = [columns, rule, *([_text(row.get(name)) for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines) if rows else ""


def _text(value: str | int | float | None) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 100 else f"{value:.3g}"
