"""Photos on a memory card, and a model on another drive, under Windows' rules for paths."""

import ntpath
from pathlib import PureWindowsPath
from types import SimpleNamespace

import pytest

from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.inputs import albums
from nbnn_cli.runtime import paths


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    for module in (paths, albums):
        monkeypatch.setattr(module, "os", SimpleNamespace(path=ntpath))
    monkeypatch.setattr(albums, "Path", PureWindowsPath)


def test_sources_on_several_drives_keep_their_places_and_get_relative_names():
    folders = [PureWindowsPath(each) for each in (r"C:\photos", r"E:\DCIM", "F:/", r"\\nas\lab\new")]
    album = albums.join_albums([Album(folder, [Photo("a.jpg")]) for folder in folders])
    assert {photo.path: photo.location(album.folder) for photo in album.photos} == {
        name: folder / "a.jpg"
        for name, folder in zip(
            ["a.jpg", "E/DCIM/a.jpg", "F/a.jpg", "nas/lab/new/a.jpg"], folders, strict=True
        )
    }
