"""From photos to scores, stage by stage."""

import json
import shutil

import h5py
import numpy as np
import pytest

from tests.photos import CLASSES, save


def test_the_stages_label_every_test_photo_rightly(run, rows, staged, tmp_path):
    printed = run("evaluate @/predictions.h5 --json scores.json")
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["accuracy"] == scores["mean_class_accuracy"] == scores["min_class_accuracy"] == 1
    assert scores["per_class"] == dict.fromkeys(CLASSES, 1)
    assert scores["confusion"] == (4 * np.eye(3)).tolist()
    assert scores["seen_in_training"] == 0
    assert "12 of 12" in printed.stdout
    assert printed.stderr == ""
    table = rows(staged / "predictions.csv")
    assert list(table[0]) == ["path", "label", "probability", "status"]
    assert all(0.5 < float(row["probability"]) < 1 for row in table)


def test_without_weights_the_energy_is_the_sum(run, rows, staged, tmp_path):
    run("classify @/test.h5 -o plain.h5 --csv plain.csv")
    with h5py.File("plain.h5") as plain, h5py.File(staged / "test.h5") as test:
        np.testing.assert_array_equal(plain["predictions/energies"], test["distances/sums"][:, :, 0])
    assert {row["probability"] for row in rows(tmp_path / "plain.csv")} == {""}


def test_the_papers_weights_are_diagonal_and_give_eq_10(run, staged):
    printed = run("learn @/train.h5 --method paper -o weights.h5").stdout
    assert "Hinge loss" in printed and "Before" in printed and "After" in printed
    run("classify @/test.h5 --weights weights.h5 -o predictions.h5")
    with h5py.File("predictions.h5") as file, h5py.File(staged / "test.h5") as test:
        alpha, beta = file["weights/alpha"][:, :, 0], file["weights/beta"][:, 0]
        np.testing.assert_array_equal(alpha, np.diag(alpha.diagonal()))
        expected = alpha.diagonal() * test["distances/sums"][:, :, 0] + beta * test["distances/counts"]
        np.testing.assert_allclose(file["predictions/energies"], expected)


def test_photos_that_were_indexed_or_learned_from_are_not_scored(run, tmp_path):
    run("split @/features.h5 --train 3 --tune 2 -o split.csv")
    run("index @/features.h5 --split split.csv -o index.h5")
    run("distances @/features.h5 --index index.h5 --split split.csv --part tune -o tune.h5")
    run("distances @/features.h5 --index index.h5 -o all.h5")
    run("learn tune.h5 -o weights.h5")
    for weights, seen in (("", 9), ("--weights weights.h5", 15)):
        run(f"classify all.h5 {weights} -o predictions.h5")
        assert f"leave out {seen} photos" in run("evaluate predictions.h5 --json scores.json").stderr
        scores = json.loads((tmp_path / "scores.json").read_text())
        assert (scores["seen_in_training"], sum(scores["support"])) == (seen, 30 - seen)
    result = run("classify tune.h5 --weights weights.h5 -o predictions.h5") and run("evaluate predictions.h5")
    assert "Training score" in result.stdout and "Accuracy" not in result.stdout


@pytest.mark.parametrize("sampling", ["dense", "keypoints"])
def test_blank_and_broken_photos_get_a_status_and_count_as_errors(run, rows, staged, tmp_path, sampling):
    shutil.copytree(staged / "photos", "photos")
    save(tmp_path / "photos/dots/blank.png", np.full((60, 60, 3), 200, np.uint8))
    (tmp_path / "photos/dots/broken.png").write_bytes(b"no picture")
    warnings = run(f"extract photos --sampling {sampling} -o features.h5").stderr
    assert "blank.png" in warnings and "broken.png" in warnings
    run("index features.h5 -o index.h5")
    run("distances features.h5 --index index.h5 -o all.h5")
    run("learn all.h5 -o weights.h5")
    run("classify all.h5 --weights weights.h5 -o predictions.h5 --csv labels.csv")
    failed = [list(row.values()) for row in rows(tmp_path / "labels.csv") if row["path"].startswith("dots/b")]
    assert failed == [["dots/blank.png", "", "", "no-descriptors"], ["dots/broken.png", "", "", "unreadable"]]
    run("evaluate predictions.h5 --json scores.json")
    assert json.loads((tmp_path / "scores.json").read_text())["per_class"]["dots"] <= 10 / 12


def test_against_rest_pools_the_other_classes(run, rows, tmp_path):
    run("split @/features.h5 --against-rest dots --train 5 --test 5 -o split.csv")
    table = rows(tmp_path / "split.csv")
    assert [row["label"] for row in table].count("background") == len(table) / 2 == 10
    assert "background, dots" in run("index @/features.h5 --split split.csv -o index.h5").stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("features", "128 × uint8"),
        ("index", "Least recall"),
        ("test", "across (4)"),
        ("weights", "Hinge loss"),
        ("predictions", "Predicted"),
        ("model", "Expect about"),
    ],
)
def test_info(run, name, expected):
    assert expected in run(f"info @/{name}.h5").stdout
    assert json.loads(run(f"info @/{name}.h5 --json").stdout)["kind"] == name.replace("test", "distances")


def test_subsets_refuses_a_search_that_would_take_days(run):
    run("index @/features.h5 --regions 1x1+2x2+4x4 -o index.h5")
    run("distances @/features.h5 --index index.h5 -o train.h5")
    assert "limit of 5,000 subsets" in run("subsets train.h5 --exhaustive-limit 40", code=1).stderr


