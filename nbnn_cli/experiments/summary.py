"""The runs' results, gathered into one JSON object with means and standard deviations."""

import json
import statistics
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from nbnn_cli.core.version import VERSION
from nbnn_cli.experiments.plan import PlannedCase, Run
from nbnn_cli.experiments.settings import BASELINES, Case, Experiment
from nbnn_cli.experiments.steps import tested_photos
from nbnn_cli.experiments.tasks import upstream
from nbnn_cli.scoring.metrics import calibration_error

Json = dict[str, Any]

_RATES = (
    *("accuracy", "mean_class_accuracy", "min_class_accuracy", "estimate"),
    *("corloc", "corloc_whole_image", "average_precision", "sum_error", "largest_sum_error"),
)
"""The scores whose mean and standard deviation over the runs are reported."""
_SHARED_STAGES = ("list", "extract")
"""These run once for all seeds, so their time is reported separately."""


def summary(experiment: Experiment, planned: Sequence[PlannedCase], quick: bool) -> Json:
    """The content of an experiment's JSON file. All its tasks must be finished."""
    tasks = upstream(task for each in planned for run in each.runs for task in run.results)
    receipts = {task.output.name: {"stage": task.stage, **task.receipt()} for task in tasks}
    cases = [_case(each, receipts) for each in planned]
    for number, each in enumerate(planned):
        earlier = (cases[other] for other in range(number) if each.case.is_comparable(planned[other].case))
        cases[number]["paired"] = _paired(cases[number], earlier)
    return {
        "name": experiment.name,
        "title": experiment.title,
        "software": f"nbnn {VERSION}",
        "code": tasks[0].code,
        "quick": quick,
        "cpu": sorted({receipt["cpu"] for receipt in receipts.values() if "cpu" in receipt}),
        "cases": cases,
        "stages": receipts,
    }


def _case(planned: PlannedCase, receipts: Mapping[str, Json]) -> Json:
    case, runs = planned.case, [_run(run, receipts) for run in planned.runs]
    rates = [run["scores"] | run for run in runs]
    confidences = np.array([pair for run in runs for pair in run.pop("confidences")])
    error = calibration_error(confidences[:, 0], confidences[:, 1] > 0) if len(confidences) else None
    per_class = [run["scores"]["per_class"] for run in runs]
    return {
        "data": case.data,
        "variant": case.variant,
        "method": case.method,
        "sweep": dict(case.sweep),
        "settings": _settings(case),
        "class_sizes": planned.photos.class_sizes,
        "summary": {name: spread for name in _RATES if (spread := _spread(rates, name))},
        "per_class": {name: _spread(per_class, name) for name in sorted(set().union(*per_class))},
        "calibration_error": error,
        "seconds": _mean_and_std([_seconds(run, shared=False) for run in runs]),
        "extract_seconds": _seconds(runs[0], shared=True),
        "runs": runs,
    }


def _seconds(run: Json, shared: bool) -> float:
    """A run's wall time in the stages that all seeds share, or else in the others."""
    return sum(seconds for stage, seconds in run["seconds"].items() if (stage in _SHARED_STAGES) == shared)


def _paired(case: Json, others: Iterable[Json]) -> Json | None:
    """The paired gain in accuracy over the first of `others` that was tested on the same photos.

    The difference is taken seed by seed, so that the difficulty of each split cancels out. None if no other
    case has the same test photos under every seed that the two have in common.
    """
    for other in others:
        theirs = {run["seed"]: run for run in other["runs"]}
        pairs = [(run, theirs[run["seed"]]) for run in case["runs"] if run["seed"] in theirs]
        if pairs and all(run["tested"] == match["tested"] for run, match in pairs):
            gains = [run["scores"]["accuracy"] - match["scores"]["accuracy"] for run, match in pairs]
            return {"against": other["method"], "runs": len(gains)} | _mean_and_std(gains)
    return None


def _run(run: Run, receipts: Mapping[str, Json]) -> Json:
    """One run's scores, its time per stage, and the names of the files that it used."""
    result: Json = {"seed": run.seed, "tested": tested_photos(run.split.output)}
    for task in run.results:
        result |= json.loads(task.output.read_bytes())
    result["estimate"] = result["training"].pop("estimate", {}).get("accuracy")
    for key in ("suspects", "other_mistakes"):
        result["training"].pop(key, None)
    tasks = upstream(run.results)
    seconds = dict.fromkeys((task.stage for task in tasks), 0.0)
    for task in tasks:
        seconds[task.stage] = round(seconds[task.stage] + receipts[task.output.name].get("seconds", 0), 3)
    return result | {"seconds": seconds, "files": [task.output.name for task in tasks]}


def _settings(case: Case) -> Json:
    """The settings that affect a case's result. Seeds are left out, since each run records its own."""
    tables = ["select", "split", "index"]
    tables += ["extract"] if case.general.photos else []
    tables += ["baseline"] if case.general.classifier in BASELINES else []
    tables += ["learn"] if case.general.classifier == "learned" else []
    tables += ["detect"] if case.index.objects else []
    settings = asdict(case.general) | {
        name: {key: value for key, value in asdict(getattr(case, name)).items() if key != "seed"}
        for name in tables
    }
    del settings["photos" if case.general.features else "features"]
    settings["split"] |= {"file": case.split_file} if case.split_file else {}
    return settings


def _spread(results: Sequence[Mapping[str, Any]], name: str) -> Json | None:
    """The mean and standard deviation of one score over the results that have it, or None if none does."""
    values = [result[name] for result in results if result.get(name) is not None]
    return _mean_and_std(values) if values else None


def _mean_and_std(values: Sequence[float]) -> Json:
    """The mean and the sample standard deviation. The latter is None for a single value."""
    return {"mean": statistics.fmean(values), "std": statistics.stdev(values) if len(values) > 1 else None}
