"""What all our HDF5 files share: the header, checksummed datasets and a digest of the content.

Every byte that is read is under a checksum, so damage becomes an error and never a crash. That takes the
HDF5 1.10 layout for the metadata, Fletcher-32 for the data, and strings of fixed length, since HDF5 keeps
those of variable length in a heap that it does not check.
"""

import contextlib
import functools
import hashlib
import io
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from nbnn_cli.core.errors import NbnnError, damaged
from nbnn_cli.core.settings import WHOLE, Shard
from nbnn_cli.core.version import VERSION
from nbnn_cli.runtime.atomic import is_scratch, scratch
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.file_kinds import HDF5, FileKind, format_of
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import publish
from nbnn_cli.storage.zero_chunks import note_written, zero_parts

FORMAT_VERSION = 3
KEYS = "keys"
"""The dataset by which a later run recognises each photo's file: see earlier.py."""

_CHUNK_BYTES = 1 << 17
_CHUNK_ROWS = 1024
_LEAST_CHUNK_BYTES = 1 << 13
_BLOCK_BYTES = 1 << 20

_ABOUT_FILES = ("photos/file", KEYS)
"""The digest leaves these datasets out, so that it depends on the photos and not on how they are stored."""

_WRITING_FLAG = 11
"""The byte of an HDF5 file that says whether a program has it open for writing."""

_MADE_BY = {
    "features": "extract",
    "index": "index",
    "distances": "distances",
    "weights": "learn",
    "predictions": "classify",
    "detections": "detect",
    "model": "train",
    "bayes": "bayes fit",
}


@dataclass(frozen=True)
class Header:
    """What a file is and what made it."""

    kind: str
    settings: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    """The digest of each input, by its role."""
    folder: str = ""
    """Where the photos were. No digest covers it."""
    shard: Shard = WHOLE
    format_version: int = FORMAT_VERSION
    earlier: dict[str, Any] = field(default_factory=dict)
    """The settings of the commands that made its inputs, by command. No digest covers them."""

    @property
    def history(self) -> dict[str, Any]:
        """The settings of every command that led to this file, its own included."""
        # A model stores the settings of these two steps inside its own.
        steps = {step: self.settings[step] for step in ("index", "learn") if step in self.settings}
        own = {key: value for key, value in self.settings.items() if key not in steps}
        return self.earlier | steps | {_MADE_BY[self.kind]: own}

    @property
    def job(self) -> str:
        """The digest that all shards of one job share."""
        return digest_of([self.kind, self.settings, self.inputs])


class _Foreign(NbnnError):
    """An HDF5 file of another program."""


