"""Points, partial annotations and masks of classes, from their files to the photo table and back."""

import json
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.masks import Mask
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.annotations.detectors import for_training
from nbnn_cli.stages.extract import extract
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.photos import read_photos

POINTS = {
    "a.csv": "path,label,x,y\na.png,seed,10,20\na.png,seed,50,2\na.png,background,5,6\n",
    "a.xml": '<annotations><image name="a.png"><points label="seed" points="10,20;50,2"/>'
    '<points label="background" points="5,6"/></image></annotations>',
    "a.json": json.dumps(
        {
            "shapes": [
                {"label": label, "shape_type": "point", "points": [xy]}
                for label, xy in (("seed", (10, 20)), ("seed", (50, 2)), ("background", (5, 6)))
            ]
        }
    ),
}


@pytest.fixture
def read(tmp_path):
    for folder in ("photos", "truth"):
        (tmp_path / folder).mkdir()
    for seed, name in enumerate("abc"):
        noise = np.random.default_rng(seed).integers(0, 255, (40, 60), np.uint8)
        Image.fromarray(noise).save(tmp_path / f"photos/{name}.png")

    def read(files=(), objects=(), **settings):
        for name in files:
            (tmp_path / "truth" / name).write_text(files[name])
        album = annotated_album([tmp_path / "photos"], [tmp_path / "truth"], PhotoSettings(**settings)).album
        return for_training(album, objects, [tmp_path])[0].photos

    return read


@pytest.mark.parametrize("name", POINTS)
def test_points_get_a_size_or_are_refused(read, name):
    photo = read({name: POINTS[name]}, object_size=8)[0]
    assert photo.boxes == ((6, 16, 14, 24), (46, -2, 54, 6)) and photo.empty_places == ((5, 6),)
    assert all(each.point for each in photo.objects)
    with pytest.raises(NbnnError, match=r"points of seed have no size.*--object-size"):
        read()


def test_a_point_is_as_wide_as_the_boxes_of_its_class(read):
    rows = "a.png,seed,,,0,0,4,9\nb.png,seed,10,20,,,,\nb.png,nose,1,1,,,,\n"
    assert read({"a.csv": "path,label,x,y,x0,y0,x1,y1\n" + rows}, ["seed"])[1].boxes == ((7, 17, 13, 23),)


def test_a_point_outside_its_photo_is_refused(read):
    with pytest.raises(NbnnError, match=r"a.csv, for b.png: the point \(61, 20\) lies outside the photo"):
        read({"a.csv": "path,label,x,y\na.png,seed,10,20\nb.png,seed,61,20\n"}, object_size=8)


def test_partial_marks_leave_the_rest_unknown_also_in_a_file(read, tmp_path):
    rows = POINTS["a.csv"] + "b.png,seed,9,9\nb.png,,,\n"
    photos = read({"a.csv": rows}, object_size=8, partial=True)
    assert {photo.path: photo.partial for photo in photos} == {"a.png": True, "b.png": False}
    settings = PhotoSettings(object_size=8, partial=True)
    extract(tmp_path / "photos", tmp_path / "f.h5", photo_settings=settings, annotations=tmp_path / "truth")
    with Reader(tmp_path / "f.h5") as reader:
        assert [replace(each, digest="", grey=False) for each in read_photos(reader)[:2]] == photos


@pytest.mark.parametrize(
    ("suffix", "mode", "colour"),
    [
        ("png", "RGB", "#FF0000"),
        ("jpg", "RGB", "#ff0000"),
        ("png", "P", "#ff0000"),
        ("png", "P", "2"),
        ("png", "L", "2"),
    ],
)
def test_each_region_of_a_named_colour_is_an_object(read, tmp_path, caplog, suffix, mode, colour):
    levels = np.zeros((40, 60), np.uint8)
    levels[4:36, 4:56] = 1
    levels[8:24, 8:24] = levels[16:32, 32:48] = 2
    mask = Image.fromarray(levels)
    if mode != "L":
        mask.putpalette([0, 0, 0, 0, 176, 0, 255, 0, 0])
    for name in "ab":
        mask.convert(mode).save(tmp_path / f"truth/{name}.{suffix}", quality=95, subsampling=0)
    photo = read(mask_classes=f"lesion={colour}")[0]
    assert photo.boxes == ((8, 8, 24, 24), (32, 16, 48, 32)) and photo.label == "lesion"
    assert (photo.true_pixels("lesion") == (levels == 2)).mean() > 0.99 and not caplog.text.count("colours")
    with pytest.raises(NbnnError, match=r"lesion=#0000ff\. They have"):
        read(mask_classes="lesion=#0000ff")
    if suffix == "png":
        read()
        assert f"share the colours {'1, 2' if mode == 'L' else '#00b000, #ff0000'}" in caplog.text


def test_a_mask_from_a_part_equals_that_of_the_whole():
    random = np.random.default_rng(0)
    for left, top, width, height in [(0, 0, 5, 4), (2, 0, 3, 4), (1, 1, 2, 2), (3, 2, 2, 2)] * 20:
        whole, part = np.zeros((4, 5), bool), random.random((height, width)) < 0.7
        whole[top : top + height, left : left + width] = part
        assert Mask.from_part(part, left, top, 5, 4) == Mask.from_pixels(whole)
