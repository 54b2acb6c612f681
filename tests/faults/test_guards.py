"""No output replaces a photo or an input, no run is endless, and advice fits its command."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.faults.files import contents
from tests.photos import save, texture, write_classes


@pytest.mark.parametrize("name", ["first.png", "first.CR2", "first.mov", "first", "first.csv"])
@pytest.mark.parametrize(
    "command",
    [
        "predict in/model.h5 --csv {} in/photos/dots",
        "predict in/model.h5 --report {} in/photos/dots",
        "update in/model.h5 -o {}",
        "extract -o {} in/photos/dots",
        "train --preset fast -o out/m.h5 --json {} in/photos",
        "evaluate in/predictions.h5 --json {}",
        "bayes predict in/bayes.h5 in/table.csv -o {}",
    ],
)
def test_an_output_does_not_replace_a_photo(here, nbnn, command, name):
    photo = Path("in/photos/dots/00.png").read_bytes()
    content = (
        b"not known to us" if name == "first.mov" else b"II*\0" + photo if name == "first.CR2" else photo
    )
    Path(name).write_bytes(content)
    assert f"{name} is a photo" in nbnn(*command.format(name).split(), code=1).stderr
    assert Path(name).read_bytes() == content


def test_an_output_does_not_replace_an_annotation_or_a_network(here, nbnn):
    shutil.copytree("in/scenes", "scenes")
    Path("scenes/masks/unused.json").write_text('{"images": [], "annotations": [], "categories": []}')
    train = [
        "train",
        "scenes",
        "--annotations",
        "scenes/masks",
        "--object",
        "across",
        "--preset",
        "fast",
        "-o",
    ]
    for name in ("across00.png", "unused.json"):
        assert "both an input and an output" in nbnn(*train, f"scenes/masks/{name}", code=1).stderr
    for name in ("model.safetensors", "config.json"):
        Path("out", name).touch()
    assert "part of a network" in nbnn(*train, "out/config.json", code=1).stderr


def test_limits_bound_the_work_and_not_the_option(here, nbnn):
    nbnn("extract", "in/photos/dots", "--step", 1, "--max-side", 100_000, "-o", "out/small.h5")
    save(here / "big/a/1.png", np.zeros((600, 800), np.uint8))
    refusal = nbnn("extract", "big", "--step", 1, "--max-side", 100_000, "-o", "out/big.h5", code=1).stderr
    assert "a/1.png would have about 960,000 patches, and the limit is 500,000" in refusal


@pytest.mark.parametrize("command", ["train in/photos --preset fast", "index in/features.h5"])
def test_too_many_regions_are_refused(here, nbnn, command):
    assert "9,801 channels" in nbnn(*command.split(), "--regions", "99x99", "-o", "out/x.h5", code=2).stderr


@pytest.mark.parametrize(
    "option", ["--step", "--cell-size", "--max-side", "--folds", "--position", "--recall"]
)
@pytest.mark.parametrize("value", ["99999999999999999999", "nan"])
def test_absurd_numbers_are_refused(here, nbnn, option, value):
    words = ["train", "in/photos", "--preset", "fast", "-o", "out/m.h5"]
    assert option in nbnn(*words, option, value, code=2).stderr


def test_more_folds_than_photos_are_one_per_photo(here, nbnn):
    for folds in (66, 2_000_000_000):
        nbnn("learn", "in/distances.h5", "--folds", folds, "-o", f"out/{folds}.h5")
    few, many = (contents(path)["weights/alpha"] for path in Path("out").iterdir())
    assert few == many


def test_descriptors_that_would_not_fit_in_memory_are_refused_early(here, nbnn, monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    words = ["train", "in/photos", "--preset", "fast", "--step", "2", "-o", "out/m.h5"]
    assert "would take about" in nbnn(*words, code=1).stderr


def test_a_file_that_another_program_writes_is_not_called_damaged(here, nbnn):
    shutil.copy("in/model.h5", "model.h5")
    holding = "import h5py; file = h5py.File('model.h5', 'r+'); print(flush=True); input()"
    with subprocess.Popen(
        [sys.executable, "-c", holding], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        assert "is open for writing in another program" in nbnn("info", "model.h5", code=1).stderr
        other.communicate(b"\n")
    nbnn("info", "model.h5")


@pytest.mark.parametrize(
    ("command", "named", "absent"),
    [("learn in/distances.h5", "more memory", "--"), ("update in/model.h5", "--jobs", "--step")],
)
def test_advice_on_memory_names_only_the_command_s_options(here, nbnn, monkeypatch, command, named, absent):
    monkeypatch.setattr("nbnn_cli.storage.container.Reader.array", lambda *_: bytearray(1 << 60))
    advice = nbnn(*command.split(), "-o", "out/x.h5", code=1).stderr
    assert "Out of memory" in advice and named in advice and absent not in advice


def test_shortcuts_draw_a_warning(here, nbnn):
    write_classes(here / "fair", 4, ("across", "dots"), size=(192, 144))
    assert "too good" not in nbnn("train", "fair", "--preset", "balanced", "-o", "m.h5").stderr
    for number in range(4):
        pixels = texture("upright", np.random.default_rng(number), (64, 48))
        save(here / f"fair/small/{number}.png", np.asarray(Image.fromarray(pixels).convert("L")))
    warned = nbnn("update", "m.h5", "fair", "-o", "m.h5").stderr
    assert "about 64 pixels for small, and 192 for across" in warned and "photos of small are grey" in warned
    assert "too good" not in nbnn("train", "fair", "--preset", "fast", "--max-side", 64, "-o", "m.h5").stderr
