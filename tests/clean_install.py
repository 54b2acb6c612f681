"""Install into a clean environment outside the checkout, and run the stages: `make test-install`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.photos import write_classes

ROOT = Path(__file__).parents[1]

STAGES = """
extract photos -o features.h5
split features.h5 --train 5 --test 3 -o split.csv
index features.h5 --split split.csv --part train --backend hnsw -o index.h5
distances features.h5 --index index.h5 --split split.csv --part train -o train.h5
distances features.h5 --index index.h5 --split split.csv --part test -o test.h5
learn train.h5 -o weights.h5
classify test.h5 --weights weights.h5 -o predictions.h5 --csv predictions.csv
evaluate predictions.h5 --json scores.json --report report.html
train photos --preset deep -o model.h5
predict model.h5 photos --csv labels.csv
"""


def run(*command, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The last commit, its sdist, a wheel built from that, and an empty environment."""
    folder = tmp_path_factory.mktemp("install")
    run("git", "clone", "--quiet", ROOT, "clone", folder=folder)
    run(sys.executable, "-m", "build", "--outdir", "dist", "clone", folder=folder)
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    return folder


@pytest.mark.parametrize(
    ("source", "compiler"), [("*.whl", True), ("*.tar.gz", True), ("git", True), ("*.tar.gz", False)]
)
def test_the_stages_run(home, tmp_path, source, compiler):
    requirement = (
        f"git+{(home / 'clone').as_uri()}" if source == "git" else next((home / "dist").glob(source))
    )
    pip, nbnn = home / "venv/bin/pip", home / "venv/bin/nbnn"
    run(pip, "uninstall", "--yes", "nbnn", folder=tmp_path)
    without_compiler = {} if compiler else {"CC": "false", "PIP_NO_CACHE_DIR": "1"}
    run(pip, "install", requirement, folder=tmp_path, **without_compiler)
    assert "torch" not in run(pip, "list", folder=tmp_path)
    built = list((home / "venv").glob("lib/*/site-packages/nbnn_cli/search/_kernel*"))
    assert bool(built) == compiler
    assert compiler or "blas" in run(nbnn, "--version", folder=tmp_path)

    write_classes(tmp_path / "photos")
    for line in STAGES.strip().splitlines():
        run(nbnn, *line.split(), folder=tmp_path)
    assert json.loads((tmp_path / "scores.json").read_text())["accuracy"] == 1
    assert sum(file.stat().st_size for file in (home / "venv").rglob("*") if file.is_file()) < 1e9
