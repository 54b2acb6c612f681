"""The learner for a network's tokens, through the commands, with a small random network."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from nbnn_cli import Model
from tests.network.checkpoints import write_checkpoint
from tests.photos import write_classes
from tests.stages.test_update import assert_same, divide

NETWORK = "--deep-model network --deep-patches 64 --deep-pool 2 --deep-precision float32"
DEEP = f"--preset deep {NETWORK} --backend exact"
VARIANTS = ["", "--regions 1x1+2x1", "--local 3", "--descriptor dinov2 --descriptor sift --step 16"]


@pytest.fixture(autouse=True)
def photos(run, tmp_path):
    write_checkpoint(tmp_path / "network")
    write_classes(tmp_path / "new", 2, seed=1)
    return write_classes(tmp_path / "photos", 5)


def stored(path, name):
    with h5py.File(path) as file:
        return file[name][()]


def test_the_stages_give_trains_numbers(run):
    run(f"train photos {DEEP} -o model.h5")
    run("predict model.h5 new -o direct.h5")
    run("extract photos --like model.h5 --augment -o features.h5")
    run("extract new --like model.h5 -o new.h5")
    run("index features.h5 -o index.h5")
    for name in ("features", "new"):
        run(f"distances {name}.h5 --index index.h5 -o {name}-distances.h5")
    run("learn features-distances.h5 -o weights.h5")
    run("classify new-distances.h5 --weights weights.h5 -o staged.h5")
    assert stored("weights.h5", "weights/probe").any()
    assert np.array_equal(*(stored(name, "predictions/energies") for name in ("direct.h5", "staged.h5")))

    run("learn features-distances.h5 --priors across=8,dots=1,upright=1 -o tilted.h5")
    assert (stored("tilted.h5", "weights/bias") - stored("weights.h5", "weights/bias")).argmin() == 0
    run("learn features-distances.h5 --method paper -o paper.h5")
    run("classify new-distances.h5 --weights paper.h5 -o paper-labels.h5")

    assert "belong to no channel" in run("subsets features-distances.h5 --json study.json").stdout
    run("index features.h5 --descriptor dinov2 --descriptor dinov2-global -o channels.h5")
    run("distances features.h5 --index channels.h5 -o channels-distances.h5")
    run("learn channels-distances.h5 -o weights.h5")
    whole = next(
        each for each in json.loads(Path("study.json").read_text())["subsets"] if len(each["features"]) == 2
    )
    assert (
        whole["confusion"]
        == json.loads(run("info weights.h5 --json").stdout)["training"]["estimate"]["confusion"]
    )


@pytest.mark.parametrize("options", VARIANTS[:2])
def test_an_update_gives_what_training_gives(run, photos, tmp_path, options):
    divide(photos, tmp_path, lambda name: name.endswith("4.png") or name.startswith("dots"))
    run(f"train a {DEEP} {options} -o a.h5")
    run("update a.h5 b -o updated.h5")
    run(f"train photos {DEEP} {options} -o whole.h5")
    assert_same(run, "updated.h5", "whole.h5")
    assert np.array_equal(*(stored(name, "weights/probe") for name in ("updated.h5", "whole.h5")))


@pytest.mark.parametrize("options", VARIANTS)
def test_the_patches_evidence_and_the_rest_add_up_to_the_decision(run, options):
    run(f"train photos {DEEP} {options} -o model.h5")
    run("extract new --like model.h5 -o new.h5")
    run("distances new.h5 --index model.h5 -o distances.h5")
    model, probe, bias = (
        Model("model.h5"),
        stored("model.h5", "weights/probe"),
        stored("model.h5", "weights/bias"),
    )
    class_token = 4 if "regions" in options else 0
    with h5py.File("model.h5") as file:
        slopes = file["weights"].get("texture", np.zeros((3, 1)))[()]
    textures = stored("distances.h5", "summaries/vectors")[:, -slopes.shape[1] :] @ slopes.T
    for file, pooled_vectors, texture in zip(
        sorted(Path("new").glob("*/*.png")), stored("distances.h5", "distances/pooled"), textures, strict=True
    ):
        explanation = model.explain(file)
        label, rival = map(model.classes.index, (explanation.label, explanation.rival))
        rest = probe[:, 2 + class_token] @ pooled_vectors[2 + class_token] + texture + bias
        assert explanation.evidence.std() > 0
        assert explanation.evidence.sum() + rest[rival] - rest[label] == pytest.approx(
            explanation.lead, abs=1e-4
        )


def test_photos_that_are_alone_in_their_class_teach_too(run, photos, tmp_path):
    divide(photos, tmp_path, lambda name: name.endswith("00.png"))
    assert "no estimate" in run(f"train b {DEEP} -o model.h5").stdout
    assert [each.label for each in Model("model.h5").predict(sorted(Path("b").glob("*/*")))] == [
        "across",
        "dots",
        "upright",
    ]

    shutil.copytree(photos / "dots", "b/dots", dirs_exist_ok=True)
    said = run(f"train b {DEEP} -o model.h5 --json estimate.json")
    assert json.loads(Path("estimate.json").read_text())["support"] == [0, 5, 0]
    assert "Nothing can be learned" not in said.stderr