def test_subsets_finds_the_channel_that_pays(run, tmp_path):
    run("extract @/photos --descriptor global-color-histogram --descriptor sift -o features.h5")
    run("index features.h5 --regions 1x1+1x2 -o index.h5")
    run("distances features.h5 --index index.h5 -o train.h5")
    run("subsets train.h5 --by grid --json study.json --report study.html")
    study = json.loads((tmp_path / "study.json").read_text())
    rates = {tuple(each["features"]): each["min_class_accuracy"] for each in study["subsets"]}
    assert study["features"] == ["global-color-histogram", "sift", "sift@1x2"]
    assert len(rates) == 7
    assert rates["global-color-histogram",] < 0.7
    assert (study["best"]["features"], rates["sift",]) == (["sift"], 1)
    held = study["holdout"]
    assert (held["min_class_accuracy"], held["beats_chance"], len(held["choices"])) == (1, True, 5)
    assert sum(held["support"]) == sum(study["best"]["support"])
    assert "sift@1x2" in (tmp_path / "study.html").read_text()


@pytest.mark.parametrize(
    ("preparation", "command", "expected"),
    [
        ("", "extract nowhere", "no folder or file nowhere"),
        ("", "extract empty", "empty holds no photos"),
        ("", "split @/features.h5 --train 8 --test 8", "10 usable photos, too few for 8 train + 8 test"),
        ("", "split @/features.h5 --train 2 --against-rest dot", "Did you mean 'dots'?"),
        ("", "split @/features.h5 --train 8 --against-rest dots --rest-ratio 3", "too few for 24 train"),
        ("extract @/photos --class dots -o f.h5", "split f.h5 --train 2", "only the class 'dots'"),
        ("", "index @/features.h5 --split @/split.csv --part tune", "has no part 'tune'"),
        ("", "index @/features.h5 --descriptor c-sift", "has no 'c-sift' descriptors"),
        ("", "index @/features.h5 --object dots", "has an annotated object"),
        ("", "index @/weights.h5", "of the kind 'weights', where 'features' is needed"),
        ("", "learn @/split.csv", "split.csv is not an HDF5 file"),
        ("", "learn cut.h5", "cut.h5 is damaged or truncated"),
        ("", "detect @/test.h5", "--object"),
        ("extract @/photos --max-side 64 -o f.h5", "distances f.h5 --index @/index.h5", "max side 320"),
        (
            "extract @/photos --sampling keypoints -o f.h5",
            "distances f.h5 --index @/index.h5",
            "sampling dense",
        ),
        ("extract @/photos --descriptor c-sift -o f.h5", "distances f.h5 --index @/index.h5", "only c-sift"),
        (
            "index @/features.h5 --regions 1x2 -o i.h5; distances @/features.h5 --index i.h5 -o d.h5",
            "classify d.h5 --weights @/weights.h5",
            "learned for the channels [sift], and d.h5 has [sift@1x2.0, sift@1x2.1]",
        ),
        (
            "index @/features.h5 --position 1 -o i.h5; distances @/features.h5 --index i.h5 -o d.h5",
            "classify d.h5 --weights @/weights.h5",
            "has --position 1",
        ),
        (
            "extract @/photos --labels none -o f.h5; distances f.h5 --index @/index.h5 -o d.h5",
            "learn d.h5",
            "d.h5 has no labelled photo",
        ),
    ],
)
def test_bad_input_is_one_error_and_spares_the_output(run, staged, tmp_path, preparation, command, expected):
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.h5").write_bytes((staged / "train.h5").read_bytes()[:3000])
    (tmp_path / "out").touch()
    for line in filter(None, preparation.split(";")):
        run(line)
    before = set(tmp_path.iterdir())
    error = run(f"{command} -o out", code=1).stderr
    assert expected in error
    assert len(error.splitlines()) == 1
    assert (tmp_path / "out").read_bytes() == b""
    assert set(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    "command",
    [
        "extract @/photos --descriptor sfit",
        "extract @/photos --step 0",
        "extract @/photos --like @/index.h5 --step 4",
        "extract @/photos --shard 2/2",
        "split @/features.h5 --train 2.5",
        "index @/features.h5 --regions 4",
        "index @/features.h5 --local 5 --object dots",
        "distances @/features.h5 --index @/index.h5 --part test",
        "learn @/train.h5 --method paper --priors empirical",
    ],
)
def test_wrong_usage_exits_with_2(run, tmp_path, command):
    run(f"{command} -o out", code=2)
    assert list(tmp_path.iterdir()) == []


def test_a_class_that_the_tune_part_lacks_is_named_and_still_predicted(run, tmp_path):
    run("split @/features.h5 --train 4 --tune 3 -o split.csv")
    lines = (tmp_path / "split.csv").read_text().splitlines()
    (tmp_path / "split.csv").write_text("\n".join(line for line in lines if not line.endswith("dots,tune")))
    run("index @/features.h5 --split split.csv -o index.h5")
    for part in ("tune", "test"):
        run(f"distances @/features.h5 --index index.h5 --split split.csv --part {part} -o {part}.h5")
    assert "tune.h5 has no photo of it" in run("learn tune.h5 -o weights.h5").stderr
    assert "dots (3)" in run("classify test.h5 --weights weights.h5 -o predictions.h5").stdout
