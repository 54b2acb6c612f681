"""The tables that the page's template can ask for."""

import statistics
import tomllib
from collections import Counter
from pathlib import Path

from nbnn_cli.experiments.tables import literal, markdown_table, row_name
from scripts.results.protocols import protocol_table
from scripts.results.runs import MISSING, Runs

PAPER = tomllib.loads(Path(__file__).with_name("paper.toml").read_text("utf-8"))


class Tables:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def against_paper(self, config: str, per_class: bool = False) -> str:
        """Under each row of the paper's table, ours. With `per_class`, the rows are the classes."""
        runs, paper = self._runs, PAPER[config]
        methods = list(dict.fromkeys([*paper["columns"], *runs.methods(config)]))
        lines = []
        for name in paper["rows"] if per_class else runs.rows(config):
            row, rate = (runs.rows(config)[0], name) if per_class else (name, "accuracy")
            theirs = dict(zip(paper["columns"], paper["rows"].get(name, ()), strict=False))
            if theirs:
                lines.append([literal(name), "paper", *(theirs.get(method, "") for method in methods)])
            ours = [runs.cell(config, row, method, rate).replace(MISSING, "") for method in methods]
            lines.append(["" if theirs else literal(name), "ours", *ours])
        return markdown_table(["", "", *map(literal, methods)], lines)

    def rates(self, config: str, rate: str = "accuracy") -> str:
        """A row per data set and variant, and a column per method."""
        cases = [case for case in self._runs.cases(config) if rate in case["summary"]]
        rows, methods = dict.fromkeys(map(row_name, cases)), dict.fromkeys(case["method"] for case in cases)
        lines = [
            [literal(row), *(self._runs.cell(config, row, each, rate) for each in methods)] for row in rows
        ]
        return markdown_table(["", *map(literal, methods)], lines)

    def boxes(self, config: str) -> str:
        rates = {"CorLoc": "corloc", "Whole-image CorLoc": "corloc_whole_image", "AP": "average_precision"}
        lines = [
            [literal(row_name(case)), literal(case["method"])]
            + [self._runs.cell(config, row_name(case), case["method"], rate) for rate in rates.values()]
            for case in self._runs.cases(config)
            if "corloc" in case["summary"]
        ]
        return markdown_table(["", "", *rates], lines)

    def trust(self, config: str) -> str:
        """The estimate that training prints, and the calibration error, beside the test accuracy."""
        lines = [
            [literal(row_name(case)), literal(case["method"])]
            + [
                self._runs.cell(config, row_name(case), case["method"], rate)
                for rate in ("accuracy", "estimate")
            ]
            + [f"{case['calibration_error']:.3f}"]
            for case in self._runs.cases(config)
            if case["calibration_error"] is not None
        ]
        return markdown_table(["", "", "Test accuracy", "Estimate", "Calibration error"], lines)

    def lead(self, config: str, method: str) -> str:
        """Accuracies, with one method's lead over the best of the others, and the means of all rows."""
        runs, methods = self._runs, self._runs.methods(config)
        means = {
            row: {
                each: 100 * spread["mean"] for each in methods if (spread := runs.spread(config, row, each))
            }
            for row in runs.rows(config)
        }
        lines = [[literal(row), *(runs.cell(config, row, each) for each in methods)] for row in means]
        overall = {each: statistics.fmean(row[each] for row in means.values()) for each in methods}
        lines.append(["Mean", *(f"{mean:.1f}" for mean in overall.values())])
        for line, row in zip(lines, [*means.values(), overall], strict=True):
            line.append(f"{row[method] - max(row[each] for each in row if each != method):+.1f}")
        return markdown_table(["", *map(literal, methods), f"Lead of {literal(method)}"], lines)

    def protocol(self, config: str, *papers: str) -> str:
        """`papers` names the data sets whose protocol in the paper is shown beside ours."""
        return protocol_table(self._runs.cases(config), [(name, PAPER["protocol"][name]) for name in papers])

    def skin(self) -> str:
        by_rule = {
            rule: {", ".join(subset["features"]): subset for subset in study["subsets"]}
            for rule, study in self._runs.skin.items()
        }
        lines = [
            [
                features,
                *(f"{each[features]['min_class_accuracy']:.4f}" for each in by_rule.values()),
                f"{subset['unseen']:,} of {sum(subset['support']):,}",
            ]
            for features, subset in next(iter(by_rule.values())).items()
        ]
        return markdown_table(
            ["Features", *(f"`--unseen {rule}`" for rule in by_rule), "Unseen test rows"], lines
        )

    def times(self) -> str:
        """Minutes per config. A stage that several share counts once, in the first."""
        counted, lines, total = set(), [], Counter[str]()
        for name in sorted(self._runs.experiments, key=lambda name: not name.startswith("table")):
            stages = {
                key: each
                for key, each in self._runs.experiments[name]["stages"].items()
                if key not in counted
            }
            counted |= set(stages)
            sums = {
                key: sum(each.get(key, 0) for each in stages.values()) for key in ("seconds", "cpu_seconds")
            }
            total.update(sums)
            lines.append([literal(name), *(f"{seconds / 60:.1f}" for seconds in sums.values())])
        lines.append(["All", *(f"{seconds / 60:.1f}" for seconds in total.values())])
        return markdown_table(["Config", "Minutes", "CPU minutes"], lines)

    def headline(self) -> str:
        """For the README."""
        runs, lines = self._runs, []
        for config, row, title in (
            ("table1", "Caltech-5", "Caltech-101, 5 classes"),
            ("table1", "SceneClass13", "SceneClass13"),
            ("table1", "Graz-02", "Graz-02, 3 classes"),
            ("detection", "bike", "Graz-02, bikes by detection"),
        ):
            if case := runs.case(config, row, "Best"):
                paper, split = PAPER[config], case["settings"]["split"]
                theirs = paper["rows"][row][paper["columns"].index("Optimal NBNN")].partition(" ±")[0]
                ours = (runs.mean(config, row, method) for method in ("Optimal NBNN", "Best"))
                lines.append([title, f"{split['train'] + split['tune']:g}", theirs, *ours])
        header = [
            "Accuracy, %",
            "Training photos per class",
            "Paper",
            "Ours, the paper's method",
            "Ours, `best`",
        ]
        return markdown_table(header, lines) if lines else ""
