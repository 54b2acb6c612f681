"""The public photos on which settings are chosen ("tune"), and those on which figures are reported."""

import hashlib
from pathlib import Path

from nbnn_cli.inputs.folders import is_photo

PARTS = ("tune", "report")
_CALTECH_CLASSES = 30


def photos_by_class(data: Path, name: str, part: str) -> dict[str, list[Path]]:
    """One part of a data set with a folder per class. The two parts share no photo.

    Most sets come divided. Caltech is divided by class, and scenes and graz02 by a hash of each file's name.
    """
    number = PARTS.index(part)
    root = data / name / part if (data / name / part).is_dir() else data / name
    folders = sorted(each for each in root.iterdir() if each.is_dir() and each.name != "groundtruth")
    if name == "caltech101":
        folders = folders[number * _CALTECH_CLASSES :][:_CALTECH_CLASSES]

    def belongs(file: Path) -> bool:
        halved = name in ("scenes", "graz02")
        return not halved or hashlib.sha256(file.name.encode()).digest()[0] % 2 == number

    return {
        folder.name: sorted(file for file in folder.iterdir() if is_photo(file.name) and belongs(file))
        for folder in folders
    }
