"""`--crop`, `--masks`, `--coco`, `--yolo` and `--voc`."""

import contextlib
import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import ExifTags, Image
from pycocotools.coco import COCO

from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.inputs.annotations.names import export_stems
from tests.photos import write_objects

TAKEN = "2021:03:04 05:06:07"
AWKWARD = "../a: <b>"
EXPORTS = (
    "--crop {0}/crop --masks {0}/masks --coco {0}/coco.json --yolo {0}/yolo --voc {0}/voc --csv {0}/boxes.csv"
)
UNDOING = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90}


@pytest.fixture(scope="module")
def run(nbnn):
    return lambda command, code=0: nbnn(*command.split(), code=code)


@pytest.fixture(scope="module")
def workplace(nbnn, run, tmp_path_factory):
    """A detector with an awkward class name, and its exports for photos of which some are turned."""
    folder = tmp_path_factory.mktemp("exports")
    write_objects(folder / "photos", 4, ("across", "upright"))
    write_objects(folder / "new", 2, ("across", "upright"), seed=1)
    shutil.move(folder / "new/masks", folder / "truth")
    for orientation, undoing in UNDOING.items():
        exif = Image.Exif()
        exif[0x0112] = orientation
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = TAKEN
        exif[ExifTags.Base.Artist] = "the owner"
        turned = Image.open(folder / "new/across/across00.png").transpose(undoing)
        turned.save(folder / f"new/turned.{'jpg' if orientation == 6 else 'png'}", exif=exif, quality=95)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        run("train photos --annotations photos/masks --step 8 --preset fast -o model.h5")
        nbnn("update", "model.h5", "--rename", f"upright={AWKWARD}", "-o", "model.h5")
        run(f"predict model.h5 new --max-objects 2 {EXPORTS.format('out')}")
    return folder


@pytest.fixture(autouse=True)
def inside(workplace, monkeypatch):
    monkeypatch.chdir(workplace)


@pytest.fixture
def listed():
    """Each photo's objects in the CSV, as a class and four corners."""
    found = {}
    with Path("out/boxes.csv").open() as stream:
        for row in csv.DictReader(stream):
            objects = found.setdefault(row["path"], [])
            if row["x0"]:
                objects.append((row["label"], *(int(row[key]) for key in ("x0", "y0", "x1", "y1"))))
    assert found["turned.jpg"] and {each[0] for own in found.values() for each in own} == {"across", AWKWARD}
    return found


def contents(folder):
    files = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize("export", ["coco.json", "yolo", "voc", "boxes.csv"])
def test_boxes_are_read_back_as_the_csv_has_them(listed, export):
    album = annotated_album([Path("new")], [Path("out", export)], PhotoSettings(labels="none")).album
    read = {
        photo.path: [(each.label, *map(round, each.box)) for each in photo.objects] for photo in album.photos
    }
    assert read == listed


def test_pycocotools_reads_the_data_set(listed):
    data, read = COCO("out/coco.json"), {}
    for image in data.imgs.values():
        assert (image["width"], image["height"]) == (192, 144)
        read[image["file_name"]] = [
            (
                data.cats[each["category_id"]]["name"],
                *each["bbox"][:2],
                *np.add(each["bbox"][:2], each["bbox"][2:]),
            )
            for each in data.imgToAnns[image["id"]]
            if each["score"] > 0
        ]
    assert read == listed
    for each in data.anns.values():
        assert data.annToMask(each).sum() == each["area"]


