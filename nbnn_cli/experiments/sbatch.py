"""The interface to SLURM's commands: writing a job's script, calling `sbatch` and `squeue`, reading logs.

A job is identified by a unique name, and its files are written before it is submitted. So it runs, and can be
followed, even if `sbatch` times out and never prints the job's id. (submitit cannot do that: its jobs find
their work by that id.) Nothing here needs `sacct`, which clusters without accounting lack.
"""

import math
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.experiments.settings import Resources

BUSY_SECONDS = 300.0
"""How long to keep retrying while SLURM's controller does not answer."""
RETRY_SECONDS = 10.0
"""The pause between those retries, which is SLURM's default MessageTimeout."""

_KEPT_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
"""These say how to reach the cluster, and are passed on. Other SLURM_ variables are removed, since they
describe the job in which this command itself may be running."""
_OVERRIDING = ("ARRAY_INX", "ERROR", "MEM_PER_CPU", "MEM_PER_GPU", "MEM_PER_NODE", "TIMELIMIT", "WAIT")
"""The SBATCH_ variables that would override a script's options, besides those named after an option."""

_STARTED, _ENDED = "The job starts.", "The job ends with status"
_SCRIPT = """\
#!/bin/bash
{options}

echo "{started}"
# SIGTERM starts the grace time of a pre-empted job, which is not requeued if it exits then.
trap "" TERM
# SIGUSR1 warns of the time limit.
trap '[ "${{SLURM_RESTART_COUNT:-0}}" -ge 10 ] || scontrol requeue "{job}"' USR1
trap 'echo "Error: The setup failed at: $BASH_COMMAND"; exit 1' ERR
{setup}
trap - ERR
{python} -u -m nbnn_cli.experiments.slurm_job {tasks} {index} &
wait $!  # A signal interrupts this, so it is done again.
wait $!
status=$?
echo "{ended} $status."
exit $status
"""


class Job(NamedTuple):
    """Identifies one job without SLURM's id."""

    name: str
    """The name of its job array, which is unique."""
    place: int
    """Its index in that array."""
    clusters: str
    """The value of --clusters, or "" for the local cluster."""

    def log(self, folder: Path) -> Path | None:
        """The job's log file, or None if it has not started."""
        return next(folder.glob(f"{self.name}.*_{self.place}.out"), None)


class Queued(NamedTuple):
    """What `squeue` says of a job."""

    id: str
    reason: str
    """Why it is waiting, as SLURM's reason code."""


def write_script(script: Path, count: int, resources: Resources, resumes: bool) -> list[str]:
    """Write the batch script for `count` jobs, and return the names of the options that it sets.

    The jobs read their tasks from the .pickle file beside the script. With `resumes`, a job is requeued
    shortly before its time limit.
    """
    is_array, given = count > 1, resources.options
    logs = str(script.with_suffix("")).replace("%", "%%")
    asked = {
        "job-name": script.stem,
        "array": is_array and f"0-{count - 1}%{resources.at_once}",
        "output": f"{logs}.%A_%a.out" if is_array else f"{logs}.%j_0.out",
        "open-mode": "append",
        "nodes": 1,
        "time": resources.minutes,
        "cpus-per-task": resources.cpus,
        # sbatch refuses two kinds of memory limit together.
        "mem": given.keys().isdisjoint(("mem-per-cpu", "mem-per-gpu"))
        and f"{math.ceil(resources.memory_gb * 1024)}M",
        "gpus-per-node": resources.gpus or False,
        "signal": resumes and f"B:USR1@{min(90, resources.minutes * 10)}",
        "requeue": not given.get("no-requeue"),
    } | {key: getattr(resources, key) or False for key in ("partition", "account", "qos", "constraint")}
    options = {key: value for key, value in (asked | given).items() if value is not False}
    lines = (
        f"#SBATCH --{key}" + ("" if value is True else f"={shlex.quote(str(value))}")
        for key, value in options.items()
    )
    text = _SCRIPT.format(
        options="\n".join(lines),
        setup=resources.setup if isinstance(resources.setup, str) else "\n".join(resources.setup),
        python=resources.python or shlex.quote(sys.executable),
        tasks=shlex.quote(str(script.with_suffix(".pickle"))),
        index='"$SLURM_ARRAY_TASK_ID"' if is_array else 0,
        job="${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" if is_array else "$SLURM_JOB_ID",
        started=_STARTED,
        ended=_ENDED,
    )
    script.write_bytes(os.fsencode(text))
    return list(options)


def run(*command: str, options: Iterable[str] = ()) -> subprocess.CompletedProcess[str]:
    """Run a SLURM command without the environment variables that filter its output or override `options`."""
    overriding = {f"SBATCH_{name.upper().replace('-', '_')}" for name in (*_OVERRIDING, *options)}
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT_VARIABLES
        or not (name.startswith(("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_")) or name in overriding)
    }
    return subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace")


def queue(all_clusters: Iterable[str]) -> dict[Job, Queued]:
    """The user's pending, running and completing jobs on these clusters."""
    jobs = {}
    for clusters in set(all_clusters):
        command = ["squeue", "--me", "--all", "--array", "--noheader", "--format=%i %j %r"]
        command += [f"--clusters={clusters}"] if clusters else []
        deadline = time.monotonic() + BUSY_SECONDS
        while (answer := run(*command)).returncode:
            if time.monotonic() > deadline or not is_busy(answer.stderr):
                raise NbnnError(
                    f"squeue failed: {answer.stderr.strip()}. Run the same command again to go on."
                )
            time.sleep(RETRY_SECONDS)
        for id_, place, name, reason in re.findall(r"^(\d+(?:_(\d+))?) (\S+) ?(.*)$", answer.stdout, re.M):
            jobs[Job(name, int(place or 0), clusters)] = Queued(id_, reason)
    return jobs


def is_busy(error: str) -> bool:
    """Whether an error message means that the controller did not answer, rather than that it refused."""
    signs = "timed out|Unable to contact|Zero Bytes|standby|temporarily|Communication.* failure|Connection"
    return re.search(signs, error) is not None


def cause_of_failure(log: Path | None) -> str:
    """The line of a job's log that best explains why its latest attempt failed, or "" if none does yet."""
    lines = log.read_text("utf-8", "replace").rpartition(_STARTED)[2].strip().splitlines() if log else []
    for marks in (("Error: ",), ("CANCELLED", "oom-kill", "oom_kill"), ("fatal: ", "error: ")):
        if found := [line for line in lines if any(mark in line for mark in marks)]:
            return found[-1].removeprefix("Error: ")
    has_failed = bool(lines) and lines[-1].startswith(_ENDED) and lines[-1] != f"{_ENDED} 0."
    return " ".join(lines[-2:]) if has_failed else ""
