import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos


def test_paths_start_at_the_list_however_they_are_typed(saved):
    files = [saved("set/a/1.jpg"), saved("set/a/e\u0301.jpg"), saved("set/b/3.jpg")]
    rows = f"path,label,group\n.\\a\\1.jpg,cat,g\na/é.jpg,007,g\n{files[2]},,\na/1.jpg,cat,g\n"
    album = find_photos([saved("set/list.csv", rows)], PhotoSettings())
    assert [(photo.path, photo.label, photo.group) for photo in album.photos] == [
        ("a/1.jpg", "cat", "g"),
        ("a/é.jpg", "007", "g"),
        ("b/3.jpg", "", ""),
    ]
    assert all(photo.location(album.folder).exists() for photo in album.photos)


def test_names_never_leave_the_album_and_missing_photos_are_kept_to_be_reported(saved, tmp_path):
    saved("photos/1.jpg")
    album = find_photos([saved("lists/a.csv", "path\n../photos/1.jpg\ngone.jpg\n")], PhotoSettings())
    assert album.folder == tmp_path
    assert [photo.path for photo in album.photos] == ["lists/gone.jpg", "photos/1.jpg"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("", "lists no photos"),
        (",cat\n", "line 2: the path is empty"),
        ("1.jpg,cat\n1.jpg,dog\n", "line 3: 1.jpg is on line 2 too"),
        ("gone.jpg,cat\n", "Relative paths start at the list's own folder"),
    ],
)
def test_a_bad_list_is_explained(saved, rows, cause):
    saved("1.jpg")
    with pytest.raises(NbnnError, match=cause):
        find_photos([saved("list.csv", "path,label\n" + rows)], PhotoSettings())
