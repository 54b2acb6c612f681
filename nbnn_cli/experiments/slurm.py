"""Running an experiment's tasks as SLURM job arrays: what to submit when, and waiting for the results.

A job has ended when `squeue` no longer lists it, and has succeeded if its output has a receipt (tasks.py).
"""

import contextlib
import functools
import importlib.util
import json
import os
import pickle
import re
import secrets
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, missing_extra
from nbnn_cli.core.settings import Shard
from nbnn_cli.experiments import sbatch
from nbnn_cli.experiments.sbatch import Job, Queued
from nbnn_cli.experiments.settings import STAGES, Resources
from nbnn_cli.experiments.tasks import Task, release_indexes
from nbnn_cli.runtime.atomic import overwrite_text, write_error
from nbnn_cli.runtime.progress import log
from nbnn_cli.stages.merge import merge

_LARGEST_ARRAY = 1000
"""SLURM's default MaxArraySize is 1001. If a site allows fewer, the size is halved until it is accepted."""
_RESUMING_STAGES = ("extract", "distances")
"""These can continue an interrupted output, so their jobs are requeued at the time limit."""
_POLL_SECONDS = (0.5, 15.0)
"""The first and the longest pause between calls of `squeue`."""
_GRACE_SECONDS = 120.0
"""How long to wait for a job's output to appear on a shared file system: twice NFS's usual cache time."""

# The reasons that squeue gives for a waiting job. A usual one passes silently, a final one means that the job
# will never start, and any other is reported once.
_USUAL_REASON = re.compile("|None|Priority|Resources|BeginTime|Prolog|Cleaning|JobArrayTaskLimit")
_FINAL_REASON = re.compile(
    "Partition(TimeLimit|NodeLimit|Config)|MaxMemPerLimit|BadConstraints|DependencyNeverSatisfied|InvalidQOS"
    "|(Account|QOS)NotAllowed|QOSMin.*|(Assoc|QOS)Max.*Per(Job|Node)(Limit)?"
)
# Matches sbatch's refusal when the user has too many queued jobs. Its generic "job submit limit" line is the
# same for all of an account's limits, so it counts only if no line before it names another limit.
_QUEUE_IS_FULL = re.compile(r"\A[^\n]*job submit limit|(Max|Grp)Submit")


def run_on_slurm(tasks: Sequence[Task], resources: Mapping[str, Resources], logs: Path, keep: bool) -> None:
    """Run the tasks in rounds. Each round submits those whose inputs are ready, and waits for them.

    There is one job array per stage. A stage with several shards is merged in a further job.
    """
    if tasks and (lacking := [name for name in ("sbatch", "squeue") if not shutil.which(name)]):
        raise NbnnError(f"There is no {lacking[0]} here. Run this on a login node, or drop --executor slurm.")
    if re.search(r"[\r\n\\]", str(logs)):
        raise NbnnError(
            f"SLURM cannot write to {str(logs)!r}, which has a line break or a backslash. Give another --out."
        )
    extract = resources["extract"]
    if extract.has_gpu and not (extract.python or extract.setup or importlib.util.find_spec("transformers")):
        raise missing_extra("A GPU", "deep")
    left, cluster = list(tasks), _Cluster(resources, logs)
    while left:
        unfinished = set(left)
        ready = [task for task in left if unfinished.isdisjoint(task.inputs)]
        whole = [task for task in ready if resources[task.stage].shards == 1]
        merges = [_in_shards(task, resources[task.stage].shards) for task in ready if task not in whole]
        shards = {shard: task for task in merges for shard in task.inputs}
        cluster.run([*whole, *shards], shards)
        cluster.run(merges, {})
        for shard in shards:
            shard.output.unlink(missing_ok=True)
            shard.receipt_path.unlink(missing_ok=True)
        unfinished.difference_update(ready)
        left = [task for task in left if task in unfinished]
        if not keep:
            release_indexes(ready)


def _in_shards(task: Task, count: int) -> Task:
    """A task that makes the same output by merging `count` shards. Its inputs are the shards' tasks."""
    if task.stage == "index" and task.call.keywords["settings"].local:
        count = 1  # Local NBNN has one reference set for all classes, which cannot be divided.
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


