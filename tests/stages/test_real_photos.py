"""Floors on public data, well below what is published, and checks that need real distances."""

import h5py
import numpy as np
import pytest

import nbnn_cli as api
from nbnn_cli.core.distances import Distances
from nbnn_cli.stages.info import info
from tests.learning.plain import highs_hinge_loss

CALTECH_5 = ("Faces", "airplanes", "car_side", "Motorbikes", "BACKGROUND_Google")


@pytest.fixture(scope="module")
def caltech(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("caltech")
    settings = api.ExtractSettings(step=16, max_side=300), api.PhotoSettings(classes=CALTECH_5)
    features = api.extract(data / "caltech101", folder / "features.h5", *settings)
    split = api.split(features, folder / "split.csv", api.SplitSettings(30, test=30, seed=1000))
    index = api.index(features, folder / "index.h5", split=split)
    for part in ("train", "test"):
        api.distances(features, index, folder / f"{part}.h5", split=split, part=part)
    return folder


def test_caltech(caltech):
    def accuracy(weights):
        return api.evaluate(api.classify(caltech / "test.h5", caltech / "predictions.h5", weights=weights))[
            "accuracy"
        ]

    assert accuracy(api.learn(caltech / "train.h5", caltech / "weights.h5")) > max(0.87, accuracy(None))

    paper = api.learn(caltech / "train.h5", caltech / "paper.h5", api.LearnSettings(method="paper"))
    with h5py.File(caltech / "train.h5") as file:
        distances = Distances(file["distances/sums"][()], file["distances/counts"][()])
        truth = np.unique(file["photos/label"][()], return_inverse=True)[1]
    record = info(paper)["training"]
    assert record["objective"] == pytest.approx(highs_hinge_loss(distances, truth), rel=1e-6)
    assert record["after"]["hinge_loss"] == pytest.approx(record["objective"], rel=1e-5)
