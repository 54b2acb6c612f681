import pytest
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from tests.annotation_files import coco, voc

BOX = (10, 20, 50, 60)


@pytest.fixture
def matched(annotated):
    """Which annotation file each photo gets. A file's box has 10 pixels for its place in the list."""

    def content(name, width):
        if name.endswith(".png"):
            return Image.new("L", (width, 40), 255).crop((0, 0, 100, 80))
        return f"0 0.5 0.5 {width / 100} 0.5"

    def match(photos, files, at=("photos/", "truth/"), *sources, **settings):
        saved = {at[1] + name: content(name, 10 * number) for number, name in enumerate(files, 1)}
        found = annotated({at[0] + name: None for name in photos} | saved, *sources, **settings)
        widths = {path: photo.boxes[0][2] - photo.boxes[0][0] for path, photo in found.items() if photo.boxes}
        return {path: files[round(width / 10) - 1] for path, width in widths.items()}

    return match


def test_the_same_path_wins_and_else_the_only_stem(matched):
    assert matched(["a/1.jpg", "b/1.jpg", "b/2.jpg", "b/3.jpg"], ["a/1.txt", "b/1.txt", "2.txt"]) == {
        "a/1.jpg": "a/1.txt",
        "b/1.jpg": "b/1.txt",
        "b/2.jpg": "2.txt",
    }


@pytest.mark.parametrize(
    ("photo", "name"),
    [
        *(("1.jpg", name) for name in ("1_gt.png", "1-mask.png", "1.jpg.png", "batch/1.txt", "mask_1.png")),
        ("1.jpg", "1_segmentation.png"),
        ("1.jpg", "1_jpg.rf.0123456789abcdef0123456789abcdef.txt"),
        ("1_jpg.rf.0123456789abcdef0123456789abcdef.jpg", "1.txt"),
        ("1.jpg", "8f3a2b1c-1.txt"),
        ("my cat (2).jpg", "8f3a2b1c-my_cat_2.txt"),
        ("my cat.jpg", "my%20cat.txt"),
        ("IMG_1.JPG", "img_1.txt"),
    ],
)
def test_usual_and_decorated_names(matched, photo, name):
    assert matched([f"a/{photo}"], [name]) == {f"a/{photo}": name}


def test_augmented_copies_do_not_share_an_annotation(matched):
    photos, files = ["1_jpg.rf.aa.jpg", "1_jpg.rf.bb.jpg"], ["1_jpg.rf.aa.txt", "1_jpg.rf.cc.txt"]
    assert matched(photos, files) == {photos[0]: files[0]}


@pytest.mark.parametrize(
    "name", ["/data/upload/3/8f3a2b1c-1.jpg", r"C:\Users\me\1.jpg", "/data/local-files/?d=x/1.jpg", "1.png"]
)
def test_paths_from_another_machine(annotated, name):
    photos = annotated({"photos/1.jpg": None, "truth/a.json": coco([("cat", BOX)], photo=name)})
    assert photos["1.jpg"].boxes == (BOX,)


def test_the_name_inside_a_file_counts_only_if_no_file_has_its_photo_s_name(annotated):
    text = voc([("cat", BOX)]).replace("<size>", "<filename>1.jpg</filename><size>")
    photos = annotated({"photos/1.jpg": None, "photos/2.jpg": None, "truth/task7.xml": text})
    assert [photo.label for photo in photos.values()] == ["cat", "background"]
    assert [photo.label for photo in annotated({"truth/2.xml": text}).values()] == ["background", "cat"]


def test_an_ambiguous_stem_is_reported(matched, caplog):
    assert matched(["a/1.jpg", "b/1.jpg", "b/2.jpg"], ["1.txt", "2.txt"]) == {"b/2.jpg": "2.txt"}
    assert "fits a/1.jpg, b/1.jpg" in caplog.text


def test_an_annotation_of_a_class_that_is_left_out_is_not_borrowed(matched):
    found = matched(["a/1.jpg", "a/2.jpg", "b/1.jpg"], ["a/2.txt", "b/1.txt"], classes=("a",))
    assert found == {"a/2.jpg": "a/2.txt"}


@pytest.mark.parametrize("layout", ["{role}/{part}", "{part}/{role}"])
def test_a_yolo_tree_keeps_its_parts_apart(matched, layout):
    def path(role, part, name=""):
        return f"data/{layout.format(role=role, part=part)}/{name}"

    photos = [path("images", part, name) for part in ("train", "val") for name in ("1.jpg", "2.jpg")]
    files = [path("labels", "train", "1.txt"), path("labels", "val", "1.txt"), path("labels", "val", "2.txt")]
    assert matched(photos, files, ("", ""), path("images", "train"), "data") == {"1.jpg": files[0]}


@pytest.mark.parametrize("annotations", ["cats/boxes dogs/boxes", "."])
def test_two_data_sets_with_the_same_names(matched, annotations):
    photos, files = ["cats/all/1.jpg", "dogs/all/1.jpg"], ["cats/boxes/1.txt", "dogs/boxes/1.txt"]
    assert matched(photos, files, ("", ""), "cats/all dogs/all", annotations) == dict(
        zip(photos, files, strict=True)
    )


def test_copies_of_the_photos_beside_the_annotations_are_no_masks(annotated):
    photo = Image.new("RGB", (100, 80), "teal")
    photos = annotated({"photos/cat/1.jpg": photo, "truth/1.jpg": photo, "truth/1.xml": voc([("cat", BOX)])})
    assert photos["cat/1.jpg"].boxes == (BOX,)


def test_a_mask_wins_over_a_box(matched):
    assert matched(["a/1.jpg"], ["1.txt", "1.png"]) == {"a/1.jpg": "1.png"}


def test_misnamed_annotations_beside_bare_photos_are_reported(matched, caplog):
    matched(["1.jpg", "2.jpg"], ["1.txt", "two.txt"])
    assert "No photo was found for 1 annotation, such as two" in caplog.text


@pytest.mark.parametrize(
    ("files", "cause"), [(["old/1.txt", "new/1.txt"], "several annotations"), (["2.txt"], "match no photo")]
)
def test_too_many_or_none(matched, files, cause):
    with pytest.raises(NbnnError, match=cause):
        matched(["a/1.jpg"], files)