class _Cluster:
    """Submits jobs and waits for them. It finds the site's limits on submission from sbatch's refusals."""

    def __init__(self, resources: Mapping[str, Resources], logs: Path) -> None:
        self._resources, self._logs = resources, logs
        self._largest_array = self._array_size = _LARGEST_ARRAY
        self._warn_once = functools.cache(log.warning)

    def run(self, tasks: Sequence[Task], merges: Mapping[Task, Task]) -> None:
        """Run tasks that do not depend on each other. `merges` maps each shard among them to its merge.

        Jobs outlive the command that submitted them, so those still queued from an earlier command are waited
        for rather than submitted again. A failure is raised only after all jobs have left the queue, so that
        the others' work is not lost.
        """

        def unfinished(some: Sequence[Task]) -> list[Task]:
            # Listing a folder refreshes NFS's cache, which may still report a new file as missing.
            for folder in {task.output.parent for task in some}:
                list(folder.glob("*"))
            # Another experiment may have merged the shards, and deleted them.
            return [task for task in some if not (task.is_finished() or merges.get(task, task).is_finished())]

        if not tasks:
            return
        recorded = {task: job for task in tasks if (job := _recorded_job(task))}
        clusters = {self._clusters(task.stage) for task in tasks}
        clusters |= {job.clusters for job in recorded.values()}
        queue = sbatch.queue(clusters)
        jobs = {task: job for task, job in recorded.items() if job in queue}
        if jobs:
            log.info(f"Waiting for {counted(len(jobs), 'job')} submitted earlier.")
        unsent, pause = unfinished([task for task in tasks if task not in jobs]), _POLL_SECONDS[0]
        while (waiting := {task: job for task, job in jobs.items() if job in queue}) or unsent:
            self._check_reasons({job: queue[job] for job in waiting.values()})
            sent: dict[Task, Job] = {}
            for stage in STAGES:
                # SLURM applies `at_once` to each array separately, so a further array gets only the jobs that
                # the stage's earlier ones leave free.
                taken = sum(task.stage == stage for task in waiting)
                room = max(self._resources[stage].at_once - taken, 0) if taken else None
                if some := [task for task in unsent if task.stage == stage][:room]:
                    sent |= self._submit_some(some, has_queued_jobs=bool(queue or sent))
            jobs, unsent = jobs | sent, [task for task in unsent if task not in sent]
            time.sleep(pause)
            pause, queue = min(pause * 1.2, _POLL_SECONDS[1]), sbatch.queue(clusters)

        deadline, failed = time.monotonic() + _GRACE_SECONDS, list(jobs)
        while failed := unfinished(failed):
            logs = [jobs[task].log(self._logs) for task in failed]
            if all(map(sbatch.cause_of_failure, logs)) or time.monotonic() > deadline:
                raise _failure(failed, jobs[failed[0]], logs[0])
            time.sleep(1)
        for task in jobs:
            task.output.with_suffix(".job").unlink(missing_ok=True)

    def _clusters(self, stage: str) -> str:
        """The value of sbatch's --clusters for a stage, or "" for the local cluster."""
        return str(self._resources[stage].options.get("clusters") or os.environ.get("SBATCH_CLUSTERS", ""))

    def _check_reasons(self, waiting: Mapping[Job, Queued]) -> None:
        """Raise an error if SLURM will never start some job, and warn of unusual reasons for waiting."""
        if stuck := {job: each for job, each in waiting.items() if _FINAL_REASON.fullmatch(each.reason)}:
            job = next(iter(stuck))
            ids = dict.fromkeys(each.id.partition("_")[0] for each in stuck.values())
            cancel = ["scancel", *[f"--clusters={job.clusters}"] * bool(job.clusters), *ids]
            raise NbnnError(
                f"SLURM will never start {counted(len(stuck), 'job')}, for the reason {stuck[job].reason}. "
                f"Run `{' '.join(cancel)}`, make the config's [slurm] table fit the cluster's limits (such "
                "as minutes, cpus and memory_gb), and run the same command again."
            )
        for job, each in waiting.items():
            if not _USUAL_REASON.fullmatch(each.reason):
                self._warn_once(f"{job.name} is waiting, for the reason {each.reason}.")

    def _submit_some(self, tasks: Sequence[Task], has_queued_jobs: bool) -> dict[Task, Job]:
        """Submit as many of the first tasks as SLURM accepts in one array, and return their jobs.

        If the queue is full and the user has queued jobs, whose end will make room, nothing is submitted.
        """
        while True:
            some = tasks[: self._array_size]
            jobs, error = self._submit(some)
            if not error:
                self._array_size = min(2 * self._array_size, self._largest_array)
                return jobs
            is_full, is_too_large = _QUEUE_IS_FULL.search(error), "job array" in error.lower()
            said = " ".join(error.split()).rstrip(".")
            if len(some) > 1 and (is_full or is_too_large):
                self._array_size = len(some) // 2
                self._largest_array = self._array_size if is_too_large else self._largest_array
            elif is_full and has_queued_jobs:
                self._warn_once(f"Waiting until some of your jobs have ended, since SLURM says: {said}.")
                return {}
            else:
                raise NbnnError(
                    f"SLURM refused nbnn-{some[0].stage}: {said}. Check the config's [slurm] table."
                )

    def _submit(self, tasks: Sequence[Task]) -> tuple[dict[Task, Job], str]:
        """Submit one array. Returns its jobs, and SLURM's refusal if there was one."""
        stage = tasks[0].stage
        resources = self._resources[stage]
        if not any(task.threaded for task in tasks):
            resources = replace(resources, cpus=1, gpus=0)
        script = self._logs / f"nbnn-{stage}-{secrets.token_hex(4)}.sh"
        jobs = {task: Job(script.stem, place, self._clusters(stage)) for place, task in enumerate(tasks)}
        try:
            self._logs.mkdir(parents=True, exist_ok=True)
            work = [replace(task, inputs=()) for task in tasks], resources.cpus
            script.with_suffix(".pickle").write_bytes(pickle.dumps(work))
            options = sbatch.write_script(script, len(tasks), resources, stage in _RESUMING_STAGES)
        except OSError as error:
            raise write_error(self._logs, error) from error
        for task, job in jobs.items():
            overwrite_text(task.output.with_suffix(".job"), json.dumps(job))
        deadline = time.monotonic() + sbatch.BUSY_SECONDS
        while (answer := sbatch.run("sbatch", str(script), options=options)).returncode:
            if not sbatch.is_busy(answer.stderr):
                script.unlink()
                script.with_suffix(".pickle").unlink()
                return {}, answer.stderr.strip() or f"sbatch ended with status {answer.returncode}"
            self._warn_once("SLURM's controller is busy. Asking it again.")
            time.sleep(sbatch.RETRY_SECONDS)
            # The controller may have accepted the array anyway. Its jobs are then queued, or have a log.
            queue = sbatch.queue([self._clusters(stage)])
            if not queue.keys().isdisjoint(jobs.values()) or jobs[tasks[0]].log(self._logs):
                break
            if time.monotonic() > deadline:
                raise NbnnError(
                    f"sbatch failed: {answer.stderr.strip()}. Run the same command again to go on."
                )
        number = re.search(r"\d+", answer.stdout)
        job_id = f" as {number[0]}" if number else ""
        log.info(f"Submitted {script.stem}{job_id}: {counted(len(jobs), 'job')}.")
        return jobs, ""


def _recorded_job(task: Task) -> Job | None:
    """The job that was last submitted for this task, by any experiment with the same --out."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return Job(*json.loads(task.output.with_suffix(".job").read_bytes()))
    return None


def _failure(failed: Sequence[Task], job: Job, log_file: Path | None) -> NbnnError:
    """The error for tasks whose jobs ended without a receipt. `job` and `log_file` are those of the first."""
    others = f", nor did {counted(len(failed) - 1, 'other')}" if failed[1:] else ""
    if log_file:
        said = f"{sbatch.cause_of_failure(log_file)}\nIts log is {log_file}."
    else:
        said = "It left no log: it was cancelled before it started, or its node cannot write to --out."
    return NbnnError(
        f"A job of {job.name} ({failed[0]}) did not finish{others}. {said} "
        "Run the same command again to go on."
    )
