"""The cache of descriptors changes how often photos are described, and nothing else."""

import json
import os
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.model_selection import cross_val_score

from nbnn_cli import Model, NBNNClassifier
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs import cache
from tests.faults.files import contents
from tests.network.checkpoints import write_checkpoint
from tests.photos import write_classes, write_objects


def entries(folder="cache"):
    return sorted(Path(folder, cache.ENTRIES).glob("*/*/*"))


def noise(path, seed):
    """A BMP file, whose length does not depend on the seed."""
    Image.fromarray(np.random.default_rng(seed).integers(0, 256, (40, 48, 3), np.uint8)).save(path)


@pytest.mark.parametrize(
    "command",
    [
        "extract photos",
        "extract scenes --annotations scenes/masks --step 16",
        "train photos --preset fast",
        "train photos --preset deep --deep-model tiny",
        "predict @/model.h5 photos",
        "update @/model.h5 photos",
    ],
)
def test_results_are_the_same_with_no_cache_a_cold_one_and_a_warm_one(run, described, monkeypatch, command):
    write_classes(Path("photos"), 3, seed=5)
    write_objects(Path("scenes"), 2, size=(112, 96))
    write_checkpoint(Path("tiny"))
    Path("photos/dots/broken.png").write_text("no photo")
    Image.new("RGB", (2, 2)).save("photos/dots/tiny.png")
    plain = run(f"{command} -o plain.h5").stderr
    assert not Path("cache").exists()
    monkeypatch.setenv("NBNN_CACHE", "cache")
    for name in ("cold", "warm"):
        described.clear()
        assert run(f"{command} -o {name}.h5").stderr == plain
        assert contents(Path(f"{name}.h5")) == contents(Path("plain.h5"))
        assert bool(described) == (name == "cold")


def test_commands_share_it_by_recipe_and_the_variable_turns_it_on(run, described, monkeypatch, staged):
    monkeypatch.setenv("NBNN_CACHE", "cache")
    run("predict @/model.h5 @/photos --csv labels.csv")
    described.clear()
    run("extract @/photos --like @/model.h5 -o features.h5")
    run("train @/photos --preset balanced -o model.h5 --cache cache")  # It needs thumbnails too.
    run("label @/photos --preset balanced --labels none --csv pile.csv --suggest 1")
    assert described == []
    assert contents(Path("model.h5"))["digest"] == contents(staged / "model.h5")["digest"]
    run("extract @/photos --step 20 -o other.h5")
    assert len(described) == 30


@pytest.mark.parametrize("large", [False, True])
def test_a_moved_photo_is_a_hit_and_an_edited_one_is_not(run, described, monkeypatch, large):
    if large:
        monkeypatch.setattr(cache, "_LARGE_FILE_BYTES", 0)
        monkeypatch.setattr(cache, "_SETTLED_SECONDS", -1)
    noise("a.bmp", 0)
    run("extract a.bmp -o a.h5 --cache cache")
    Path("a.bmp").rename("b.bmp")
    os.utime("b.bmp", (0, 0))
    run("extract b.bmp -o b.h5 --cache cache")
    assert len(described) == 1
    noise("b.bmp", 1)
    os.utime("b.bmp", (0, 0))  # The same name, length and time.
    run("extract b.bmp -o c.h5 --cache cache")
    assert len(set(described)) == 2
    assert Path("cache", cache.FILE_DIGESTS).exists() == large


def test_a_photo_that_changes_while_it_is_described_is_not_kept(run, monkeypatch):
    describe = Extractor.describe
    monkeypatch.setattr(Extractor, "describe", lambda *arguments: noise("a.bmp", 1) or describe(*arguments))
    noise("a.bmp", 0)
    run("extract a.bmp -o a.h5 --cache cache")
    assert entries() == []


def test_damaged_entries_are_made_again(run, described, staged):
    run("extract @/photos -o first.h5 --cache cache")
    flipped, cut, empty, swapped, gone, sound, *_ = entries()
    whole = {entry: entry.read_bytes() for entry in entries()}
    flipped.write_bytes(whole[flipped][:900] + bytes([whole[flipped][900] ^ 1]) + whole[flipped][901:])
    os.truncate(cut, 900)
    os.truncate(empty, 0)
    shutil.copy(sound, swapped)
    gone.unlink()
    described.clear()
    run("extract @/photos -o second.h5 --cache cache")
    assert len(described) == 5
    assert contents(Path("second.h5")) == contents(staged / "features.h5")
    assert {entry: entry.read_bytes() for entry in entries()} == whole


def test_info_gives_the_size(run):
    run("extract @/photos -o first.h5 --cache cache --step 20")
    run("extract @/photos/dots -o second.h5 --cache cache --step 30")
    size = sum(entry.stat().st_size for entry in entries())
    expected = {"kind": "cache", "recipes": 2, "entries": 40, "bytes": size}
    assert json.loads(run("info cache --json").stdout) == expected
    printed = run("info cache").stdout  # The folder itself may hold the user's photos too.
    assert "40, of 2 recipes" in printed and "subfolders nbnn-*, which are safe to delete" in printed


def test_a_cache_that_cannot_be_written_warns_once(run, staged):
    Path("cache").write_text("a file")
    said = run("extract @/photos -o features.h5 --cache cache --jobs 1").stderr
    assert said.count("Warning: Cannot write to the cache") == 1
    assert contents(Path("features.h5")) == contents(staged / "features.h5")
    assert Path("cache").read_text() == "a file"


@pytest.mark.parametrize("form", [str, Path.read_bytes, Image.open, lambda path: np.array(Image.open(path))])
def test_folds_describe_each_photo_once(tmp_path, described, form):
    paths = sorted(write_classes(tmp_path / "photos", 3).glob("*/*"))
    photos, labels = list(map(form, paths)), [path.parent.name for path in paths]
    scores = [
        cross_val_score(NBNNClassifier("fast", cache=folder), photos, labels, cv=3, scoring="neg_log_loss")
        for folder in (tmp_path / "cache", None)
    ]
    assert len(described) == 9 + 3 * 9
    assert scores[0].tolist() == scores[1].tolist()


def test_a_pickled_model_keeps_its_cache(tmp_path, staged, described):
    model, photo = Model(staged / "model.h5", cache=tmp_path), staged / "photos/dots/00.png"
    [first], [second] = model.predict(photo), pickle.loads(pickle.dumps(model)).predict(photo)
    assert len(described) == 1 and first.energies.tolist() == second.energies.tolist()
