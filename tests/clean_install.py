"""Install into a clean environment outside the checkout, and use it there: `make test-install`."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.manual import ROOT, blocks, commands, write_examples
from tests.photos import write_classes

STAGES = """
extract photos -o features.h5
split features.h5 --train 5 --test 3 -o split.csv
index features.h5 --split split.csv --part train --backend hnsw -o index.h5
distances features.h5 --index index.h5 --split split.csv --part train -o train.h5
distances features.h5 --index index.h5 --split split.csv --part test -o test.h5
learn train.h5 -o weights.h5
classify test.h5 --weights weights.h5 -o predictions.h5 --csv predictions.csv
evaluate predictions.h5 --json scores.json --report report.html
"""


def run(*command, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The last commit, its sdist, a wheel built from that, and an empty environment."""
    folder = tmp_path_factory.mktemp("install")
    run("git", "clone", "--quiet", ROOT, "clone", folder=folder)
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone", folder=folder)
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    return folder


def install(home, source, **variables):
    """Returns the folder of the environment's programs."""
    requirement = (
        f"git+{(home / 'clone').as_uri()}" if source == "git" else next((home / "dist").glob(source))
    )
    run(home / "venv/bin/pip", "uninstall", "--yes", "nbnn", folder=home)
    run(home / "venv/bin/pip", "install", requirement, folder=home, **variables)
    return home / "venv/bin"


def run_stages(programs, folder):
    write_classes(folder / "photos")
    for line in STAGES.strip().splitlines():
        run(programs / "nbnn", *line.split(), folder=folder)
    assert json.loads((folder / "scores.json").read_text())["accuracy"] == 1


def has_kernel(programs):
    built = {each.parent.name for each in programs.parent.glob("lib/*/site-packages/nbnn_cli/*/_kernel*")}
    assert built in ({"search", "network"}, set())
    return bool(built)


@pytest.mark.parametrize("compiler", [True, False])
def test_the_stages_run_from_the_sdist_whether_or_not_the_kernel_builds(home, tmp_path, compiler):
    install(home, "*.whl")  # For hnswlib, which must be compiled.
    programs = install(home, "*.tar.gz", **{} if compiler else {"CC": "false", "PIP_NO_CACHE_DIR": "1"})
    assert has_kernel(programs) == compiler
    assert compiler or "blas" in run(programs / "nbnn", "--version", folder=tmp_path)
    run_stages(programs, tmp_path)
    assert "torch" not in run(programs / "pip", "list", folder=tmp_path)
    assert sum(file.stat().st_size for file in (home / "venv").rglob("*") if file.is_file()) < 1e9


def run_readme(programs, folder):
    write_examples(folder)
    where = {"folder": folder, "HF_HUB_CACHE": str(folder / "empty cache")}
    shell, python = (
        "".join(text for language, text in blocks("README.md") if language == wanted)
        for wanted in ("sh", "python")
    )
    assert "Preset: deep" in "".join(run(programs / "nbnn", *words, **where) for words in commands(shell))
    assert "0001.jpg dots" in run(programs / "python", "-c", python, **where)


@pytest.mark.parametrize("source", ["*.whl", "git"])
def test_the_readme_s_examples_run(home, tmp_path, source):
    programs = install(home, source)
    assert has_kernel(programs)
    run_readme(programs, tmp_path)


def test_the_lowest_versions_that_we_allow_run_the_stages_and_the_network(home, tmp_path):
    """It comes after the others that use this environment, since it downgrades their libraries."""
    programs, pins = install(home, "*.whl"), tmp_path / "lowest.txt"
    uv, python = (sys.executable, "-m", "uv", "pip"), ("--python", programs / "python")
    run(
        *uv,
        "compile",
        *python,
        "--resolution=lowest-direct",
        "pyproject.toml",
        "-o",
        pins,
        folder=home / "clone",
    )
    run(*uv, "install", *python, "--requirement", pins, folder=home)
    assert "onnxruntime==1.23." in run(programs / "pip", "freeze", folder=home)
    run_stages(programs, tmp_path)
    run_readme(programs, tmp_path / "readme")


def test_the_conda_environment_needs_no_compiler(home, tmp_path):
    if not (micromamba := shutil.which("micromamba")):
        pytest.skip("micromamba is not installed")
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in (
        "bash",
        "sh",
        "env",
        "cat",
        "dirname",
        "basename",
        "grep",
        "sed",
        "sort",
        "rm",
        "mkdir",
        "uname",
    ):
        (tools / name).symlink_to(shutil.which(name))
    run("git", "clone", "--quiet", home / "clone", "clone", folder=tmp_path)
    command = micromamba, "create", "--yes", "--prefix", tmp_path / "env", "--file", "environment.yml"
    run(*command, folder=tmp_path / "clone", PATH=str(tools), PIP_NO_CACHE_DIR="1")
    assert has_kernel(tmp_path / "env/bin")
    run_stages(tmp_path / "env/bin", tmp_path)
