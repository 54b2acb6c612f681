"""The published tables follow from the runs in results/."""

import json
import re
import shutil
import statistics

import pytest

from nbnn_cli.experiments.config import read_config
from nbnn_cli.experiments.summary import _settings
from scripts.results.__main__ import main
from scripts.results.pages import pages
from scripts.results.runs import ROOT, Runs
from scripts.results.tables import Tables

RUNS = Runs(ROOT / "results")


def flattened(settings, table=""):
    """All but the grouping of copies, which docs/results.md says that the stored runs did without."""
    found = {}
    for key, value in settings.items():
        if key != "group_copies":
            found |= flattened(value, f"{table}{key}.") if isinstance(value, dict) else {table + key: value}
    return found


def test_the_pages_show_the_stored_runs():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, (
            f"{path.name} is out of date. Run `python -m scripts.results`."
        )


@pytest.mark.parametrize("name", [name for name, each in RUNS.files.items() if "cases" in each])
def test_the_stored_runs_are_those_of_the_configs(name):
    cases = read_config(ROOT / "configs" / f"{name}.toml").cases
    for case, run in zip(cases, RUNS.cases(name), strict=True):
        asked, stored = flattened(json.loads(json.dumps(_settings(case)))), flattened(run["settings"])
        assert {key: asked[key] for key in stored} == stored
        assert not any(asked[key] for key in asked.keys() - stored.keys()), "A newer setting is in use."
    assert all(len(each["runs"]) > 1 for each in RUNS.cases(name))


def test_the_stored_accuracies_are_those_of_the_reporting_photos():
    assert RUNS.files["accuracy"]["part"] == "report"


def test_the_mean_lead_is_the_mean_of_its_column():
    *rows, last = Tables(RUNS).lead("learner", "shrunk").splitlines()[2:]
    leads = [float(row.split("|")[-2].split()[0]) for row in rows]
    assert float(last.split("|")[-2]) == pytest.approx(statistics.fmean(leads), abs=0.06)


def test_the_page_s_gains_are_the_experiments_own():
    for case in RUNS.cases("table5"):
        if gain := case["paired"]:
            shown = RUNS.gain("table5", case["data"], case["method"], gain["against"])
            assert shown == f"{100 * gain['mean']:+.1f} ± {100 * gain['std']:.1f}"


@pytest.fixture
def checkout(tmp_path):
    for name in ("results", "docs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "README.md", tmp_path)
    (tmp_path / "out").mkdir()
    return tmp_path


def perfect_detection(**changes):
    result = json.loads((ROOT / "results/detection.json").read_bytes())
    for run in (run for case in result["cases"] for run in case["runs"]):
        run["scores"]["accuracy"] = 1
    return json.dumps(result | changes)


def test_new_runs_replace_the_stored_ones_and_leave_the_prose(checkout):
    (checkout / "out/detection.json").write_text(perfect_detection())
    (checkout / "out/my-study.json").write_text("{}")
    main([str(checkout / "out")], checkout)
    before, after = ((folder / "README.md").read_text("utf-8") for folder in (ROOT, checkout))
    [changed] = set(after.splitlines()) - set(before.splitlines())
    assert re.match(r"\| Bikes by detection \| 83.6 \| 100.0 ± 0.0 ", changed)
    assert (checkout / "docs/results.md").read_text("utf-8") == pages(checkout)[checkout / "docs/results.md"]
    assert not (checkout / "results/my-study.json").exists()


@pytest.mark.parametrize(("name", "message"), [("detection", "miniature"), ("other", "no results")])
def test_the_docs_are_not_overwritten_by_mistake(checkout, name, message):
    (checkout / f"out/{name}.json").write_text(perfect_detection(quick=True))
    with pytest.raises(SystemExit, match=message):
        main([str(checkout / "out")], checkout)
    for file in ("README.md", "results/detection.json"):
        assert (checkout / file).read_bytes() == (ROOT / file).read_bytes()
