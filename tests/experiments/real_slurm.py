"""`make test-slurm`. The name keeps it out of `make test`, since it starts daemons and takes minutes."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from nbnn_cli.storage.container import Reader
from tests.experiments.one_node import one_node, output, until
from tests.photos import write_classes

CONFIG = """
photos = "photos"
split = { train = 6, test = 6 }
extract.step = 16

[slurm]
cpus = 1
memory_gb = 1
index.shards = 2
distances.shards = 2
# So that these jobs last long enough to be disturbed.
extract.setup = "sleep 5"
distances.setup = "sleep 10"
"""

SMALL = """
photos = "photos"
classifier = "plain"
split = { train = 2, test = 2 }
extract.step = 32

[slurm]
cpus = 1
memory_gb = 1
"""
COMMAND = [
    "nbnn",
    "experiment",
    "study.toml",
    "--data",
    "my data",
    "--out",
    "on slurm",
    "--executor",
    "slurm",
]


@pytest.fixture(scope="module", autouse=True)
def controller():
    with pytest.MonkeyPatch.context() as monkeypatch, one_node(monkeypatch) as controller:
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield controller


@pytest.fixture
def folder(tmp_path):
    write_classes(tmp_path / "my data" / "photos", count=12, size=(320, 240))
    (tmp_path / "study.toml").write_text(CONFIG)
    return tmp_path


def start(folder, **variables):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(COMMAND, cwd=folder, env=os.environ | variables, **streams)


def finish(folder, config, code=0, **variables):
    (folder / "study.toml").write_text(config)
    with start(folder, **variables) as run:
        said = run.communicate()[0]
    assert run.returncode == code, said
    return said


def running(folder, stage):
    """The id and the log of a job of that stage, once it is at work."""
    query = ("squeue", "--noheader", "--array", "--states=RUNNING", "--format=%i %j")
    job, name = until(lambda: re.search(rf"(\S+) (nbnn-{stage}\S+)", output(*query))).groups()
    log = until(lambda: next(folder.glob(f"on slurm/work/logs/{name}.{job}*.out"), None))
    until(lambda: "The job starts" in log.read_text())
    return job, log


def test_cancelled_interrupted_and_preempted_runs_end_with_the_local_numbers(folder, nbnn):
    with start(folder) as first:
        warned, log = running(folder, "extract")
        output("scancel", "--batch", "--signal=USR1", warned)  # As SLURM does near the time limit.
        until(lambda: log.read_text().count("The job starts") == 2)
        cancelled, log = running(folder, "distances")
        output("scancel", cancelled)
        said = first.communicate()[0]
    assert first.returncode == 1, said
    assert "CANCELLED" in said and f"Its log is {log}" in said

    with start(folder) as second:
        _, log = running(folder, "distances")
        output("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
        second.terminate()
        said = second.communicate()[0]
    assert re.search(r"nbnn-distances-\w+ as \d+: 1 job\.", said), said  # Only the cancelled shard.
    assert "nbnn-extract" not in said
    assert "nbnn-index" not in said

    with start(folder) as third:
        said = third.communicate()[0]
    assert third.returncode == 0, said
    assert "submitted earlier" in said
    assert log.read_text().count("The job starts") == 2

    nbnn("experiment", folder / "study.toml", "--data", folder / "my data", "--out", folder / "local")
    runs = [
        json.loads((folder / out / "study.json").read_text())["cases"][0]["runs"][0]
        for out in ("on slurm", "local")
    ]
    for key in ("scores", "training", "estimate"):
        assert runs[0][key] == runs[1][key]
    for local in (folder / "local" / "work").glob("*/*.h5"):
        with (
            Reader(local) as ours,
            Reader(folder / "on slurm" / local.relative_to(folder / "local")) as theirs,
        ):
            assert ours.digest == theirs.digest
    assert not list((folder / "on slurm" / "work").glob("index/*.h5"))


def test_a_failed_job_names_its_cause_and_its_log(folder):
    said = finish(folder, SMALL.replace("train = 2", "train = 60"), code=1)
    assert "too few for 60 train" in said
    assert Path(re.search(r"Its log is (.*\.out)\.", said)[1]).is_file()


def test_a_refused_submission_is_explained(folder):
    said = finish(folder, SMALL + 'partition = "absent"', code=1)
    assert "invalid partition" in said.lower()
    assert "Traceback" not in said


def test_inside_a_job_with_small_arrays_no_exports_and_misleading_variables(folder):
    paths = f"export PYTHONPATH={shlex.quote(os.environ.get('PYTHONPATH', ''))}"
    config = SMALL + f'setup = {json.dumps(paths)}\noptions.export = "NONE"\ndistances.shards = 4'
    (folder / "study.toml").write_text(config)
    misleading = ["env", "SQUEUE_PARTITION=urgent", "SBATCH_JOB_NAME=mine", "SBATCH_ARRAY_INX=0-1"]
    outer = ["sbatch", "--wait", "--mem-per-cpu=500", "--output=outer.log"]
    done = subprocess.run([*outer, "--wrap", shlex.join([*misleading, *COMMAND])], cwd=folder)
    said = (folder / "outer.log").read_text()
    assert done.returncode == 0, said
    assert re.findall(r"nbnn-distances\S+ as \d+: (\d)", said) == ["2", "2", "1"]  # Four shards and a merge.


def test_jobs_over_the_partition_s_limit_are_named_and_the_advice_works(folder, controller):
    """The corrected run also meets a controller that accepts a job after sbatch has given up."""
    config = SMALL + 'partition = "short"\n'
    for minutes in (120, 30):
        said = finish(folder, f"{config}minutes = {minutes}", code=1)
        assert "PartitionTimeLimit" in said
    output(*re.search(r"`(scancel .*?)`", said)[1].split())
    until(lambda: not output("squeue", "--noheader"))

    once = folder / "bin" / "sbatch"
    once.parent.mkdir()
    stop, go = (f"kill -{name} {controller.pid}" for name in ("STOP", "CONT"))
    once.write_text(f'#!/bin/sh\nrm "$0"; {stop}; {shutil.which("sbatch")} "$@"; code=$?; {go}; exit $code\n')
    once.chmod(0o755)
    said = finish(folder, f"{config}minutes = 30", PATH=f"{once.parent}{os.pathsep}{os.environ['PATH']}")
    assert "controller is busy" in said
    assert len(list(folder.glob("on slurm/work/logs/*.out"))) == 7  # One job for each stage call.


def test_the_plain_sbatch_example(folder, nbnn):
    script = Path(__file__).parents[2] / "scripts" / "slurm_extract.sh"
    command = [script, "2", "my features.h5", "my data/photos", "--step", "16"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CPUS": "1"}, check=True)
    until(lambda: not output("squeue", "--noheader"))
    nbnn("extract", folder / "my data" / "photos", "--step", 16, "-o", folder / "local.h5")
    with Reader(folder / "local.h5") as ours, Reader(folder / "my features.h5") as theirs:
        assert ours.digest == theirs.digest


def test_the_example_makefile_through_srun(folder):
    shutil.copy(Path(__file__).parents[2] / "examples" / "Makefile", folder)
    study = ["PHOTOS='my data/photos'", "DESCRIPTORS=color-histogram", "REGIONS=1x1", "SEEDS=0"]
    subprocess.run(["make", "-j2", "RUN=srun -n1 -c1 --mem=1G -t10", *study], cwd=folder, check=True)
    assert sum(json.loads((folder / "out" / "scores.json").read_text())["support"]) == 18
