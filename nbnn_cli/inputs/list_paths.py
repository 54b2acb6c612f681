"""Resolving the paths in a photo list to files on disk.

A list may omit a file's extension or its folder, keep the folder in another column, use absolute paths from
another machine, or use nbnn's normalised spelling of a name instead of the file system's.
"""

import contextlib
import functools
import itertools
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import clean_name
from nbnn_cli.inputs.columns import Row
from nbnn_cli.inputs.folders import is_photo, stem_of, typed_path
from nbnn_cli.inputs.list_columns import is_folder_column
from nbnn_cli.inputs.text import line_error
from nbnn_cli.runtime.progress import log

_SAMPLE_ROWS = 50
"""A guess about the layout of a list is tested on about this many of its rows."""
_MOST_FOLDERS = 1000
"""If a list's folder has more subfolders than this, within two levels, they are not searched."""
_MOST_COLUMNS = 12
"""How many columns are tried in pairs that form a folder together, such as a site and a camera."""
_ABSOLUTE = re.compile(r"/|[A-Za-z][\w+.-]*:/")  # A leading slash, a Windows drive or a URL.
# Label Studio adds this to uploaded files' names.
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)")

_Row = TypeVar("_Row")


class _ListedPhoto(NamedTuple):
    line: int
    path: str
    label: str


