import json

import h5py
import numpy as np
import pytest

from nbnn_cli import evaluate
from nbnn_cli.learning.paper import as_parts
from nbnn_cli.scoring.box_metrics import best_overlap
from nbnn_cli.stages.info import info
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from tests.learning.plain import best_window_total
from tests.photos import save, texture, write_objects

EXTRACT = "extract photos --annotations photos/masks -o features.h5"
CORNERS = ("x0", "y0", "x1", "y1")


def measure(run, options, seed=0):
    run(f"split features.h5 --train 0.6 --seed {seed} -o split.csv")
    run(f"index features.h5 --split split.csv -o index.h5 {options}")
    for part in ("train", "test"):
        run(f"distances features.h5 --index index.h5 --split split.csv --part {part} -o {part}.h5")


@pytest.mark.parametrize(
    ("extracting", "indexing"),
    [
        ("", "--object across --object upright"),
        ("--max-side 160 --step 6", "--object across --object upright --regions 1x1+2x1"),
        (
            "--descriptor sift --descriptor color-histogram --descriptor global-color-histogram",
            "--object upright --object across",
        ),
    ],
)
def test_boxes_fit_in_the_original_pixels(run, rows, tmp_path, extracting, indexing):
    truth = write_objects(tmp_path / "photos", 10, ("across", "upright"))
    assert "% of the patches on objects" in run(f"{EXTRACT} {extracting}").stderr
    measure(run, indexing, seed=1)  # With colour, some splits miss one photo of twelve.
    run("learn train.h5 -o weights.h5")
    run("detect test.h5 --weights weights.h5 -o detections.h5 --csv boxes.csv")
    table = rows(tmp_path / "boxes.csv")
    assert list(table[0]) == ["path", "label", "probability", "status", "score", *CORNERS]
    assert len(table) == 12
    for row in table:
        if row["path"] in truth:
            assert row["path"].startswith(row["label"]) and float(row["score"]) > 0
            assert best_overlap([int(row[key]) for key in CORNERS], [truth[row["path"]]]) > 0.55
        else:
            assert (row["label"], row["score"], row["x0"]) == ("background", "", "")
    assert "CorLoc" in run("evaluate detections.h5 --json scores.json").stdout
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [scores[key] for key in ("accuracy", "corloc", "average_precision", "corloc_whole_image")] == [
        1,
        1,
        1,
        0,
    ]


@pytest.mark.parametrize("learned", [False, True])
def test_the_energies_are_those_of_eq_19(run, tmp_path, learned):
    write_objects(tmp_path / "photos", 6)
    run(f"{EXTRACT} --step 24")
    measure(run, "--object across")
    alpha, beta = np.ones(3), np.zeros(3)  # Of the object, its surroundings and the background.
    if learned:
        run("learn train.h5 --method paper -o weights.h5")
        with h5py.File("weights.h5") as file:
            inside, outside = file["weights/window/alpha"][0, :, 0], file["weights/beta"][:, 0]
            alpha = np.array([-inside[0], inside[1], file["weights/alpha"][1, 2, 0]])
            beta = np.array([outside[0] - file["weights/window/beta"][0, 0, 0], *outside])
        assert (alpha >= 0).all() and alpha.any()
    run(f"detect test.h5 -o detections.h5 {'--weights weights.h5' * learned}")
    with h5py.File("test.h5") as test, h5py.File("detections.h5") as found:
        offsets = test["points/0/offsets"][()]
        for photo, energy in enumerate(found["predictions/energies"]):
            points = slice(*offsets[photo : photo + 2])
            on, around, background = (alpha * test["points/0/distances"][points] + beta).T
            first = -best_window_total(test["points/0/xy"][points], around - on)
            assert energy == pytest.approx([first + around.sum(), background.sum()], abs=1e-4)
    assert "nbnn detect" in run("classify test.h5 -o predictions.h5", code=1).stderr


def test_a_trained_model_finds_several_objects(run, rows, tmp_path):
    write_objects(tmp_path / "photos", 8)
    (tmp_path / "photos/masks/across00.png").unlink()
    (tmp_path / "photos/empty").rename(tmp_path / "photos/background")
    warnings = run(
        "train photos --annotations photos/masks --object across --step 8 --preset fast -o model.h5"
    ).stderr
    assert warnings.count("no annotation: across/across00.png") == 1
    random = np.random.default_rng(1)
    pixels = texture("dots", random, (300, 144))
    pixels[10:90, 10:90], pixels[70:130, 220:280] = (
        texture("across", random, (side, side)) for side in (80, 60)
    )
    save(tmp_path / "two.png", pixels)
    run("predict model.h5 two.png --max-objects 3 --csv boxes.csv")
    first, second = ([int(row[key]) for key in CORNERS] for row in rows(tmp_path / "boxes.csv"))
    assert best_overlap(first, [(10, 10, 90, 90)]) > 0.55 < best_overlap(second, [(220, 70, 280, 130)])
    write_objects(tmp_path / "new", 2, seed=1)
    assert "CorLoc" in run("predict model.h5 new --labels folders --annotations new/masks -o all.h5").stdout


def test_objects_smaller_than_a_patch_draw_a_warning(run, tmp_path):
    write_objects(tmp_path / "photos", 2)
    assert "--max-side" in run(f"{EXTRACT} --max-side 32").stderr
    assert "--max-side" not in run(EXTRACT).stderr


def test_a_global_descriptor_does_not_give_the_parts_away(run, tmp_path):
    write_objects(tmp_path / "photos", 10)
    run(f"{EXTRACT} --descriptor sift --descriptor global-color-histogram")
    measure(run, "--object across")
    with Reader(tmp_path / "train.h5") as reader:
        source = DistancesFile(reader)
        parts, _ = as_parts(source.axes, [("across", source.measurement(0))])
    assert parts.counts[:, 1].tolist() == [1, 1]


def test_the_training_accuracy_is_that_of_detect(run, tmp_path):
    write_objects(tmp_path / "photos", 10)
    run(EXTRACT)
    measure(run, "--object across --regions 1x1+2x2")
    run("learn train.h5 --method paper -o weights.h5")
    run("detect train.h5 --weights weights.h5 -o detections.h5")
    assert info("weights.h5")["training"]["after"]["accuracy"] == evaluate("detections.h5")["accuracy"]


def test_corloc_counts_an_unreadable_photo_and_names_one_with_no_annotation(run, tmp_path):
    write_objects(tmp_path / "photos", 6)
    run("train photos --annotations photos/masks --object across --step 8 --preset fast -o model.h5")
    write_objects(tmp_path / "photos", 6, seed=1)
    (tmp_path / "photos/across/across00.png").write_bytes(b"broken")
    (tmp_path / "photos/masks/across01.png").unlink()
    command = "predict model.h5 photos --annotations photos/masks -o all.h5"
    assert "CorLoc" in run(command).stdout
    assert "no annotation: across/across01.png" in run(f"{command} --labels folders").stderr
    scores = evaluate("all.h5")
    assert scores["corloc"] == scores["average_precision"] == 4 / 5


@pytest.mark.parametrize("options", ["--draw split.csv", "--draw photos", "--draw drawn --photos nowhere"])
def test_a_bad_place_to_draw_is_refused_before_anything_is_written(run, tmp_path, options):
    write_objects(tmp_path / "photos", 3)
    run(EXTRACT)
    measure(run, "--object across")
    run(f"detect test.h5 -o detections.h5 {options}", code=1)
    assert not (tmp_path / "detections.h5").exists()