@pytest.mark.parametrize(
    ("photos", "labels"), [("set", "found"), ("set", "set"), ("set/images", "set/labels")]
)
def test_ultralytics_and_labelimg_find_every_label(run, tmp_path, photos, labels):
    """By the steps of Ultralytics' `check_det_dataset`, `get_img_files` and `img2label_paths`."""
    shutil.copytree("new", tmp_path / photos, ignore=shutil.ignore_patterns("turned.png"))
    for _ in range(2):
        run(f"predict model.h5 {tmp_path / photos} --yolo {tmp_path / labels}")
    config = yaml.safe_load((tmp_path / labels / "data.yaml").read_text())
    assert config["nc"] == len(config["names"]) == 2
    for part in ("train", "val"):
        found = [each for each in (tmp_path / labels / config[part]).rglob("*g") if each.is_file()]
        looked_for = [Path("/labels/".join(str(each).rsplit("/images/", 1))) for each in found]
        assert len(found) == len(contents("new")) - 1
        for label in looked_for:
            assert label.with_suffix(".txt").is_file()
            assert label.with_name("classes.txt").read_text().splitlines() == config["names"]


def test_classes_keep_the_numbers_of_the_labels_that_they_were_learned_from(run, tmp_path):
    photos, labels = Path("photos").resolve(), tmp_path / "labels"
    for number, name in ((2, "across"), (0, "upright")):
        for file in Path("photos/masks").glob(f"{name}*"):
            x0, y0, x1, y1 = np.divide(Image.open(file).getbbox(), (192, 144) * 2)
            (labels / name).mkdir(parents=True, exist_ok=True)
            line = f"{number} {(x0 + x1) / 2} {(y0 + y1) / 2} {x1 - x0} {y1 - y0}"
            (labels / name / f"{file.stem}.txt").write_text(line)
    (labels / "classes.txt").write_text("upright\nunused\nacross\n")
    shutil.copytree(photos, tmp_path / "photos", ignore=shutil.ignore_patterns("masks"))
    with contextlib.chdir(tmp_path):
        run("train photos --annotations labels --step 16 --preset fast -o m.h5")
        run("update m.h5 --rename across=bars -o m.h5")
        run("predict m.h5 photos --yolo predicted")
        run("extract photos --annotations labels --step 16 -o f.h5")
        run("index f.h5 --object across --object upright -o i.h5")
        run("distances f.h5 --index i.h5 -o d.h5")
        run("learn d.h5 -o w.h5")
        run("detect d.h5 --weights w.h5 -o p.h5 --yolo detected")
        for found, name in ((Path("predicted"), "bars"), (Path("detected"), "across")):
            assert (found / "classes.txt").read_text().split() == ["upright", "class_1", name]
            assert [(found / f"{each}/{each}00.txt").read_text()[0] for each in ("across", "upright")] == [
                "2",
                "0",
            ]


def test_crops_and_drawings_keep_the_time_of_capture_and_nothing_else(run):
    run("predict model.h5 new --draw drawn")
    for file in (
        "out/crop/across/turned.jpg_1.jpg",
        "out/crop/across/turned.png_1.png",
        "drawn/turned.jpg.jpg",
    ):
        exif = Image.open(file).getexif()
        assert exif.get_ifd(ExifTags.IFD.Exif) == {ExifTags.Base.DateTimeOriginal: TAKEN}
        assert set(exif) == {ExifTags.IFD.Exif}


def test_corrected_exports_are_kept_and_the_others_leave_no_copy(run, tmp_path):
    command = f"predict model.h5 new {EXPORTS.format(tmp_path)} --draw {tmp_path}/drawn --max-objects"
    run(f"{command} 2")
    names = ("yolo/turned.jpg.txt", "yolo/classes.txt", "voc/turned.jpg.xml", "masks/turned.jpg.png")
    corrected = dict.fromkeys(names, b"saved by a labelling tool") | {"coco.json": b'{"images": []}'}
    for name, content in corrected.items():
        (tmp_path / name).write_bytes(content)
    assert "is kept as" in run(f"{command} 1").stderr
    assert "is kept as" not in run(f"{command} 2").stderr
    kept = {str(name): content for name, content in contents(tmp_path).items() if name.suffix == ".bak"}
    assert kept == {f"{name}.1.bak": content for name, content in corrected.items()}
    run(f"predict model.h5 new --voc {tmp_path}/again --annotations {tmp_path}/yolo")


