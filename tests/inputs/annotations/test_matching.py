from dataclasses import replace

import pytest
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations import Annotations


@pytest.fixture
def matched(saved, tmp_path):
    """Which annotation file each photo gets. A file's box is as wide as its position in the list."""

    def match(photos, files, **settings):
        for name in photos:
            saved(f"photos/{name}")
        for width, name in enumerate(files, 1):
            path = saved(f"truth/{name}", f"0 0.5 0.5 {width / 8} 0.5")
            if name.endswith(".png"):
                Image.new("L", (width, 8), 255).crop((0, 0, 8, 8)).save(path)
        album = find_photos([tmp_path / "photos"], PhotoSettings(**settings))
        annotations = Annotations(tmp_path / "truth", album, "white")
        found = {photo.path: annotations.of(replace(photo, width=8, height=8)) for photo in album.photos}
        return {path: files[int(a.boxes[0][2] - a.boxes[0][0]) - 1] for path, a in found.items() if a}

    return match


def test_the_same_path_wins_and_else_the_only_stem(matched):
    assert matched(["a/1.jpg", "b/1.jpg", "b/2.jpg", "b/3.jpg"], ["a/1.txt", "b/1.txt", "2.txt"]) == {
        "a/1.jpg": "a/1.txt",
        "b/1.jpg": "b/1.txt",
        "b/2.jpg": "2.txt",
    }


@pytest.mark.parametrize("name", ["1_gt.png", "1-mask.png", "1.jpg.png", "batch/1.txt"])
def test_usual_names(matched, name):
    assert matched(["a/1.jpg"], [name]) == {"a/1.jpg": name}


def test_an_ambiguous_stem_is_reported(matched, caplog):
    assert matched(["a/1.jpg", "b/1.jpg", "b/2.jpg"], ["1.txt", "2.txt"]) == {"b/2.jpg": "2.txt"}
    assert "fits a/1.jpg, b/1.jpg" in caplog.text


def test_an_annotation_of_a_class_that_is_left_out_is_not_borrowed(matched):
    found = matched(["a/1.jpg", "a/2.jpg", "b/1.jpg"], ["a/2.txt", "b/1.txt"], classes=("a",))
    assert found == {"a/2.jpg": "a/2.txt"}


def test_a_mask_wins_over_a_box(matched):
    assert matched(["a/1.jpg"], ["1.txt", "1.png"]) == {"a/1.jpg": "1.png"}


@pytest.mark.parametrize(
    ("files", "cause"), [(["old/1.txt", "new/1.txt"], "several annotations"), (["2.txt"], "for any photo")]
)
def test_too_many_or_none(matched, files, cause):
    with pytest.raises(NbnnError, match=cause):
        matched(["a/1.jpg"], files)
