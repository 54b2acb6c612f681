import html
import json
import re
from importlib.resources import files
from urllib.parse import unquote

import numpy as np
import pytest
from PIL import Image

from nbnn_cli.stages.info import info
from scripts.demo import samples
from scripts.demo.__main__ import main
from tests.photos import write_classes


@pytest.fixture
def skimage_data():
    return pytest.importorskip(
        "skimage.data", reason="scikit-image is not installed, and it ships the photos"
    )


@pytest.fixture
def no_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


def checked_page(out, printed):
    """The page's text, which must show every command that ran, and link only to files that exist."""
    page = (out / "index.html").read_text("utf-8")
    assert printed.splitlines()[-1].endswith(str(out / "index.html"))
    commands = re.findall(r"^\$ (.*)", printed, re.MULTILINE)
    assert len(commands) > 10 and all(f"<code>{command}\n" in html.unescape(page) for command in commands)
    links = re.findall(r'(?:href|src)="(?!data:|#)(.*?)"', page)
    assert len(links) >= 4 and all((out / unquote(link)).exists() for link in links)
    return html.unescape(page)


def test_every_job_succeeds_on_the_samples(skimage_data, tmp_path, capsys):
    main(["--out", str(tmp_path)])
    page = checked_page(tmp_path, capsys.readouterr().out)
    assert "12 coins in the lower half, and 12 in the upper half" in page
    assert "16 of the 16 crops went to the right folder, and 2 of the 2 strangers" in page
    assert len(list(tmp_path.glob("sort/sorted/_unknown/*.png"))) == 2
    assert "flagged 2 of the 2 crops with a drawn flaw, and 0 of the 3 sound ones" in page
    assert "4 of the first 4 places" in page
    assert page.count("<polygon") >= 24 + 2
    assert all(source.author in page for source in samples.SOURCES.values())
    scores = json.loads((tmp_path / "stages/scores.json").read_text())
    assert scores["accuracy"] >= 0.85 and scores["seen_in_training"] == 0


def test_without_the_weights_it_runs_on_sift_and_says_so(skimage_data, no_weights, tmp_path, capsys):
    main(["--out", str(tmp_path)])
    assert "Left out: the default model" in checked_page(tmp_path, capsys.readouterr().out)
    assert info(tmp_path / "sort/model.h5")["settings"]["preset"] == "balanced"


def test_writing_the_samples_again_loses_no_file_of_the_users(skimage_data, tmp_path):
    first = next(iter(samples.write_classes(tmp_path / "examples", tmp_path / "pile")))
    for file in (first, tmp_path / "pile/mine.png"):
        Image.new("RGB", (8, 8), "red").save(file)
    mine = first.read_bytes()
    samples.write_classes(tmp_path / "examples", tmp_path / "pile")
    assert [file.read_bytes() for file in tmp_path.rglob("*.bak")] == [mine]
    assert (tmp_path / "pile/mine.png").read_bytes() == mine


def test_the_samples_are_in_the_wheel(skimage_data, monkeypatch):
    """Other photos of skimage.data are downloaded, or come from a cache of earlier downloads."""
    monkeypatch.setattr("skimage.data._fetchers._fetch", lambda name: str(files("skimage") / name))
    assert all(min(samples.load(name).size) >= 300 for name in samples.SOURCES)


@pytest.mark.parametrize(("size", "count"), [((451, 300), 3), ((512, 512), 5), ((1000, 872), 3)])
def test_crops_share_no_pixel(size, count):
    covered = np.zeros(size, int)
    for x0, y0, x1, y1 in samples.crop_boxes(*size, count):
        covered[x0:x1, y0:y1] += 1
    assert covered.max() == 1 and covered.sum() > 0.95 * min(size) ** 2


def test_own_folders_of_any_size_one_after_the_other(no_weights, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, count, tested in [("my <b> photos", 2, 3), ("many", 70, 99)]:
        write_classes(tmp_path / name, count, size=(40, 32))
        main(["--data", name, "--out", "out"])
        assert f"of the {tested} photos got the label" in checked_page(
            tmp_path / "out", capsys.readouterr().out
        )
        assert "my <b>" not in (tmp_path / "out/index.html").read_text("utf-8")
    assert not list(tmp_path.rglob("*.bak"))


def test_a_missing_folder_is_one_error(tmp_path):
    with pytest.raises(SystemExit, match="There is no folder"):
        main(["--data", str(tmp_path / "nothing"), "--out", str(tmp_path)])


def test_a_folder_without_classes_is_refused_before_any_work(tmp_path):
    photos = write_classes(tmp_path / "photos", 2, size=(40, 32))
    with pytest.raises(SystemExit, match="needs a subfolder of photos for each"):
        main(["--data", str(next(photos.glob("*/"))), "--out", str(tmp_path / "out")])
    assert not list(tmp_path.rglob("*.h5"))
