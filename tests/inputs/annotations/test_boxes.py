"""The formats that state boxes and outlines."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.masks import Mask
from nbnn_cli.inputs.annotations.run_lengths import coco_of_mask, mask_of_coco
from tests.annotation_files import coco, cvat, labelme, table, voc, yolo

WRITERS = {
    "1.xml": voc,
    "all.json": coco,
    "1.txt": yolo,
    "1.json": labelme,
    "all.xml": cvat,
    "all.csv": table,
}
BOX = (10, 20, 50, 60)
CAT, DOG = ("cat", BOX), ("dog", (60, 0, 90, 30))
TRIANGLE = np.zeros((80, 100), bool)
TRIANGLE[20:60, 10:50] = np.tri(40)
BRUSH = {"size": [80, 100], "counts": Mask.from_pixels(TRIANGLE).runs.tolist()}
quick = settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def read(annotated, tmp_path):
    def photo(name, text, **settings):
        try:
            files = {"photos/1.jpg": None, "truth/classes.txt": "cat \ndog\n", f"truth/{name}": text}
            return annotated(files, **settings)["1.jpg"]
        finally:
            (tmp_path / "truth" / name).unlink()

    return photo


def spans(side):
    return st.lists(st.integers(0, side), min_size=2, max_size=2, unique=True).map(sorted)


@quick
@given(
    name=st.sampled_from(list(WRITERS)),
    wanted=st.lists(st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), spans(100), spans(80)), max_size=3),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_format_gives_each_object_its_class_and_box(read, name, wanted, encoding):
    photo = read(name, WRITERS[name]([DOG, *(("cat", box) for box in wanted)]).encode(encoding))
    assert [each.label for each in photo.objects] == ["dog"] + ["cat"] * len(wanted)
    np.testing.assert_allclose(photo.boxes, [DOG[1], *wanted], atol=1e-4)


@pytest.mark.parametrize("name", WRITERS)
def test_boxes_are_cut_to_the_photo_and_a_photo_with_none_is_background(read, name):
    photo = read(name, WRITERS[name]([("dog", (-10, 20, 50, 90))]))
    assert (photo.label, photo.boxes) == ("dog", ((0, 20, 50, 80),))
    assert read(name, WRITERS[name]([])).label == "background"


def png_of(pixels):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()


def shape(kind, points, **more):
    return {"label": "cat", "shape_type": kind, "points": points} | more


ROW_RUNS = ", ".join(map(str, Mask.from_pixels(TRIANGLE[20:60, 10:50].T).runs))
CORNERS = "<x1>10</x1><y1>20</y1><x2>50</x2><y2>60</y2><x3>10</x3><y3>60</y3>"
OUTLINES = [
    ("all.json", coco([CAT], [{"segmentation": [[10, 20, 50, 60, 10, 60]]}])),
    ("all.json", coco([CAT], [{"segmentation": BRUSH, "bbox": []}])),
    ("all.json", coco([CAT], [{"segmentation": coco_of_mask(Mask.from_pixels(TRIANGLE))}])),
    ("all.json", coco([CAT], [{"segmentation": BRUSH, "iscrowd": 1}])),
    ("1.txt", "0 0.1 0.25 0.5 0.75 0.1 0.75"),
    ("1.txt", "0 0.1 0.25 0.5 0.75 0.1 0.75 0.93"),
    ("1.json", labelme([], [shape("polygon", [[10, 20], [50, 60], [10, 60]])])),
    ("1.json", labelme([], [shape("mask", [[10, 20], [49, 59]], mask=png_of(TRIANGLE[20:60, 10:50]))])),
    ("all.xml", cvat([], '<polygon label="cat" points="10,20;50,60;10,60"/>')),
    ("all.xml", cvat([], f'<mask label="cat" left="10" top="20" width="40" height="40" rle="{ROW_RUNS}"/>')),
    ("1.xml", voc([CAT], more=f"<polygon>{CORNERS}</polygon>")),
]


@pytest.mark.parametrize(("name", "text"), OUTLINES, ids=range(len(OUTLINES)))
def test_an_outline_becomes_a_mask(read, name, text):
    (found,) = read(name, text).objects
    assert found.box == BOX
    assert (found.mask.pixels() != TRIANGLE).sum() <= 40  # The pixels that the diagonal cuts in half.


def test_run_lengths_agree_with_pycocotools():
    random = np.random.default_rng(0)
    for share in (0.002, 0.5, 0.998):
        pixels = random.random((70, 90)) < share
        theirs = coco_masks.encode(np.asfortranarray(pixels, np.uint8))
        ours = mask_of_coco(theirs | {"counts": theirs["counts"].decode()})
        assert np.array_equal(ours.pixels(), pixels)
        assert coco_of_mask(ours)["counts"].encode() == theirs["counts"]
        x, y, width, height = coco_masks.toBbox(theirs)
        assert ours.box == (x, y, x + width, y + height)


ROTATED = "<robndbox><cx>30</cx><cy>40</cy><w>40</w><h>20</h><angle>1.5707963</angle></robndbox>"
ROTATION = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
LYING, STANDING = (10, 30, 50, 50), (20, 20, 40, 60)
PARTS = [[[10, 20], [20, 20], [20, 30]], [[40, 50], [50, 60], [40, 60]]]
MEANINGS = {
    "CVAT rotation": ("all.xml", cvat([("cat", LYING)]).replace("xtl", 'rotation="90" xtl'), STANDING),
    "its COCO export": ("all.json", coco([("cat", LYING)], [{"attributes": {"rotation": 90}}]), STANDING),
    "its VOC export": ("1.xml", voc([("cat", LYING)], more=ROTATION), STANDING),
    "roLabelImg": ("1.xml", f"<annotation><object><name>cat</name>{ROTATED}</object></annotation>", STANDING),
    "ellipse": ("all.xml", cvat([], '<ellipse label="cat" cx="30" cy="40" rx="20" ry="10"/>'), LYING),
    "circle": ("1.json", labelme([], [shape("circle", [[30, 40], [42, 56]])]), BOX),
    "group": ("1.json", labelme([], [shape("polygon", part, group_id=0) for part in PARTS]), BOX),
    "lines": ("1.json", labelme([CAT], [shape("line", [[1, 1], [9, 9]])]), BOX),
    "VOC part": (
        "1.xml",
        voc([CAT], more="<part><name>ear</name><bndbox><xmin>1</xmin></bndbox></part>"),
        BOX,
    ),
    "confidence": ("1.txt", "0 0.3 0.5 0.4 0.5 0.87", BOX),
    "keypoints": ("1.txt", "0 0.3 0.5 0.4 0.5 0.2 0.3 2 0 0 0", BOX),
    "COCO in fractions": ("all.json", coco([("cat", (0.1, 0.25, 0.5, 0.75))]), BOX),
    "corner and size": ("all.csv", "image_id;label;x;y;width;height\n1;cat;10,0;20;40;40", BOX),
    "one column": ("all.csv", 'image_id,width,height,bbox\n1,100,80,"[10.0, 20.0, 40.0, 40.0]"', BOX),
    "Open Images": ("all.csv", "ImageID,LabelName,XMin,XMax,YMin,YMax\n1,cat,0.1,0.5,0.25,0.75", BOX),
}


@pytest.mark.parametrize(("name", "text", "box"), MEANINGS.values(), ids=MEANINGS)
def test_fields_that_change_what_a_shape_means(read, name, text, box):
    np.testing.assert_allclose(read(name, text).boxes, [box], atol=1e-3)


def test_a_video_s_tracks_skip_the_frames_that_the_object_has_left(annotated):
    boxes = "".join(f'<box frame="{n}" outside="{n}" xtl="10" ytl="20" xbr="50" ybr="60"/>' for n in (0, 1))
    frames = {f"photos/frame_00000{n}.png": None for n in (0, 1)}
    photos = annotated(
        frames | {"truth/a.xml": f'<annotations><track label="cat">{boxes}</track></annotations>'}
    )
    assert [(each.label, each.boxes) for each in photos.values()] == [("cat", (BOX,)), ("background", ())]


def test_true_crowds_and_difficult_objects_are_marked(read):
    crowd = {"iscrowd": 1, "segmentation": BRUSH}
    photo = read("all.json", coco([CAT, DOG], [crowd]))
    assert (photo.boxes, [each.box for each in photo.crowds]) == ((DOG[1],), [BOX])
    assert read("all.json", coco([CAT, DOG], [crowd | {"attributes": {}}])).boxes == (BOX, DOG[1])
    assert read("1.xml", voc([CAT], more="<difficult>1</difficult>")).objects[0].difficult
    assert not read("1.xml", voc([CAT], more="<difficult>0</difficult>")).objects[0].difficult


def test_data_yaml_names_the_classes_and_marks_keypoints(annotated):
    files = {"photos/1.jpg": None, "labels/train/1.txt": "1 0.3 0.5 0.4 0.5 0.2 0.3 0.4 0.4 0.3 0.6"}
    config = {"data.yaml": "kpt_shape: [3, 2]\nnames: {0: cat, 1: no}\n"}
    for source in ("labels", "data.yaml"):
        (found,) = annotated(files | config, annotations=source)["1.jpg"].objects
        assert (found.label, found.box, found.mask) == ("no", BOX, None)
    with pytest.raises(NbnnError, match=r"data\.yaml, line 2: this is not valid YAML"):
        annotated({"data.yaml": "names:\n\t0: cat\n"}, annotations="labels")


def test_nested_aliases_are_refused_without_being_expanded(annotated):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 10)}]\n" for n in range(10)]
    files = {"photos/1.jpg": None, "truth/1.txt": yolo([CAT]), "data.yaml": "".join(levels) + "names: *a9"}
    with pytest.raises(NbnnError, match=r"data\.yaml needs one plain name per class"):
        annotated(files)


BAD_OBJECTS = [
    ("1.xml", voc([DOG, CAT]).replace("<xmin>61", "<xmin>6l"), "object 1: '6l' is not a number"),
    ("1.xml", voc([("dog", (120, 0, 130, 9)), CAT]), "lies outside the photo"),
    ("1.json", labelme([("dog", (5, 5, 5, 9)), CAT]), "has no area"),
    ("all.json", coco([DOG, CAT], [{"image_id": 8}]), "no image has the id 8"),
    ("all.json", coco([DOG, CAT], [{"bbox": [1, 2, 3]}]), r"annotations\[0\].*bbox"),
    ("all.json", coco([DOG, CAT], [{"bbox": [1, 2, 3, float("nan")]}]), "not finite"),
    ("all.json", coco([DOG, CAT], [{"segmentation": BRUSH | {"counts": "1"}}]), "do not add up"),
    ("all.json", coco([DOG, CAT], [{"segmentation": BRUSH | {"size": [100, 80]}}]), "its mask is 80x100"),
    ("1.txt", "\n0 30 40 40 40\n" + yolo([CAT]), "line 2.*fractions"),
    ("1.txt", "5 0.5 0.5 0.1 0.1\n" + yolo([CAT]), "classes.txt has no class 5"),
    ("all.csv", table([CAT]) + '1.jpg,100,80,dog,1,1,"1,234",9\n', "line 3.*decimals or thousands"),
    ("1.xml", voc([("cat", (49, 20, 11, 60))]), "inside out"),
]


@pytest.mark.parametrize(("name", "text", "cause"), BAD_OBJECTS, ids=range(len(BAD_OBJECTS)))
def test_one_bad_object_is_skipped_or_mended_aloud_and_stops_only_a_strict_run(
    read, caplog, name, text, cause
):
    assert read(name, text).boxes == (BOX,)
    with pytest.raises(NbnnError, match=f"{name}.*{cause}") as refusal:
        read(name, text, strict=True)
    assert str(refusal.value) in caplog.text


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("1.xml", voc([CAT])[:-5], "not valid XML"),
        ("1.xml", "<svg/>", "neither Pascal VOC"),
        ("all.json", coco([CAT])[:-5], "not valid JSON"),
        ("all.json", json.dumps({"images": [{"id": 1}]}), "not valid COCO.*file_name"),
        ("all.json", json.dumps([{"image": "1.jpg"}]), "format that is not known"),
        ("all.csv", "class,xmin,ymin,xmax,ymax\ncat,1,2,3,4", "no column for the photo"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(read, name, text, cause):
    with pytest.raises(NbnnError, match=f"{name}.*{cause}"):
        read(name, text)


def test_a_photo_whose_annotation_fails_is_no_background(annotated, caplog):
    files = {"truth/1.xml": voc([CAT]), "truth/2.xml": "<annotation>", "truth/3.xml": voc([CAT], (50, 80))}
    photos = annotated(files | {f"photos/{number}.jpg": None for number in range(1, 5)})
    assert [photo.label for photo in photos.values()] == ["cat", "", "", "background"]
    assert "2.xml is not valid XML" in caplog.text and "picture of 50x80" in caplog.text


@pytest.mark.parametrize(("size", "box"), [((102, 80), BOX), ((200, 160), (20, 40, 100, 120))])
def test_a_size_that_slipped_or_a_resized_photo_is_mended_aloud(read, caplog, size, box):
    assert read("1.xml", voc([("cat", box)], size)).boxes == (BOX,)
    assert f"picture of {size[0]}x{size[1]}" in caplog.text


@pytest.mark.parametrize(("box", "word"), [((0, 0, 99, 79), "nearly all"), ((5, 5, 6, 6), "nearly none")])
def test_covering_nearly_all_or_none_draws_a_warning(read, caplog, box, word):
    read("1.xml", voc([CAT]))
    assert not caplog.text
    read("1.xml", voc([("cat", box)]))
    assert word in caplog.text


@settings(quick, max_examples=200)
@given(
    sample=st.sampled_from([(name, write([CAT, DOG])) for name, write in WRITERS.items()] + OUTLINES),
    at=st.floats(0, 1),
    typed=st.text('09.-e"[]{}<>, \n', max_size=3),
)
def test_a_slip_gives_boxes_inside_the_photo_or_a_named_error(read, tmp_path, sample, at, typed):
    name, text = sample
    cut = int(at * len(text))
    try:
        photo = read(name, text[:cut] + typed + text[cut + 1 :])
    except NbnnError as error:
        assert str(tmp_path) in str(error)
    else:
        assert all(0 <= x0 < x1 <= 100 and 0 <= y0 < y1 <= 80 for x0, y0, x1, y1 in photo.boxes)


def test_any_names_file_gives_yolo_its_classes(annotated):
    files = {"photos/1.jpg": None, "truth/pets.names": "cat\ndog\n", "truth/1.txt": "1 0.5 0.5 0.2 0.2\n"}
    assert [each.label for each in annotated(files)["1.jpg"].objects] == ["dog"]
    with pytest.raises(NbnnError, match="name different classes"):
        annotated(files | {"truth/coco.names": "person\nbicycle\n"})