class PathFinder:
    """Finds the files of one photo list, whose paths are relative to one of `folders`.

    Directory listings are cached, so each folder is read once.
    """

    def __init__(self, source: Path, folders: Sequence[Path]) -> None:
        self._source, self._folders = source, folders
        self._entries_in = functools.cache(_entries_by_spelling)

    def places(self, rows: Sequence[tuple[Row, str]], may_search: bool) -> list[str]:
        """Return the absolute path of each row's photo. For a missing photo, this is where it was expected.

        If `may_search` is true, folders that the paths do not name are searched too.
        """
        columns = self._folder_columns(rows) if rows and may_search else ()
        wanted = [_listed_photo(*each, columns) for each in rows]
        found = [self._find(self._folders, each) for each in wanted]
        moved = self._find_moved(
            [each for each, place in zip(wanted, found, strict=True) if not place], found
        )
        found = [place or moved.get(each.path) for each, place in zip(wanted, found, strict=True)]
        if rows and may_search and not any(found):
            bare = [each._replace(path=posixpath.basename(_path_in_url(each.path))) for each in wanted]
            are_distinct = len({each.path for each in bare}) == len({each.path for each in wanted})
            found = self._find_below(wanted)
            if not any(found) and are_distinct and (columns or _ABSOLUTE.match(typed_path(wanted[0].path))):
                found = self._find_below(bare)
        if columns:
            names = listed(repr(rows[0][0].header[at]) if rows[0][0].header[at] else at + 1 for at in columns)
            log.info(f"{self._source}: the photos' folders are those in column {names}.")
        return [
            place or os.path.normpath(self._folders[0] / typed_path(each.path))
            for each, place in zip(wanted, found, strict=True)
        ]

    def _find(self, folders: Sequence[Path], wanted: _ListedPhoto) -> str | None:
        """The absolute path of a row's photo in the first of `folders` that has it, or None."""
        files = next(filter(None, (self._files(folder, wanted.path) for folder in folders)), [])
        if len(files) > 1:
            names = " or ".join(Path(file).name for file in files)
            problem = f"{wanted.path.strip()} could be {names}. Give its name in full, with the extension."
            raise line_error(self._source, wanted.line, problem)
        return files[0] if files else None

    def _folder_columns(self, rows: Sequence[tuple[Row, str]]) -> tuple[int, ...]:
        """Find the zero, one or two columns that hold the photos' folders.

        The choice that finds the most files wins. Ties go to columns with names such as `folder`.
        """
        sample, first = _sample(rows), rows[0][0]
        others = [at for at in range(len(first.header)) if at != first.columns["path"]]
        others = [at for at in others if any(row.at(at).strip() for row, _ in sample)]
        are_bare = not any("/" in typed_path(row["path"]) for row, _ in sample)

        @functools.cache
        def merit(columns: tuple[int, ...]) -> tuple[int, bool, int]:
            paths = (_listed_photo(*each, columns).path for each in sample)
            files = {
                file for path in paths for folder in self._folders for file in self._files(folder, path)[:1]
            }
            are_named = all(is_folder_column(first.header[at]) for at in columns)
            return len(files), are_bare and are_named and bool(columns), -len(columns)

        # If several columns are named like folders, prefer the last, which is usually the innermost.
        best = max([(), *((at,) for at in reversed(others))], key=merit)
        if merit(best)[0] < len({tuple(row.cells) for row, _ in sample}):
            best = max([best, *itertools.permutations(others[:_MOST_COLUMNS], 2)], key=merit)
        return best

    def _find_moved(self, missing: Sequence[_ListedPhoto], found: Sequence[str | None]) -> dict[str, str]:
        """Find the photos of a list that was written for another location. Returns the file for each path.

        Leading folders are removed from a path until the remainder exists in one of our folders. A relative
        path is only cut just after the name of that folder. If one file fits several paths, it goes to the
        path that shares the most trailing components with it.
        """
        fits: dict[str, dict[str, int]] = defaultdict(dict)
        for wanted, folder in itertools.product(missing, self._folders):
            is_absolute = _ABSOLUTE.match(typed_path(wanted.path))
            for spelling in dict.fromkeys((typed_path(wanted.path), _path_in_url(wanted.path))):
                parts = spelling.split("/")
                cuts = (cut for cut in range(1, len(parts)) if is_absolute or parts[cut - 1] == folder.name)
                ends = (wanted._replace(path="/".join(parts[cut:])) for cut in cuts)
                if file := next(filter(None, (self._find([folder], end) for end in ends)), None):
                    common = os.path.commonprefix([parts[::-1], [*Path(file).parts[::-1]]])  # noqa: RUF071
                    fits[file][wanted.path] = len(common)
                    break
        moved: dict[str, str] = {}
        taken = set(found)
        for file in (file for file in fits if file not in taken):
            best, *rivals = sorted(fits[file], key=fits[file].__getitem__, reverse=True)
            if rivals and fits[file][rivals[0]] == fits[file][best]:
                raise NbnnError(
                    f"{self._source} has both {best} and {rivals[0]}, and either could be {file}. Give "
                    "--photos a folder whose subfolders are named as in the list."
                )
            moved.setdefault(best, file)
        if moved:
            path, file = next(iter(moved.items()))
            log.info(
                f"{self._source}: found {counted(len(moved), 'photo')} elsewhere, such as {path} at {file}."
            )
        return moved

    def _find_below(self, rows: Sequence[_ListedPhoto]) -> list[str | None]:
        """Like `_find`, but for paths relative to a subfolder up to two levels below the first folder.

        The photos may also be in a further subfolder that is named after their label.
        """
        folder = self._folders[0]
        children = _subfolders(folder)
        candidates = [folder, *children, *(inner for child in children for inner in _subfolders(child))]
        starts = self._best_starts(folder, candidates if len(candidates) <= _MOST_FOLDERS else [], rows)
        if starts:
            log.info(f"{self._source}: found its photos in {listed(starts)}.")
        return [self._find(_with_label_folders(starts, row.label), row) for row in rows]

    def _best_starts(self, folder: Path, candidates: list[Path], rows: Sequence[_ListedPhoto]) -> list[Path]:
        """Choose the candidate folders that the paths are relative to, or none if half the rows are not
        found.

        The photos may be spread over several folders. But `train` and `test` often reuse file names, so if
        two folders match the same row, the one named like the list wins, or else the one with more matches.
        """
        sample = _sample(rows)
        lines = {
            start: {
                row.line
                for row in sample
                if any(self._files(place, row.path) for place in _with_label_folders([start], row.label))
            }
            for start in candidates
        }

        def merit(start: Path) -> tuple[bool, int]:
            return bool(_part_words(self._source.stem) & _part_words(str(start.relative_to(folder)))), len(
                lines[start]
            )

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
        return chosen if 2 * len(found) > len({row.line for row in sample}) else []

    def _files(self, folder: Path, path: str) -> list[str]:
        """The file at exactly this path, or else the files that it may abbreviate or spell differently."""
        for spelling in dict.fromkeys((path, path.strip(), typed_path(path))):
            place = os.path.normpath(folder / spelling)
            if os.path.lexists(place) and not os.path.isdir(place):  # noqa: PTH112
                return [place]
            if files := self._other_spellings(place):
                return files
            stem, extension = posixpath.splitext(place)
            # nbnn adds ~ to the second of two names that normalise alike.
            if stem.endswith("~") and is_photo(place):
                name = stem.rstrip("~") + extension
                twins = [file for file in self._on_disk(name) if clean_name(file) == clean_name(name)]
                return sorted(twins, key=twin_order)[len(stem) - len(stem.rstrip("~")) :][:1]
        return []

    def _other_spellings(self, place: str) -> list[str]:
        files = [file for file in self._on_disk(place) if is_photo(file)]
        same = sorted((file for file in files if clean_name(file) == clean_name(place)), key=twin_order)
        return same[:1] or files

    def _on_disk(self, place: str) -> list[str]:
        """The existing paths that match `place`, allowing for differences in the spelling of any
        component."""
        parent, name = os.path.split(place)
        if not name:
            return [place]
        parents = [parent] if parent.isascii() and "%" not in parent else self._on_disk(parent) or [parent]
        return [entry for each in parents for entry in self._entries_in(each).get(_spelling(name), [])]


