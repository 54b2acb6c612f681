"""Matching annotations to photos, by the longest common ending of their paths."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import Album, Photo, class_names, clean_name
from nbnn_cli.inputs.annotations.catalogue import Catalogue, Entry
from nbnn_cli.inputs.annotations.names import (
    MASK_ENDING,
    export_stems,
    folded,
    undecorated,
    without_role_folders,
)
from nbnn_cli.inputs.folders import is_photo, stem_of, without_extension
from nbnn_cli.runtime.progress import log

_MOST_PARTS = 8
"""Only this many trailing components of a path are compared."""

Fit = tuple[bool, int, int]
"""The quality of a match, higher being better: whether the name is exact, the number of trailing path
components that agree, and the number of leading ones."""


@dataclass
class Matches:
    by_photo: dict[str, list[tuple[Fit, Entry]]] = field(default_factory=lambda: defaultdict(list))
    """The annotations that match each photo, by the photo's path."""
    unmatched: list[Entry] = field(default_factory=list)


def match(catalogue: Catalogue, album: Album) -> Matches:
    """Match annotations by their file names or, if that finds nothing, by the photo names inside them."""
    finder = _Finder(album, catalogue.other_photos)
    matches = _match(catalogue.entries, finder, lambda entry: entry.name)
    if matches.by_photo:
        return matches
    by_content = _match(catalogue.entries, finder, lambda entry: entry.stated_name)
    return by_content if by_content.by_photo else matches


def _match(entries: Sequence[Entry], finder: "_Finder", name_of: Callable[[Entry], str]) -> Matches:
    matches, ambiguous = Matches(), []
    for entry in entries:
        fit, photos = finder.owners(entry, clean_name(name_of(entry)))
        if not photos:
            matches.unmatched.append(entry)
        photos = [photo for photo in photos if photo.path]
        # Photos that differ only in their extension show the same scene, and may share an annotation.
        if len({stem_of(photo.file or photo.path) for photo in photos}) > 1:
            ambiguous.append((entry, photos))
            matches.unmatched.append(entry)
            continue
        for photo in photos:
            matches.by_photo[photo.path].append((fit, entry))
    if ambiguous:
        entry, photos = ambiguous[0]
        log.warning(
            f"Ignored {counted(len(ambiguous), 'annotation')} whose name fits several photos: "
            f"{entry.name} in {entry.file} fits {listed((photo.path for photo in photos), 3)}. "
            "Give the annotations the same subfolders as the photos."
        )
    return matches


class _Finder:
    """An index of photos by every ending of their path, in exact and in normalised spellings."""

    def __init__(self, album: Album, other_photos: Iterable[Path]) -> None:
        """`other_photos` are outside the album.

        They are indexed with an empty path, so that their annotations are not given to album photos of the
        same name.
        """
        self._folder = album.folder
        self._classes = set(class_names(album.photos))
        self._stems_in = functools.cache(_photo_stems)
        self._exact: dict[str, list[Photo]] = defaultdict(list)
        self._folded: dict[str, list[Photo]] = defaultdict(list)
        self._undecorated: dict[str, list[Photo]] = defaultdict(list)
        self._exported = {
            name: photo
            for photo, stem in zip(album.photos, export_stems(album.photos), strict=True)
            if stem != stem_of(photo.path) or stem.endswith("~") or "\\" in stem
            for name in (stem, photo.path)
        }
        """Photos that only their exact name in nbnn's own exports tells apart, such as `a.jpg` and
        `a.JPG`."""
        for photo in [*album.photos, *(Photo("", file=str(file)) for file in other_photos)]:
            place = without_role_folders(self._place(photo))
            for ending in {*_endings(place), *_endings(stem_of(place))}:
                self._exact[ending].append(photo)
            for ending in _endings(folded(stem_of(place))):
                self._folded[ending].append(photo)
            if (plain := undecorated(place)) != stem_of(place):
                for ending in _endings(folded(plain)):
                    self._undecorated[ending].append(photo)

    def owners(self, entry: Entry, name: str) -> tuple[Fit, list[Photo]]:
        """Return the best-matching photos for an annotation that names `name`, and the quality of the match.

        Spellings are tried from exact to loose. Affixes that tools add are removed from only one side at a
        time, so two names with different affixes never match.
        """
        as_written = entry.stated_name if "\\" in entry.stated_name else name
        if photo := self._exported.get(as_written):
            return (True, _MOST_PARTS, 0), [photo]
        place = without_role_folders(posixpath.normpath(posixpath.join(clean_name(entry.home), name)))
        bare = without_extension(place)
        attempts = [
            (self._exact, place),
            (self._exact, MASK_ENDING.sub("", place) if entry.is_mask else bare),
            (self._folded, folded(bare)),
            (self._folded, folded(undecorated(place, entry.is_mask))),
            (self._undecorated, folded(bare)),
        ]
        for photos_by_ending, spelling in attempts if name else ():
            for ending in _endings(spelling):
                if photos := photos_by_ending.get(ending):
                    depth = ending.count("/") + 1
                    own = [photo for photo in photos if not self._is_foreign(entry, name, depth, photo)]
                    nearness, own = self._nearest(entry, name, own)
                    return (photos_by_ending is self._exact, depth, nearness), own
        return (False, 0, 0), []

    def _nearest(self, entry: Entry, name: str, photos: list[Photo]) -> tuple[int, list[Photo]]:
        """Narrow `photos` to exact name matches, if any, and then to those closest in the folder tree.

        Also returns the number of leading path components that they share with the annotation.
        """
        named = [photo for photo in photos if name in (photo.path, stem_of(photo.path))] or photos
        home = posixpath.normpath(posixpath.join(clean_name(entry.home), name)).split("/")[:-1]
        shared = [len(os.path.commonprefix([home, self._place(photo).split("/")])) for photo in named]  # noqa: RUF071
        most = max(shared, default=0)
        return most, [photo for photo, parts in zip(named, shared, strict=True) if parts == most]

    def _place(self, photo: Photo) -> str:
        return clean_name(photo.location(self._folder).as_posix())

    def _is_foreign(self, entry: Entry, name: str, depth: int, photo: Photo) -> bool:
        """Whether the annotation is for a photo of the same name in another class, perhaps an excluded one.

        This looks at the first folder, from the end, in which the two paths differ.
        """
        parts = without_role_folders(name).split("/")
        folder = parts[-depth - 1] if depth < len(parts) else ""
        if folder in ("", "..", photo.label) or folder in self._place(photo).split("/"):
            return False
        if folder in self._classes:
            return True
        stem = without_extension("/".join(parts[-depth:]))
        for base in (self._folder, self._folder.parent):
            rival = base / folder / (MASK_ENDING.sub("", stem) if entry.is_mask else stem)
            is_itself = entry.is_mask and rival.parent == entry.file.parent.resolve()
            if rival.name in self._stems_in(rival.parent) and not is_itself:
                return True
        return False


def _endings(path: str) -> list[str]:
    """The endings of a path, longest first: `a/b/c`, `b/c` and `c`."""
    parts = path.split("/")[-_MOST_PARTS:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _photo_stems(folder: Path) -> set[str]:
    try:
        return {clean_name(stem_of(name)) for name in os.listdir(folder) if is_photo(name)}  # noqa: PTH208
    except (OSError, ValueError):
        return set()
