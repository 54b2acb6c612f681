"""Names and files as people have them, from the folder to the CSV files."""

import csv
import os
import shutil
from pathlib import Path

import pytest

from nbnn_cli.inputs.folders import is_photo
from nbnn_cli.runtime.csv_files import unescaped
from nbnn_cli.stages.info import info
from tests.faults import launcher
from tests.faults.launcher import Run

# As on disk, and as we name it.
NAMES = {
    **{
        name: name for name in ("=cmd", "-1", "007", "'=x", "NA", "猫", "قطة", 'a,"b";c', "two\nlines", "<b>")
    },
    "cafe\u0301": "caf\u00e9",
    os.fsdecode(b"caf\xe9s"): "caf%E9s",
}


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as stream:
        return [{key: unescaped(cell) for key, cell in row.items()} for row in csv.DictReader(stream)]


@pytest.fixture
def odd(here):
    photos = iter(sorted(Path("in/photos").glob("*/*.png")))
    folder = Path(os.fsdecode(b"ph\xf6tos"))
    for name in NAMES:
        (folder / name).mkdir(parents=True)
        for number in range(3):
            shutil.copy(next(photos), folder / name / f"{name}{number}.PNG")
    return folder


def test_names_survive_every_stage_and_its_csv_file(odd, nbnn):
    features = os.fsdecode(b"f\xff.h5")
    nbnn("extract", odd, "-o", features)
    nbnn("split", features, "--train", 2, "-o", "split.csv")
    nbnn("index", features, "--split", "split.csv", "-o", "index.h5")
    nbnn("distances", features, "--index", "index.h5", "-o", "distances.h5")
    nbnn("classify", "distances.h5", "-o", "predictions.h5", "--csv", "predictions.csv")

    truth = {f"{name}/{name}{number}.PNG": name for name in NAMES.values() for number in range(3)}
    assert {row["path"]: row["label"] for row in rows_of("split.csv")} == truth
    assert info("index.h5")["labels"] == dict.fromkeys(NAMES.values(), 2)
    predicted = rows_of("predictions.csv")
    assert [row["path"] for row in predicted] == sorted(truth)
    assert {row["label"] for row in predicted} <= set(NAMES.values())
    assert not any(line.startswith("=") for line in Path("predictions.csv").read_text("utf-8").splitlines())


def test_names_that_the_terminal_cannot_show_are_escaped(here, odd):
    run = Run(here, "predict", "in/model.h5", odd, "-o", "p.h5", "--labels", "folders").ends()
    assert "猫" in run.stdout
    shown = Run(here, "info", "p.h5", prepare=launcher.narrow_stdout).ends().stdout
    assert r"ph\udcf6tos" in shown


@pytest.fixture
def broken(here):
    folder = Path(shutil.copytree("in/photos/dots", "broken"))
    (folder / "cut.png").write_bytes((folder / "00.png").read_bytes()[:900])
    (folder / "empty.jpg").touch()
    (folder / "text.jpg").write_text("no photo")
    (folder / "gone.jpg").symlink_to("nowhere")
    return ["cut.png", "empty.jpg", "gone.jpg", "text.jpg"]


def test_an_unreadable_photo_is_named_counted_and_listed_without_a_label(broken, nbnn):
    warned = nbnn("predict", "in/model.h5", "broken", "--csv", "direct.csv").stderr
    assert "4 photos could not be read" in warned
    assert all(name in warned for name in broken)
    nbnn("extract", "broken", "--like", "in/model.h5", "-o", "f.h5")
    nbnn("distances", "f.h5", "--index", "in/model.h5", "-o", "d.h5")
    nbnn("classify", "d.h5", "--weights", "in/model.h5", "-o", "p.h5", "--csv", "staged.csv")
    for table in ("direct.csv", "staged.csv"):
        unlabelled = {row["path"]: row["status"] for row in rows_of(table) if not row["label"]}
        assert unlabelled == dict.fromkeys(broken, "unreadable")


@pytest.mark.parametrize("command", ["extract broken", "predict in/model.h5 broken"])
def test_strict_makes_an_unreadable_photo_an_error(broken, nbnn, command):
    assert "cut.png" in nbnn(*command.split(), "--strict", "-o", "out/r.h5", code=1).stderr
    assert not any(Path("out").iterdir())


def test_photos_of_every_format_go_through_extract_and_predict(here, nbnn, data):
    folder = data / "formats"
    nbnn("extract", folder, "--labels", "none", "--max-side", 48, "-o", "f.h5")
    nbnn("train", "in/photos", "--preset", "fast", "--max-side", 48, "-o", "m.h5")
    nbnn("predict", "m.h5", folder, "--csv", "p.csv")
    rows = rows_of("p.csv")
    assert len(rows) == info("f.h5")["photos"] == sum(is_photo(file.name) for file in folder.rglob("*"))
    assert all(bool(row["label"]) == (row["status"] == "ok") for row in rows)
    unreadable = [row["path"] for row in rows if row["status"] == "unreadable"]
    assert len(unreadable) == info("f.h5")["statuses"].get("unreadable", 0)
    assert all(path.startswith("pngsuite/x") for path in unreadable)  # Those are corrupt on purpose.
