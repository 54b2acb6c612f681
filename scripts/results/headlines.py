"""The README's tables. Each figure has its spread, its number of runs and its strongest rival."""

import statistics

from scripts.bench.results import text_of
from scripts.results.accuracy import strongest
from scripts.results.runs import Runs, spread
from scripts.results.tables import OPTIMAL, Tables, from_paper, table

_PHOTOS_PER_CLASS = "5"
_SETS = {
    "Graz-02": "cluttered street photos (Graz-02)",
    "Flowers": "17 flowers",
    "Scenes": "13 scenes",
    "Caltech": "30 objects (Caltech-101)",
}


def default_preset(runs: Runs) -> str:
    lines = []
    for name, title in _SETS.items():
        figures = runs.files["accuracy"]["sets"][name]["sizes"][_PHOTOS_PER_CLASS]
        rival, theirs = strongest(figures)
        lines.append([f"% right: {title}", spread(figures["accuracy"]), spread(theirs), rival, len(theirs)])

    ours, *others = runs.files["bench"]["network"]["rows"]
    column = "Predict 300, s"
    probes = (row for row in others if row["Program"].startswith("Probe"))
    quickest = min(probes, key=lambda row: statistics.fmean(row[column]))
    times = text_of(ours[column]), text_of(quickest[column])
    rival = quickest["Program"].replace("Probe", "probe")
    lines.append(["Seconds to label 300 photos on two cores", *times, rival, len(ours[column])])
    return table(["", "nbnn", "Strongest baseline", "Which is", "Runs"], lines)


def against_paper(runs: Runs) -> str:
    def line(title: str, theirs: str, ours: list[float], rival: list[float], name: str) -> list[object]:
        return [title, theirs, spread(ours), spread(rival), name, len(ours)]

    lines = []
    for name in ("Caltech-5", "SceneClass13", "Graz-02"):
        at = "table1", f"{name}, Harris-Laplace"
        rivals = {method: runs.rates(*at, method) for method in runs.methods("table1") if method != OPTIMAL}
        rival = max(rivals, key=lambda method: statistics.fmean(rivals[method]))
        title = "Graz-02, three classes" if name == "Graz-02" else name
        lines.append(
            line(title, from_paper("table1", name, OPTIMAL), runs.rates(*at, OPTIMAL), rivals[rival], rival)
        )

    theirs, rest = from_paper("table1", "Graz-02", OPTIMAL), Tables(runs).against_rest
    lines.append(line("Graz-02, each class against the rest", theirs, rest(OPTIMAL), rest("NBNN"), "NBNN"))
    ours, whole = (
        runs.rates("detection", "Five invariants", each) for each in (OPTIMAL, f"{OPTIMAL}, whole image")
    )
    lines.append(
        line("Bikes by detection", from_paper("detection", "bike", OPTIMAL), ours, whole, "whole image")
    )
    return table(
        ["% right", "Paper", "Ours, by its method", "Our strongest baseline", "Which is", "Runs"], lines
    )
