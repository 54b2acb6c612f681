"""The README's tables: a few figures of docs/measurements.md, each beside a baseline."""

import statistics

from scripts.bench.results import text_of
from scripts.results.accuracy import PROBE
from scripts.results.runs import Runs, spread, table
from scripts.results.studies import bracketed, column, mean
from scripts.results.tables import OPTIMAL, Tables, from_paper

_PHOTOS_PER_CLASS = "5"
_SETS = {"Graz-02": "cluttered street photos", "Symptoms": "leaf diseases", "Flowers": "17 flowers"}


def headlines(runs: Runs) -> str:
    files, lines = runs.files, []

    def add(job: str, anchor: str, measure: str, ours: str, baseline: str = "") -> None:
        lines.append([f"[{job}](docs/measurements.md#{anchor})", measure, ours, baseline])

    for name, title in _SETS.items():
        if name not in files["accuracy"]["sets"]:
            continue
        figures = files["accuracy"]["sets"][name]["sizes"][_PHOTOS_PER_CLASS]
        job = f"Classify {title}, from {_PHOTOS_PER_CLASS} photos per class"
        add(job, "classifying", "% right", spread(figures["accuracy"]), spread(figures["baselines"][PROBE]))

    if {"labelling", "clicks", "defects"} <= set(files):
        piles = files["labelling"]["sets"]["Scenes"]
        needs = (mean(column(piles, key), ".0f") for key in ("needs", "probe_needs"))
        job = f"Label a pile of {mean(column(piles, 'photos'), '.0f')} scenes"
        add(job, "labelling-a-pile", "Labels until 95% are right", *needs)

        cars = column(files["clicks"]["sets"]["Cars"]["3"], "relative_count_error")
        add("Count cars from a drone, after a box and two clicks", "clicks", "% error", spread(cars))

        _, (photos, cells), _ = files["defects"]["sets"]["Solar cells"]["trained_on"].items()
        add(f"Find defects in solar cells, from {photos} ones", "defects", "AUROC", bracketed(cells["auroc"]))

    ours, *others = files["bench-network"]["rows"]
    times = [row["Predict 300, s"] for row in others if row["Program"].startswith("Probe")]
    seconds = text_of(ours["Predict 300, s"]), text_of(min(times, key=statistics.fmean))
    add("Classify 300 photos on two cores", "train-and-predict", "Seconds", *seconds)
    return table(["Job", "Measure", "nbnn", "Linear probe on the same network"], lines, 2)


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
