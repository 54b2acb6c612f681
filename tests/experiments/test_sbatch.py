"""The script that submitit hands to sbatch, which here only keeps it."""

import os
import shlex

import pytest

from tests.photos import write_classes

pytest.importorskip("submitit")


@pytest.fixture
def submit(nbnn, saved, tmp_path, monkeypatch):
    """Gives what the command said, and the options of its first job."""
    write_classes(tmp_path / "photos", 3)
    for name, line in (("sbatch", 'cp "$1" "$0.script"; exit 1'), ("squeue", "true"), ("srun", "true")):
        saved(f"bin/{name}", f"#!/bin/sh\n{line}\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    def run(slurm, out="out"):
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
