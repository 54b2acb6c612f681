"""Detection data sets as they are distributed, through `train`, `update`, `predict` and the stages."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from nbnn_cli.stages.info import info
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.photos import read_photos
from tests.annotation_files import voc, yolo
from tests.photos import save, texture

SIZE = (128, 96)
LARGE, SMALL = (4, 8, 68, 88), (80, 24, 124, 72)
SIFT = "--preset fast --step 10 --cell-size 4"


@pytest.fixture
def run(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command, code=0: nbnn(*command.split(), code=code)


def write_set(folder, scenes, form="voc", seed=0):
    """`folder/images/0.png` and so on, annotated in `folder/labels`. A scene lists textures and boxes."""
    random, folder = np.random.default_rng(seed), Path(folder)
    (folder / "labels").mkdir(parents=True)
    for number, objects in enumerate(scenes):
        pixels, mask = texture("dots", random, SIZE), np.zeros(SIZE[::-1], np.uint8)
        for value, (name, (x0, y0, x1, y1)) in enumerate(objects, 1):
            pixels[y0:y1, x0:x1], mask[y0:y1, x0:x1] = texture(name, random, (x1 - x0, y1 - y0)), value
        save(folder / f"images/{number}.png", pixels)
        if form == "masks":
            save(folder / f"labels/{number}.png", mask)
        elif form == "yolo":
            (folder / f"labels/{number}.txt").write_text(yolo(objects, SIZE))
        elif objects:
            (folder / f"labels/{number}.xml").write_text(voc(objects, SIZE))


ACROSS, UPRIGHT, BOTH = [("across", LARGE)], [("upright", LARGE)], [("across", LARGE), ("upright", SMALL)]


def held(file):
    with Reader(Path(file)) as reader:
        return [
            (photo.label, [(each.label, tuple(map(round, each.box))) for each in photo.objects])
            for photo in read_photos(reader)
        ]


@pytest.mark.parametrize("form", ["voc", "yolo", "masks"])
@pytest.mark.parametrize("places", ["set/images --annotations set/labels", "set --annotations set"])
def test_a_flat_folder_trains_and_counts_its_background_aloud(run, form, places):
    write_set("set", [ACROSS] * 3 + [[]] * 2, form)
    if form == "masks":
        Path("set/labels").rename("set/masks")
        places = places.replace("labels", "masks")
    said = run(f"train {places} --object across {SIFT} -o m.h5")
    assert "2 photos with no annotated object as background" in said.stderr
    assert held("m.h5") == [("across", ACROSS)] * 3 + [("background", [])] * 2


def test_a_coco_file_among_the_photos_gives_only_the_classes_that_it_uses(run):
    write_set("set", [ACROSS] * 3 + [[]] * 2)
    document = {
        "categories": [{"id": 0, "name": "all"}, {"id": 1, "name": "across"}],
        "images": [{"id": n, "file_name": f"{n}.png"} for n in range(5)],
        "annotations": [{"image_id": n, "category_id": 1, "bbox": [4, 8, 64, 80]} for n in range(3)],
    }
    Path("set/images/_annotations.coco.json").write_text(json.dumps(document))
    run(f"train set/images --annotations set/images/_annotations.coco.json {SIFT} -o m.h5")
    assert held("m.h5") == [("across", ACROSS)] * 3 + [("background", [])] * 2


@pytest.mark.parametrize("annotations", ["a/labels --annotations b/labels", "."])
def test_two_sets_with_the_same_names_train_one_model_and_are_scored(run, annotations):
    write_set("a", [ACROSS] * 3)
    write_set("b", [UPRIGHT] * 3, seed=1)
    run(f"train a/images b/images --annotations {annotations} {SIFT} -o m.h5")
    assert held("m.h5") == [("across", ACROSS)] * 3 + [("upright", UPRIGHT)] * 3
    assert "AP50" in run(f"predict m.h5 a/images b/images --annotations {annotations} --json s.json").stdout
    scores = json.loads(Path("s.json").read_text())
    assert [scores[key] for key in ("accuracy", "ap50", "count_error", "mask_iou")] == [1, 1, 0, None]


def test_mask_iou_is_that_of_the_exported_masks(run):
    write_set("set", [ACROSS] * 3 + [[]] * 2, "masks")
    run(f"train set/images --annotations set/labels --object across {SIFT} -o m.h5")
    run("predict m.h5 set/images --annotations set/labels --json s.json --masks found")
    pairs = [
        [np.asarray(Image.open(f"{place}/{n}.png")) > 0 for place in ("found", "set/labels")]
        for n in range(3)
    ]
    expected = np.mean([(found & true).sum() / (found | true).sum() for found, true in pairs])
    assert json.loads(Path("s.json").read_text())["mask_iou"] == pytest.approx(expected)
    assert 0.5 < expected < 1


def test_a_class_that_is_never_the_largest_is_learned_and_one_that_is_not_named_is_not(run):
    write_set("set", [BOTH] * 4 + [[]] * 2)
    run(f"train set/images --annotations set/labels {SIFT} -o m.h5")
    assert held("m.h5")[:4] == [("upright", BOTH), ("across", BOTH)] * 2
    said = run(f"train set/images --annotations set/labels --object upright {SIFT} -o m.h5").stderr
    assert "Ignoring 4 annotated objects of other classes: across" in said
    assert held("m.h5")[:4] == [("upright", BOTH[1:])] * 4


@pytest.mark.parametrize(
    ("form", "objects"), [("voc", "upright"), ("voc", "across --object upright"), ("masks", "it")]
)
def test_the_stages_see_the_annotations_as_train_does(run, form, objects):
    write_set("set", [BOTH] * 4 + [[]] * 2, form)
    run(f"train set/images --annotations set/labels --object {objects} {SIFT} --position 0 -o m.h5")
    run("extract set/images --annotations set/labels --like m.h5 -o f.h5")
    run(f"index f.h5 --object {objects} -o i.h5")
    run("distances f.h5 --index i.h5 -o d.h5")
    run("learn d.h5 -o w.h5")
    assert held("i.h5") == held("m.h5")
    with h5py.File("m.h5") as model, h5py.File("w.h5") as staged:
        assert model["weights/alpha"][()].tolist() == staged["weights/alpha"][()].tolist()


def test_update_adds_an_annotated_class_unless_the_objects_were_named(run):
    write_set("a", [ACROSS] * 3 + [[]] * 2)
    write_set("b", [UPRIGHT] * 3, seed=1)
    for named, labels in (
        ("", {"across", "upright", "background"}),
        ("--object across", {"across", "background"}),
    ):
        run(f"train a/images --annotations a/labels {named} {SIFT} -o m.h5")
        run("update m.h5 b/images --annotations b/labels -o m.h5")
        run(f"train a/images b/images --annotations . {named} {SIFT} -o anew.h5")
        assert set(info("m.h5")["labels"]) == labels
        assert sorted(held("m.h5")) == sorted(held("anew.h5"))


def test_other_names_under_an_object_s_folder_draw_a_warning(run):
    write_set("set", [BOTH] * 2 + [[]] * 2)
    for number, name in enumerate(["bike", "bike", "none", "none"]):
        Path("photos", name).mkdir(parents=True, exist_ok=True)
        shutil.move(f"set/images/{number}.png", f"photos/{name}")
    said = run(f"train photos --annotations set/labels --object bike {SIFT} -o m.h5").stderr
    assert "All their objects are taken for bike: across, upright" in said


@pytest.mark.parametrize(
    ("form", "options", "cause"),
    [
        ("voc", "--object acros5", "Did you mean 'across'?"),
        ("masks", "--object a --object b", "name no class"),
        ("voc", "--annotations nowhere", "no folder or file nowhere"),
        ("voc", "-o set/labels/0.xml", "both an input and an output"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(run, form, options, cause):
    write_set("set", [ACROSS] * 2 + [[]], form)
    assert cause in run(f"train set/images --annotations set/labels {SIFT} -o m.h5 {options}", code=1).stderr
