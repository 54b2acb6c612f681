"""Work shared among threads."""

import math
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

from nbnn_cli.core.settings import require
from nbnn_cli.runtime.allowance import cgroup_limits, slurm_number

_MOST_THREADS = 512

_worker = threading.local()
"""On a thread of `threaded_map`, its `pool`."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(jobs: int | None) -> int:
    """`jobs`, or the CPUs that this process may use, which in a SLURM job or a container are not all."""
    if jobs is not None:
        require(jobs >= 1, f"--jobs must be at least 1, not {jobs}.")
        return min(jobs, _MOST_THREADS)
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # The affinity shows every CPU under a container's quota, and on a cluster with no TaskPlugin.
    granted = slurm_number("CPUS_PER_TASK") or slurm_number("CPUS_ON_NODE") or visible
    return math.ceil(min(visible, granted, cgroup_limits()[0]))


def threaded_map(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Generator[Result, None, None]:
    """`map` on threads, in order. It runs only a little ahead, so memory does not grow with the input."""
    threads = thread_count(jobs)
    pool: ThreadPoolExecutor = ThreadPoolExecutor(threads, initializer=lambda: setattr(_worker, "pool", pool))
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def shared_map(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`map` within the work of `threaded_map`, whose idle threads help. So one large photo uses them all.

    The caller takes the items from the end, and the others from the start. It never waits for one that has
    not begun, so the threads cannot all be waiting.
    """
    if (pool := getattr(_worker, "pool", None)) is None:
        return list(map(work, items))
    futures = [pool.submit(work, item) for item in items]
    pairs = zip(reversed(items), reversed(futures), strict=True)
    return [work(item) if future.cancel() else future.result() for item, future in pairs][::-1]


def single_threaded_blas() -> threadpool_limits:
    """For a `with` block whose own threads share the work. Sums then do not depend on the CPU count."""
    return threadpool_limits(1, "blas")


def slices(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """Consecutive runs of `size` items, the last one shorter."""
    return (items[start : start + size] for start in range(0, len(items), size))


def fair_slices(items: Sequence[Item], size: int, jobs: int | None) -> Iterator[Sequence[Item]]:
    """Runs of at most `size` items, which get shorter toward the end, so that all threads end together."""
    start, threads = 0, thread_count(jobs)
    while start < len(items):
        share = min(size, math.ceil((len(items) - start) / (2 * threads - 1)))
        yield items[start : start + share]
        start += share
