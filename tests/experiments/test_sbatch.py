"""The script of a job: its options, and what it does when a shell runs it."""

import os
import shlex
import sys

import pytest

from tests.photos import write_classes

REFUSING = 'cp "$1" "$0.script"; exit 1'
# The first array has two jobs of extract.
RUNNING_ONE = """[ ! -e "$0.done" ] && touch "$0.done" || exit 1
for i in 0 1; do SLURM_ARRAY_TASK_ID=$i bash "$1" >"${1%.sh}.1_$i.out" 2>&1; done
echo Submitted batch job 1"""


@pytest.fixture
def submit(nbnn, saved, tmp_path, monkeypatch):
    """Gives what the command said, and the options of its first job."""
    write_classes(tmp_path / "photos", 3)
    saved("bin/squeue", "#!/bin/sh\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def run(slurm, out="out", sbatch=REFUSING):
        saved("bin/sbatch", f"#!/bin/sh\n{sbatch}\n").chmod(0o755)
        config = saved("study.toml", f'photos = "photos"\nsplit.train = 2\n[slurm]\n{slurm}')
        options = ("--data", tmp_path, "--out", tmp_path / out, "--executor", "slurm")
        said = nbnn("experiment", config, *options, code=1).stderr
        script = tmp_path / "bin/sbatch.script"
        lines = script.read_text().splitlines() if script.exists() else []
        return said, [word for line in lines if line.startswith("#SBATCH") for word in shlex.split(line)[1:]]

    return run


def test_no_wckey_is_sent(submit):
    _, options = submit("")
    assert {"--requeue", "--mem=8192M"} <= set(options)
    assert not [option for option in options if option.startswith("--wckey")]


def test_other_options_are_passed_as_text(submit):
    _, options = submit(
        """
        options = { wckey = "lab", comment = "it's $HOME `id`", exclusive = true, mem_per_cpu = "2G" }
        extract.options = { exclusive = false, no-requeue = true, nice = 0 }
        """
    )
    assert {
        "--wckey=lab",
        "--comment=it's $HOME `id`",
        "--nice=0",
        "--mem-per-cpu=2G",
        "--no-requeue",
    } <= set(options)
    assert not {"--exclusive", "--requeue", "--mem=8192M"} & set(options)


def test_a_line_break_in_the_output_folder_is_refused(submit):
    said, options = submit("", out="a\nb")
    assert "has a line break" in said and not options


@pytest.mark.parametrize(
    "setup", ['["export WORD=loaded", "cd /"]', '"""\nif true; then\n  export WORD=loaded\nfi\n"""']
)
def test_setup_runs_first_and_python_starts_the_job(submit, saved, tmp_path, setup):
    wrapper = saved("my container", f'#!/bin/sh\necho "$WORD" >"$0.word"\nexec {sys.executable} "$@"\n')
    submit(f"setup = {setup}\npython = \"sh '{wrapper}'\"", out="it's 100% $HOME", sbatch=RUNNING_ONE)
    assert (tmp_path / "my container.word").read_text() == "loaded\n"
    assert len(list(tmp_path.glob("it's*/work/extract/*.receipt"))) == 2


@pytest.mark.parametrize(
    ("slurm", "cause"),
    [
        ('setup = ["ls no-such-module", "true"]', "The setup failed at: ls no-such-module"),
        ('python = "no-such-python"', "no-such-python: command not found"),
        ('python = "echo srun: fatal: mutually exclusive; false"', "fatal: mutually exclusive"),
    ],
)
def test_a_job_that_cannot_start_python_says_why(submit, slurm, cause):
    said, _ = submit(slurm, sbatch=RUNNING_ONE)
    assert "did not finish" in said and cause in said
