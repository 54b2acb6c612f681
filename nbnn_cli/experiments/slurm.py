"""Tasks as SLURM job arrays, through submitit, of which this is the only importer.

A job's state comes from `squeue` and from its output's receipt. submitit would ask `sacct`, which a cluster
without accounting lacks.
"""

import contextlib
import functools
import logging
import math
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError, counted, missing_extra
from nbnn_cli.core.settings import Shard
from nbnn_cli.experiments.settings import STAGES, Resources
from nbnn_cli.experiments.tasks import Task, delete_indexes, upstream
from nbnn_cli.runtime.atomic import overwrite_text, write_error
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import slices
from nbnn_cli.stages.merge import merge

try:
    import submitit
except ImportError as error:
    raise missing_extra("--executor slurm", "slurm") from error

_LARGEST_ARRAY = 1000
"""SLURM's default MaxArraySize is 1001."""
_REQUEUES = 10
"""After running out of time. Pre-emptions are not counted."""
_OTHER_MEMORY = {"mem-per-cpu", "mem-per-gpu"}
"""sbatch refuses --mem beside these."""
_POLL_SECONDS = (0.5, 15.0)
_GRACE_SECONDS = 60.0
"""How long a shared file system may take to show what a job wrote, and how long squeue may be down."""

_PYTHON = shlex.join(["sh", "-c", 'trap "" TERM; exec "$0" "$@"', sys.executable])
"""A pre-empted job gets SIGTERM when its grace time starts, and is not requeued if it exits then. submitit
ignores that signal too, but only after the imports. The SIGKILL that follows loses no finished chunk."""


@dataclass(frozen=True)
class _Job:
    id: str
    name: str
    log: Path


@dataclass(frozen=True)
class _Work:
    """What a job runs. With a `checkpoint`, submitit also requeues it when it runs out of time."""

    task: Task
    cpus: int

    def __call__(self) -> None:
        log.addHandler(logging.StreamHandler())
        log.setLevel(logging.INFO)
        if not self.task.is_finished():
            try:
                self.task.perform(self.cpus)
            except NbnnError as error:
                raise SystemExit(f"Error: {error}") from None

    def checkpoint(self) -> Any:
        return submitit.helpers.DelayedSubmission(self)  # The stage finds its finished chunks itself.


def run_on_slurm(tasks: Sequence[Task], resources: Mapping[str, Resources], logs: Path, keep: bool) -> None:
    """Submit every task whose inputs are done, an array per stage, and wait. Then go on to the next ones."""
    if tasks and (lacking := [name for name in ("sbatch", "squeue", "srun") if not shutil.which(name)]):
        raise NbnnError(f"There is no {lacking[0]} here. Run this on a login node, or drop --executor slurm.")
    if re.search(r"[\r\n]", str(logs)):  # It would end its line of the job's script.
        raise NbnnError(f"SLURM cannot write to {str(logs)!r}, which has a line break. Give another --out.")
    left = list(tasks)
    while left:
        unfinished = set(left)
        ready = [task for task in left if unfinished.isdisjoint(task.inputs)]
        whole = [task for task in ready if resources[task.stage].shards == 1]
        merges = [_in_shards(task, resources[task.stage].shards) for task in ready if task not in whole]
        shards = [shard for task in merges for shard in task.inputs]
        _run_together([*whole, *shards], resources, logs)
        _run_together(merges, resources, logs)
        for shard in shards:
            shard.output.unlink(missing_ok=True)
            shard.receipt_path.unlink(missing_ok=True)
        unfinished.difference_update(ready)
        left = [task for task in left if task in unfinished]
        if not keep:
            delete_indexes(upstream(ready), left)


def _in_shards(task: Task, count: int) -> Task:
    """The merge that makes the same output, whose inputs are the shards."""
    if task.stage == "index" and task.call.keywords["settings"].local:
        count = 1  # All classes share one set.
    shards = tuple(
        replace(
            task,
            label=f"{task.label}, shard {number}/{count}",
            output=task.output.with_stem(f"{task.output.stem}-{number}-of-{count}"),
            call=functools.partial(task.call, shard=Shard(number, count)),
        )
        for number in range(count)
    )
    joining = functools.partial(merge, [shard.output for shard in shards])
    return replace(task, call=joining, inputs=shards, threaded=False)


def _run_together(tasks: Sequence[Task], resources: Mapping[str, Resources], logs: Path) -> None:
    """Jobs outlive the command that submitted them, so those still queued are waited for, not repeated."""
    queued = _queue() if tasks else set()
    jobs = {task: job for task in tasks if (job := _earlier_job(task)) and (job.id, job.name) in queued}
    if jobs:
        log.info(f"Waiting for {counted(len(jobs), 'job')} submitted earlier.")
    for stage in STAGES:
        fresh = [
            task for task in tasks if task.stage == stage and task not in jobs and not task.is_finished()
        ]
        for some in slices(fresh, _LARGEST_ARRAY):
            jobs |= _submit(some, resources[stage], logs)
    _wait(jobs)


