"""What the sections share: photos, descriptors, threads and the clock."""

import contextlib
import functools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar
from unittest import mock

import numpy as np
from threadpoolctl import threadpool_info

from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.runtime.threads import single_threaded_blas, slices, threaded_map
from nbnn_cli.search import native
from nbnn_cli.search.vectors import Neighbours, Searcher, Vectors

CALTECH_5 = ("BACKGROUND_Google", "Faces", "Motorbikes", "airplanes", "car_side")
_QUERY_PHOTOS = 20
_PHOTOS_AT_ONCE = 5
_SETTINGS = {
    "dinov2, bytes": ExtractSettings(("dinov2",), deep_patches=256),
    "dinov2, float16": ExtractSettings(("dinov2",), deep_precision="float32"),
}

Value = TypeVar("Value")


@dataclass(frozen=True)
class Workbench:
    data: Path
    out: Path
    threads: int
    tiny: bool

    def size(self, full: int) -> int:
        return math.ceil(full / 25) if self.tiny else full

    def photos(self, label: str) -> list[Path]:
        return sorted((self.data / "caltech101" / label).glob("*.jpg"))

    def mixed_photos(self) -> list[Path]:
        """Caltech-5, one class after another in turn."""
        return [photo for five in zip(*map(self.photos, CALTECH_5), strict=False) for photo in five]

    def references(self, count: int, descriptor: str = "sift") -> Vectors:
        return _described(tuple(self.mixed_photos()[_QUERY_PHOTOS:]), count, descriptor, self.threads)

    def queries(self, count: int, descriptor: str = "sift") -> Vectors:
        """From other photos than the references."""
        photos = tuple(self.mixed_photos()[:_QUERY_PHOTOS])
        return _described(photos, count, descriptor, self.threads).ungrouped()

    def timed(self, work: Callable[[], Value], repeats: int = 3) -> tuple[float, Value]:
        """The least seconds of several runs. On one thread they are CPU seconds, which vary less."""
        clock = time.process_time if self.threads == 1 else time.perf_counter
        times = []
        for _ in range(repeats):
            start = clock()
            value = work()
            times.append(clock() - start)
        return min(times), value

    def nearest(self, searcher: Searcher, queries: Vectors, effort: int = 0) -> Neighbours:
        """As the stages search: each thread takes a batch."""
        size = math.ceil(len(queries) / self.threads)
        batches = [queries[start : start + size] for start in range(0, len(queries), size)]
        found = threaded_map(lambda batch: searcher.nearest(batch, 1, effort), batches, self.threads)
        return Neighbours(*map(np.concatenate, zip(*found, strict=True)))

    def setup(self) -> str:
        """The threads, and which of their paths our kernel and BLAS take on this CPU."""
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        kernels = {
            pool.get("architecture", "unknown") for pool in threadpool_info() if pool["user_api"] == "blas"
        }
        return f"{threads}, path {native.active_path()}, BLAS kernels {'/'.join(sorted(kernels))}"


def kernel_paths() -> list[str]:
    """The search kernel's paths that this CPU can run, or BLAS if there are none."""
    return native.available_paths()[:-1] or [native.BLAS]


@contextlib.contextmanager
def on_path(path: str) -> Iterator[None]:
    """Run nbnn's searches as the stages do, on the named path."""
    with mock.patch.dict(os.environ, NBNN_KERNEL=path), single_threaded_blas():
        yield


@functools.cache
def _described(photos: Sequence[Path], count: int, descriptor: str, threads: int) -> Vectors:
    """Up to `count` descriptors in random order. Repeats and zeros break HNSW, and are left out."""
    extractor = Extractor(_SETTINGS.get(descriptor) or ExtractSettings((descriptor,)))
    kind = extractor.kinds[0]
    dtype = kind.dtype.replace("float16", "int16")

    def describe(some: Sequence[Path]) -> list[bytes]:
        described = extractor.describe([read_picture(photo, extractor.max_side) for photo in some])
        stored = np.concatenate([each[kind.name].vectors for each in described])
        values = (stored.astype(np.float32) * kind.unit).astype(dtype) if dtype == "int16" else stored
        return [row.tobytes() for row in values[values.any(axis=1)]]

    distinct: dict[bytes, None] = {}
    with single_threaded_blas():
        for rows in threaded_map(describe, slices(photos, _PHOTOS_AT_ONCE), threads):
            distinct |= dict.fromkeys(rows)
            if len(distinct) >= count:
                break
    values = np.frombuffer(b"".join(distinct), dtype)
    values = np.random.default_rng(0).permutation(values.reshape(-1, kind.dimensions))[:count]
    return Vectors(values, np.zeros(len(values), np.int32))
