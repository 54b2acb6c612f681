"""The stored runs, single figures from them, and how figures are written."""

import json
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from nbnn_cli.experiments.tables import percent, row_name

Json = dict[str, Any]

ROOT = Path(__file__).parents[2]

PAPER_TABLES = ("table1", "table2", "table3", "table4", "table5", "detection")
_STUDIES = (
    "accuracy",
    "novelty",
    "labelling",
    "counting",
    "clicks",
    "objects",
    "defects",
    "finding",
    "bayes",
    "skin",
)
_BENCHMARKS = (
    *("network", "runtimes", "tokens", "reuse", "counting", "clicks", "find", "labelling"),
    *("exact", "approximate", "sift", "memory", "scaling"),
)
PUBLISHED = (*_STUDIES, *PAPER_TABLES, "presets", "learner", *(f"bench-{name}" for name in _BENCHMARKS))
"""The runs that docs/measurements.md shows. `make NAME` makes one, and `make bench ONLY=NAME` a benchmark."""


def spread(rates: Sequence[float], sign: str = "") -> str:
    """Mean ± standard deviation, in percent."""
    deviation = statistics.stdev(rates) if len(rates) > 1 else None
    return percent({"mean": statistics.fmean(rates), "std": deviation}, sign)


def table(header: Sequence[str], rows: Iterable[Sequence[object]], texts: int = 1) -> str:
    """A Markdown table. The columns after the first `texts` are numbers."""
    lines = ["| " + " | ".join(map(str, line)) + " |" for line in (header, *rows)]
    lines.insert(1, "|" + "---|" * texts + "--:|" * (len(header) - texts))
    return "\n".join(lines).replace("|  |", "| |").replace("|  |", "| |")


def paired(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """The differences, seed by seed. Configs start at seed 0, so a shorter list has the first ones."""
    return [first - second for first, second in zip(ours, theirs, strict=False)]


class Runs:
    """The published runs in some folders, by name. A later folder's file replaces an earlier one's."""

    def __init__(self, *folders: Path) -> None:
        paths = (path for folder in folders for path in sorted(folder.glob("*.json")))
        self.files: dict[str, Json] = {
            path.stem: json.loads(path.read_bytes()) for path in paths if path.stem in PUBLISHED
        }

    @property
    def quick(self) -> bool:
        return any(each.get("quick") for each in self.files.values())

    def cases(self, config: str) -> list[Json]:
        return self.files[config]["cases"]

    def rows(self, config: str) -> list[str]:
        return list(dict.fromkeys(map(row_name, self.cases(config))))

    def methods(self, config: str) -> list[str]:
        return list(dict.fromkeys(case["method"] for case in self.cases(config)))

    def case(self, config: str, row: str, method: str) -> Json | None:
        return next(
            (each for each in self.cases(config) if (row_name(each), each["method"]) == (row, method)), None
        )

    def rates(self, config: str, row: str, method: str, rate: str = "accuracy") -> list[float]:
        """A figure per seed, or none if the case was not run. `rate` is the name of a score or a class."""
        case = self.case(config, row, method)
        merged = (run["scores"]["per_class"] | run["scores"] | run for run in (case["runs"] if case else ()))
        return [each[rate] for each in merged if each.get(rate) is not None]

    def cell(self, config: str, row: str, method: str, rate: str = "accuracy") -> str:
        rates = self.rates(config, row, method, rate)
        return spread(rates) if rates else ""

    def mean(self, config: str, row: str, method: str, rate: str = "accuracy") -> str:
        return self.cell(config, row, method, rate).partition(" ")[0]

    def count(self, config: str, row: str, method: str) -> int:
        return len(self.rates(config, row, method))

    def gain(self, config: str, row: str, method: str, over: str, rate: str = "accuracy") -> str:
        """The paired difference between two methods of a row."""
        return spread(paired(*(self.rates(config, row, each, rate) for each in (method, over))), "+")

    def cpu_minutes(self, *configs: str) -> int:
        """The CPU time of the configs' stages. A stage that several configs share counts once."""
        stages = {name: each for config in configs for name, each in self.files[config]["stages"].items()}
        return round(sum(each["cpu_seconds"] for each in stages.values()) / 60)
