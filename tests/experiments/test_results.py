"""The published tables follow from the runs in results/."""

import json
import re
import shutil
import statistics

import pytest

from nbnn_cli.experiments.code import code_digest
from nbnn_cli.experiments.config import read_config
from nbnn_cli.experiments.summary import _settings
from scripts.results.__main__ import main
from scripts.results.pages import PAGE, pages
from scripts.results.runs import PUBLISHED, ROOT, Runs
from scripts.results.saving import origin
from scripts.results.tables import Tables

RUNS = Runs(ROOT / "results")


def flattened(settings, table=""):
    """All but the grouping of copies, which the runs of release 0.2.0 did without."""
    found = {}
    for key, value in settings.items():
        if key != "group_copies":
            found |= flattened(value, f"{table}{key}.") if isinstance(value, dict) else {table + key: value}
    return found


def test_the_pages_show_the_stored_runs():
    for path, text in pages(RUNS).items():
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


def test_only_published_runs_are_stored():
    assert {file.stem for file in (ROOT / "results").iterdir()} <= set(PUBLISHED)


def test_a_make_target_runs_each_published_run():
    targets = re.findall(r"^([\w-]+):", (ROOT / "make/reproduce.mk").read_text("utf-8"), re.MULTILINE)
    assert {name for name in PUBLISHED if not name.startswith("bench-")} <= {*targets, "detection"}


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


def write_perfect_detection(checkout, **changes):
    """As `nbnn experiment` writes it, with no origin."""
    result = json.loads((ROOT / "results/detection.json").read_bytes())
    del result["origin"]
    for run in (run for case in result["cases"] for run in case["runs"]):
        run["scores"]["accuracy"] = 1
    (checkout / "out/detection.json").write_text(json.dumps(result | changes))


def test_a_new_run_replaces_the_stored_one(checkout):
    write_perfect_detection(checkout)
    (checkout / "out/my-study.json").write_text("{}")
    main([str(checkout / "out")], checkout)
    page = (checkout / PAGE).read_text("utf-8")
    assert "| Five invariants | Optimal NBNN, whole image | 100.0 ± 0.0 |" in page
    assert page == pages(Runs(checkout / "results"), checkout)[checkout / PAGE]
    assert not (checkout / "results/my-study.json").exists()


def test_the_readme_s_blocks_are_filled_and_its_prose_is_left(checkout):
    write_perfect_detection(checkout)
    (checkout / "README.md").write_text("Before\n<!-- results:paper -->\nOld\n<!-- /results -->\nAfter\n")
    main([str(checkout / "out")], checkout)
    lines = (checkout / "README.md").read_text("utf-8").splitlines()
    assert (lines[0], lines[-1]) == ("Before", "After") and "Old" not in lines
    assert lines[-3].startswith("| Bikes by detection | 83.6 | 100.0 ± 0.0 ")


@pytest.mark.parametrize("same_code", [True, False])
def test_an_experiment_names_this_commit_only_if_this_code_made_it(checkout, same_code):
    write_perfect_detection(checkout, code=code_digest() if same_code else "another digest")
    main([str(checkout / "out")], checkout)
    stored = Runs(checkout / "results").files["detection"]["origin"]
    assert stored["commit"] == (origin()["commit"] if same_code else None)


def test_storing_an_experiment_again_keeps_its_commit(checkout):
    run = {key: value for key, value in RUNS.files["detection"].items() if key != "origin"}
    (checkout / "out/detection.json").write_text(json.dumps(run))
    main([str(checkout / "out")], checkout)
    assert Runs(checkout / "results").files == RUNS.files


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("detection", {"quick": True}, "miniature"),
        ("accuracy", {"options": {"part": "tune"}}, "tuning photos"),
        ("other", {}, "no results"),
    ],
)
def test_the_docs_are_not_overwritten_by_mistake(checkout, name, changes, message):
    (checkout / f"out/{name}.json").write_text(json.dumps(RUNS.files.get(name, {}) | changes))
    with pytest.raises(SystemExit, match=message):
        main([str(checkout / "out")], checkout)
    assert (checkout / PAGE).read_bytes() == (ROOT / PAGE).read_bytes()
    assert Runs(checkout / "results").files == RUNS.files
