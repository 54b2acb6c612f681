"""What every kind of model promises, whichever way it is made and asked."""

import csv
import pickle
import shutil
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np
import pytest
from PIL import Image

import nbnn_cli
from nbnn_cli.heads.registry import HEADS
from tests.network.checkpoints import write_checkpoint
from tests.photos import save, write_classes, write_objects
from tests.storage.samples import cells

NETWORK = "--preset deep --deep-model tiny"
OBJECTS = "--object across --annotations photos/masks"


class Kind(NamedTuple):
    options: str
    """Of `train` and of `extract`."""
    learner: str
    decides: str
    """The stage that gives its answers."""
    update_is_exact: bool = True

    @property
    def extract_options(self):
        return [*self.options.split(), *["--augment"] * (self.learner == "ridge probes")]


KINDS = {
    "nbnn": Kind("--preset fast", "Optimal NBNN (shrunk)", "classify"),
    "probes": Kind(NETWORK, "ridge probes", "classify"),
    "window": Kind(f"--preset fast --step 16 {OBJECTS}", "Optimal NBNN (shrunk), with windows", "detect"),
    "objects": Kind(f"{NETWORK} --deep-patches 100 {OBJECTS}", "token detector", "detect"),
    "defects": Kind(f"{NETWORK} --deep-patches 64", "nearest good patch", "detect", update_is_exact=False),
}


def test_every_head_is_held_to_the_contract():
    assert set(KINDS) == set(HEADS)


