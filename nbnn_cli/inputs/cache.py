"""The cache of descriptors: a folder with one small file per photo and recipe.

An entry is named after the digest of the photo's content, and starts with a checksum. One that is missing,
half written or damaged is simply made again. So any number of processes can share the folder with no lock,
also over NFS, and any part of it can be deleted at any time.
"""

import contextlib
import hashlib
import io
import itertools
import json
import os
import time
import zlib
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL

from nbnn_cli.core.descriptors import NETWORK_ORIGIN, DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError, UnusableNetwork
from nbnn_cli.core.network_weights import Architecture, NetworkWeights
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.core.version import VERSION
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.pictures import SMALLEST_DRAFT, PhotoSource, read_picture
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.runtime.digests import DIGEST_LENGTH, digest_of, file_digest
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import slices, threaded_map

if TYPE_CHECKING:
    from nbnn_cli.network.loading import Network

ENTRIES = "nbnn-descriptors"
"""The subfolder of the entries. It has a folder per recipe."""
FILE_DIGESTS = "nbnn-file-digests"
"""The subfolder that remembers the digests of large files, by their path, size and times."""
NETWORKS = "nbnn-networks"

_LARGE_FILE_BYTES = 1 << 17
"""Only the digests of larger files are cached. Hashing a smaller one is as fast as a look-up."""
_SETTLED_SECONDS = 5.0
"""A newer file's digest is not cached: it could change within one tick of FAT's two-second clock."""
_FILES_PER_TASK = 64
_FACTS = ("status", "width", "height", "digest", "grey", "retoned", "taken")
"""The fields of `Photo`, other than its sketch, that follow from its content alone."""


class _Store:
    """A checksummed key-value store in a folder. Write failures give one warning, and no error."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.trouble = ""
        """The warning that was given if an entry could not be written."""

    def _read(self, subfolder: str, key: str) -> bytes:
        """What was written under the key, or b"" if it is missing or damaged."""
        with contextlib.suppress(OSError), open(self._path(subfolder, key), "rb", 0) as file:  # noqa: PTH123
            checksum, content = file.read(4), file.read()
            if checksum == _checksum(subfolder, key, content):
                return content
        return b""

    def _write(self, subfolder: str, key: str, content: bytes) -> None:
        path = Path(self._path(subfolder, key))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # In a shared folder, another user may own a damaged entry.
            path.write_bytes(_checksum(subfolder, key, content) + content)
        except OSError as error:
            with contextlib.suppress(OSError):
                path.unlink()
            if not self.trouble:
                self.trouble = (
                    f"Cannot write to the cache {self.folder}: {error.strerror or error}. The results are "
                    "the same, but some photos will be described again at the next start."
                )
                log.warning(self.trouble)

    def _path(self, subfolder: str, key: str) -> str:
        """An entry's path as a string, since making a Path takes as long as reading the file."""
        return f"{self.folder}/{subfolder}/{key[:2]}/{key[2:]}"


class NetworkCache(_Store):
    """Caches published networks in int8. Checking and converting one takes as long as 3,000 cache reads."""

    def network(self, model: str) -> "Network":
        from nbnn_cli.network.devices import named_device
        from nbnn_cli.network.hub import PINNED
        from nbnn_cli.network.loading import held_network, load_network

        # Only a pinned name always means the same weights.
        if model not in PINNED or Path(model).exists() or named_device(None):
            return load_network(model)
        key = digest_of([model, VERSION])
        if content := self._read(NETWORKS, key):
            head, _, arrays = content.partition(b"\n")
            architecture, origin = json.loads(head)
            weights = NetworkWeights(Architecture(**architecture), dict(np.load(io.BytesIO(arrays))))
            with contextlib.suppress(UnusableNetwork):  # Another kind of CPU may have made it.
                return held_network(weights, origin)
        network, stream = load_network(model), io.BytesIO()
        if network.weights and network.precision == "int8":
            arrays_by_name: dict[str, Any] = network.weights.arrays
            np.savez(stream, **arrays_by_name)
            head = json.dumps([asdict(network.weights.architecture), network.origin]).encode()
            self._write(NETWORKS, key, head + b"\n" + stream.getvalue())
        return network