def test_a_rerun_leaves_no_crop_of_an_object_that_it_does_not_find(run, tmp_path):
    for options in (f"{tmp_path}/a --max-objects 2 --all-objects", f"{tmp_path}/a", f"{tmp_path}/b"):
        run(f"predict model.h5 new --crop {options}")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_exports_among_the_photos_are_not_read_back(run, tmp_path):
    pile = shutil.copytree("new", tmp_path / "pile")
    command = f"predict model.h5 {pile} {EXPORTS.format(pile)} --draw {pile}/drawn --sort {pile}/sorted"
    assert run(command).stdout == run(command).stdout
    assert (pile / "boxes.csv").read_text().count("\n") == len(contents("new")) + 1
    run(f"predict model.h5 {pile}/sorted --csv {tmp_path}/named.csv")
    assert (tmp_path / "named.csv").read_text().count("\n") == len(contents("new")) + 1


def test_masks_are_upright_and_numbered_as_the_csv(listed):
    for path, objects in listed.items():
        name = f"{path}.png" if path.startswith("turned") else path
        mask = np.asarray(Image.open(f"out/masks/{name}"))
        assert mask.shape == (144, 192) and mask.max() == len(objects)
        for _, x0, y0, x1, y1 in objects[:1]:
            assert Image.fromarray(mask == 1).getbbox() == (x0, y0, x1, y1)


def test_crops_hold_the_upright_pixels_and_stay_in_their_folder(listed):
    assert sorted(path.name for path in Path("out/crop").glob("[!.]*")) == ["___a_ _b_", "across"]
    assert len(contents("out/crop")) == sum(map(len, listed.values()))
    upright = Image.open("new/across/across00.png")
    for path, crop in (("turned.png", "turned.png_1.png"), ("across/across00.png", "across/across00_1.png")):
        assert np.array_equal(Image.open(f"out/crop/across/{crop}"), upright.crop(listed[path][0][1:]))


def test_the_stages_export_the_same_and_may_replace_earlier_exports(run):
    run("extract new --labels none --like model.h5 -o features.h5")
    run("distances features.h5 --index model.h5 -o distances.h5")
    for _ in range(2):
        run(f"detect distances.h5 --weights model.h5 -o d.h5 --max-objects 2 {EXPORTS.format('staged')}")
    assert contents("staged") == contents("out")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--masks new", "among the photos"),
        ("--crop new", "among the photos"),
        ("--masks photos", "would replace"),
        ("--coco new/turned.jpg", "both an input and an output"),
        ("--coco photos/across/across00.png", "is a photo"),
        ("--coco out/coco.json --annotations out/coco.json", "both an input and an output"),
        ("--voc out/voc --annotations out/voc", "among the annotations"),
        ("--yolo out/yolo --annotations out/yolo", "among the annotations"),
        ("--voc theirs", "would replace"),
        ("--yolo theirs", "would replace"),
        ("--coco theirs/all.json", "would replace"),
        ("--yolo model.h5", "is a file"),
    ],
)
def test_exports_replace_no_photo_and_no_annotation(nbnn, options, cause):
    Path("theirs").mkdir(exist_ok=True)
    for name in ("turned.jpg.xml", "turned.jpg.txt", "all.json"):
        Path("theirs", name).write_text("drawn by someone")
    before = contents(".")
    assert cause in nbnn("predict", "model.h5", "new", *options.split(), code=1).stderr
    assert contents(".") == before


def test_a_model_with_no_objects_has_nothing_to_export(run):
    run("train new --class across --class empty --preset fast -o plain.h5")
    assert "nothing for --voc" in run("predict plain.h5 new --voc none", code=1).stderr


def test_names_stay_inside_the_folder_and_distinct():
    names = {
        "a/1.jpg": "a/1",
        "../up.jpg": "_/up",
        "/root.jpg": "_/root",
        "b.jpg": "b.jpg",
        "B.png": "B.png",
        "b.jpg.gif": "b.jpg~2",
        "classes.jpg": "classes.jpg",
        "a/classes.jpg": "a/classes.jpg",
    }
    assert export_stems([Photo(path) for path in names]) == list(names.values())
