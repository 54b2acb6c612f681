"""`--peaks` and `keypoint-sift`, which find a small object in a cluttered photo."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from nbnn_cli import Model
from tests.photos import save, texture


def write_clutter(folder, count, seed):
    """Photos of random textures. Only a small emblem, in a random place, tells their class."""
    random, emblems = np.random.default_rng(seed), np.random.default_rng(0)
    for name in "abc":
        emblem = np.kron(emblems.integers(0, 256, (5, 5, 1), np.uint8), np.ones((4, 4, 1), np.uint8))
        for number in range(count):
            pixels = texture(random.choice(["across", "dots", "upright"]), random, (160, 128))
            x, y = 4 * random.integers(1, 26, 2)
            pixels[y : y + 20, x : x + 20] = emblem
            save(folder / name / f"{number}.png", pixels)


@pytest.fixture
def clutter(run, tmp_path):
    write_clutter(tmp_path / "photos", 8, 1)
    write_clutter(tmp_path / "new", 8, 2)


SMALL = "--preset fast --step 4 --cell-size 4 --position 0"


def test_peaks_find_what_sums_miss(run, clutter):
    rates = []
    for flag in ("--no-peaks", "--peaks"):
        run(f"train photos {SMALL} {flag} -o model.h5")
        run("predict model.h5 new --labels folders --json scores.json")
        rates.append(json.loads(Path("scores.json").read_text())["accuracy"])
    assert rates[1] > max(0.8, rates[0] + 0.2)


def test_the_stored_peaks_and_the_explanations_follow_the_definition(run, clutter):
    run(f"train photos {SMALL} --peaks -o model.h5")
    with h5py.File("model.h5") as file:
        peaks, bias, offsets = (
            file[name][()] for name in ("distances/peaks", "weights/bias", "points/0/offsets")
        )
        by_photo = np.split(file["points/0/distances"][()], offsets[1:-1])
        assert file["weights/peaks"][()].any()
    for photo, distances in enumerate(by_photo):
        for own in range(3):
            leads = sorted(np.delete(distances, own, axis=1).min(axis=1) - distances[:, own])
            assert peaks[photo, own, 0] == pytest.approx(np.mean(leads[-3:]), abs=1e-6)

    why = Model("model.h5").explain("new/b/0.png")
    offset = bias["abc".index(why.rival)] - bias["abc".index(why.label)]
    assert why.evidence.sum() + offset == pytest.approx(why.lead, abs=1e-4)


def test_shards_and_the_subset_study_keep_the_peaks(run):
    run("extract @/photos --descriptor sift --descriptor keypoint-sift -o features.h5")
    run("index features.h5 --peaks -o index.h5")
    for name, shard in (("whole", ""), ("0", "--shard 0/2"), ("1", "--shard 1/2")):
        run(f"distances features.h5 --index index.h5 {shard} -o {name}.h5")
    run("merge 0.h5 1.h5 -o merged.h5")
    with h5py.File("whole.h5") as whole, h5py.File("merged.h5") as merged:
        np.testing.assert_array_equal(whole["distances/peaks"], merged["distances/peaks"])
    assert "keypoint-sift" in run("subsets merged.h5").stdout


def test_weights_with_peaks_are_refused_for_distances_without(run):
    run("index @/features.h5 --split @/split.csv --peaks -o index.h5")
    run("distances @/features.h5 --index index.h5 --split @/split.csv --part train -o train.h5")
    run("learn train.h5 -o weights.h5")
    assert "--no-peaks" in run("classify @/test.h5 --weights weights.h5 -o p.h5", code=1).stderr


@pytest.mark.parametrize("options", ["", "--local 3", "--method paper", "--class dots"])
def test_best_trains_on_odd_photos(run, rows, staged, tmp_path, options):
    """A class of one photo, and a photo too smooth for any keypoint."""
    shutil.copytree(staged / "photos", "photos", ignore=shutil.ignore_patterns("0[4-9].png"))
    save(tmp_path / "photos/alone/0.png", np.random.default_rng(0).integers(0, 256, (72, 96, 3), np.uint8))
    save(tmp_path / "photos/dots/ramp.png", np.tile(np.arange(96, dtype=np.uint8), (72, 1)))
    run(f"train photos --preset best {options} -o model.h5")
    run("predict model.h5 photos/dots --csv labels.csv --report report.html")
    assert [row["label"] for row in rows(tmp_path / "labels.csv")] == ["dots"] * 5


def test_keypoint_sift_sees_a_larger_photo_and_ignores_position(run):
    run("extract @/photos --descriptor keypoint-sift --descriptor sift --max-side 64 -o small.h5")
    run("extract @/photos --descriptor keypoint-sift --max-side 96 -o full.h5")
    with h5py.File("small.h5") as small, h5py.File("full.h5") as full:
        np.testing.assert_array_equal(small["descriptors/0/vectors"], full["descriptors/0/vectors"])
    sums = []
    for position in (0, 2):
        run(f"index small.h5 --position {position} -o index.h5")
        run("distances small.h5 --index index.h5 -o distances.h5")
        with h5py.File("distances.h5") as file:
            sums.append(file["distances/sums"][()].sum(axis=(0, 1)))
    assert sums[0][0] == sums[1][0] > 0
    assert sums[0][1] < sums[1][1]
