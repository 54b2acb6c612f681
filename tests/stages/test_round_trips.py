"""What nbnn writes is read back rightly, whatever happened to the names on the way."""

import json
import shutil
import sys

import pytest

from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.splits import read_split
from tests.photos import write_classes, write_objects


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse or merge these names")
def test_every_export_gives_each_oddly_named_photo_its_own_object(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["caf\udce9.png", "é.png", "e\u0301.png", "a.png", "a.PNG", "b\\c.png", "b/c.png"]
    write_objects(tmp_path / "photos", len(names))
    shutil.move("photos/masks", "masks")
    (tmp_path / "pile/b").mkdir(parents=True)
    for name, file in zip(names, sorted(tmp_path.glob("photos/across/*")), strict=True):
        shutil.copy(file, tmp_path / "pile" / name)
    nbnn("train", "photos", "--annotations", "masks", "--object", "across", "--preset", "fast", "-o", "m.h5")
    exports = {"--csv": "a.csv", "--coco": "a.json", "--yolo": "yolo", "--voc": "voc"}
    nbnn("predict", "m.h5", "pile", *(word for pair in exports.items() for word in pair))
    coco = json.loads((tmp_path / "a.json").read_text())
    paths = {image["id"]: image["file_name"] for image in coco["images"]}
    corners = {
        paths[each["image_id"]]: pytest.approx(each["bbox"][:2], abs=1) for each in coco["annotations"]
    }
    for export in exports.values():
        album = annotated_album([tmp_path / "pile"], [tmp_path / export], PhotoSettings("none"), [], 1).album
        assert {photo.path: list(photo.boxes[0][:2]) for photo in album.photos} == corners, export


def test_classes_that_became_numbers_are_the_classes_that_they_were(nbnn, saved, tmp_path):
    photos, model = write_classes(tmp_path / "photos", 4, ("across", "dots")), tmp_path / "m.h5"
    (photos / "across").rename(photos / "007")
    (photos / "dots").rename(photos / "2")
    nbnn("train", photos, "--preset", "fast", "-o", model)
    table = saved("photos/a.csv", "path,label,part\n007/00.png,7,a\n2/00.png,2.0,a\n2/01.png,NA,a\n")
    assert "2 of 2" in nbnn("predict", model, table).stdout
    assert "relabelled 0" in nbnn("update", model, table, "-o", tmp_path / "new.h5").stderr
    split = read_split(table, find_photos([photos], PhotoSettings()).photos)
    assert [photo.label for _, photo in split["a"]] == ["007", "2", "2"]


def test_update_warns_when_the_same_pixels_come_with_two_labels(nbnn, saved, tmp_path):
    photos, model = write_classes(tmp_path / "photos", 3), tmp_path / "m.h5"
    nbnn("train", photos, "--preset", "fast", "-o", model)
    pixels = (photos / "dots/00.png").read_bytes()
    for folder, names, warns in (
        ("both", ["across/00.png", "upright/00.png"], True),
        ("renamed", ["across/copy.png"], True),
        ("moved", ["across/00.png"], False),
    ):
        for name in names:
            saved(f"{folder}/{name}", pixels)
        said = nbnn("update", model, tmp_path / folder, "-o", tmp_path / f"{folder}.h5").stderr
        assert ("have the same pixels and different labels" in said) == warns
