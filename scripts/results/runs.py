"""The stored runs, and single figures from them."""

import json
import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nbnn_cli.experiments.tables import percent, row_name

Json = dict[str, Any]

ROOT = Path(__file__).parents[2]


def spread(rates: Sequence[float], sign: str = "") -> str:
    """Mean ± standard deviation, in percent."""
    deviation = statistics.stdev(rates) if len(rates) > 1 else None
    return percent({"mean": statistics.fmean(rates), "std": deviation}, sign)


def paired(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """The differences, seed by seed. Configs start at seed 0, so a shorter list has the first ones."""
    return [first - second for first, second in zip(ours, theirs, strict=False)]


class Runs:
    """The JSON files of some folders, by name. A later folder's file replaces an earlier one's."""

    def __init__(self, *folders: Path) -> None:
        paths = (path for folder in folders for path in sorted(folder.glob("*.json")))
        self.files: dict[str, Json] = {path.stem: json.loads(path.read_bytes()) for path in paths}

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
        """One per seed, or none if the case was not run. `rate` names a score or a class."""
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

    def minutes(self, *configs: str) -> int:
        """Of wall time. A stage that several configs share counts once."""
        stages = {name: each for config in configs for name, each in self.files[config]["stages"].items()}
        return round(sum(each["seconds"] for each in stages.values()) / 60)

    def origin(self, *configs: str) -> str:
        """The CPUs and the digests of the code."""
        files = [self.files[config] for config in configs]
        cpus, codes = {cpu for each in files for cpu in each["cpu"]}, {each["code"][:8] for each in files}
        return f"{' and '.join(sorted(cpus))}, with the code `{'` and `'.join(sorted(codes))}`"
