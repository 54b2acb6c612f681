"""`make test-slurm`. The name keeps it out of `make test`, since it starts daemons and takes minutes."""

import json
import os
import re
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
extract.step = 3
index.backend = "exact"  # So that a job outlasts the seconds between scancel and its SIGKILL.

[slurm]
cpus = 1
memory_gb = 1
extract.shards = 2
index.shards = 2
distances.shards = 2
"""


@pytest.fixture(scope="module", autouse=True)
def cluster():
    with pytest.MonkeyPatch.context() as monkeypatch, one_node(monkeypatch):
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


@pytest.fixture
def folder(tmp_path):
    write_classes(tmp_path / "my data" / "photos", count=12, size=(320, 240))
    (tmp_path / "study.toml").write_text(CONFIG)
    return tmp_path


def start(folder):
    command = [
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
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def running(stage):
    query = ("squeue", "--noheader", "--array", "--states=RUNNING", f"--name=nbnn-{stage}", "--format=%i")
    return until(lambda: output(*query)).split()[0]


def test_cancelled_interrupted_and_preempted_runs_end_with_the_local_numbers(folder, nbnn):
    logs = folder / "on slurm" / "work" / "logs"
    with start(folder) as first:
        cancelled = running("distances")
        until(lambda: any("Loading" in log.read_text() for log in logs.glob(f"{cancelled}_*.out")))
        output("scancel", cancelled)
        said = first.communicate()[0]
    assert first.returncode == 1, said
    assert f"Job {cancelled} (distances" in said
    assert "CANCELLED" in Path(re.search(r"Its log is (.*\.out)\.", said)[1]).read_text()

    with start(folder) as second:
        preempted = running("distances")
        until(lambda: any("Loading" in log.read_text() for log in logs.glob(f"{preempted}_*.out")))
        output("sbatch", "--partition=urgent", "--cpus-per-task=2", "--output=/dev/null", "--wrap=true")
        second.terminate()
        said = second.communicate()[0]
    assert re.search(r"nbnn-distances as \d+: 1 job\.", said), said  # Only the cancelled shard.
    assert "nbnn-extract" not in said
    assert "nbnn-index" not in said

    with start(folder) as third:
        said = third.communicate()[0]
    assert third.returncode == 0, said
    assert "submitted earlier" in said
    assert next(logs.glob(f"{preempted}_*.out")).read_text().count("Loading pickle") == 2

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
    (folder / "study.toml").write_text(
        CONFIG.replace("train = 6", "train = 60").replace("extract.shards = 2", "")
    )
    with start(folder) as run:
        said = run.communicate()[0]
    assert run.returncode == 1
    assert "too few for 60 train" in said
    assert Path(re.search(r"Its log is (.*\.out)\.", said)[1]).is_file()


def test_a_refused_submission_is_explained(folder):
    (folder / "study.toml").write_text(CONFIG + 'partition = "absent"')
    with start(folder) as run:
        said = run.communicate()[0]
    assert run.returncode == 1
    assert "invalid partition" in said.lower()
    assert "Traceback" not in said


def test_the_plain_sbatch_example(folder, nbnn):
    script = Path(__file__).parents[2] / "scripts" / "slurm_extract.sh"
    command = [script, "2", "my features.h5", "my data/photos", "--step", "16"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CPUS": "1"}, check=True)
    until(lambda: not output("squeue", "--noheader"))
    nbnn("extract", folder / "my data" / "photos", "--step", 16, "-o", folder / "local.h5")
    with Reader(folder / "local.h5") as ours, Reader(folder / "my features.h5") as theirs:
        assert ours.digest == theirs.digest
