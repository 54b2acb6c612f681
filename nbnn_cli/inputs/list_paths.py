"""The file that a row of a list means. Public data sets often leave out its extension and its folder."""

import contextlib
import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import clean_name
from nbnn_cli.inputs.columns import Row
from nbnn_cli.inputs.folders import is_photo, stem_of, typed_path
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.progress import log

_SAMPLE_ROWS = 50
_MOST_FOLDERS = 1000
"""With more near it, a list does not lie in a data set's folder, and looking through them would take long."""


class PathFinder:
    """Finds the photos of one list. It reads each folder once."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self._photos_in = functools.cache(_photos_by_stem)

    def find(self, folders: Sequence[Path], row: Row) -> str | None:
        """The absolute path of a row's photo, in the first of the folders that has it."""
        files = next(filter(None, (self._files(folder, row) for folder in folders)), [])
        if len(files) > 1:
            names = " or ".join(Path(file).name for file in files)
            raise line_error(self._source, row.line, f"{row['path']} could be {names}. Add the extension.")
        return files[0] if files else None

    def find_below(self, folder: Path, rows: Sequence[tuple[Row, str]]) -> list[str | None]:
        """`find` for labelled rows whose paths start up to two levels below a folder.

        The photos may also lie in one subfolder per label there.
        """
        children = _subfolders(folder)
        candidates = [folder, *children, *(inner for child in children for inner in _subfolders(child))]
        starts = self._best_starts(folder, candidates if len(candidates) <= _MOST_FOLDERS else [], rows)
        if starts:
            log.info(f"{self._source}: found its photos in {listed(starts)}.")
        return [self.find(_with_label(starts, label), row) for row, label in rows]

    def _best_starts(
        self, folder: Path, candidates: list[Path], rows: Sequence[tuple[Row, str]]
    ) -> list[Path]:
        """The photos may be spread over several folders. But `train` and `test` often use the same names, so
        of two folders that share one, that named like the list wins, or else that with more of its photos.
        """
        sample = [*rows[:: len(rows) // _SAMPLE_ROWS + 1], rows[-1]]
        lines = {
            start: {
                row.line
                for row, label in sample
                if any(self._files(place, row) for place in _with_label([start], label))
            }
            for start in candidates
        }

        def merit(start: Path) -> tuple[bool, int]:
            return bool(_words(self._source.stem) & _words(str(start.relative_to(folder)))), len(lines[start])

        chosen: list[Path] = []
        for start in sorted((start for start in candidates if lines[start]), key=merit, reverse=True):
            rival = next((other for other in chosen if lines[other] & lines[start]), None)
            if rival is None:
                chosen.append(start)
            elif merit(rival) == merit(start) and start.parent != rival:
                raise NbnnError(
                    f"The photos of {self._source} could be those in {rival} or in {start}. "
                    "Choose with --photos DIR, or move the list there."
                )
        found = set().union(*(lines[start] for start in chosen))
        return chosen if 2 * len(found) > len({row.line for row, _ in sample}) else []

    def _files(self, folder: Path, row: Row) -> list[str]:
        """A list and a disk may compose accents differently."""
        typed = typed_path(row["path"])
        for spelling in dict.fromkeys(
            (row.exact("path"), typed, clean_name(typed), unicodedata.normalize("NFD", typed))
        ):
            place = os.path.normpath(folder / spelling)
            if os.path.lexists(place) and not os.path.isdir(place):  # noqa: PTH112
                return [place]
        parent, stem = os.path.split(os.path.normpath(folder / typed))
        return [] if is_photo(stem) else self._photos_in(parent).get(clean_name(stem), [])


def _photos_by_stem(folder: str) -> dict[str, list[str]]:
    files = defaultdict(list)
    with contextlib.suppress(OSError):
        for file in sorted(Path(folder).iterdir()):
            if is_photo(file.name):
                files[clean_name(stem_of(file.name))].append(str(file))
    return files


def _subfolders(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.name[0] != "." and entry.is_dir())
    return []


def _with_label(starts: Sequence[Path], label: str) -> list[Path]:
    is_a_name = label.strip(".") and "/" not in label
    return [*starts, *(start / label for start in starts if is_a_name)]


def _words(name: str) -> set[str]:
    """Those that could tell which part of a data set a list or a folder is."""
    return set(re.findall(r"train|test|val", name.lower()))
