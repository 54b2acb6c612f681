"""The benchmark's bookkeeping. Its timings are not tested."""

import json
import re

from scripts.bench import results
from scripts.bench.__main__ import SECTIONS
from scripts.bench.results import Section, Target
from scripts.results.runs import ROOT, Runs

SECTION = Section(
    "A note.",
    [{"Search": "ours", "µs": 1.2345}, {"Search": "theirs", "µs": [1.0, 2.0, 3.0]}],
    [Target("Speed", 4.0, 3.5), Target("Error", 2.0, 1, "%", at_most=True)],
)


def test_results_are_saved_with_the_machine_and_each_target_s_verdict(tmp_path):
    results.save({"exact": SECTION}, "Some CPU", tmp_path)
    saved = json.loads((tmp_path / "results.json").read_text("utf-8"))["exact"]
    assert (saved["machine"], saved["rows"]) == ("Some CPU", SECTION.rows)
    lines = set((tmp_path / "results.md").read_text("utf-8").splitlines())
    assert {"| ours | 1.23 |", "| theirs | 2.0 ± 1.0 |"} <= lines
    assert {"| Speed | ≥ 3.5× | 4× | yes |", "| Error | ≤ 1% | 2% | **no** |"} <= lines


def test_every_stored_section_can_be_run_and_is_shown_once():
    text = "".join((ROOT / "docs" / name).read_text("utf-8") for name in ("performance.md", "clusters.md"))
    stored = set(Runs(ROOT / "results").files["bench"])
    assert sorted(re.findall(r"<!-- results:(\w+) -->", text)) == sorted([*stored, "machine"])
    assert stored <= set(SECTIONS)