@pytest.fixture(scope="module", params=KINDS)
def trained(request, nbnn, tmp_path_factory):
    """A folder with `photos`, `new`, the `model.h5` that `train` makes, and its `answers.csv`."""
    name, folder = request.param, tmp_path_factory.mktemp(request.param)
    write_checkpoint(folder / "tiny")
    if OBJECTS in KINDS[name].options:
        write_objects(folder / "photos", 5)
        write_objects(folder / "new", 2, seed=1)
        for photo in folder.glob("*/across/*.png"):  # A random network tells colours apart, but no textures.
            pixels, mask = np.array(Image.open(photo)), Image.open(photo.parents[1] / "masks" / photo.name)
            pixels[np.asarray(mask) > 0, 1:] //= 4
            save(photo, pixels)
        shutil.rmtree(folder / "new/masks")
    else:
        write_classes(folder / "photos", 8, ["dots"]) if name == "defects" else write_classes(
            folder / "photos", 5
        )
        write_classes(folder / "new", 2, seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        printed = nbnn("train", "photos", *KINDS[name].options.split(), "-o", "model.h5").stdout
        nbnn("predict", "model.h5", "new", "--reject", "0.2", "--csv", "answers.csv")
        nbnn("extract", "photos", *KINDS[name].extract_options, "-o", "features.h5")
        nbnn("extract", "new", "--like", "model.h5", "-o", "new.h5")
    return name, folder, printed


@pytest.fixture
def kind(trained, monkeypatch):
    monkeypatch.chdir(trained[1])
    return KINDS[trained[0]]


@pytest.fixture
def same_answers(nbnn, tmp_path):
    def check(model, photos="new"):
        nbnn("predict", model, photos, "--reject", "0.2", "--csv", tmp_path / "again.csv")
        assert cells(tmp_path / "again.csv") == recorded()

    return check


def recorded():
    return cells("answers.csv", lambda cell: pytest.approx(float(cell), abs=2e-5))


def new_photos():
    return sorted(Path("new").glob("*/*.png"))


def test_the_head_and_its_learner_are_named(trained, kind):
    assert f"Learner: {kind.learner}." in trained[2]
    with h5py.File("model.h5") as file:
        assert file["weights"].attrs["head"].decode() == f'"{trained[0]}"'


def test_photos_and_features_give_the_same_model(nbnn, trained, kind, same_answers, tmp_path):
    printed = nbnn("train", "features.h5", "-o", tmp_path / "model.h5").stdout
    assert printed.replace(f"{tmp_path}/", "") == trained[2]
    same_answers(tmp_path / "model.h5")


def test_photos_and_features_get_the_same_answers(kind, same_answers):
    same_answers("model.h5", "new.h5")


def test_sharded_stages_end_in_the_model_of_train(nbnn, kind, same_answers, tmp_path):
    def sharded(name, *command):
        parts = [tmp_path / f"{name}-{number}.h5" for number in range(2)]
        for number, part in enumerate(parts):
            nbnn(*command, "--shard", f"{number}/2", "-o", part)
        nbnn("merge", *parts, "-o", tmp_path / f"{name}.h5")
        return tmp_path / f"{name}.h5"

    features = sharded("features", "extract", "photos", *kind.extract_options)
    index = sharded("index", "index", features)
    distances, weights, model = (
        sharded("train", "distances", features, "--index", index),
        tmp_path / "w.h5",
        tmp_path / "m.h5",
    )
    nbnn("learn", distances, "-o", weights)
    nbnn("merge", weights, index, distances, "-o", model)
    same_answers(model)
    nbnn("update", model, "-o", model)
    if kind.update_is_exact:
        same_answers(model)

    nbnn("distances", "new.h5", "--index", index, "-o", tmp_path / "test.h5")
    outputs = "-o", tmp_path / "answers.h5", "--csv", tmp_path / "stages.csv"
    nbnn(kind.decides, tmp_path / "test.h5", "--weights", weights, "--reject", "0.2", *outputs)
    assert cells(tmp_path / "stages.csv") == recorded()


def test_explain_agrees_with_predict(kind):
    model = nbnn_cli.Model("model.h5")
    for photo, prediction in zip(new_photos(), model.predict(new_photos()), strict=True):
        why = model.explain(photo)
        assert (why.prediction.label, why.prediction.status) == (prediction.label, prediction.status)
        assert why.prediction.novelty == pytest.approx(prediction.novelty)
        assert len(why.evidence) == len(why.xy) > 0
        assert all(Path("photos", match.training_photo).exists() for match in why.matches)


def test_a_saved_model_answers_the_same(kind, same_answers, tmp_path):
    same_answers(pickle.loads(pickle.dumps(nbnn_cli.Model("model.h5"))).save(tmp_path / "saved.h5"))


def test_an_update_equals_training_anew(nbnn, kind, same_answers, tmp_path):
    last = sorted(Path("photos").glob("[ad]*/*.png"))[-1].relative_to("photos").as_posix()
    model, marks = tmp_path / "model.h5", OBJECTS.split()[2:] * (OBJECTS in kind.options)
    nbnn("update", "model.h5", "--remove", last, "-o", model)
    assert last not in nbnn("info", model, "--json").stdout
    nbnn("update", model, "photos", *marks, "-o", model)
    assert last in nbnn("info", model, "--json").stdout
    if kind.update_is_exact:
        same_answers(model)


def test_the_command_equals_the_python_call(nbnn, trained, kind, tmp_path):
    masks = ["--masks", tmp_path / "masks"] * (kind.decides == "detect")
    every = ["--all-objects"] * (OBJECTS in kind.options)
    nbnn("predict", "model.h5", "new", "--csv", tmp_path / "all.csv", *masks, *every)
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines()))
    model, counted = nbnn_cli.Model("model.h5", nbnn_cli.DetectSettings(all_objects=bool(every))), 0
    for photo, prediction in zip(new_photos(), model.predict(new_photos()), strict=True):
        own = [row for row in rows if row["path"] == photo.relative_to("new").as_posix()]
        assert {(row["label"], row["status"]) for row in own} == {(prediction.label, prediction.status)}
        mask = prediction.mask()
        assert mask.shape == (prediction.photo.height, prediction.photo.width)
        if every:
            assert prediction.counts == {"across": sum(bool(row["score"]) for row in own)}
        else:
            assert prediction.counts == ({"flaw": mask.max()} if masks else {})
        if masks:
            assert np.array_equal(mask, Image.open(tmp_path / "masks" / photo.relative_to("new")))
        counted += sum(prediction.counts.values())
    assert bool(counted) == bool(masks)
