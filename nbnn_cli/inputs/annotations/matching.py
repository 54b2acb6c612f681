"""Which photo an annotation belongs to."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Album, Photo, class_names, clean_name
from nbnn_cli.inputs.annotations.shapes import Annotation
from nbnn_cli.inputs.folders import is_photo, stem_of
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True, slots=True)
class Candidate:
    """An annotation in search of its photo."""

    file: Path
    names: tuple[str, ...]
    """The relative paths that its photo may have, with or without the extension. The likeliest is first."""
    precision: int
    """Between two formats for one photo, the higher wins."""
    read: Callable[[Photo], Annotation | None]


def match(candidates: Sequence[Candidate], album: Album) -> dict[str, Candidate]:
    """Each annotated photo's annotation, by the photo's path."""
    finder = _Finder(album)
    claims: dict[str, list[tuple[tuple[int, int], Candidate]]] = defaultdict(list)
    ambiguous = []
    for candidate in candidates:
        depth, photos = finder.owners(candidate)
        # RAW+JPEG pairs and the like differ only in the extension, and show the same thing.
        if len({stem_of(photo.path) for photo in photos}) > 1:
            ambiguous.append((candidate, photos))
            continue
        for photo in photos:
            claims[photo.path].append(((depth, candidate.precision), candidate))
    if ambiguous:
        candidate, photos = ambiguous[0]
        log.warning(
            f"Ignored {counted(len(ambiguous), 'annotation')} whose name fits several photos: "
            f"{candidate.names[0]} in {candidate.file} fits {listed((photo.path for photo in photos), 3)}. "
            "Give the annotations the same subfolders as the photos."
        )
    return {path: _best(path, rivals) for path, rivals in claims.items()}


def _best(path: str, rivals: list[tuple[tuple[int, int], Candidate]]) -> Candidate:
    top = max(rank for rank, _ in rivals)
    best = [candidate for rank, candidate in rivals if rank == top]
    if len(best) > 1:
        raise NbnnError(
            f"{path} has several annotations: in {listed((candidate.file for candidate in best), 3)}. "
            "Give --annotations a folder or file that holds only one."
        )
    return best[0]


class _Finder:
    """Finds photos by the end of their path, the longer the better."""

    def __init__(self, album: Album) -> None:
        self._folder = album.folder
        self._classes = set(class_names(album.photos))
        self._stems_in = functools.cache(_photo_stems)
        self._by_name: dict[str, list[Photo]] = defaultdict(list)
        self._by_ending: dict[str, list[Photo]] = defaultdict(list)
        for photo in album.photos:
            for name in {photo.path, stem_of(photo.path)}:
                self._by_name[name].append(photo)
            place = self._place(photo)
            for ending in {*_endings(place), *_endings(stem_of(place))}:
                self._by_ending[ending].append(photo)

    def owners(self, candidate: Candidate) -> tuple[int, list[Photo]]:
        """The photos that fit best, and how many parts of their path agree."""
        for name in map(clean_name, candidate.names):
            for ending in _endings(name):
                if photos := self._by_name.get(ending) or self._by_ending.get(ending):
                    folder = posixpath.basename(name.removesuffix(ending).rstrip("/"))
                    own = [
                        photo for photo in photos if not self._is_foreign(candidate, folder, ending, photo)
                    ]
                    return ending.count("/") + 1, own
        return 0, []

    def _place(self, photo: Photo) -> str:
        return clean_name(f"{self._folder.name}/{photo.file or photo.path}")

    def _is_foreign(self, candidate: Candidate, folder: str, ending: str, photo: Photo) -> bool:
        """Whether the first folder that does not agree is another class, perhaps one that was left out."""
        if not folder or folder == photo.label or folder in self._place(photo).split("/"):
            return False
        if folder in self._classes:
            return True
        stem = stem_of(ending) if is_photo(ending) else ending
        for base in (self._folder, self._folder.parent):
            rival = base / folder / stem
            is_itself = is_photo(candidate.file.name) and rival.parent == candidate.file.parent.resolve()
            if rival.name in self._stems_in(rival.parent) and not is_itself:
                return True
        return False


def _endings(path: str) -> list[str]:
    """a/b/c, b/c and c."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _photo_stems(folder: Path) -> set[str]:
    try:
        return {clean_name(stem_of(name)) for name in os.listdir(folder) if is_photo(name)}  # noqa: PTH208
    except (OSError, ValueError):
        return set()
