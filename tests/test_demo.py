import json

import numpy as np
import pytest

from nbnn_cli.stages.info import info
from scripts import demo
from tests.photos import write_classes


def test_the_samples_are_told_apart_and_reported(tmp_path, capsys):
    pytest.importorskip("skimage", reason="scikit-image is not installed, and it ships the photographs")
    demo.main(["--out", str(tmp_path)])
    lines = capsys.readouterr().out.splitlines()
    commands = " ".join(line.split()[2] for line in lines if line.startswith("$ nbnn"))
    assert commands == "extract split index distances distances learn classify evaluate train predict"
    assert lines[-1].endswith(str(tmp_path / "report.html"))
    assert info(tmp_path / "model.h5")["settings"]["preset"] == "deep"
    assert 'class="heat"' in (tmp_path / "report.html").read_text()
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["accuracy"] >= 0.85 and scores["seen_in_training"] == 0


def test_without_the_weights_it_runs_on_sift_and_says_so(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    demo.main(["--data", str(write_classes(tmp_path / "photos", 4, size=(40, 32))), "--out", str(tmp_path)])
    assert "Left out: the default model" in capsys.readouterr().out
    assert info(tmp_path / "model.h5")["settings"]["preset"] == "balanced"


@pytest.mark.parametrize("size", [(451, 300), (512, 512), (1000, 872)])
def test_crops_share_no_pixel(size):
    covered = np.zeros(size, int)
    for x0, y0, x1, y1 in demo.crop_boxes(*size):
        covered[x0:x1, y0:y1] += 1
    assert covered.max() == 1 and covered.mean() > 0.75


@pytest.mark.parametrize(("count", "tested"), [(2, 3), (70, 99)])
def test_own_folders_of_any_size(tmp_path, count, tested):
    photos = write_classes(tmp_path / "my photos", count, size=(40, 32))
    demo.main(["--data", str(photos), "--out", str(tmp_path / "out")])
    assert f"{tested} photos sorted into 3 classes" in (tmp_path / "out/report.html").read_text()


def test_a_missing_folder_is_one_error(tmp_path):
    with pytest.raises(SystemExit, match="There is no folder"):
        demo.main(["--data", str(tmp_path / "nothing"), "--out", str(tmp_path)])
