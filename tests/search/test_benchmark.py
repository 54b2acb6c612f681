"""The benchmark's bookkeeping. Its timings are not tested."""

import json
import re
import shutil
from pathlib import Path

import pytest

from scripts.bench import results
from scripts.bench.__main__ import SECTIONS
from scripts.bench.results import Section, Target

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"
SECTION = Section(
    "A note.",
    [{"Search": "ours", "µs": 1.2345}, {"Search": "theirs", "µs": 1234.5}],
    [Target("Speed", 4.0, 3.5), Target("Error", 2.0, 1, "%", at_most=True)],
)


def prose(page):
    return re.sub(
        r"(<!-- bench:\w+ -->).*?(<!-- /bench -->)", r"\1\2", page.read_text("utf-8"), flags=re.DOTALL
    )


def test_results_are_saved_with_the_machine_and_each_target_s_verdict(tmp_path):
    results.save({"exact": SECTION}, "Some CPU", tmp_path)
    saved = json.loads((tmp_path / "results.json").read_text("utf-8"))
    assert (saved["machine"], saved["exact"]["rows"]) == ("Some CPU", SECTION.rows)
    lines = (tmp_path / "results.md").read_text("utf-8").splitlines()
    assert {"| ours | 1.23 |", "| Speed | ≥ 3.5× | 4× | yes |", "| Error | ≤ 1% | 2% | **no** |"} <= set(
        lines
    )


@pytest.mark.parametrize("names", [list(SECTIONS), ["sift"]])
def test_the_page_gets_the_sections_that_ran_and_keeps_its_prose(tmp_path, names):
    page = Path(shutil.copy(PAGE, tmp_path))
    whole = len(names) == len(SECTIONS)
    for _ in range(2):
        results.update_docs(dict.fromkeys(names, SECTION), "Some CPU", tmp_path, whole, tmp_path)
    assert page.read_text("utf-8").count("Measured on Some CPU") == len(names) + whole
    assert prose(page) == prose(PAGE)
