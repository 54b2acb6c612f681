"""docs/formats.md says what the files hold, and other programs can read them."""

import hashlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGE = (DOCS / "formats.md").read_text("utf-8")
NAMED = set(re.findall(r"`([^`\n]+)`", PAGE))
CROWDS = {name.replace("/boxes/", "/crowds/") for name in NAMED if name.startswith("photos/boxes/")}
"""The page says that crowds have the datasets of boxes."""
READING, ENERGIES, DIGEST = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
NOT_IN_THE_SAMPLES = {
    "axes/yolo@numbers",
    "distances/peaks",
    "index/N/N/state/whitening",
    "novelty/bad",
    "weights/peaks",
    "weights/texture",
    "predictions/novelty_map",
    "novelty/tokens/class_tokens",
    "novelty/tokens/coefficients",
    "novelty/tokens/means",
    "distances/pooled",
    "weights/probe",
    "points/N/vectors",
}
"""The samples are made without a network or --peaks, and none has a single class."""


@pytest.fixture
def files(here):
    return sorted(Path("in").glob("*.h5"))


def names_in(path):
    """The datasets and attributes, and the keys in the attributes, with N for every number."""
    found = set()

    def note(name, item):
        name = re.sub(r"/\d+", "/N", name)
        if isinstance(item, h5py.Dataset):
            found.add(name)
        for key, text in item.attrs.items():
            found.add(f"{name}@{key}")
            found.update(re.findall(r'"(\w+)":', re.sub(r'(?<="recipe": ){.*?}', "", text.decode())))

    with h5py.File(path) as file:
        file.visititems(note)
        return found | {*file.attrs, file.attrs["kind"].decode(), *json.loads(file.attrs["inputs"])}


def test_the_page_names_what_the_files_hold_and_nothing_else(files):
    held = set().union(*(names_in(path) for path in files if path.name != "bayes.h5"))
    named = {re.sub(r"/[KS]\b", "/N", name) for name in NAMED | CROWDS if not name.endswith("…")}
    assert held - named == set()
    groups = tuple({name.split("/")[0] + "/" for name in held if "/" in name})
    assert {name for name in named if name.startswith(groups)} - held == NOT_IN_THE_SAMPLES


def test_the_page_names_what_a_bayes_model_holds(here):
    assert {name for name in names_in("in/bayes.h5") if not {name, name.split("/")[-1]} & NAMED} == set()


def test_the_page_names_the_columns_and_the_scores(here):
    for table in ("split", "predictions", "detections"):
        assert Path(f"in/{table}.csv").read_text().splitlines()[0] in NAMED
    for scores in ("scores", "object-scores"):
        assert set(json.loads(Path(f"in/{scores}.json").read_text())) <= NAMED


def test_the_page_s_code_reads_descriptors(here, monkeypatch):
    monkeypatch.chdir("in")
    exec(READING, found := {})
    assert found["name"] == "across/03.png"
    assert np.linalg.norm(found["descriptors"], axis=1) == pytest.approx(1, abs=0.02)


def test_the_page_s_code_gives_the_energies(here):
    with h5py.File("in/distances.h5") as distances, h5py.File("in/predictions.h5") as decided:
        found = {
            name: item[()] for name, item in [*distances["distances"].items(), *decided["weights"].items()]
        }
        found |= json.loads(decided["weights"].attrs["form"]) | {
            "np": np,
            "probe": None,
            "texture": None,
            "peak_weights": None,
        }
        exec(ENERGIES, found)
        assert found["energies"] == pytest.approx(decided["predictions/energies"][()])


def test_the_page_s_code_gives_the_digests(files):
    exec(DIGEST, found := {"hashlib": hashlib, "json": json, "h5py": h5py})
    for path in files:
        with h5py.File(path) as file:
            assert found["digest"](file) == file.attrs["digest"].decode(), path


@pytest.mark.skipif(not shutil.which("h5dump"), reason="h5dump is not installed")
def test_h5dump_reads_every_kind(files):
    for path in files:
        dumped = subprocess.run(["h5dump", "-o", "out/data", "-b", "NATIVE", path], capture_output=True)
        assert (dumped.returncode, dumped.stderr) == (0, b""), path
        assert b'"nbnn"' in subprocess.run(["h5dump", "-a", "format", path], capture_output=True).stdout


@pytest.mark.parametrize(
    ("attribute", "value", "message"),
    [("format_version", 99, "has format version 99"), ("format", "other", "was not written by nbnn")],
)
def test_a_newer_or_foreign_file_is_refused(here, nbnn, attribute, value, message):
    with h5py.File(shutil.copy("in/weights.h5", "w.h5"), "r+") as file:
        file.attrs[attribute] = value
    assert f"w.h5 {message}" in nbnn("info", "w.h5", code=1).stderr
