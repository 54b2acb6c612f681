"""The sample files of the released format versions."""

import csv
import tarfile
from pathlib import Path

from scripts.format_samples import ARCHIVES

RELEASED = (1, 2, 3)


def unpack_samples(version, folder):
    with tarfile.open(ARCHIVES / f"version-{version}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())


RUNNER_UP = ("label_2",)
"""In 8 bits, two rivals that are nearly tied may change places, so only their probability is compared."""


def cells(path, number=float, like=None, without=()):
    """The values of a CSV file in a row. With `like`, only the columns that this other file has."""

    def value(cell):
        try:
            return number(cell)
        except ValueError:
            return cell

    rows, columns = (
        list(csv.DictReader(Path(each).read_text().splitlines())) for each in (path, like or path)
    )
    return [*columns[0], *(value(row[name]) for row in rows for name in columns[0] if name not in without)]
