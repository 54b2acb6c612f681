"""Writing a long stage's file in chunks, so that running it again goes on where it stopped."""

import contextlib
import re
import shutil
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from nbnn_cli.core.digests import digest_of
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.outputs import publish, scratch, short_name
from nbnn_cli.core.running import log, progress, single_threaded_blas
from nbnn_cli.storage.container import Header, Reader, Writer, filling, writing

CHUNK_SECONDS = 20.0

Row = TypeVar("Row")


@dataclass(frozen=True)
class Job(Generic[Row]):
    """A stage that makes one row per photo."""

    title: str
    header: Header
    rows: range
    """This shard's share of the photos."""
    batches: Callable[[range], Generator[Sequence[Row], None, None]]
    """Does the work for some photos, in order."""
    begin: Callable[[Writer], None]
    """Writes what all chunks have in common."""
    append: Callable[[Writer, Sequence[Row]], None]
    content: str = ""
    """A digest of whatever the rows depend on that the header does not cover."""


def run_job(
    job: Job[Row], target: Path, home: Path | None = None, then: Callable[[Path], object] | None = None
) -> Path:
    """Write `target`. The chunks lie beside `home`, by default the target, and stay until `then` is done."""
    home = home or target
    key = digest_of([job.header.job, job.header.shard, job.content])[:16]
    folder = home.resolve().with_name(f"{short_name(home)}.{key}.chunks")
    chunks, start = _finished_chunks(folder, job.rows)
    done = start - job.rows.start
    if chunks:
        log.info(f"Resuming after {done:,} of {len(job.rows):,} photos.")
    with (
        single_threaded_blas(),
        progress(job.title, len(job.rows), done=done) as bar,
        contextlib.closing(job.batches(range(start, job.rows.stop))) as batches,
    ):
        while start < job.rows.stop or not chunks:
            with scratch(home) as temporary:
                stop = start + _fill_chunk(job, temporary, batches, bar.update)
                if range(start, stop) == job.rows:  # A short job needs no folder.
                    publish(temporary, target)
                    break
                folder.mkdir(exist_ok=True)
                chunks.append(folder / f"{start}-{stop}.h5")
                publish(temporary, chunks[-1])
            start = stop
    if chunks:
        _join(chunks, job.header, target)
    if then:
        then(target)
    shutil.rmtree(folder, ignore_errors=True)
    return target


def _fill_chunk(
    job: Job[Row], path: Path, batches: Iterator[Sequence[Row]], report: Callable[[int], object]
) -> int:
    deadline, count = time.monotonic() + CHUNK_SECONDS, 0
    with filling(path, job.header) as writer:
        job.begin(writer)
        job.append(writer, [])  # Even a shard with no photos has every dataset.
        for batch in batches:
            job.append(writer, batch)
            count += len(batch)
            report(len(batch))
            if time.monotonic() > deadline:
                break
    return count


def _finished_chunks(folder: Path, rows: range) -> tuple[list[Path], int]:
    """The sound chunks that follow each other from the first row, and the row after them."""
    chunks: list[Path] = []
    start = rows.start
    while True:
        sound = (path for path in sorted(folder.glob(f"{start}-*.h5")) if _is_sound(path))
        chunk = next(sound, None)
        if chunk is None:
            return chunks, start
        chunks.append(chunk)
        start = int(chunk.stem.split("-")[1])


def _is_sound(chunk: Path) -> bool:
    try:
        with Reader(chunk) as reader:
            reader.verify()
    except NbnnError:
        return False
    return re.fullmatch(r"\d+-\d+", chunk.stem) is not None


def _join(chunks: Sequence[Path], header: Header, target: Path) -> None:
    try:
        with writing(target, header) as writer:
            for chunk in chunks:
                with Reader(chunk) as reader:
                    writer.extend(reader)
    except NbnnError:
        # The same job, run twice at once, shares the folder. The first to finish removes it.
        if all(chunk.exists() for chunk in chunks) or not _holds(target, header):
            raise


def _holds(target: Path, header: Header) -> bool:
    with contextlib.suppress(NbnnError), Reader(target) as reader:
        return (reader.header.job, reader.header.shard) == (header.job, header.shard)
    return False