def twin_order(file: str) -> tuple[bool, str]:
    """A sort key for files whose names differ only in Unicode normalisation. The first keeps the name."""
    return clean_name(file) != file, file


def _listed_photo(row: Row, label: str, folder_columns: Sequence[int]) -> _ListedPhoto:
    """Join a row's folder columns to its `path`. If they already end in that name, they are the full path."""
    folder = "/".join(filter(None, (row.at(at).strip() for at in folder_columns)))
    if not folder:
        return _ListedPhoto(row.line, row.exact("path"), label)
    is_whole = typed_path(folder).endswith(f"/{row['path']}")
    return _ListedPhoto(row.line, folder if is_whole else f"{folder}/{row['path']}", label)


def _path_in_url(path: str) -> str:
    """Extract the original file path from a labelling tool's URL."""
    address = re.sub(r"\?d=", "/", typed_path(path)).partition("?")[0]
    return _UPLOAD_PREFIX.sub("", typed_path(unquote(address)))


def _sample(rows: Sequence[_Row]) -> list[_Row]:
    return [*rows[:: len(rows) // _SAMPLE_ROWS + 1], rows[-1]]


def _spelling(name: str) -> str:
    """A lookup key that ignores Unicode normalisation, escapes such as `%E9`, and the extension's case."""
    stem, extension = posixpath.splitext(clean_name(name))
    return stem + (extension.lower() if is_photo(name) else extension)


def _entries_by_spelling(folder: str) -> dict[str, list[str]]:
    """A folder's entries, keyed by `_spelling`. Photos are also keyed by their name without extension."""
    entries = defaultdict(list)
    with contextlib.suppress(OSError, ValueError):
        for entry in sorted(Path(folder).iterdir()):
            entries[_spelling(entry.name)].append(str(entry))
            if is_photo(entry.name):
                entries[clean_name(stem_of(entry.name))].append(str(entry))
    return entries


def _subfolders(folder: Path) -> list[Path]:
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        return sorted(Path(entry) for entry in entries if entry.name[0] != "." and entry.is_dir())
    return []


def _with_label_folders(starts: Sequence[Path], label: str) -> list[Path]:
    is_a_name = label.strip(".") and "/" not in label
    return [*starts, *(start / label for start in starts if is_a_name)]


def _part_words(name: str) -> set[str]:
    """Which of the words "train", "test" and "val" occur in a name."""
    return set(re.findall(r"train|test|val", name.lower()))
