"""`train`, `predict` and `Model`."""

import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image

import nbnn_cli
from tests.photos import CLASSES, save, texture, write_classes


def training(run, model="model.h5"):
    return json.loads(run(f"info {model} --json").stdout)["training"]


def test_the_model_alone_labels_new_photos(run, rows, tmp_path):
    write_classes(tmp_path / "photos", 6)
    write_classes(tmp_path / "new", 3, seed=1)
    assert "95% interval" in run("train photos --preset balanced -o model.h5").stdout
    shutil.rmtree("photos")
    assert "Accuracy" not in run("predict model.h5 new --reject 0 --csv labels.csv").stdout
    assert [row["label"] for row in rows(tmp_path / "labels.csv")] == sorted(3 * CLASSES)
    assert "9 of 9" in run("predict model.h5 new --reject 0 --labels folders -o predictions.h5").stdout
    assert run("predict model.h5 new/dots/01.png --reject 0").stdout.splitlines()[1].split()[:2] == [
        "01.png",
        "dots",
    ]
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "new",
        "model.h5",
        "labels.csv",
        "predictions.h5",
    }


def test_predict_equals_the_stages_on_the_model_file(run, tmp_path):
    write_classes(tmp_path / "new", 2, seed=1)
    run("predict @/model.h5 new -o direct.h5")
    run("extract new --like @/model.h5 -o features.h5")
    run("distances features.h5 --index @/model.h5 -o distances.h5")
    assert run("classify distances.h5 --weights @/model.h5 -o staged.h5").stderr == ""
    with h5py.File("direct.h5") as direct, h5py.File("staged.h5") as staged:
        np.testing.assert_array_equal(direct["predictions/energies"], staged["predictions/energies"])


def test_mislabelled_and_duplicated_photos_are_listed(run, tmp_path):
    photos = write_classes(tmp_path / "photos", 12)
    (photos / "dots/00.png").rename(photos / "across/stray.png")
    shutil.copy(photos / "upright/01.png", photos / "upright/copy.png")
    Image.open(photos / "dots/02.png").save(photos / "dots/resaved.jpg", quality=85)
    printed = run("train photos --preset balanced -o model.h5").stdout
    record = training(run)
    assert [(each["path"], each["looks_like"]) for each in record["suspects"]] == [
        ("across/stray.png", "dots")
    ]
    assert record["duplicates"] == [
        {"paths": ["upright/01.png", "upright/copy.png"], "same_pixels": True},
        {"paths": ["dots/02.png", "dots/resaved.jpg"], "same_pixels": False},
    ]
    assert "across/stray.png" in printed and "dots/resaved.jpg" in printed


