"""Descriptors that `nbnn label` keeps between starts: a folder of small features files, with thumbnails."""

import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.storage.container import FORMAT_VERSION, Header, Reader, writing
from nbnn_cli.storage.features import FeaturesFile, append_features, put_kinds
from nbnn_cli.storage.thumbnails import append_thumbnails, read_thumbnails

_OPEN_FILES = 32


class DescriptorCache:
    """Photos by a key of the caller's. Whatever is damaged counts as absent. Several threads may use one."""

    def __init__(self, folder: Path, kinds: Sequence[DescriptorKind]) -> None:
        self._kinds = kinds
        self._folder = folder / digest_of([FORMAT_VERSION, [asdict(kind) for kind in kinds]])
        self._places: dict[str, tuple[Path, int]] = {}
        self._unsaved: dict[str, TrainingPhoto] = {}
        self._opened = functools.lru_cache(_OPEN_FILES)(_opened)

    def scan(self) -> None:
        """Find what earlier runs have kept."""
        for path in sorted(self._folder.glob("*.h5"), key=lambda path: path.stat().st_mtime_ns):
            with contextlib.suppress(NbnnError), Reader(path, "features") as reader:
                self._places |= {key: (path, row) for row, key in enumerate(reader.strings("keys"))}

    def get(self, key: str) -> TrainingPhoto | None:
        with contextlib.suppress(KeyError, NbnnError):
            path, row = self._places[key]
            source, thumbnails = self._opened(path)
            described = {kind.name: source.patches(row, kind.name) for kind in self._kinds}
            return TrainingPhoto(source.photos[row], described, thumbnails[row])
        return self._unsaved.get(key)

    def thumbnail(self, key: str) -> bytes | None:
        with contextlib.suppress(KeyError, NbnnError):
            path, row = self._places[key]
            return self._opened(path)[1][row]
        return None

    def put(self, photos: Mapping[str, TrainingPhoto]) -> None:
        """If they cannot be written, this raises NbnnError, and they are kept in memory."""
        path = self._folder / f"{digest_of(list(photos))}.h5"
        try:
            with writing(path, Header("features")) as writer:
                put_kinds(writer, self._kinds)
                append_features(writer, self._kinds, [each[:2] for each in photos.values()])
                append_thumbnails(writer, [each.thumbnail for each in photos.values()])
                writer.put_strings("keys", photos)
        except NbnnError:
            self._unsaved |= photos
            raise
        self._places |= {key: (path, row) for row, key in enumerate(photos)}


def _opened(path: Path) -> tuple[FeaturesFile, Sequence[bytes]]:
    """The file closes with the last reference to it, so that no thread loses it while reading."""
    reader = Reader(path, "features")
    return FeaturesFile(reader), read_thumbnails(reader)
