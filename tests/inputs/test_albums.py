import itertools
import os
import sys
import unicodedata

import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="Other file systems refuse such names")


@pytest.fixture
def found(saved, tmp_path):
    """The album of a folder with these files."""

    def find(*names, skip=(), **settings):
        for name in names:
            saved(name)
        return find_photos([tmp_path], PhotoSettings(**settings), skip)

    return find


def labels(album):
    return {photo.path: photo.label for photo in album.photos}


def test_the_first_subfolder_is_the_label_and_photos_are_sorted(found):
    album = found("猫/ж.HEIC", "007/deep/er/a.JPG", "-1/b.png", "loose.webp")
    assert list(labels(album).items()) == [
        ("-1/b.png", "-1"),
        ("007/deep/er/a.JPG", "007"),
        ("loose.webp", ""),
        ("猫/ж.HEIC", "猫"),
    ]
    assert set(labels(found(labels="none")).values()) == {""}


def test_side_files_are_ignored(found):
    clutter = ["a/.DS_Store", "a/._1.jpg", "a/Thumbs.db", "a/1.xmp", "a/1.jpg.json", "__MACOSX/a/1.jpg"]
    assert labels(found("a/1.jpg", "a/@eaDir/1.jpg", ".cache/1.jpg", *clutter)) == {"a/1.jpg": "a"}


def test_names_are_composed_and_still_lead_to_their_files(found):
    album = found(unicodedata.normalize("NFD", "café/é.jpg"))
    assert labels(album) == {"café/é.jpg": "café"}
    assert album.photos[0].location(album.folder).exists()


@only_linux
def test_twins_and_undecodable_names_stay_distinct(found):
    album = found("é.jpg", "e\u0301.jpg", os.fsdecode(b"\xe9.jpg"))
    assert list(labels(album)) == ["%E9.jpg", "é.jpg", "é~.jpg"]
    assert len({photo.location(album.folder).stat().st_ino for photo in album.photos}) == 3


def test_links_are_followed_but_not_in_circles(saved, tmp_path):
    saved("elsewhere/1.jpg")
    root = saved("photos/a/2.jpg").parents[1]
    (root / "b").symlink_to(tmp_path / "elsewhere")
    (root / "a/loop").symlink_to(root)
    (root / "a/broken.jpg").symlink_to(tmp_path / "gone")
    os.mkfifo(root / "a/pipe.jpg")
    assert list(labels(find_photos([root], PhotoSettings()))) == ["a/2.jpg", "a/broken.jpg", "b/1.jpg"]


def test_several_sources_keep_short_names_unless_they_collide(saved):
    first, second, clash = saved("x/a/1.jpg"), saved("y/b/1.jpg"), saved("z/a/1.jpg")
    album = find_photos([first.parents[1], second.parents[1], first], PhotoSettings())
    assert labels(album) == {"a/1.jpg": "a", "b/1.jpg": "b"}
    assert [photo.location(album.folder) for photo in album.photos] == [first, second]
    album = find_photos([first.parents[1], clash.parents[1]], PhotoSettings())
    assert labels(album) == {"x/a/1.jpg": "a", "z/a/1.jpg": "a"}


def test_class_keeps_only_the_named(found):
    assert labels(found("cats/1.jpg", "dogs/1.jpg", classes=("cats",))) == {"cats/1.jpg": "cats"}
    with pytest.raises(NbnnError, match="Did you mean 'dogs'"):
        found(classes=("dog",))


def test_an_annotation_folder_is_no_class(found, tmp_path):
    assert labels(found("a/1.jpg", "masks/1.png", skip=[tmp_path / "masks"])) == {"a/1.jpg": "a"}


def test_masks_beside_their_photos_are_no_photos(found, tmp_path):
    assert labels(found("a/1.jpg", "a/1_mask.png", skip=[tmp_path])) == {"a/1.jpg": "a"}


def test_train_and_test_are_not_classes(found):
    assert "train/1.jpg" in labels(found("train/1.jpg", "bus/1.jpg"))
    with pytest.raises(NbnnError, match=r"nbnn train \S+/train -o .* \S+/Test --labels folders"):
        found("Test/a/1.jpg")


def test_lookalike_classes_draw_a_warning(found, caplog):
    found("sea lion/1.jpg", "Sealion/1.jpg")
    assert "'Sealion', 'sea lion' differ only in case or in spaces" in caplog.text


@pytest.mark.parametrize(("rule", "groups"), [("folder", ["a/x", "a/y"]), (r"(b\d)_", ["b1", ""])])
def test_group_by(found, rule, groups):
    assert [photo.group for photo in found("a/x/b1_1.jpg", "a/y/2.jpg", group_by=rule).photos] == groups


def test_sources_without_photos_are_explained(saved, tmp_path):
    for source, cause in [
        (tmp_path / "gone", "no folder or file"),
        (saved("list.xlsx"), "Save it as CSV"),
        (tmp_path, "holds no photos"),
    ]:
        with pytest.raises(NbnnError, match=cause):
            find_photos([source], PhotoSettings())


def test_folders_that_all_link_to_each_other_keep_their_own_photos(saved, tmp_path, caplog):
    names = [f"class{number:02}" for number in range(20)]
    for name in names:
        saved(f"photos/{name}/1.jpg")
    for name, other in itertools.permutations(names, 2):
        (tmp_path / "photos" / name / other).symlink_to(f"../{other}")
    assert labels(find_photos([tmp_path / "photos"], PhotoSettings())) == {f"{n}/1.jpg": n for n in names}
    assert "listed already" in caplog.text


def test_folders_past_the_depth_limit_are_refused(saved, tmp_path):
    saved("photos/" + "a/" * 100 + "1.jpg")
    assert len(find_photos([tmp_path / "photos"], PhotoSettings()).photos) == 1
    saved("photos/" + "a/" * 101 + "1.jpg")
    with pytest.raises(NbnnError, match="more than 100 deep"):
        find_photos([tmp_path / "photos"], PhotoSettings())
