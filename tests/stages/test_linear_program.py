"""`learn --lp` against GLPK's own program, and the weights that `info` prints."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from tests.photos import write_classes, write_objects


@pytest.fixture
def run(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line, code=0: nbnn(*line.split(), code=code)


def learn_classes(run, tmp_path):
    write_classes(tmp_path / "photos")  # Colours say nothing about these classes, so the loss is not 0.
    run("extract photos --descriptor color-histogram -o f.h5")
    run("index f.h5 -o i.h5")
    run("distances f.h5 --index i.h5 -o d.h5")
    run("learn d.h5 --method paper --lp p.lp -o w.h5")
    return json.loads(run("info w.h5 --json").stdout)


def glpsol():
    """The optimum of p.lp, and its variables' values."""
    if not shutil.which("glpsol"):
        pytest.skip("glpsol is not installed")
    subprocess.run(["glpsol", "--lp", "p.lp", "-o", "solution.txt"], check=True, capture_output=True)
    report = Path("solution.txt").read_text()
    assert re.search(r"Status: +OPTIMAL", report)
    values = {name: float(value) for name, value in re.findall(r"\d+ (\w+_\d+_\d+) +[BN]\w? +(\S+)", report)}
    return float(re.search(r"loss = (\S+)", report)[1]), values


def test_glpsol_finds_the_same_optimum_and_weights_that_reach_it(run, tmp_path):
    objective = learn_classes(run, tmp_path)["training"]["objective"]
    optimum, values = glpsol()
    assert objective > 1 and optimum == pytest.approx(objective, rel=1e-6)
    with Reader(tmp_path / "d.h5") as reader:
        measured = DistancesFile(reader).training_set().search()
    truth = [measured.axes.classes.index(photo.label) for photo in measured.photos]
    alpha, beta = (np.array([values[f"{name}_{c}_0"] for c in range(3)]) for name in ("alpha", "beta"))
    energy = measured.distances.sums[:, :, 0] * alpha + measured.distances.counts * beta
    gaps = 1 - np.eye(3)[truth] + energy[np.arange(len(truth)), truth, None] - energy
    assert gaps.max(axis=1).sum() == pytest.approx(objective, rel=0.02)  # The report has six digits.


def test_info_prints_the_stored_weights(run, tmp_path):
    found, text = learn_classes(run, tmp_path), run("info w.h5").stdout
    with Reader(tmp_path / "w.h5") as reader:
        alpha, beta = reader.array("weights/alpha"), reader.array("weights/beta")
    assert (found["omega"]["alpha"], found["omega"]["beta"]) == (alpha.tolist(), beta.tolist())
    for c, name in enumerate(found["classes"]):
        printed = re.search(rf"^{name} +color-histogram +(\S+) +(\S+)$", text, re.MULTILINE).groups()
        assert list(map(float, printed)) == pytest.approx([alpha[c, c, 0], beta[c, 0]], rel=1e-5)
    assert "--lp needs --method paper" in run("learn d.h5 --lp q.lp -o w.h5", code=2).stderr


def test_a_detector_s_program_and_weights(run, tmp_path):
    write_objects(tmp_path / "photos")
    run("extract photos --class across --class empty --annotations photos/masks --step 16 -o f.h5")
    run("index f.h5 --object across -o i.h5")
    run("distances f.h5 --index i.h5 -o d.h5")
    run("learn d.h5 --method paper --lp p.lp -o w.h5")
    assert "window of across" in run("info w.h5").stdout
    objective = json.loads(run("info w.h5 --json").stdout)["training"]["objective"]
    assert glpsol()[0] == pytest.approx(objective, abs=1e-5)