class DescriptorCache(_Store):
    """The descriptors of one extractor, by the content of their photo. Thread-safe."""

    def __init__(self, folder: Path, extractor: Extractor) -> None:
        super().__init__(folder)
        self._extractor = extractor
        # An entry with a training photo's augmented views also serves where they are not wanted.
        recipe = recipe_digest(extractor.augmented(False))
        self._entries = f"{ENTRIES}/{digest_of([recipe, _FACTS, VERSION, PIL.__version__])}"

    def key(self, source: PhotoSource) -> str:
        """The digest of a photo's content, or "" if its file cannot be read."""
        if isinstance(source, Path):
            return self._file_digest(source)
        if isinstance(source, bytes):
            return hashlib.sha256(source).hexdigest()[:DIGEST_LENGTH]
        picture = read_picture(source, self._extractor.max_side, self._extractor.decoder)
        return digest_of([repr(value) for name, value in vars(picture).items() if name != "pixels"])

    def get(self, key: str) -> TrainingPhoto | None:
        if not (content := self._read(self._entries, key)):
            return None
        end = content.index(b"\n")
        facts, counts, sketch_length = json.loads(content[:end])
        start, described = end + 1, {}
        for kind, count in zip(self._extractor.kinds, counts, strict=True):
            places = np.frombuffer(content, "<f4", count * 3, start)
            vectors = np.frombuffer(content, kind.dtype, count * kind.dimensions, start + places.nbytes)
            start += places.nbytes + vectors.nbytes
            described[kind.name] = Patches.at(
                vectors.reshape(count, kind.dimensions).copy(),
                places[count:].reshape(count, 2),
                places[:count],
            )
            if kind.is_summary and not self._extractor.is_augmented:
                described[kind.name] = described[kind.name][:1]
            elif kind.is_summary and count == 1:
                return None
        middle = start + sketch_length
        return TrainingPhoto(Photo("", sketch=content[start:middle], **facts), described, content[middle:])

    def put(self, key: str, entry: TrainingPhoto) -> None:
        """Keep what follows from the photo's content. Its name, label and annotations are left out."""
        photo, tables = entry.photo, [entry.described[kind.name] for kind in self._extractor.kinds]
        parts = [json.dumps([facts_of(photo), list(map(len, tables)), len(photo.sketch)]).encode(), b"\n"]
        for patches in tables:
            parts += [column.tobytes() for column in (patches.scale, patches.xy, patches.vectors)]
        self._write(self._entries, key, b"".join([*parts, photo.sketch, entry.thumbnail]))

    def _file_digest(self, file: Path) -> str:
        """A file's digest, cached for large files, since hashing one takes far longer than a cache read."""
        try:
            if (status := file.stat()).st_size < _LARGE_FILE_BYTES:
                return self.key(file.read_bytes())
        except (OSError, ValueError):
            return ""
        if max(status.st_mtime, status.st_ctime) > time.time() - _SETTLED_SECONDS:
            return file_digest(file)
        stamp = digest_of(
            [str(file.absolute()), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        )
        if not (digest := self._read(FILE_DIGESTS, stamp).decode()) and (digest := file_digest(file)):
            self._write(FILE_DIGESTS, stamp, digest.encode())
        return digest


def recipe_digest(extractor: Extractor) -> str:
    """A digest of the descriptor settings, and of the size at which large JPEGs are decoded."""
    kinds = [_without_network_location(kind) for kind in extractor.kinds]
    return digest_of([kinds, max(extractor.max_side, SMALLEST_DRAFT)])


def content_keys(
    album: Album, numbers: Sequence[int], cache: DescriptorCache | None, jobs: int | None
) -> dict[int, str]:
    """The digests of some photos' files, by their numbers. That of an unreadable file is ""."""

    def keys(some: Sequence[int]) -> list[str]:
        files = [album.photos[number].location(album.folder) for number in some]
        return list(map(cache.key if cache else file_digest, files))

    found = itertools.chain.from_iterable(threaded_map(keys, slices(numbers, _FILES_PER_TASK), jobs))
    return dict(zip(numbers, found, strict=True))


def facts_of(photo: Photo) -> dict[str, Any]:
    """What describing has found out about a photo, other than its sketch."""
    return {name: getattr(photo, name) for name in _FACTS}


def cache_folder(given: AnyPath | None) -> Path | None:
    """The folder that `--cache` names, or else NBNN_CACHE. None if there is to be no cache."""
    name = given or os.environ.get("NBNN_CACHE")
    return Path(name).expanduser() if name else None


def open_cache(given: AnyPath | None, extractor: Extractor) -> DescriptorCache | None:
    folder = cache_folder(given)
    return DescriptorCache(folder, extractor) if folder else None


def cache_size(folder: Path) -> dict[str, int]:
    """How many recipes and entries a cache has, and the bytes of its files."""
    if not (folder / ENTRIES).is_dir():
        raise NbnnError(f"{folder} holds no cache. Give a folder that --cache has filled, or a .h5 file.")
    entries, size = list(folder.glob(f"{ENTRIES}/*/*/*")), 0
    for file in (*entries, *folder.glob(f"{FILE_DIGESTS}/*/*"), *folder.glob(f"{NETWORKS}/*/*")):
        with contextlib.suppress(OSError):  # Another process may be replacing it.
            size += file.stat().st_size
    return {"recipes": len({entry.parts[-3] for entry in entries}), "entries": len(entries), "bytes": size}


def _without_network_location(kind: DescriptorKind) -> dict[str, object]:
    """The kind, with only the digest of its network's weights to say which network that is."""
    ignored = set(NETWORK_ORIGIN) - {"weights"}
    return kind.as_json() | {"recipe": {key: kind.recipe[key] for key in kind.recipe.keys() - ignored}}


def _checksum(subfolder: str, key: str, content: bytes) -> bytes:
    """A CRC-32 of the entry's name and content, so that a misplaced entry is detected too."""
    return zlib.crc32(content, zlib.crc32(f"{subfolder}/{key}".encode())).to_bytes(4)
