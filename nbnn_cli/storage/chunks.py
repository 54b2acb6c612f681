"""Writing a long stage's file in chunks, so that running it again goes on where it stopped."""

import contextlib
import functools
import glob
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.version import VERSION
from nbnn_cli.runtime.atomic import move_into_place, scratch, short_name
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.storage.container import KEYS, Header, Reader, Writer, filling, publish_stored, writing
from nbnn_cli.storage.earlier import EarlierRows, Reuse

CHUNK_SECONDS = 20.0
_SAVES_PER_CHUNK = 5
"""Training is often over in a minute, so it saves its progress this many times as often."""
_KEY_LENGTH = 16

Row = TypeVar("Row")


@dataclass(frozen=True)
class Job(Generic[Row]):
    """A stage that makes one row per photo."""

    title: str
    header: Header
    rows: range
    """This shard's share of the photos."""
    batches: Callable[[Any], Generator[Sequence[Row], None, None]]
    """Does the work for some photos, in order. Their numbers are a range, unless there is `reuse`."""
    begin: Callable[[Writer], None]
    """Writes what all chunks have in common."""
    append: Callable[[Writer, Sequence[Row]], None]
    content: str = ""
    """A digest of whatever the rows depend on that the header does not cover."""
    reuse: Reuse[Row] | None = None
    """If given, the job also reuses rows from earlier runs on a different set of photos."""


class _ChunksGone(Exception):
    """The chunks were removed by a concurrent run of the same job, which finished first."""


def run_job(
    job: Job[Row], target: Path, home: Path | None = None, then: Callable[[Path], object] | None = None
) -> Path:
    """Write `target`. The chunks lie beside `home`, by default the target, and stay until `then` is done."""
    home = home or target
    folder, before = chunk_folder(job, home), _written_at(target)
    earlier = None
    if job.reuse:
        others = (chunk for other in _chunk_folders(home) if other != folder for chunk in other.glob("*.h5"))
        earlier = EarlierRows(job.reuse, job.header, others)
    while True:
        with contextlib.suppress(_ChunksGone):
            _complete(job, target, home, folder, earlier)
            break
        if _written_at(target) != before and _holds(target, job.header):
            break
    if then:
        then(target)
    taken_over = {file.parent for file in earlier.files} if earlier else set()
    remove_chunks([folder, *taken_over.intersection(_chunk_folders(home))], home)
    return target


def run_in_memory(job: Job[Row], home: Path, read: Callable[[Reader], list[Row]]) -> tuple[list[Row], Path]:
    """The job's rows, and the folder beside `home` in which a long job has saved them on the way.

    `read` gives a chunk's rows back. The caller removes the folder once its own result is safe.
    """
    folder = chunk_folder(job, home)
    chunks, _ = _finished_chunks(folder, job)
    rows: list[Row] = []
    with contextlib.suppress(NbnnError):  # A concurrent run of this job may have removed them.
        for chunk in chunks:
            with Reader(chunk) as reader:
                rows += read(reader)
    if rows:
        log.info(f"{job.title}: resuming after {len(rows):,} of {len(job.rows):,} photos.")
    saved, since = len(rows), time.monotonic()
    with single_threaded_blas(), progress(job.title, len(job.rows), done=saved) as bar:
        for batch in job.batches(job.rows[saved:]):
            rows += batch
            bar.update(len(batch))
            if time.monotonic() > since + CHUNK_SECONDS / _SAVES_PER_CHUNK:
                with scratch(home) as temporary, contextlib.suppress(_ChunksGone):
                    with filling(temporary, job.header) as writer:
                        job.begin(writer)
                        job.append(writer, rows[saved:])
                    _save_chunk(temporary, [folder / f"{saved}-{len(rows)}.h5"])
                saved, since = len(rows), time.monotonic()
    return rows, folder


def remove_chunks(folders: Sequence[Path], home: Path) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    if others := _chunk_folders(home):  # They stay, since such a job may be running, or waiting in a queue.
        log.info(f"Left by a run with other settings or inputs, and safe to delete: {listed(others, 3)}.")


def chunk_folder(job: Job[Row], home: Path) -> Path:
    """The folder beside `home` in which this job keeps its chunks."""
    content = list(job.reuse.keys.values()) if job.reuse else job.content
    key = digest_of([VERSION, job.header.job, job.header.shard, content])[:_KEY_LENGTH]
    return home.resolve().with_name(f"{short_name(home.resolve())}.{key}.chunks")


