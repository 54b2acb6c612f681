"""The tables of the experiments in configs/: the paper's, and those of the presets without a network."""

import statistics
import tomllib
from pathlib import Path

from scripts.results.runs import Runs, paired, spread, table

PAPER = tomllib.loads(Path(__file__).with_name("paper.toml").read_text("utf-8"))
PLAIN, OPTIMAL = "NBNN", "Optimal NBNN"
GRAZ_CLASSES = tuple(PAPER["table5"]["rows"])


def from_paper(config: str, row: str, method: str) -> str:
    return dict(zip(PAPER[config]["columns"], PAPER[config]["rows"][row], strict=True)).get(method, "")


class Tables:
    def __init__(self, runs: Runs) -> None:
        self._runs = runs

    def table1(self) -> str:
        runs, methods, lines = self._runs, PAPER["table1"]["columns"], []
        for name, theirs in PAPER["table1"]["rows"].items():
            lines.append([name, "paper", *theirs, "", ""])
            for sampling in ("Harris-Laplace", "grid"):
                at = "table1", f"{name}, {sampling}"
                cells = (runs.cell(*at, method) for method in methods)
                lines.append(["", sampling, *cells, runs.gain(*at, OPTIMAL, PLAIN), runs.count(*at, OPTIMAL)])
        return table(["", "", *methods, "Gain", "Runs"], lines, 2)

    def beside_paper(self, config: str, classes_of: str = "") -> str:
        """The paper's means in brackets. With `classes_of`, the rows are the classes of that row."""
        methods, lines = PAPER[config]["columns"], []
        for name in PAPER[config]["rows"]:
            row, rate = (classes_of, name) if classes_of else (name, "accuracy")
            cells = (
                f"{self._runs.cell(config, row, method, rate)} ({from_paper(config, name, method)})"
                for method in methods
            )
            lines.append([name, *cells, self._runs.gain(config, row, OPTIMAL, PLAIN, rate)])
        return table(["", *methods, "Gain"], lines)

    def against_rest(self, method: str, rate: str = "accuracy") -> list[float]:
        """Per seed, the mean over the three experiments of one class against the rest."""
        each_class = (self._runs.rates("table5", name, method, rate) for name in GRAZ_CLASSES)
        return [statistics.fmean(rates) for rates in zip(*each_class, strict=True)]

    def readings(self) -> str:
        """Table 5 under both of its readings: three classes, and each class against the rest."""
        runs, lines = self._runs, []
        for method in (OPTIMAL, PLAIN):
            theirs = [from_paper("table5", name, method) for name in GRAZ_CLASSES]
            lines.append([method, "Paper", *theirs, from_paper("table1", "Graz-02", method)])
            rates = (*GRAZ_CLASSES, "accuracy")
            lines.append(
                ["", "Three classes", *(runs.cell("table5", "Three classes", method, each) for each in rates)]
            )
            for title, rate in (
                ("Against the rest", "accuracy"),
                ("The same, mean of both classes", "mean_class_accuracy"),
            ):
                cells = (runs.cell("table5", name, method, rate) for name in GRAZ_CLASSES)
                lines.append(["", title, *cells, spread(self.against_rest(method, rate))])
        return table(["", "", *GRAZ_CLASSES, "Mean"], lines, 2)

    def detection(self, config: str) -> str:
        """Accuracy with and without detection. The gain is over the first method, which has no window."""
        runs, lines = self._runs, []
        for row in runs.rows(config):
            whole, *_ = methods = runs.methods(config)
            for method in methods:
                rates = ("accuracy", "mean_class_accuracy", "corloc")
                cells = (runs.cell(config, row, method, rate) for rate in rates)
                first = method == whole
                lines.append(
                    [row * first, method, *cells, "" if first else runs.gain(config, row, method, whole)]
                )
        return table(["", "", "Accuracy", "Mean class", "CorLoc", "Gain"], lines, 2)

    def presets(self) -> str:
        """The accuracy of each preset, and for `best` also its own estimate and its calibration error."""
        runs, lines, baseline = self._runs, [], "BoW/χ²-SVM"
        for row in runs.rows("presets"):
            cases = {case["method"]: case for case in runs.cases("presets") if case["data"] == row}
            cells = (runs.cell("presets", row, name) for name in ("fast", "balanced", "best"))
            against = runs.cell("presets", row, baseline), runs.gain("presets", row, "best", baseline)
            trust = runs.mean("presets", row, "best", "estimate"), f"{cases['best']['calibration_error']:.3f}"
            lines.append([row, runs.count("presets", row, "best"), *cells, *against, *trust])
        header = [
            "",
            "Runs",
            "`fast`",
            "`balanced`",
            "`best`",
            baseline,
            "Gain",
            "Estimate",
            "Calibration error",
        ]
        return table(header, lines)

    def lead(self, config: str, method: str) -> str:
        """Mean accuracies, and one method's paired lead over whichever other is best in that row."""
        runs, methods = self._runs, self._runs.methods(config)
        lines, columns = [], []
        for row in runs.rows(config):
            rates = {each: runs.rates(config, row, each) for each in methods}
            rival = max((rates[each] for each in methods if each != method), key=statistics.fmean)
            leads = paired(rates[method], rival)
            columns.append([statistics.fmean(each) for each in (*rates.values(), leads)])
            lines.append([row, *(runs.mean(config, row, each) for each in methods), spread(leads, "+")])
        *means, lead = (100 * statistics.fmean(column) for column in zip(*columns, strict=True))
        lines.append(["Mean", *(f"{mean:.1f}" for mean in means), f"{lead:+.1f}"])
        return table(["", *methods, "Lead"], lines)
