"""The benchmark's bookkeeping. Its timings are not tested."""

import json
import sys

from scripts.bench import __main__ as benchmark
from scripts.bench.results import Section, Target
from scripts.results.runs import PUBLISHED
from scripts.results.saving import origin

SECTION = Section(
    "A note.",
    [{"Search": "ours", "µs": 1.2345}, {"Search": "theirs", "µs": [1.0, 2.0, 3.0]}],
    [Target("Speed", 4.0, 3.5), Target("Error", 2.0, 1, "%", at_most=True)],
)


def test_a_section_is_saved_with_its_origin_and_printed_with_its_targets(tmp_path, monkeypatch, capsys):
    (tmp_path / "caltech101").mkdir()
    monkeypatch.setattr("scripts.bench.windows.measure", lambda bench: SECTION)
    monkeypatch.setattr(sys, "argv", ["", f"--data={tmp_path}", f"--out={tmp_path}", "--only", "windows"])
    benchmark.main()
    text = (tmp_path / "bench-windows.json").read_text("utf-8")
    assert (json.loads(text)["origin"], json.loads(text)["rows"]) == (origin(), SECTION.rows)
    assert str(tmp_path) not in text
    lines = set(capsys.readouterr().out.splitlines())
    assert {"| ours | 1.23 |", "| theirs | 2.0 ± 1.0 |"} <= lines
    assert {"| Speed | ≥ 3.5× | 4× | yes |", "| Error | ≤ 1% | 2% | **no** |"} <= lines


def test_every_published_section_can_be_run():
    published = {name.removeprefix("bench-") for name in PUBLISHED if name.startswith("bench-")}
    assert "network" in published and published <= set(benchmark.SECTIONS)
