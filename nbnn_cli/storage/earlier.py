"""Reusing the rows of earlier runs, so that a job does only the photos that are new or changed.

A job gives each photo a key, which covers everything about the photo that its row depends on, and stores the
keys with the rows. A later job that differs only in its photos looks its own keys up.
"""

import contextlib
import functools
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import UNREADABLE
from nbnn_cli.core.version import VERSION
from nbnn_cli.runtime.threads import slices
from nbnn_cli.storage.container import KEYS, Header, Reader

_READ_AT_ONCE = 64
_NEW_AT_ONCE = 8
_ABOUT_PHOTOS = ("photos", "annotations")
"""The inputs of a header that change with the photos. The keys stand in for them."""

Row = TypeVar("Row")
Source = TypeVar("Source")
ReadRows = Callable[[slice, Sequence[int]], Sequence[Row]]
"""Reads consecutive rows of an earlier file, as the rows of the photos with the given numbers."""


@dataclass(frozen=True)
class Reuse(Generic[Row]):
    """How a job takes over rows that an earlier one has made."""

    keys: Mapping[int, str]
    """By the photo's number."""
    reading: Callable[[Reader], ReadRows[Row]]
    finished: Sequence[Path] = ()
    """Files to take rows from, besides the chunks of interrupted runs. The caller knows that they fit."""


class EarlierRows(Generic[Row]):
    """The rows that a job can reuse from earlier files. Damaged or edited files are ignored."""

    def __init__(self, reuse: Reuse[Row], header: Header, chunks: Iterable[Path]) -> None:
        self._reuse = reuse
        self.files: dict[Path, str] = {}
        """The digest of each file that holds any of the job's photos. They have been verified."""
        wanted = set(reuse.keys.values()) - {""}
        places: dict[str, tuple[Path, int]] = {}
        for file in (*reuse.finished, *chunks):
            with contextlib.suppress(NbnnError), Reader(file, header.kind) as reader:
                fits = file in reuse.finished or _apart_from_photos(reader.header) == _apart_from_photos(
                    header
                )
                if fits and (rows := {key: row for key, row in _rows_by_key(reader) if key in wanted}):
                    reader.verify()
                    places |= {key: (file, row) for key, row in rows.items()}
                    self.files[file] = reader.digest
        self.places = {number: places[key] for number, key in reuse.keys.items() if key in places}
        """The file and row of each photo that needs no work, by the photo's number."""

    def batches(
        self, numbers: Sequence[int], make: Callable[[Sequence[int]], Generator[Sequence[Row], None, None]]
    ) -> Generator[Sequence[Row], None, None]:
        """The rows of some photos, in order. `make` does the work for those that no file has."""
        opened = functools.lru_cache(2)(self._opened)  # A file closes with the last reference to it.
        with contextlib.closing(make([each for each in numbers if each not in self.places])) as made:
            new = itertools.chain.from_iterable(made)
            for is_held, group in itertools.groupby(numbers, self.places.__contains__):
                if not is_held:
                    for some in slices(list(group), _NEW_AT_ONCE):
                        yield list(itertools.islice(new, len(some)))
                    continue
                for file, rows, some in consecutive({each: self.places[each] for each in group}):
                    try:
                        yield opened(file)(rows, some)
                    except NbnnError:  # Another run has removed or replaced the file.
                        yield from make(some)

    def _opened(self, file: Path) -> ReadRows[Row]:
        reader = Reader(file)
        if reader.digest != self.files[file]:
            raise reader.damaged()
        return self._reuse.reading(reader)


def consecutive(places: Mapping[int, tuple[Source, int]]) -> Iterator[tuple[Source, slice, Sequence[int]]]:
    """Batches of consecutive numbers whose rows are adjacent in one source: the source, rows and numbers."""
    for (source, shift), run in itertools.groupby(
        places, lambda each: (places[each][0], places[each][1] - each)
    ):
        for some in slices(list(run), _READ_AT_ONCE):
            yield source, slice(some[0] + shift, some[-1] + shift + 1), some


def stored_keys(reader: Reader) -> list[str]:
    """A key for each photo. They are empty if the file has none, or another release made it."""
    if reader.has(KEYS) and reader.software == f"nbnn {VERSION}":
        return reader.strings(KEYS)
    return [""] * reader.shape("photos/path")[0]


def _rows_by_key(reader: Reader) -> Iterator[tuple[str, int]]:
    """Each photo's key and row. Unreadable photos are left out, so that they are retried and reported."""
    rows = enumerate(zip(stored_keys(reader), reader.strings("photos/status"), strict=True))
    return ((key, row) for row, (key, status) in rows if status != UNREADABLE)


def _apart_from_photos(header: Header) -> list[object]:
    inputs = {role: digest for role, digest in header.inputs.items() if role not in _ABOUT_PHOTOS}
    return [header.settings, header.shard, inputs]
