import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageColor

from nbnn_cli.core.photos import Photo
from nbnn_cli.reports.drawing_files import drawing_paths
from nbnn_cli.reports.drawn import PANEL_SIDE
from nbnn_cli.reports.outlines import FOUND, PLAIN, TRUTH
from tests.photos import save, write_objects

SIZE = 192, 144
ZOOM = PANEL_SIDE / SIZE[0]


@pytest.fixture(scope="module")
def home(nbnn, tmp_path_factory):
    home = tmp_path_factory.mktemp("drawings")
    photos, features = home / "photos", home / "features.h5"
    write_objects(photos, 3, size=SIZE)
    save(photos / "empty/tiny.png", np.zeros((3, 5, 3), np.uint8))
    (photos / "empty/damaged.png").write_bytes(b"no picture")
    nbnn("extract", photos, "--annotations", photos / "masks", "--step", 12, "-o", features)
    nbnn("index", features, "--object", "across", "-o", home / "index.h5")
    nbnn("distances", features, "--index", home / "index.h5", "-o", home / "distances.h5")
    nbnn("learn", home / "distances.h5", "-o", home / "weights.h5")
    return home


@pytest.fixture
def detect(home, nbnn, tmp_path):
    inputs = home / "distances.h5", "--weights", home / "weights.h5"
    return lambda *options, code=0: nbnn("detect", *inputs, "-o", tmp_path / "found.h5", *options, code=code)


def extent(drawing, pen):
    """The box around a pen's strokes on the left panel, in the photo's pixels."""
    panel = np.asarray(Image.open(drawing), int)[: round(SIZE[1] * ZOOM), :PANEL_SIDE]
    ys, xs = np.nonzero(np.abs(panel - ImageColor.getrgb(pen.colour)).max(axis=2) < 40)
    return np.array([xs.min(), ys.min(), xs.max(), ys.max()]) / ZOOM if len(xs) else None


def test_each_readable_photo_is_drawn_with_its_boxes(detect, home, tmp_path):
    folder = tmp_path / "drawn"
    detect("--draw", folder, "--csv", tmp_path / "boxes.csv")
    rows = list(csv.DictReader((tmp_path / "boxes.csv").read_text().splitlines()))
    drawn = {path.relative_to(folder).as_posix() for path in folder.rglob("*.jpg") if path.is_file()}
    assert drawn == {row["path"] + ".jpg" for row in rows if row["status"] != "unreadable"}

    row = next(row for row in rows if row["x0"] and row["path"].startswith("across"))
    drawing = folder / f"{row['path']}.jpg"
    assert extent(drawing, FOUND) == pytest.approx([int(row[key]) for key in ("x0", "y0", "x1", "y1")], abs=2)
    truth = Image.open(home / "photos/masks" / Path(row["path"]).name).getbbox()
    assert extent(drawing, TRUTH) == pytest.approx(truth, abs=2)
    assert extent(drawing, PLAIN) is None

    detect("--draw", folder, "--draw-plain")
    assert extent(drawing, PLAIN) is not None


def test_missing_photos_give_one_warning(detect, tmp_path):
    assert detect("--draw", tmp_path / "drawn", "--photos", tmp_path).stderr.count("--photos") == 1
    assert extent(tmp_path / "drawn/across/across00.png.jpg", TRUTH) is not None


def test_a_photo_is_never_replaced(detect, home, tmp_path):
    photos = shutil.copytree(home / "photos", tmp_path / "photos")
    other = save(photos / "empty/empty02.png.jpg", np.zeros((8, 8, 3), np.uint8))
    before = other.read_bytes()
    assert f"would replace {other}" in detect("--draw", photos, "--photos", photos, code=1).stderr
    assert other.read_bytes() == before and list(photos.rglob("*.jpg")) == [other]


def test_names_differ_and_stay_inside_the_folder(tmp_path):
    paths = ["a.png", "a.jpg", "A.png", "a.png~2", "../a.png", "/a.png", "é" * 125 + "1", "é" * 125 + "2"]
    targets = drawing_paths([Photo(path) for path in paths], tmp_path)
    assert targets[:2] == [tmp_path / "a.png.jpg", tmp_path / "a.jpg.jpg"]
    assert len({str(target).casefold() for target in targets}) == len(paths)
    assert all(each.resolve().is_relative_to(tmp_path) and len(each.name.encode()) < 256 for each in targets)
