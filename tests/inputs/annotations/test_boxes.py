"""Pascal VOC, COCO and YOLO."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path as Outline

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.inputs.annotations import Annotation, Annotations

PHOTO = Photo("Cats/1.jpg", "Cats", width=100, height=80)


def voc(objects, width=100):
    edges = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    body = "".join(
        f"<object><name>{name}</name><bndbox>{edges.format(x0 + 1, y0 + 1, x1, y1)}</bndbox></object>"
        for name, (x0, y0, x1, y1) in objects
    )
    return f"<annotation><size><width>{width}</width><height>80</height></size>{body}</annotation>"


def coco(objects, **more):
    return json.dumps(
        {
            "images": [{"id": 7, "file_name": "1.jpg", "width": 100, "height": 80}],
            "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
            "annotations": [
                {"image_id": 7, "category_id": int(name == "dog"), "bbox": [x0, y0, x1 - x0, y1 - y0]} | more
                for name, (x0, y0, x1, y1) in objects
            ],
        }
    )


def yolo(objects):
    return "".join(
        f"{int(name == 'dog')} {(x0 + x1) / 200} {(y0 + y1) / 160} {(x1 - x0) / 100} {(y1 - y0) / 80}\r\n"
        for name, (x0, y0, x1, y1) in objects
    )


WRITERS = {"1.xml": voc, "all.json": coco, "1.txt": yolo}
CAT, DOG = ("cat", (10, 20, 50, 60)), ("dog", (0, 0, 5, 5))


def read(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    try:
        return Annotations(folder, Album(folder / "photos", [PHOTO]), "auto").of(PHOTO)
    finally:
        (folder / name).unlink()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    (folder / "classes.txt").write_text("cat \ndog\n")
    return folder


def spans(side):
    return st.lists(st.integers(0, side), min_size=2, max_size=2, unique=True).map(sorted)


boxes = st.builds(lambda x, y: (x[0], y[0], x[1], y[1]), spans(100), spans(80))


@given(
    name=st.sampled_from(list(WRITERS)),
    wanted=st.lists(boxes, min_size=1, max_size=3),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_every_format_gives_the_boxes_of_the_photos_own_class(folder, name, wanted, encoding):
    text = WRITERS[name]([DOG, *(("cat", box) for box in wanted)])
    np.testing.assert_allclose(read(folder, name, text, encoding).boxes, wanted, atol=1e-9)


@pytest.mark.parametrize("name", WRITERS)
def test_other_names_count_if_none_is_the_class_and_boxes_are_cut_to_the_photo(folder, name):
    annotation = read(folder, name, WRITERS[name]([("dog", (-10, 20, 50, 90))]))
    np.testing.assert_allclose(annotation.boxes, [(0, 20, 50, 80)], atol=1e-9)
    assert annotation.covers(np.array([[1, 21], [51, 21]])).tolist() == [True, False]
    assert read(folder, name, WRITERS[name]([])) is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.json", coco([("cat", (0, 0, 100, 80))], segmentation=[[0, 0, 100, 0, 0, 80]])),
        ("1.txt", "0 0 0 1 0 0 1"),
    ],
)
def test_polygons_cover_less_than_their_box(folder, name, text):
    annotation = read(folder, name, text)
    assert annotation.boxes == ((0, 0, 100, 80),)
    assert annotation.covers(np.array([[10, 10], [90, 70]])).tolist() == [True, False]


def test_polygons_agree_with_matplotlib():
    random = np.random.default_rng(0)
    for corners in range(3, 12):
        polygon, points = random.random((corners, 2)), random.random((200, 2))
        expected = Outline(polygon).contains_points(points)
        assert np.array_equal(Annotation((), (polygon,)).covers(points), expected)


def test_a_crowd_is_no_object(folder):
    assert read(folder, "all.json", coco([CAT], iscrowd=1)) is None


def test_yolo_names_come_from_data_yaml_above(saved):
    saved("data.yaml", "names: [cat, dog]\n")
    labels = saved("labels/train/notes.md").parent
    assert len(read(labels, "1.txt", yolo([CAT, DOG])).boxes) == 1
    saved("data.yaml", "names:\n\t0: cat\n")
    with pytest.raises(NbnnError, match=r"data\.yaml, line 2: this is not valid YAML"):
        read(labels, "1.txt", yolo([CAT]))


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("1.xml", voc([CAT])[:-5], "not valid XML"),
        ("1.xml", "<svg/>", "not Pascal VOC"),
        ("1.xml", voc([CAT], width=50), "picture of 50x80"),
        ("1.xml", voc([CAT]).replace("xmin", "left"), "object 1 needs a <bndbox>"),
        ("1.xml", voc([("cat", (50, 20, 10, 60))]), "inside out"),
        ("all.json", coco([CAT])[:-5], "not valid JSON"),
        ("all.json", coco([CAT], image_id=8), "no image has the id 8"),
        ("all.json", coco([CAT], bbox=[1, 2, 3]), r"annotations\[0\].*bbox"),
        ("all.json", coco([CAT], bbox=[1, 2, 3, float("nan")]), "not finite"),
        ("1.txt", "\n0 30 40 40 40", "line 2.*fractions"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(folder, name, text, cause):
    with pytest.raises(NbnnError, match=f"{name}.*{cause}"):
        read(folder, name, text)


@given(name=st.sampled_from(list(WRITERS)), at=st.floats(0, 1), typed=st.text('09.-e"[]{}<>, \n', max_size=3))
def test_a_slip_gives_boxes_inside_the_photo_or_a_named_error(folder, name, at, typed):
    text = WRITERS[name]([CAT, DOG])
    cut = int(at * len(text))
    try:
        annotation = read(folder, name, text[:cut] + typed + text[cut + 1 :])
    except NbnnError as error:
        assert str(folder) in str(error)
    else:
        for x0, y0, x1, y1 in annotation.boxes if annotation else ():
            assert 0 <= x0 < x1 <= 100 and 0 <= y0 < y1 <= 80
