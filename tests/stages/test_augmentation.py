"""Augmented views and texture: what `train` chooses, and what the other commands keep of it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image, ImageDraw

from nbnn_cli import Model
from nbnn_cli.core.photos import Picture
from nbnn_cli.features import augmentation
from scripts.parts import photos_by_class
from tests.network.checkpoints import write_checkpoint
from tests.photos import clouds, save, write_classes

TINY = "--preset deep --deep-model network --deep-patches 64 --deep-precision float32"
TURNS = {"up": 0, "left": 1, "down": 2, "right": 3}


@pytest.fixture
def photos(run, tmp_path):
    write_checkpoint(tmp_path / "network")
    return write_classes(tmp_path / "photos", 5)


def choice_of(model):
    with h5py.File(model) as file:
        return json.loads(file["weights"].attrs["choice"])


def write_arrows(folder, directions, count, seed=0):
    """Arrows of any colour, size and place on clouds, so that only the direction tells the classes apart."""
    random = np.random.default_rng(seed)
    outline = np.array([(0, -1), (0.7, 0), (0.25, 0), (0.25, 1), (-0.25, 1), (-0.25, 0), (-0.7, 0)])
    for name in directions:
        for number in range(count):
            photo = clouds(random.integers(1 << 30)).convert("RGB").resize((192, 192))
            corners = outline * random.uniform(40, 65) + random.uniform(80, 112, 2)
            ImageDraw.Draw(photo).polygon(corners.ravel().tolist(), tuple(random.permutation([0, 120, 255])))
            save(Path(folder, name, f"{number}.png"), np.rot90(np.asarray(photo), TURNS[name]))


def accuracy_on(model, folder):
    files = sorted(Path(folder).glob("*/*"))
    answers = Model(model).predict(files)
    return np.mean([each.label == file.parent.name for file, each in zip(files, answers, strict=True)])


def test_the_views_are_a_crop_a_mirror_image_and_three_turns():
    pixels = np.random.default_rng(0).integers(0, 256, (20, 40, 3), np.uint8)
    photo, moves = Image.fromarray(pixels), Image.Transpose
    turned = moves.FLIP_LEFT_RIGHT, moves.ROTATE_90, moves.ROTATE_180, moves.TRANSPOSE
    expected = [photo.crop((6, 3, 34, 17)), *map(photo.transpose, turned)]
    views = augmentation.augmented_views(Picture(pixels, 40, 20, ""))
    assert [view.pixels.tolist() for view in views] == [np.asarray(each).tolist() for each in expected]


def test_arrows_that_point_up_and_down_are_not_turned_into_each_other(run, data):
    write_arrows("arrows", ("up", "down"), 6)
    write_arrows("new", ("up", "down"), 12, seed=1)
    run("train arrows -o model.h5")
    assert choice_of("model.h5")["augmentation"] != "turns"
    assert accuracy_on("model.h5", "new") >= 0.9


def test_arrows_that_point_left_and_right_are_not_mirrored_and_sift_does_better(run, data):
    write_arrows("arrows", ("left", "right"), 6)
    write_arrows("new", ("left", "right"), 12, seed=1)
    run("train arrows -o model.h5")
    assert choice_of("model.h5")["augmentation"] in ("none", "crop")
    run("train arrows --preset balanced -o sift.h5")
    assert accuracy_on("sift.h5", "new") > max(0.7, accuracy_on("model.h5", "new"))


def test_aerial_photos_are_turned_and_gain_from_it(run, data):
    for name, files in photos_by_class(data, "land-use", "tune").items():
        for folder, some in (("few", files[:4]), ("new", files[4:18])):
            Path(folder, name).mkdir(parents=True)
            for file in some:
                shutil.copy(file, Path(folder, name))
    said = run("train few -o model.h5").stdout
    assert "mirrored and turned copies of them. It also uses their fine texture." in said
    run("extract few --preset deep -o plain.h5")
    without = run("train plain.h5 -o plain-model.h5")
    assert "the photos as they are" in without.stdout and "--augment" in without.stderr
    assert accuracy_on("model.h5", "new") > accuracy_on("plain-model.h5", "new")


def test_a_photo_s_views_are_held_out_with_it(run, photos):
    """A view that stayed in the training set would give away a label that nothing else can tell."""
    for number in range(40):
        save(Path("random", "ab"[number % 2], f"{number}.png"), np.asarray(clouds(number)))
    run(f"train random {TINY} -o model.h5 --json estimate.json")
    assert json.loads(Path("estimate.json").read_text())["accuracy"] < 0.7


def test_an_update_keeps_the_choice(run, photos):
    run(f"train photos {TINY} -o model.h5")
    chosen = choice_of("model.h5")
    other = chosen | {"augmentation": "turns" if chosen["augmentation"] != "turns" else "crop"}
    with h5py.File("model.h5", "r+") as file:
        file["weights"].attrs["choice"] = np.bytes_(json.dumps(other))
    write_classes(Path("more"), 7, ["dots"], seed=1)
    run("update model.h5 more -o updated.h5")
    assert choice_of("updated.h5") == other


def test_many_photos_get_no_views(run, photos, monkeypatch):
    def stored_views(model):
        return json.loads(run(f"info {model} --json").stdout)["training"]["views"]

    run(f"train photos {TINY} -o few.h5")
    monkeypatch.setattr(augmentation, "MOST_AUGMENTED_PHOTOS", 14)
    monkeypatch.setattr(augmentation, "augmented_views", None)
    assert "the photos as they are" in run(f"train photos {TINY} -o many.h5").stdout
    assert (stored_views("few.h5"), stored_views("many.h5")) == (6, 1)


def test_the_cache_keeps_the_views_and_serves_predict_too(run, photos, described):
    run(f"train photos {TINY} --cache cache -o first.h5")
    described.clear()
    run(f"train photos {TINY} --cache cache -o second.h5")
    run("predict second.h5 photos --cache cache --csv labels.csv")
    assert not described
    with h5py.File("first.h5") as first, h5py.File("second.h5") as second:
        assert np.array_equal(first["weights/probe"], second["weights/probe"])
