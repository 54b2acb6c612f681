"""Tasks: running stage calls locally, and knowing which are finished.

When a task has written its output, it writes a receipt beside it, with the output's digest and the time
taken. It counts as finished while the two match, so an interrupted experiment resumes where it stopped.
"""

import contextlib
import functools
import json
import platform
import re
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.experiments.code import code_digest
from nbnn_cli.runtime.atomic import locked, overwrite_text
from nbnn_cli.runtime.digests import file_digest
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import thread_count


@dataclass(frozen=True, eq=False)
class Task:
    """One stage call, with its output file and the tasks that it depends on."""

    stage: str
    label: str
    """The first case and seed that need it, for messages."""
    output: Path
    call: functools.partial[Any]
    """The stage's function with all arguments but `output` and, if `threaded`, `jobs`. It can be pickled."""
    inputs: tuple["Task", ...] = ()
    threaded: bool = False
    code: str = field(default_factory=code_digest)
    """The digest of the code from which the output's name was derived."""

    def __str__(self) -> str:
        return f"{self.stage} for {self.label}" if self.label else self.stage

    @property
    def receipt_path(self) -> Path:
        return self.output.with_suffix(".receipt")

    def receipt(self) -> dict[str, Any]:
        """The output's digest and the cost of making it, or {} if there is no valid receipt.

        An index is deleted after use, but its receipt is kept for the timings.
        """
        with contextlib.suppress(OSError, ValueError):
            receipt = json.loads(self.receipt_path.read_bytes())
            if isinstance(receipt, dict) and {"digest", "cpu", "seconds", "cpu_seconds"} <= set(receipt):
                return receipt
        return {}

    def is_finished(self) -> bool:
        receipt = self.receipt()
        return bool(receipt) and receipt["digest"] == file_digest(self.output)

    def perform(self, jobs: int | None) -> None:
        """Run the stage, and write the receipt."""
        wall, cpu = time.perf_counter(), time.process_time()
        try:
            self.call(output=self.output, **({"jobs": jobs} if self.threaded else {}))
        except NbnnError as error:
            raise NbnnError(f"The stage {self} failed. {error}") from error
        seconds, cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu
        if code_digest() != self.code:  # A SLURM job or a late import may then have run different code.
            raise NbnnError(f"nbnn's code changed before the stage {self} ended. Run the experiment again.")
        receipt = {
            "digest": file_digest(self.output),
            "cpu": _cpu_name(),
            "threads": thread_count(jobs) if self.threaded else 1,
            "seconds": round(seconds, 3),
            "cpu_seconds": round(cpu_seconds, 3),
        }
        overwrite_text(self.receipt_path, json.dumps(receipt) + "\n")


def upstream(targets: Iterable[Task], wanted: Callable[[Task], bool] = lambda task: True) -> list[Task]:
    """The targets and all that they depend on, each after its inputs.

    A task that is not `wanted` is left out, and its inputs are not visited through it.
    """
    seen: set[Task] = set()
    ordered = []

    def visit(task: Task) -> None:
        if task not in seen:
            seen.add(task)
            if wanted(task):
                for each in task.inputs:
                    visit(each)
                ordered.append(task)

    for target in targets:
        visit(target)
    return ordered


def pending(targets: Iterable[Task]) -> list[Task]:
    """The unfinished tasks that the targets need, in the order in which to run them.

    The tasks that read an index come right after it, so that it can be deleted early.
    """
    tasks = upstream(targets, lambda task: not task.is_finished())
    left, readers = set(tasks), defaultdict(list)
    for task in tasks:
        for source in task.inputs:
            if source.stage == "index":
                readers[source].append(task)
    built = [index for index in readers if index not in left]
    order = (each for task in [*built, *tasks] for each in (task, *readers.get(task, ())))
    return upstream(order, left.__contains__)


def reserve_indexes(tasks: Iterable[Task]) -> None:
    """Create a marker file for each task that reads an index, so that no other experiment deletes it."""
    for _, mark in _reader_marks(tasks):
        overwrite_text(mark, "")


def release_indexes(done: Iterable[Task]) -> None:
    """Remove these tasks' marker files, and delete the indexes that have none left, since they are large."""
    for index, mark in _reader_marks(done):
        mark.unlink(missing_ok=True)
        if not any(mark.parent.glob("*")):
            index.unlink(missing_ok=True)


def _reader_marks(tasks: Iterable[Task]) -> list[tuple[Path, Path]]:
    """An (index file, marker file) pair for each index that one of the tasks reads."""
    return [
        (source.output, source.output.with_suffix(".readers") / task.output.stem)
        for task in tasks
        for source in task.inputs
        if source.stage == "index"
    ]


def run_here(tasks: list[Task], jobs: int | None, keep: bool) -> None:
    """Run the tasks in order, in this process. With `keep`, indexes are not deleted after use."""
    for done, task in enumerate(tasks, 1):
        log.info(f"[{done}/{len(tasks)}] {task}")
        with locked(task.output):  # Another experiment with the same --out may be running this task.
            if not task.is_finished():
                task.perform(jobs)
        if not keep:
            release_indexes([task])


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return platform.processor() or platform.machine()
