"""`nbnn evaluate` says what made a file, and shows several side by side."""

import json
import re
from pathlib import Path

import pytest

from tests.photos import write_classes


@pytest.fixture(scope="module")
def folder(tmp_path_factory, nbnn):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("comparing"))
        write_classes(Path("photos"), 4)
        nbnn("extract", "photos", "--descriptor", "color-histogram", "--step", 20, "-o", "f.h5")
        for seed, train in ((5, 2), (6, 2), (7, 3)):
            nbnn("split", "f.h5", "--train", train, "--seed", seed, "-o", "s.csv")
            nbnn("index", "f.h5", "--split", "s.csv", "--seed", seed * (seed > 5), "-o", "i.h5")
            nbnn("distances", "f.h5", "--index", "i.h5", "--split", "s.csv", "--part", "test", "-o", "d.h5")
            nbnn("classify", "d.h5", "-o", f"plain{seed}.h5")
        nbnn("train", "photos", "--preset", "fast", "--seed", 9, "-o", "m.h5")
        nbnn("predict", "m.h5", "photos", "--labels", "folders", "-o", "trained.h5")
    return folder


def test_the_json_has_the_settings_and_the_seed_of_every_stage(folder, nbnn, monkeypatch):
    monkeypatch.chdir(folder)
    nbnn("evaluate", "plain5.h5", "--json", "one.json")
    nbnn("evaluate", "plain5.h5", "trained.h5", "--json", "both.json")
    one, (staged, trained) = (json.loads(Path(name).read_text()) for name in ("one.json", "both.json"))
    assert staged == one | {"file": "plain5.h5"}
    assert (one["seed"], one["settings"]["extract"]["step"], one["settings"]["training"]["photos"]) == (
        5,
        20,
        6,
    )
    assert (trained["seed"], trained["settings"]["train"]["preset"]) == (9, "fast")


def test_only_files_with_the_same_settings_are_averaged(folder, nbnn, monkeypatch):
    monkeypatch.chdir(folder)
    files, means = nbnn("evaluate", "plain5.h5", "plain6.h5", "plain7.h5").stdout.split("\n\n")
    assert re.match(r"File +training.photos +Seed +Photos +Accuracy", files)
    assert re.search(r"^plain7.h5 +9 +7 +3 ", files, re.MULTILINE)
    assert re.fullmatch(r".*\nplain5.h5, … +6 +2 seeds .*\n", means)
    assert "±" not in nbnn("evaluate", "plain5.h5", "plain5.h5").stdout


def test_several_files_make_no_report(folder, nbnn):
    files = folder / "plain5.h5", folder / "plain6.h5"
    assert "one file" in nbnn("evaluate", *files, "--report", folder / "r.html", code=2).stderr


def test_a_shard_count_in_the_billions_is_refused(folder, nbnn):
    said = nbnn("index", folder / "f.h5", "--shard", "0/4000000000", "-o", folder / "s.h5", code=2).stderr
    assert "past the limit of 1,000,000" in said
