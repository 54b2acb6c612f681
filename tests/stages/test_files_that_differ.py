"""Files that do not belong together are refused, and no score counts the photos that were trained on."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

from tests.photos import write_classes


@pytest.fixture
def other(run):
    """An index of other photos of the same classes, with its distances and weights."""
    run("index @/features.h5 --split @/split.csv --part test -o index.h5")
    run("distances @/features.h5 --index index.h5 --split @/split.csv --part test -o train.h5")
    run("learn train.h5 -o weights.h5")


def test_weights_of_another_index_are_refused_unless_allowed(run, other):
    command = "classify @/test.h5 --weights weights.h5 -o predictions.h5"
    assert "--allow-other-index" in run(command, 1).stderr
    assert not Path("predictions.h5").exists()
    run(f"{command} --allow-other-index")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ("index.h5 @/train.h5 @/weights.h5", "train.h5 was not made from index.h5. Run `nbnn distances`"),
        ("index.h5 train.h5 @/weights.h5", "weights.h5 was not made from train.h5. Run `nbnn learn"),
        ("index.h5 weights.h5", "one index, one distances file and one weights file"),
    ],
)
def test_a_model_is_merged_only_from_files_of_one_run(run, other, files, words):
    assert words in run(f"merge {files} -o model.h5", 1).stderr


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("predict @/model.h5 @/features.h5 --csv labels.csv", "--like"),
        ("train @/features.h5 --step 5 -o model.h5", "was not made with step 5. Give that to `nbnn extract`"),
        ("train @/features.h5 --preset fast -o model.h5", "was not made with the preset fast"),
        ("train @/index.h5 -o model.h5", "features"),
    ],
)
def test_features_that_lack_what_a_model_needs_are_refused_with_the_way_out(run, command, words):
    assert words in run(command, 1).stderr


@pytest.mark.parametrize("least_stamped_bytes", [0, 1 << 30])
def test_an_edited_file_is_not_recorded_under_its_old_digest(run, staged, monkeypatch, least_stamped_bytes):
    monkeypatch.setattr("nbnn_cli.runtime.output_record._LEAST_STAMPED_BYTES", least_stamped_bytes)

    def recorded():
        run("classify @/test.h5 --weights weights.h5 -o predictions.h5")
        with h5py.File("predictions.h5") as file:
            return json.loads(file.attrs["inputs"])["weights"]

    run("learn @/train.h5 -o weights.h5")
    before = recorded()
    shutil.copy("weights.h5", "copy.h5")
    Path("copy.h5").replace("weights.h5")
    assert recorded() == before
    with h5py.File("weights.h5", "r+") as file:
        file["weights/alpha"][...] *= 2
    assert recorded() != before


def test_scores_leave_out_the_photos_that_were_trained_on(run, staged, tmp_path):
    shutil.copytree(staged / "photos", "mixed")
    new = write_classes(tmp_path / "new", 2, seed=1)
    for name, label in (("across", "across"), ("dots", "upright")):  # Half of the new labels are wrong.
        for photo in (new / name).iterdir():
            photo.rename(f"mixed/{label}/new-{photo.name}")
    command = "predict @/model.h5 {} --labels folders --reject 0 --json scores.json"
    assert "Training score" not in run(command.format("mixed")).stdout
    scores = json.loads(Path("scores.json").read_text())
    assert (scores["accuracy"], sum(scores["support"])) == (0.5, 4)
    assert "Training score" in run(command.format("@/photos")).stdout
