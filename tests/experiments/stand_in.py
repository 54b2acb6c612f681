"""A stand-in for `sbatch` and `squeue`, with a site's limits and faults, and a clock that does not wait.

It runs a job's task in this process, once `squeue` has listed the job a few times.
"""

import re
import shlex
from pathlib import Path
from subprocess import CompletedProcess

from nbnn_cli.experiments import slurm_job

FAILED = "sbatch: error: Batch job submission failed: "
TIMED_OUT = "Socket timed out on send/recv operation"
POLICY = "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"


class StandIn:
    largest_array = most_queued = 1000
    polls_to_start = 1
    reason = "Priority"
    refusal = ""

    def __init__(self):
        self.now, self.calls, self.longest_queue = 0.0, 0, 0
        self.queue, self.accepted, self.environments = [], [], []
        self.timeouts = {}
        """By the number of the call of sbatch: whether its jobs are accepted all the same."""
        self.silent_polls = 0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds
        assert self.now < 1e5, "It would wait for ever."

    def run(self, command, env, **_):
        self.environments.append(env)
        out, error = getattr(self, command[0])(command[1:], env)
        return CompletedProcess(command, int(bool(error)), out, error)

    def sbatch(self, words, env):
        script = Path(words[-1])
        lines = re.findall("^#SBATCH (.*)", script.read_text(), re.MULTILINE)
        options = dict(shlex.split(line)[0].removeprefix("--").partition("=")[::2] for line in lines)
        count = int(re.match(r"0-(\d+)", options.get("array", "0-0"))[1]) + 1
        self.calls += 1
        if self.refusal or self.timeouts.get(self.calls) is False:
            return "", self.refusal or FAILED + TIMED_OUT
        if count > self.largest_array:
            return "", FAILED + "Invalid job array specification"
        if count + len(self.queue) > self.most_queued:
            return "", f"sbatch: error: QOSMaxSubmitJobPerUserLimit\n{FAILED}{POLICY}"
        jobs = [
            options
            | {
                "id": f"{self.calls}_{place}" if "array" in options else str(self.calls),
                "job-name": env.get("SBATCH_JOB_NAME", options["job-name"]),
                "clusters": env.get("SBATCH_CLUSTERS", options.get("clusters")),
                "work": (script.with_suffix(".pickle"), place),
                "polls": self.polls_to_start + place,
            }
            for place in range(count)
        ]
        self.queue += jobs
        self.accepted += jobs
        self.longest_queue = max(self.longest_queue, len(self.queue))
        return (
            ("", FAILED + TIMED_OUT)
            if self.calls in self.timeouts
            else (f"Submitted batch job {self.calls}", "")
        )

    def squeue(self, words, env):
        if self.silent_polls:
            self.silent_polls -= 1
            return "", f"slurm_load_jobs error: {TIMED_OUT}"
        for job in list(self.queue):
            job["polls"] -= 1
            if job["polls"] < 0:
                Path(job["output"].replace("%A_%a", job["id"]).replace("%j", job["id"])).touch()
                slurm_job.perform(*job["work"])
                self.queue.remove(job)
        clusters = dict(word.partition("=")[::2] for word in words).get("--clusters")
        shown = [job for job in self.queue if job["clusters"] == clusters and "SQUEUE_PARTITION" not in env]
        return "".join(f"{job['id']} {job['job-name']} {self.reason}\n" for job in shown), ""
