"""A stage call whose output is named by what makes it, and the receipt that says it is finished."""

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
    stage: str
    label: str
    """The first case that needs it, for messages."""
    output: Path
    call: functools.partial[Any]
    """Takes `output`, and `jobs` if it is threaded. It can be pickled."""
    inputs: tuple["Task", ...] = ()
    threaded: bool = False
    code: str = field(default_factory=code_digest)
    """The digest of the code for which the output is named."""

    def __str__(self) -> str:
        return f"{self.stage} for {self.label}" if self.label else self.stage

    @property
    def receipt_path(self) -> Path:
        return self.output.with_suffix(".receipt")

    def receipt(self) -> dict[str, Any]:
        """The digest of the output's bytes and what making it cost. It outlives a deleted index."""
        with contextlib.suppress(OSError, ValueError):
            receipt = json.loads(self.receipt_path.read_bytes())
            if isinstance(receipt, dict) and {"digest", "cpu", "seconds", "cpu_seconds"} <= set(receipt):
                return receipt
        return {}

    def is_finished(self) -> bool:
        receipt = self.receipt()
        return bool(receipt) and receipt["digest"] == file_digest(self.output)

    def perform(self, jobs: int | None) -> None:
        wall, cpu = time.perf_counter(), time.process_time()
        try:
            self.call(output=self.output, **({"jobs": jobs} if self.threaded else {}))
        except NbnnError as error:
            raise NbnnError(f"The stage {self} failed. {error}") from error
        seconds, cpu_seconds = time.perf_counter() - wall, time.process_time() - cpu
        if code_digest() != self.code:  # A cluster's job, or a late import, has then run other code.
            raise NbnnError(f"nbnn's code changed while the stage {self} was due. Run the experiment again.")
        receipt = {
            "digest": file_digest(self.output),
            "cpu": _cpu_name(),
            "threads": thread_count(jobs) if self.threaded else 1,
            "seconds": round(seconds, 3),
            "cpu_seconds": round(cpu_seconds, 3),
        }
        overwrite_text(self.receipt_path, json.dumps(receipt) + "\n")


def upstream(targets: Iterable[Task], wanted: Callable[[Task], bool] = lambda task: True) -> list[Task]:
    """The wanted targets and what they need, each after its inputs. It looks past no unwanted task."""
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
    """What is left to do, in order. All that reads an index follows it, so that it can be deleted soon."""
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
    """Mark each index as needed by the tasks that read it, so that no other experiment deletes it."""
    for _, mark in _reader_marks(tasks):
        overwrite_text(mark, "")


def release_indexes(done: Iterable[Task]) -> None:
    """Take back these tasks' marks, and delete the indexes that have none left: they are large."""
    for index, mark in _reader_marks(done):
        mark.unlink(missing_ok=True)
        if not any(mark.parent.glob("*")):
            index.unlink(missing_ok=True)


def _reader_marks(tasks: Iterable[Task]) -> list[tuple[Path, Path]]:
    return [
        (source.output, source.output.with_suffix(".readers") / task.output.stem)
        for task in tasks
        for source in task.inputs
        if source.stage == "index"
    ]


def run_here(tasks: list[Task], jobs: int | None, keep: bool) -> None:
    for done, task in enumerate(tasks, 1):
        log.info(f"[{done}/{len(tasks)}] {task}")
        with locked(task.output):  # Another experiment in the same folder may be at the same stage.
            if not task.is_finished():
                task.perform(jobs)
        if not keep:
            release_indexes([task])


def _cpu_name() -> str:
    with contextlib.suppress(OSError):
        if match := re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return match[1]
    return platform.processor() or platform.machine()
