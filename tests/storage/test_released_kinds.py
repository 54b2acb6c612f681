"""Each kind of model, as release 0.2.0 wrote it, gives the answers and the explanations that it gave then."""

import json
from pathlib import Path

import numpy as np
import pytest

import nbnn_cli
from tests.storage.samples import RUNNER_UP, cells, unpack_samples

# The options with which each model's table was recorded. That release rejected nothing by default.
RECORDED = {
    "distances": "new --top 2 --reject 0",
    "probes": "new --top 2 --reject 0",
    "real-probes": "new --top 2 --reject 0",
    "window": "new-scenes --max-objects 2",
    "paper-window": "new-scenes",
    "detector": "new-scenes --all-objects",
    "one-class": "new",
}
# `real-probes` runs DINOv2-small, and the other two hold a tiny random network. In 8 bits, kinds of CPU
# differ about as much as each does from float32. A SIFT descriptor may only round the other way.
TOLERANCE = dict.fromkeys(RECORDED, 0.01) | {"probes": 0.2, "real-probes": 0.1, "detector": 0.2}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    unpack_samples("2-kinds", folder)
    return folder


@pytest.fixture(params=RECORDED)
def kind(request, samples, monkeypatch):
    if request.param == "real-probes":
        request.getfixturevalue("data")  # The tests on public data are those that may download the network.
    monkeypatch.chdir(samples)
    return request.param


def test_the_answers_are_the_recorded_ones(nbnn, kind, tmp_path):
    nbnn("predict", f"{kind}.h5", *RECORDED[kind].split(), "--csv", tmp_path / "again.csv")
    close, without = TOLERANCE[kind], RUNNER_UP if "probes" in kind else ()
    recorded = cells(
        f"{kind}.csv", lambda cell: pytest.approx(float(cell), rel=close, abs=close), without=without
    )
    assert cells(tmp_path / "again.csv", like=f"{kind}.csv", without=without) == recorded


def test_the_explanations_are_the_recorded_ones(kind):
    recorded = json.loads(Path("explanations.json").read_text())[kind]
    why = nbnn_cli.Model(f"{kind}.h5").explain(recorded["photo"])
    assert (why.label, why.rival) == (recorded["label"], recorded["rival"])
    error = np.abs(why.evidence - recorded["evidence"]).max()
    assert error <= TOLERANCE[kind] * np.abs(recorded["evidence"]).max()


@pytest.mark.parametrize("kind", ["detector"], indirect=True)
@pytest.mark.parametrize(
    "command", ["detect detector-distances.h5 --weights detector.h5", "merge detector-detections.h5"]
)
def test_a_detectors_stage_files_give_the_recorded_boxes(nbnn, kind, command, tmp_path):
    nbnn(*command.split(), "-o", tmp_path / "again.h5", "--csv", tmp_path / "again.csv")
    recorded = cells("detector-stages.csv", lambda cell: pytest.approx(float(cell), abs=1e-4))
    assert cells(tmp_path / "again.csv") == recorded