class _Sink(io.FileIO):
    """A file that defers write errors to `check`. HDF5 cannot close a file after one, and crashes at exit."""

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        with self._deferring():
            while len(rest) and self.failure is None:
                rest = rest[super().write(rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        with self._deferring():
            super().truncate(size)
        return size or 0

    @contextlib.contextmanager
    def _deferring(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = error

    def check(self) -> None:
        if self.failure:
            raise self.failure


class Writer:
    """Fills one file.

    A dataset is either `put` whole, or grows by `append`. Those that grow are the ones that differ between
    the shards of a job, which is all that `extend` needs to know to join any kind of file.
    """

    def __init__(self, file: h5py.File, sink: _Sink) -> None:
        self._file = file
        self._sink = sink
        self._hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        self._growing: dict[str, h5py.Dataset] = {}
        self._growing_strings: dict[str, list[NDArray[np.bytes_]]] = defaultdict(list)
        self._last_offsets: dict[str, int] = {}
        self._zero_chunks: dict[str, set[int]] = defaultdict(set)

    def put(self, name: str, values: ArrayLike) -> None:
        array = np.ascontiguousarray(values)
        self._create(name, array, grows=False)
        self._hashes[name].update(array.tobytes())

    def put_strings(self, name: str, texts: Iterable[str]) -> None:
        self.put(name, _encoded(texts))

    def put_json(self, group: str, name: str, value: object) -> None:
        """Store a small structure as an attribute of a group."""
        text = json.dumps(value, sort_keys=True)
        self._file.require_group(group).attrs[name] = np.bytes_(text)
        self._hashes[f"{group}@{name}"].update(text.encode())

    def put_document(self, name: str, value: object) -> None:
        """Store a structure of any size as a dataset: the bytes of its JSON."""
        self.put(name, np.frombuffer(json.dumps(value).encode(), np.uint8))

    def append(self, name: str, rows: ArrayLike) -> None:
        array = np.ascontiguousarray(rows)
        if name not in self._growing:
            self._growing[name] = self._create(name, array, grows=True)
        elif len(array):
            dataset = self._growing[name]
            start = len(dataset)
            dataset.resize(start + len(array), axis=0)
            dataset[start:] = array
            note_written(self._zero_chunks[name], np.asarray(array, dataset.dtype), start, dataset.chunks[0])
        self._hashes[name].update(array.tobytes())
        self._sink.check()

    def append_strings(self, name: str, texts: Iterable[str]) -> None:
        """Strings are written at the end, when the longest is known."""
        self._growing_strings[name].append(_encoded(texts))

    def append_table(self, group: str, lengths: ArrayLike, columns: Mapping[str, ArrayLike]) -> None:
        """Append the rows of some photos. Those of photo i are `offsets[i]:offsets[i + 1]`."""
        if group not in self._last_offsets:
            self.append(f"{group}/offsets", np.zeros(1, np.int64))
        ends = self._last_offsets.setdefault(group, 0) + np.cumsum(lengths, dtype=np.int64)
        self.append(f"{group}/offsets", ends)
        self._last_offsets[group] += int(np.sum(lengths))
        for name, rows in columns.items():
            self.append(f"{group}/{name}", rows)

    def extend(self, source: "Reader", group: str = "", into: str | None = None) -> None:
        """Copy a group of `source`, in bounded memory: append what grows, and add what is not here yet."""
        for name, attributes, grows in source.walk(group):
            target = name if into is None else into + name.removeprefix(group)
            for key, value in attributes.items():
                if f"{target}@{key}" not in self._hashes:
                    self.put_json(target, key, value)
            if grows:
                self._append_from(source, name, target)
            elif grows is not None and target not in self._hashes:
                self.put(target, source.array(name))

    def _append_from(self, source: "Reader", name: str, target: str) -> None:
        if source.dtype(name).kind == "S":
            self.append_strings(target, source.strings(name))
        elif name.endswith("/offsets"):
            self.append_table(target.removesuffix("/offsets"), np.diff(source.array(name)), {})
        else:
            for rows in source.blocks(name):
                self.append(target, rows)

    def _create(self, name: str, array: NDArray[Any], grows: bool) -> h5py.Dataset:
        if array.dtype.kind == "S":
            array = array.view(h5py.string_dtype("utf-8", array.itemsize))
        row = array.shape[1:]
        if 0 in row or not (grows or len(array)):  # HDF5 cannot chunk it, and there is nothing to check.
            return self._file.create_dataset(name, data=array)
        row_bytes = array.itemsize * int(np.prod(row))
        fitting = max(1, _CHUNK_BYTES // row_bytes)
        # A chunk takes its full size on disk, so a fixed dataset is cut into equal ones.
        rows = (
            min(fitting, max(_CHUNK_ROWS, _LEAST_CHUNK_BYTES // row_bytes))
            if grows
            else -(-len(array) // -(-len(array) // fitting))
        )
        dataset = self._file.create_dataset(
            name, data=array, chunks=(rows, *row), maxshape=(None, *row) if grows else None, fletcher32=True
        )
        note_written(self._zero_chunks[name], array, 0, rows)
        self._sink.check()
        return dataset

    def _finish(self, header: Header) -> None:
        for name, parts in self._growing_strings.items():
            self.append(name, np.concatenate(parts))
        attributes = {
            "format": "nbnn",
            "kind": header.kind,
            "software": f"nbnn {VERSION}",
            "settings": json.dumps(header.settings, sort_keys=True),
            "inputs": json.dumps(header.inputs, sort_keys=True),
            "earlier": json.dumps(header.earlier, sort_keys=True),
            "folder": header.folder,
            "shard": str(header.shard),
            "zero_chunks": json.dumps(
                {name: sorted(chunks) for name, chunks in sorted(self._zero_chunks.items()) if chunks}
            ),
            "digest": _content_digest(header, self._hashes),
        }
        self._file.attrs["format_version"] = header.format_version
        for name, text in attributes.items():
            encoded = _encoded([text])
            self._file.attrs.create(name, encoded[0], dtype=h5py.string_dtype("utf-8", encoded.itemsize))


@contextlib.contextmanager
def writing(path: Path, header: Header) -> Iterator[Writer]:
    """Write a file, which appears at `path` only when the block has succeeded."""
    # A temporary file gets no second one, whose random name no later run could find and clean up.
    with contextlib.nullcontext(path) if is_scratch(path) else scratch(path) as temporary:
        with filling(temporary, header) as writer:
            yield writer
        if temporary != path:
            publish_stored(temporary, path, header.kind)


def publish_stored(temporary: Path, path: Path, kind: str) -> None:
    publish(temporary, path, reason_to_keep(path, kind))
    Record(path.parent).stamp(path)


@contextlib.contextmanager
def filling(temporary: Path, header: Header) -> Iterator[Writer]:
    """Write a file in place. A full disk raises OSError."""
    with _Sink(temporary, "w+") as sink:
        try:
            with h5py.File(sink, "w", libver=("v110", "v110"), rdcc_nbytes=4 * _CHUNK_BYTES) as file:
                writer = Writer(file, sink)
                yield writer
                writer._finish(header)
        finally:
            sink.check()


class Reader:
    """An open file of one of the given kinds, or of any kind if none is given."""

    def __init__(self, path: Path, *kinds: str) -> None:
        self.path = path
        self._datasets: dict[str, h5py.Dataset] = {}
        self._is_verified = False
        self._file = open_hdf5(path)
        try:
            self._read_header(kinds)
        except NbnnError:
            self.close()
            raise

    def _read_header(self, kinds: Sequence[str]) -> None:
        with self._guarded():
            root = self._file.attrs
            if "format" not in root or _decoded(root["format"]) != "nbnn":
                raise _Foreign(f"{self.path} was not written by nbnn. For hloc's files, use `nbnn import`.")
            version = int(root["format_version"])
            if version > FORMAT_VERSION:
                raise NbnnError(
                    f"{self.path} has format version {version}, and this nbnn reads up to "
                    f"{FORMAT_VERSION}. Upgrade nbnn."
                )
            text = {name: _decoded(value) for name, value in root.items()}
            self.software, self.stated_digest = text["software"], text["digest"]
            listed = json.loads(text.get("zero_chunks", "{}"))  # Format version 1 lists none.
            self._zero_chunks = {name: set(chunks) for name, chunks in listed.items()}
            self.header = Header(
                text["kind"],
                json.loads(text["settings"]),
                json.loads(text["inputs"]),
                text["folder"],
                Shard(*map(int, text["shard"].split("/"))),
                version,
                json.loads(text.get("earlier", "{}")),
            )
        if kinds and self.header.kind not in kinds:
            raise NbnnError(
                f"{self.path} is of the kind '{self.header.kind}', where {' or '.join(map(repr, kinds))} "
                f"is needed. Give a file from `nbnn {_MADE_BY[kinds[0]]}`."
            )

    def __enter__(self) -> "Reader":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._file.close()

    def require_whole(self) -> None:
        if self.header.shard != WHOLE:
            raise NbnnError(
                f"{self.path} is only shard {self.header.shard}. Join the shards with `nbnn merge`."
            )

    def has(self, name: str) -> bool:
        with self._guarded():
            return name in self._file

    def shape(self, name: str) -> tuple[int, ...]:
        with self._guarded():
            return self._file[name].shape

    def dtype(self, name: str) -> np.dtype[Any]:
        with self._guarded():
            return self._file[name].dtype

    def array(self, name: str, rows: slice | None = None) -> NDArray[Any]:
        with self._guarded():
            if rows is None:
                return self._read(name, self._file[name], slice(None))
            if name not in self._datasets:  # Kept open, since its chunk cache serves the next rows too.
                self._datasets[name] = self._file[name]
            return self._read(name, self._datasets[name], rows)

    def blocks(self, name: str) -> Iterator[NDArray[Any]]:
        """A dataset, some rows at a time. An empty one gives one block, which has its shape and type."""
        with self._guarded():
            dataset = self._file[name]
            for rows in _block_slices(dataset):
                yield self._read(name, dataset, rows)

    def _read(self, name: str, dataset: h5py.Dataset, rows: slice) -> NDArray[Any]:
        """Read consecutive rows. An all-zero chunk that the file does not list triggers a full `verify`."""
        values = dataset[rows]
        if dataset.chunks and not self._is_verified:
            size = dataset.chunks[0]
            for chunk in zero_parts(values, rows.indices(len(dataset))[0], size):
                whole = slice(chunk * size, (chunk + 1) * size)
                if chunk not in self._zero_chunks.get(name, ()) and zero_parts(dataset[whole], 0, size):
                    self.verify()
                    break
        return values

    def strings(self, name: str, rows: slice | None = None) -> list[str]:
        return [_decoded(value) for value in self.array(name, rows).tolist()]

    def json(self, group: str, name: str) -> Any:
        with self._guarded():
            return json.loads(self._file[group].attrs[name])

    def document(self, name: str) -> Any:
        return json.loads(self.array(name).tobytes())

    def walk(self, group: str = "") -> list[tuple[str, dict[str, Any], bool | None]]:
        """Each object in a group, itself included: name, JSON attributes, and whether a dataset grows."""
        with self._guarded():
            names = [group] if group else []
            self._file[group or "/"].visit(lambda name: names.append(f"{group}/{name}".lstrip("/")))
            found = []
            for name in names:
                item = self._file[name]
                grows = item.maxshape[0] is None if isinstance(item, h5py.Dataset) else None
                found.append((name, {key: json.loads(value) for key, value in item.attrs.items()}, grows))
            return found

    @functools.cached_property
    def digest(self) -> str:
        """The digest of the content. It equals `stated_digest` unless the file has been edited."""
        return self.stated_digest if Record(self.path.parent).is_stamped(self.path) else self._true_digest

    @functools.cached_property
    def _true_digest(self) -> str:
        hashes: dict[str, Any] = defaultdict(hashlib.sha256)
        for name, attributes, grows in self.walk():
            for key, value in attributes.items():
                hashes[f"{name}@{key}"].update(json.dumps(value).encode())
            with self._guarded():
                for rows in () if grows is None else _block_slices(dataset := self._file[name]):
                    hashes[name].update(dataset[rows].tobytes())
        return _content_digest(self.header, hashes)

    def verify(self) -> None:
        """Check every checksum, and the digest too: a chunk that is all zeros has a valid checksum."""
        if self._true_digest != self.stated_digest:
            raise self.damaged()
        self._is_verified = True

    def damaged(self) -> NbnnError:
        return damaged(self.path)

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
            raise self.damaged() from error


def stored_kind(kind: str) -> FileKind:
    """A kind of our files, for `check_outputs`. A file too damaged to tell its kind may be of any."""
    name = _kind_name(kind)
    return FileKind(name, (name, HDF5), identify=_identify)


def _kind_name(kind: str) -> str:
    return f"nbnn's {'predictions' if kind == 'detections' else kind} file"  # `predict -o` writes either.


def _identify(file: Path) -> str:
    try:
        with Reader(file) as reader:
            return _kind_name(reader.header.kind)
    except _Foreign:
        return "another program's HDF5 file"
    except NbnnError:
        return format_of(file)


def reason_to_keep(file: Path, kind: str) -> str | None:
    """Why an output of this kind may not replace `file`. Our files hold a digest, which shows an edit."""
    try:
        with Reader(file) as reader:
            if reader.digest != reader.stated_digest:
                raise reader.damaged()
            return None if _kind_name(reader.header.kind) == _kind_name(kind) else "is of another kind"
    except NbnnError:
        return "was edited or damaged"


def open_hdf5(path: Path) -> h5py.File:
    """Open any HDF5 file to read. Files never change in place, so it takes no lock, which NFS may refuse."""
    try:
        with path.open("rb") as stream:
            start = stream.read(_WRITING_FLAG + 1)
    except OSError as error:
        if isinstance(error, IsADirectoryError):
            raise NbnnError(
                f"Cannot read {path}: it is a folder, where a file such as a model is expected. "
                "Check the order of the arguments."
            ) from error
        raise NbnnError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    try:
        # With the default driver, HDF5 refuses a file that the caller's own code has open with a lock.
        # But on Windows, the stdio driver cannot open a path that is not ASCII.
        driver = None if sys.platform == "win32" else "stdio"
        return h5py.File(path, "r", driver=driver, locking=False, rdcc_nbytes=4 * _CHUNK_BYTES)
    except (OSError, RuntimeError, KeyError, ValueError) as error:
        if h5py.is_hdf5(path) and start[_WRITING_FLAG:] in (b"\1", b"\5"):
            raise NbnnError(
                f"{path} is open for writing in another program. Close it there. If that one crashed, "
                "`h5clear -s` frees the file."
            ) from error
        if h5py.is_hdf5(path):
            raise damaged(path) from error
        raise NbnnError(f"{path} is not an HDF5 file. Give a .h5 file that nbnn wrote.") from error


def settings_of(*settings: Any) -> dict[str, Any]:
    """Settings dataclasses as one JSON object for a header."""
    return json.loads(json.dumps({key: value for each in settings for key, value in asdict(each).items()}))


def _block_slices(dataset: h5py.Dataset) -> list[slice]:
    step = max(1, _BLOCK_BYTES // max(1, dataset.dtype.itemsize * int(np.prod(dataset.shape[1:]))))
    return [slice(start, start + step) for start in range(0, max(len(dataset), 1), step)]


def _content_digest(header: Header, hashes: Mapping[str, Any]) -> str:
    content = {name: state.hexdigest() for name, state in hashes.items() if name not in _ABOUT_FILES}
    return digest_of([header.kind, header.settings, content])


def _encoded(texts: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([text.encode("utf-8", "surrogateescape") for text in texts], dtype=np.bytes_)


def _decoded(value: object) -> str:
    return value.decode("utf-8", "surrogateescape") if isinstance(value, bytes) else str(value)