def _complete(
    job: Job[Row], target: Path, home: Path, folder: Path, earlier: EarlierRows[Row] | None
) -> None:
    chunks, start = _finished_chunks(folder, job)
    done = start - job.rows.start
    if chunks:
        log.info(f"Resuming after {done:,} of {len(job.rows):,} photos.")
    if earlier and (reused := sum(number >= start for number in earlier.places)):
        log.info(f"Reusing an earlier run's work on {reused:,} of {len(job.rows):,} photos.")
        job = replace(job, batches=functools.partial(earlier.batches, make=job.batches))
    with (
        single_threaded_blas(),
        progress(job.title, len(job.rows), done=done) as bar,
        contextlib.closing(job.batches(range(start, job.rows.stop))) as batches,
    ):
        while start < job.rows.stop or not chunks:
            with scratch(home) as temporary:
                stop = _fill_chunk(job, temporary, start, batches, bar.update)
                if range(start, stop) == job.rows:  # A short job needs no folder.
                    publish_stored(temporary, target, job.header.kind)
                    return
                chunks.append(folder / f"{start}-{stop}.h5")
                _save_chunk(temporary, chunks)
            start = stop
    _join(chunks, job.header, target)


def _fill_chunk(
    job: Job[Row], path: Path, row: int, batches: Iterator[Sequence[Row]], report: Callable[[int], object]
) -> int:
    """Write from `row` on until the time is up, and return the row after the last."""
    first, deadline = row, time.monotonic() + CHUNK_SECONDS
    with filling(path, job.header) as writer:
        job.begin(writer)
        job.append(writer, [])  # Even a shard with no photos has every dataset.
        for batch in batches:
            job.append(writer, batch)
            row += len(batch)
            report(len(batch))
            # After the last batch, the stage may still have something to check.
            if time.monotonic() > deadline and row < job.rows.stop:
                break
        if job.reuse:
            writer.append_strings(KEYS, (job.reuse.keys[number] for number in range(first, row)))
    return row


def _save_chunk(temporary: Path, chunks: Sequence[Path]) -> None:
    """Make `temporary` the last of the chunks."""
    # Not `exist_ok`, which fails if the folder is removed between its mkdir and its check.
    with contextlib.suppress(FileExistsError):
        chunks[-1].parent.mkdir()
    try:
        move_into_place(temporary, chunks[-1])
    except FileNotFoundError as error:
        raise _ChunksGone from error
    if not chunks[0].exists():
        raise _ChunksGone


def _finished_chunks(folder: Path, job: Job[Row]) -> tuple[list[Path], int]:
    """The intact chunks that follow each other from the first row, and the row after them."""
    ends: dict[int, list[int]] = defaultdict(list)
    with contextlib.suppress(OSError):
        for path in folder.iterdir():
            if span := re.fullmatch(r"(\d+)-(\d+)\.h5", path.name):
                ends[int(span[1])].append(int(span[2]))
    chunks: list[Path] = []
    start = job.rows.start
    while True:
        for stop in sorted(ends.pop(start, []), reverse=True):
            if _is_intact(chunk := folder / f"{start}-{stop}.h5", job.header, stop - start):
                chunks.append(chunk)
                start = stop
                break
        else:
            return chunks, start


def _is_intact(chunk: Path, header: Header, photos: int) -> bool:
    with contextlib.suppress(NbnnError), Reader(chunk) as reader:
        reader.verify()
        return reader.header.job == header.job and reader.shape("photos/path") == (photos,)
    return False


def _join(chunks: Sequence[Path], header: Header, target: Path) -> None:
    try:
        with writing(target, header) as writer:
            for chunk in chunks:
                with Reader(chunk) as reader:
                    writer.extend(reader)
    except NbnnError as error:
        if all(chunk.exists() for chunk in chunks):
            raise
        raise _ChunksGone from error


def _written_at(target: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = target.stat()
        return status.st_ino, status.st_mtime_ns
    return None


def _holds(target: Path, header: Header) -> bool:
    with contextlib.suppress(NbnnError), Reader(target) as reader:
        return (reader.header.job, reader.header.shard) == (header.job, header.shard)
    return False


def _chunk_folders(home: Path) -> list[Path]:
    """The chunk folders of every job that writes to `home`."""
    place = home.resolve()
    return sorted(place.parent.glob(f"{glob.escape(short_name(place))}.{'[0-9a-f]' * _KEY_LENGTH}.chunks"))
