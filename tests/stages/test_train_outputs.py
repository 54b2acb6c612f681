"""What `train` reads and writes besides the model, and how it goes on after an interruption."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

import pytest

from nbnn_cli.inputs import descriptions
from tests.faults.files import contents, names
from tests.faults.launcher import Run
from tests.photos import write_classes


def test_each_photo_is_listed_and_decoded_once(run, staged, monkeypatch):
    decoded, listings = Counter(), Counter()
    read, scan = descriptions.read_picture, os.scandir
    monkeypatch.setattr(
        descriptions, "read_picture", lambda file, *rest: decoded.update([file]) or read(file, *rest)
    )
    monkeypatch.setattr(os, "scandir", lambda folder: listings.update([str(folder)]) or scan(folder))
    printed = run("train @/photos --preset fast -o model.h5 --report report.html").stdout
    assert listings[str(staged / "photos/dots")] == 1
    assert decoded == Counter((staged / "photos").glob("*/*.png"))
    assert printed.startswith("Expect about 100% of new photos") and "Hinge" not in printed


def test_json_has_the_keys_of_evaluate(run):
    run("train @/photos --preset fast -o model.h5 --json estimate.json")
    run("predict model.h5 @/photos --labels folders -o predictions.h5 --json predicted.json")
    run("evaluate predictions.h5 --json evaluated.json")
    estimate, predicted, evaluated = (
        json.loads(Path(f"{name}.json").read_text()) for name in ("estimate", "predicted", "evaluated")
    )
    assert predicted == evaluated and estimate.keys() == evaluated.keys() - {"seed", "settings"}
    assert (estimate["seen_in_training"], predicted["seen_in_training"]) == (0, 30)
    assert "no true labels" in run("predict model.h5 @/photos --json none.json", code=1).stderr


@pytest.mark.parametrize(
    ("moment", "message"), [(3, "Describing: resuming after"), (-1, "Searching: resuming")]
)
@pytest.mark.parametrize("command", ["train photos --preset fast", "update old.h5 photos"])
def test_a_killed_run_goes_on_to_the_same_model(run, tmp_path, command, moment, message):
    write_classes(tmp_path / "first", 2, size=(48, 40), seed=1)
    write_classes(tmp_path / "photos", 22, size=(48, 40))
    run("train first --preset fast -o old.h5")
    run(f"{command} -o clean/model.h5")
    # Nine batches are described and three searched, so the thirteenth rename is the model's own.
    words = f"{command} --jobs 1 -o out/model.h5".split()
    Run(tmp_path, *words, hold_at=moment % 14).held().send(signal.SIGKILL).ends(-signal.SIGKILL)
    assert message in run(" ".join(words)).stderr
    assert contents(Path("out/model.h5")) == contents(Path("clean/model.h5"))
    assert names(tmp_path / "out") == ["model.h5"]


def test_a_kill_during_an_update_in_place_leaves_the_old_model(run, tmp_path):
    run("train @/photos --preset fast -o model.h5")
    old = Path("model.h5").read_bytes()
    words = ["update", "model.h5", "--remove-class", "dots", "-o", "model.h5"]
    Run(tmp_path, *words, hold_at=1, chunk_seconds=1000).held().send(signal.SIGKILL).ends(-signal.SIGKILL)
    assert Path("model.h5").read_bytes() == old
    run(" ".join(words))
    assert json.loads(run("info model.h5 --json").stdout)["classes"] == ["across", "upright"]
    assert names(tmp_path) == ["model.h5"]
