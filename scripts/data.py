"""Download the data sets that have an official home, and say how to lay out the others."""

import argparse
import hashlib
import http.client
import shutil
import tarfile
import urllib.request
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.runtime.atomic import scratch

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class Download:
    target: str
    """Where the data set goes, relative to the data folder."""
    url: str
    """The address of a zip file."""
    wanted: str
    """The file or folder in it that becomes the target."""
    sha256: str
    """The checksum of the unpacked file, or of the zip file if it holds an inner archive."""
    credit: str
    inner: str | None = None
    """A tar file in the zip file, which holds what is wanted."""


DOWNLOADS = (
    Download(
        "caltech101",
        "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip?download=1",
        "101_ObjectCategories",
        "331234750fc7f77520e50d9565e8b6907b03565e30320da1401130db08c61f91",
        "Fei-Fei, Fergus and Perona; CC BY 4.0",
        inner="101_ObjectCategories.tar.gz",
    ),
    Download(
        "skin/Skin_NonSkin.txt",
        "https://archive.ics.uci.edu/static/public/229/skin+segmentation.zip",
        "Skin_NonSkin.txt",
        "e30c0a845385dcc95a45c45ed263465674a49638e98ef740afd520769c7714a4",
        "Bhatt and Dhall, UCI Machine Learning Repository; CC BY 4.0",
    ),
)

BY_HAND = {
    "scenes": "SceneClass13 (Oliva and Torralba; Fei-Fei and Perona) is a RAR file, "
    "http://vision.stanford.edu/Datasets/SceneClass13.rar. Unpack it so that each class is a subfolder.",
    "graz02": "Graz-02 (Opelt, Pinz, Fussenegger and Auer) was published at "
    "https://www-old.emt.tugraz.at/~pinz/data/GRAZ_02/. Make the subfolders bike, cars, person and none, "
    "and put the masks, named as in bike_001_gt.jpg, in the subfolder groundtruth.",
}


def fetch(download: Download, target: Path) -> None:
    """Download and unpack one data set. Its target appears only once it is complete and checked."""
    with scratch(target) as folder:
        folder.mkdir()
        archive, unpacked = folder / "download.zip", folder / "unpacked"
        _save(download.url, archive)
        try:
            if download.inner:
                _check(archive, download)
            with zipfile.ZipFile(archive) as outer:
                outer.extractall(unpacked)  # It keeps every name inside the folder, and makes no links.
            if download.inner:
                _unpack_tar(_found(unpacked, download.inner, download), unpacked)
        except (zipfile.BadZipFile, tarfile.TarError) as error:
            raise NbnnError(f"Cannot unpack {download.url}: {error}. Get it by hand.") from error
        wanted = _found(unpacked, download.wanted, download)
        if not download.inner:
            _check(wanted, download)
        wanted.rename(target)


def _unpack_tar(path: Path, folder: Path) -> None:
    """Unpack only plain files, and only into the folder. tarfile has no such filter before Python 3.11.4."""
    with tarfile.open(path) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if not target.is_relative_to(folder.resolve()):
                raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
            if member.isfile():
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(archive.extractfile(member).read())


def _save(url: str, path: Path) -> None:
    request = urllib.request.Request(url, headers={"User-Agent": "nbnn"})
    try:
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            bar = tqdm.wrapattr(response, "read", total=response.length, disable=None, leave=False)
            with bar as source, path.open("wb") as stream:
                shutil.copyfileobj(source, stream)
    except (OSError, http.client.HTTPException) as error:
        raise NbnnError(f"Cannot download {url}: {error}. Try again, or get it by hand.") from error


def _check(path: Path, download: Download) -> None:
    with path.open("rb") as stream:
        if hashlib.file_digest(stream, "sha256").hexdigest() != download.sha256:
            raise NbnnError(f"{download.url} has the wrong checksum. Try again, or get it by hand.")


def _found(folder: Path, name: str, download: Download) -> Path:
    for path in sorted(folder.rglob(name)):
        if "__MACOSX" not in path.parts:
            return path
    raise NbnnError(f"{download.url} holds no {name}. Get the data by hand.")


def fetch_all(folder: Path, downloads: Sequence[Download]) -> None:
    """Fetch each data set that is missing. One failure does not stop the others."""
    failures = []
    for download in downloads:
        target = folder / download.target
        if target.is_file() or any(target.glob("*")):
            print(f"{target} is there.")
            continue
        try:
            fetch(download, target)
            print(f"Downloaded {target} ({download.credit}).")
        except NbnnError as error:
            failures.append(f"Error: {target} is missing. {error}")
    for name, advice in BY_HAND.items():
        print(
            f"{folder / name} is there." if any((folder / name).glob("*")) else f"{folder / name}: {advice}"
        )
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    fetch_all(parser.parse_args().folder, DOWNLOADS)
