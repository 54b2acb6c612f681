"""Files of a released format version open in every later release, and give the recorded results."""

import csv
from pathlib import Path

import h5py
import pytest

from nbnn_cli.stages.info import info
from nbnn_cli.storage.container import FORMAT_VERSION
from scripts.format_samples import INDEXES, RECORDED, RECORDED_SINCE_3, RECORDED_WITH_A_NETWORK
from tests.storage.samples import RELEASED, RUNNER_UP, cells, unpack_samples

KINDS = {"features", "index", "distances", "weights", "predictions", "detections", "model", "bayes"}


@pytest.fixture(autouse=True, params=RELEASED)
def version(request, tmp_path, monkeypatch):
    unpack_samples(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return request.param


def test_every_kind_opens_and_names_no_machine(version):
    found = [info(path) for path in Path().glob("*.h5")]
    assert {each["kind"] for each in found} == KINDS
    assert {each["format_version"] for each in found} == {version}
    assert {each["folder"] for each in found} <= {"", "photos", "scenes", "dots"}


@pytest.mark.parametrize("table", RECORDED)
def test_the_predictions_are_the_recorded_ones(nbnn, table):
    nbnn(*RECORDED[table].format("again.csv").split())
    # On another CPU, a descriptor that is extracted anew may round the other way.
    assert cells("again.csv") == cells(table, lambda cell: pytest.approx(float(cell), rel=0.01, abs=0.01))


@pytest.mark.parametrize("table", RECORDED_WITH_A_NETWORK)
@pytest.mark.parametrize("version", RELEASED[1:], indirect=True)
def test_models_that_hold_their_network_give_the_recorded_predictions(nbnn, table):
    nbnn(*RECORDED_WITH_A_NETWORK[table].format("again.csv").split())
    # In 8 bits, kinds of CPU differ about as much as each does from float32.
    recorded = cells(table, lambda cell: pytest.approx(float(cell), rel=0.2, abs=0.2), without=RUNNER_UP)
    assert cells("again.csv", without=RUNNER_UP) == recorded


@pytest.mark.parametrize("table", RECORDED_SINCE_3)
@pytest.mark.parametrize("version", RELEASED[2:], indirect=True)
def test_tiles_and_bad_examples_give_the_recorded_predictions(nbnn, table):
    nbnn(*RECORDED_SINCE_3[table].format("again.csv").split())
    assert cells("again.csv") == cells(table, lambda cell: pytest.approx(float(cell), abs=1e-3))


@pytest.mark.parametrize("index", INDEXES)
def test_the_distances_are_the_recorded_ones(nbnn, index):
    nbnn("distances", "features.h5", "--index", f"{index}.h5", "-o", "again.h5")
    with h5py.File("again.h5") as again, h5py.File(f"{index}-distances.h5") as recorded:
        assert again["distances/sums"][()].tolist() == recorded["distances/sums"][()].tolist()


def test_old_features_and_distances_still_teach(nbnn):
    nbnn("index", "features.h5", "--split", "split.csv", "-o", "new-index.h5")
    nbnn("learn", "distances.h5", "-o", "new-weights.h5")
    assert info("new-index.h5")["labels"] == info("index.h5")["labels"]
    assert info("new-weights.h5")["training"]["photos"] == info("weights.h5")["training"]["photos"]


@pytest.mark.parametrize(
    ("model", "photos"), [("model", "photos"), ("object-model", "scenes/across scenes/empty")]
)
def test_an_old_model_is_updated_without_its_photos(nbnn, model, photos):
    before = info(f"{model}.h5")
    nbnn("update", f"{model}.h5", "--rename", "across=zebra", "--remove", before["paths"][0], "-o", "new.h5")
    after = info("new.h5")
    assert (after["format_version"], after["paths"]) == (FORMAT_VERSION, before["paths"][1:])
    nbnn("predict", "new.h5", *photos.split(), "--csv", "again.csv")
    labels = [
        [row["label"] for row in csv.DictReader(Path(name).read_text().splitlines())]
        for name in ("again.csv", f"{model}.csv")
    ]
    assert labels[0] == [label.replace("across", "zebra") for label in labels[1]]


def test_an_old_model_gets_its_novelty_through_an_update(nbnn, version):
    refusal = nbnn("predict", "model.h5", "photos", "--reject", "0.5", code=1 if version == 1 else 0).stderr
    assert version > 1 or "nbnn update" in refusal
    nbnn("update", "model.h5", "-o", "new.h5")
    nbnn("predict", "new.h5", "photos", "scenes/across", "--reject", "0.5", "--csv", "new.csv")
    assert {"novelty", "ok", "unknown"} <= set(cells("new.csv"))
