"""Thread pools, the default number of threads, and batching of work."""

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
"""Thread-local state. In a worker thread of `threaded_map`, `_worker.pool` is its pool."""

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(jobs: int | None) -> int:
    """The number of threads to use: `jobs` if given, otherwise the CPUs that this process is allowed."""
    if jobs is not None:
        require(jobs >= 1, f"--jobs must be at least 1, not {jobs}.")
        return min(jobs, _MOST_THREADS)
    visible = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # CPU affinity alone is not enough: it shows every CPU under a container's quota, and on a SLURM cluster
    # with no TaskPlugin.
    granted = slurm_number("CPUS_PER_TASK") or slurm_number("CPUS_ON_NODE") or visible
    return math.ceil(min(visible, granted, cgroup_limits()[0]))


def threaded_map(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Generator[Result, None, None]:
    """Like `map`, but on a thread pool. Results are yielded in input order.

    Only about two items per thread are pending at a time, so memory does not grow with the input.
    """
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
    """A nested parallel `map`, for use inside a task of `threaded_map`. Elsewhere it runs serially.

    The items go to the enclosing pool, so that idle threads can help with one large photo. The calling thread
    works through them from the end while the pool starts from the front. It waits only for items that are
    already running, so the pool cannot deadlock.
    """
    if (pool := getattr(_worker, "pool", None)) is None:
        return list(map(work, items))
    futures = [pool.submit(work, item) for item in items]
    pairs = zip(reversed(items), reversed(futures), strict=True)
    return [work(item) if future.cancel() else future.result() for item, future in pairs][::-1]


def single_threaded_blas() -> threadpool_limits:
    """A context manager that limits BLAS to one thread, for code that runs its own threads.

    Floating-point sums then do not depend on the number of CPUs.
    """
    return threadpool_limits(1, "blas")


def slices(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    """Split `items` into consecutive batches of `size`. The last may be shorter."""
    return (items[start : start + size] for start in range(0, len(items), size))


def fair_slices(items: Sequence[Item], size: int, jobs: int | None) -> Iterator[Sequence[Item]]:
    """Split `items` into batches of at most `size` that shrink towards the end, to balance the threads."""
    start, threads = 0, thread_count(jobs)
    while start < len(items):
        share = min(size, math.ceil((len(items) - start) / (2 * threads - 1)))
        yield items[start : start + share]
        start += share
