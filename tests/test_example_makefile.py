"""examples/Makefile, run by make: its table, and what each change makes it do again."""

import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

from tests.manual import ROOT
from tests.photos import save, texture, write_classes

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="make is not installed")

# The real commands run through this stand-in for srun, which notes each one.
SRUN = '#!/bin/sh\necho "$2" >> jobs\nshift\nexec {python} -m nbnn_cli "$@"\n'
# This one only notes the command and touches its output, so that whole grids take no time.
PRETEND = '#!/bin/sh\necho "$2" >> jobs\nfor last; do :; done\nmkdir -p "$(dirname "$last")"\ntouch "$last"\n'


@pytest.fixture
def make(saved, tmp_path):
    """Runs make with the given script as RUN. Returns how often each command ran."""
    shutil.copy(ROOT / "examples/Makefile", tmp_path)
    write_classes(tmp_path / "photos", 4)

    def run(script, *arguments):
        saved("srun", script.format(python=shlex.quote(sys.executable))).chmod(0o755)
        jobs = saved("jobs")
        environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
        subprocess.run(["make", "-j3", "RUN=./srun", *arguments], cwd=tmp_path, env=environment, check=True)
        return Counter(jobs.read_text().split())

    return run


def test_it_ends_with_a_table_over_the_seeds(make, tmp_path):
    study = ("DESCRIPTORS=color-histogram", "REGIONS=1x2", "SEEDS=3 4")
    assert make(SRUN, *study).total() == 15
    results = json.loads((tmp_path / "out/scores.json").read_text())
    assert [(each["seed"], each["settings"]["index"]["regions"]) for each in results] == [
        (3, "1x2"),
        (4, "1x2"),
    ]
    assert not any(each["seen_in_training"] for each in results)
    rates = [100 * each["accuracy"] for each in results]
    mean = f"{statistics.fmean(rates):.1f}% ± {statistics.stdev(rates):.1f}"
    assert mean in (tmp_path / "out/table.txt").read_text("utf-8")
    assert not make(SRUN, *study)


def test_it_redoes_only_what_a_change_affects(make, tmp_path):
    def after(runs, **others):
        return Counter(index=runs, distances=2 * runs, learn=runs, classify=runs, evaluate=1, **others)

    assert make(PRETEND) == after(12, extract=3, split=3)
    assert not make(PRETEND)
    flags = []
    for flag, redone in [
        ("LEARN=--method paper", Counter(learn=12, classify=12, evaluate=1)),
        ("INDEX=--position 0.5", after(12)),
        ("EXTRACT_sift=--descriptor sift --step 9", after(6, extract=1)),
        ("SPLIT=--train 2", after(12, split=3)),
        ("SEEDS=0 1 2 7", after(4, split=1)),
        ("REGIONS=1x1", Counter(evaluate=1)),
        (r"SELECT=--group-by '(.*)_\d+, (a)'", after(8, extract=3, split=4)),
    ]:
        flags.append(flag)
        assert make(PRETEND, *flags) == redone, flag
        assert not make(PRETEND, *flags), flag

    save(photo := tmp_path / "photos/dots/new one.png", texture("dots", np.random.default_rng(1)))
    os.utime(photo, (0, 0))  # A copied photo may be older than every result.
    assert make(PRETEND, *flags) == after(8, extract=3, split=4)
    photo.unlink()
    assert make(PRETEND, *flags) == after(8, extract=3, split=4)
    (tmp_path / "out/sift/1x1/0/weights.h5").unlink()
    assert make(PRETEND, *flags) == Counter(learn=1, classify=1, evaluate=1)
