"""The experiments' results, and single figures from them."""

import json
from pathlib import Path
from typing import Any

from nbnn_cli.experiments.tables import percent, row_name

Json = dict[str, Any]

MISSING = "—"


class Runs:
    """The JSON files in a folder, by their config's name. One that was not run has no cases."""

    def __init__(self, folder: Path) -> None:
        files = {path.stem: json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))}
        self.experiments: dict[str, Json] = {name: each for name, each in files.items() if "cases" in each}
        self.skin: dict[str, Json] = {
            rule: files[f"skin-{rule}"] for rule in ("prior", "first") if f"skin-{rule}" in files
        }

    @property
    def quick(self) -> bool:
        return any(each["quick"] for each in self.experiments.values())

    @property
    def cpus(self) -> list[str]:
        return sorted({cpu for each in self.experiments.values() for cpu in each["cpu"]})

    def cases(self, config: str) -> list[Json]:
        return self.experiments.get(config, {}).get("cases", [])

    def rows(self, config: str) -> list[str]:
        return list(dict.fromkeys(map(row_name, self.cases(config))))

    def methods(self, config: str) -> list[str]:
        return list(dict.fromkeys(case["method"] for case in self.cases(config)))

    def case(self, config: str, row: str, method: str) -> Json | None:
        return next(
            (each for each in self.cases(config) if (row_name(each), each["method"]) == (row, method)), None
        )

    def spread(self, config: str, row: str, method: str, rate: str = "accuracy") -> Json | None:
        """`rate` is a key of a case's summary, or the name of a class."""
        case = self.case(config, row, method)
        return case and (case["summary"].get(rate) or case["per_class"].get(rate))

    def cell(self, config: str, row: str, method: str, rate: str = "accuracy") -> str:
        """Mean ± standard deviation, in percent."""
        spread = self.spread(config, row, method, rate)
        return percent(spread) if spread else MISSING

    def mean(self, config: str, row: str, method: str, rate: str = "accuracy") -> str:
        spread = self.spread(config, row, method, rate)
        return f"{100 * spread['mean']:.1f}" if spread else MISSING
