"""Near copies through the commands."""

import json
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import ExifTags, Image
from scipy.ndimage import gaussian_filter, rotate

from nbnn_cli.scoring.metrics import wilson_interval
from nbnn_cli.storage.training_photos import TrainingPhotos
from tests.network.checkpoints import write_checkpoint
from tests.photos import clouds, save


@pytest.fixture(scope="module")
def augmented(tmp_path_factory):
    """Three copies each of 16 photos with arbitrary labels, in `all`, and again in `first` and `rest`."""
    folder = tmp_path_factory.mktemp("augmented")
    for seed in range(16):
        for number, (angle, gain) in enumerate(((0, 1), (8, 0.85), (-8, 1.15))):
            pixels = (
                np.asarray(clouds(seed).rotate(angle, Image.Resampling.BILINEAR).resize((128, 96))) * gain
            )
            for part in ("all", "rest" if number else "first"):
                save(folder / part / "ab"[seed % 2] / f"{seed:02}-{number}.png", pixels.astype(np.uint8))
    return folder


def training(run, model="model.h5"):
    return json.loads(run(f"info {model} --json").stdout)["training"]


def column(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def test_augmented_copies_do_not_flatter_the_estimate(run, augmented):
    assert "held out together" in run(f"train {augmented}/all --preset fast -o model.h5").stdout
    record = training(run)
    assert record["estimate"]["accuracy"] < 0.75
    assert [len(each["paths"]) for each in record["duplicates"]] == [3] * 16
    run(f"train {augmented}/all --preset fast --no-group-copies -o model.h5")
    assert training(run)["estimate"]["accuracy"] > 0.9


def test_the_interval_counts_a_set_of_copies_as_one_photo(run, augmented):
    printed = run(f"train {augmented}/all --preset fast -o model.h5 --report page.html").stdout
    estimate = training(run)["estimate"]
    low, high = wilson_interval(estimate["accuracy"] * 16, 16)
    assert estimate["accuracy_interval"] == pytest.approx([low, high])
    assert f"between {low:.0%} and {high:.0%}" in printed and f"interval {low:.0%}-{high:.0%})" in printed
    assert f"{low * 100:.0f}–{high:.0%}" in Path("page.html").read_text()


def test_update_and_the_stages_give_train_s_numbers(run, augmented):
    run(f"train {augmented}/all --preset fast -o model.h5")
    run(f"train {augmented}/first --preset fast -o updated.h5")
    run(f"update updated.h5 {augmented}/rest -o updated.h5")
    run(f"extract {augmented}/all --like model.h5 -o features.h5")
    run("index features.h5 --position 0.8 --group-copies -o index.h5")
    run("distances features.h5 --index index.h5 -o distances.h5")
    run("learn distances.h5 -o weights.h5")
    for name in ("updated.h5", "weights.h5"):
        np.testing.assert_array_equal(column(name, "weights/alpha"), column("model.h5", "weights/alpha"))


def test_an_update_keeps_the_groups_and_reads_only_photos_like_the_new_one(run, augmented, monkeypatch):
    shutil.copytree(augmented / "all", "photos")
    write_checkpoint(Path("tiny"))
    Image.open("photos/a/00-0.png").save("photos/a/again.jpg", quality=90)
    run("train photos --deep-model tiny -o anew.h5")
    Path("added/a").mkdir(parents=True)
    Path("photos/a/again.jpg").rename("added/a/again.jpg")
    run("train photos --deep-model tiny -o model.h5")
    read, picture = [], TrainingPhotos._picture
    monkeypatch.setattr(TrainingPhotos, "_picture", lambda *given: read.append(given) or picture(*given))
    run("update model.h5 added -o model.h5")
    assert 0 < len(read) < 32
    assert column("model.h5", "photos/copy_of").tolist() == column("anew.h5", "photos/copy_of").tolist()


def test_the_stages_group_unless_told_not_to(run, augmented, rows):
    run(f"extract {augmented}/all --step 32 -o features.h5")
    run("index features.h5 -o index.h5")
    assert column("index.h5", "photos/copy_of").all()
    run("index features.h5 --no-group-copies -o index.h5")
    assert not column("index.h5", "photos/copy_of").any()
    for flag, together in (("", True), ("--no-group-copies", False)):
        run(f"split features.h5 --train 0.5 {flag} -o split.csv")
        assert (len({(row["path"][:4], row["part"]) for row in rows(Path("split.csv"))}) == 16) == together


def test_a_model_without_thumbnails_keeps_its_groups_but_no_sketch(run, augmented):
    run(f"train {augmented}/all --preset fast --no-thumbnails -o model.h5")
    run("update model.h5 --remove a/00-0.png -o model.h5")
    with h5py.File("model.h5") as file:
        assert "photos/sketches" not in file
    assert [len(each["paths"]) for each in training(run)["duplicates"]] == [2] + [3] * 15


@pytest.mark.parametrize("old_photos", ["found", "gone"])
def test_copies_are_grouped_across_an_update(run, old_photos):
    for seed in range(12):
        label, image = "ab"[seed % 2], clouds(seed).resize((128, 96))
        save(Path(f"first/{label}/{seed:02}.png"), np.asarray(image))
        if seed < 4:
            Path(f"later/{label}").mkdir(parents=True, exist_ok=True)
            image.save(f"later/{label}/{seed:02}-saved-again.jpg", quality=90)
    run("train first --preset fast -o model.h5")
    if old_photos == "gone":
        shutil.rmtree("first")
    run("update model.h5 later -o model.h5")
    groups = [{Path(path).name[:2] for path in each["paths"]} for each in training(run)["duplicates"]]
    assert sorted(groups, key=min) == [{f"{seed:02}"} for seed in range(4)]


def write_bursts(folder, labels, pause):
    """Sixteen bursts of four frames. Those of a burst share a grain, but no pixels."""
    random, start = np.random.default_rng(0), datetime(2024, 5, 1)
    for burst in range(16):
        blur, angle = (0.7 + burst % 2, 3 + burst % 2), 180 * (burst // 2) / 8
        for frame in range(4):
            grain = rotate(gaussian_filter(random.normal(size=(160, 160)), blur), angle, reshape=False)
            pixels = np.clip(128 + 45 * grain / grain.std(), 0, 255).astype(np.uint8)[35:125, 35:125]
            exif, taken = Image.Exif(), start + timedelta(days=burst, seconds=frame * pause)
            exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = f"{taken:%Y:%m:%d %H:%M:%S}"
            label = Path(folder, labels[(burst // 2 + burst) % len(labels)])
            label.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(label / f"{burst:02}-{frame}.jpg", quality=95, exif=exif)


def test_bursts_with_meaningless_labels_do_not_flatter_the_estimate(run):
    write_bursts("bursts", "ab", pause=2)
    run("train bursts --preset fast -o model.h5")
    record = training(run)
    assert record["estimate"]["accuracy"] < 0.7
    assert [len({path[:4] for path in each["paths"]}) for each in record["duplicates"]] == [1] * 16


@pytest.mark.parametrize(("labels", "pause"), [("ab", 600), ("a", 2)])
def test_photos_that_are_minutes_apart_or_of_one_class_are_no_burst(run, labels, pause):
    write_bursts("photos", labels, pause)
    run("train photos --preset fast -o model.h5")
    assert not training(run)["duplicates"]