def test_groups_keep_bursts_from_flattering_the_estimate(run, tmp_path):
    random = np.random.default_rng(0)
    for burst in range(16):  # Both classes have the same texture, so nothing can be learned.
        scene = texture("dots", random)
        for shot in range(3):
            save(tmp_path / f"photos/{'ab'[burst % 2]}/burst{burst}/{shot}.png", scene // (1 + shot))
    run("train photos --preset balanced --no-group-copies -o model.h5")
    assert training(run)["estimate"]["accuracy"] == 1
    run("train photos --preset balanced --no-group-copies --group-by folder -o model.h5")
    assert training(run)["estimate"]["accuracy"] < 0.8


@pytest.mark.parametrize("others", [("across", "dots"), ("dots",)])
def test_a_class_with_one_photo_trains_with_a_warning(run, tmp_path, others):
    write_classes(tmp_path / "photos", 5, others)
    write_classes(tmp_path / "photos", 1, ("upright",))
    write_classes(tmp_path / "new", 3, (*others, "upright"), seed=1)
    assert "upright" in run("train photos --preset balanced -o model.h5").stderr
    assert "Worst class     100.0%" in run("predict model.h5 new --reject 0 --labels folders").stdout


@pytest.mark.parametrize("preset", ["fast", "best"])
def test_options_override_a_preset(run, preset):
    run(f"train @/photos --preset {preset} --step 20 --regions 2x1 --no-thumbnails -o model.h5")
    found = json.loads(run("info model.h5 --json").stdout)
    assert found["descriptors"][0]["recipe"]["step"] == 20
    assert found["channels"][0].endswith("@2x1.0")
    assert found["settings"]["index"]["position"] == nbnn_cli.Preset.named(preset).index.position
    with h5py.File("model.h5") as file:
        assert "thumbnails" not in file


def test_the_deep_preset(run, tmp_path):
    pytest.importorskip("torch", reason="the deep extra is not installed")
    write_classes(tmp_path / "photos", 3)
    write_classes(tmp_path / "new", 1, seed=1)
    run("train photos --preset deep -o model.h5")
    assert "3 of 3" in run("predict model.h5 new --labels folders").stdout


def test_the_model_class_takes_paths_and_arrays(run, rows, staged, tmp_path):
    pixels = texture("upright", np.random.default_rng(3))
    path = save(tmp_path / "one.png", pixels)
    model = nbnn_cli.Model(str(staged / "model.h5"))
    assert model.classes == sorted(CLASSES)
    from_path, from_array, grey, missing = model.predict([path, pixels, pixels[:, :, 1], "missing.png"])
    assert (from_path.label, grey.label, from_path.path) == ("upright", "upright", str(path))
    np.testing.assert_array_equal(from_path.energies, from_array.energies)
    assert (missing.label, missing.status) == ("", "unreadable")
    assert len(model.predict(pixels)) == len(model.predict(path)) == 1
    assert len(model.predict(np.stack([pixels, pixels]))) == 2
    run("predict @/model.h5 one.png --csv labels.csv")
    assert float(rows(tmp_path / "labels.csv")[0]["probability"]) == pytest.approx(
        from_path.probability, abs=1e-6
    )
    with pytest.raises(nbnn_cli.NbnnError, match="uint8"):
        model.predict(pixels / 255)


def test_every_public_name_exists():
    assert all(getattr(nbnn_cli, name).__name__ == name for name in nbnn_cli.__all__)


def test_a_file_may_be_open_in_the_callers_own_h5py(staged):
    with h5py.File(staged / "model.h5") as file:
        assert nbnn_cli.Model(staged / "model.h5").classes == file["axes/classes"].asstr()[()].tolist()


def test_priors_change_neither_the_estimate_nor_the_suspects(run):
    run("train @/photos --preset balanced --priors across=1e9,dots=1,upright=1 -o model.h5")
    assert training(run)["estimate"] == training(run, "@/model.h5")["estimate"]
    assert training(run)["suspects"] == []
    assert (
        "Did you mean 'dots'"
        in run("train @/photos --preset balanced --priors dot=1 -o model.h5", code=1).stderr
    )


def test_train_says_what_it_could_not_estimate(run, tmp_path):
    write_classes(tmp_path / "photos", 1)
    assert "no estimate and no probabilities" in run("train photos --preset balanced -o model.h5").stdout
    write_classes(tmp_path / "photos", 4, ("across", "dots"))
    assert "leaving out upright" in run("train photos --preset balanced -o model.h5").stdout


def test_the_api_takes_lone_values_and_explains_mistakes(staged):
    assert nbnn_cli.ExtractSettings("sift", cell_sizes=[4, 8]) == nbnn_cli.ExtractSettings()
    assert nbnn_cli.Preset.named("fast", objects="bike").index.objects == ("bike",)
    with pytest.raises(nbnn_cli.NbnnError, match="Did you mean 'step'"):
        nbnn_cli.Preset.named("fast", stepp=3)
    model = nbnn_cli.Model(staged / "model.h5")
    assert "label='dots'" in repr(model.predict(Image.open(staged / "photos/dots/00.png")))
    with pytest.raises(nbnn_cli.NbnnError, match="is a folder"):
        model.predict(staged / "photos")