def _submit(tasks: Sequence[Task], resources: Resources, logs: Path) -> dict[Task, _Job]:
    name, cpus = f"nbnn-{tasks[0].stage}", resources.cpus if tasks[0].threaded else 1
    asked = {"requeue": not resources.options.get("no-requeue")} | resources.options
    options = {option: value for option, value in asked.items() if value is not False}
    executor = submitit.SlurmExecutor(logs, max_num_timeout=_REQUEUES, python=_PYTHON)
    executor.update_parameters(
        job_name=name,
        time=resources.minutes,
        cpus_per_task=cpus,
        mem=None if options.keys() & _OTHER_MEMORY else f"{math.ceil(resources.memory_gb * 1024)}M",
        gpus_per_node=resources.gpus or None,
        array_parallelism=resources.at_once,
        partition=resources.partition,
        account=resources.account,
        qos=resources.qos,
        constraint=resources.constraint,
        signal_delay_s=min(90, resources.minutes * 10),
        stderr_to_stdout=True,
        wckey=None,  # A cluster that enforces wckeys refuses submitit's own.
        additional_parameters=options,
        srun_args=["--cpus-per-task", str(cpus)],  # Since SLURM 22.05, srun does not inherit it.
    )
    try:
        submitted = executor.submit_array([_Work(replace(task, inputs=()), cpus) for task in tasks])
    except submitit.core.utils.FailedJobError as error:
        raise NbnnError(
            f"SLURM refused {name}: {' '.join(str(error).split())} Check the config's [slurm] table."
        ) from None
    except OSError as error:
        raise write_error(logs, error) from error
    jobs = {
        task: _Job(job.job_id, name, job.paths.stdout) for task, job in zip(tasks, submitted, strict=True)
    }
    for task, job in jobs.items():
        overwrite_text(task.output.with_suffix(".job"), f"{job.id}\n{job.name}\n{job.log}")
    log.info(f"Submitted {name} as {submitted[0].job_id.split('_')[0]}: {counted(len(jobs), 'job')}.")
    return jobs


def _earlier_job(task: Task) -> _Job | None:
    with contextlib.suppress(OSError, ValueError):
        number, name, path = task.output.with_suffix(".job").read_text("utf-8").split("\n", 2)
        return _Job(number, name, Path(path))
    return None


def _wait(jobs: Mapping[Task, _Job]) -> None:
    """Until all have left the queue, so that one failure loses none of the others' work."""
    pause, waiting = _POLL_SECONDS[0], dict(jobs)
    while waiting:
        time.sleep(pause)
        pause, queued = min(pause * 1.2, _POLL_SECONDS[1]), _queue()
        waiting = {task: job for task, job in waiting.items() if (job.id, job.name) in queued}
    deadline = time.monotonic() + _GRACE_SECONDS
    failed = list(jobs)
    while failed := [task for task in failed if not task.is_finished()]:
        if all(_cause(jobs[task].log) for task in failed) or time.monotonic() > deadline:
            task, job = failed[0], jobs[failed[0]]
            others = f", nor did {counted(len(failed) - 1, 'other')}" if failed[1:] else ""
            raise NbnnError(
                f"Job {job.id} ({task}) did not finish{others}. {_cause(job.log)}\n"
                f"Its log is {job.log}. Run the same command again to go on."
            )
        time.sleep(1)
    for task in jobs:
        task.output.with_suffix(".job").unlink(missing_ok=True)


def _cause(path: Path) -> str:
    """The last line in which the stage or SLURM reports an error, since the job was last started."""
    with contextlib.suppress(OSError):
        lines = path.read_text("utf-8", "replace").rpartition("Starting with JobEnvironment")[2].splitlines()
        for marks in (("Error: ",), ("CANCELLED", "oom-kill", "oom_kill"), ("error: ",)):
            if found := [line for line in lines if any(mark in line for mark in marks)]:
                return found[-1].removeprefix("Error: ")
    return ""


def _queue() -> set[tuple[str, str]]:
    """The id and name of each of the user's jobs that is waiting, running or ending."""
    command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %j"]
    deadline = time.monotonic() + _GRACE_SECONDS
    while (answer := subprocess.run(command, capture_output=True, text=True, errors="replace")).returncode:
        if time.monotonic() > deadline:
            raise NbnnError(f"squeue failed: {answer.stderr.strip()}. Run the same command again to go on.")
        time.sleep(_POLL_SECONDS[1])
    return {
        (number, name) for number, _, name in (line.partition(" ") for line in answer.stdout.splitlines())
    }
