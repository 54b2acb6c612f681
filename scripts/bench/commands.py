"""Whole commands, from the start of the process to its end."""

import contextlib
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from scripts.bench.results import Row, Section, Target
from scripts.bench.workbench import CALTECH_5, Workbench

# A child's peak memory starts at its parent's, so a small process stands between.
_STOPWATCH = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=True).stdout
wall, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
print(json.dumps([wall, used.ru_utime + used.ru_stime, used.ru_maxrss, output]))
"""
_RSS_PER_MEGABYTE = 1 << (20 if sys.platform == "darwin" else 10)


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    cpu_seconds: float


class Shell:
    """Runs commands in a scratch folder."""

    def __init__(self, bench: Workbench, folder: Path) -> None:
        self._bench, self.folder = bench, folder

    def python(self, *arguments: str) -> Cost:
        threads = dict.fromkeys(
            ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), str(self._bench.threads)
        )
        command = [sys.executable, "-c", _STOPWATCH, sys.executable, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, env=os.environ | threads, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{' '.join(arguments)} failed:\n{done.stderr}")
        wall, cpu, peak, output = json.loads(done.stdout)
        return Cost(cpu if self._bench.threads == 1 else wall, peak / _RSS_PER_MEGABYTE, output, cpu)

    def nbnn(self, line: str) -> Cost:
        threaded = line.startswith(("extract", "index", "distances", "train", "update", "predict"))
        return self.python(
            "-m", "nbnn_cli", *line.split(), *(["--jobs", str(self._bench.threads)] if threaded else [])
        )

    def extract(self, name: str, labels: Sequence[str], some: slice, options: str = "") -> Cost:
        """List some photos of each class in NAME.csv, and describe them in NAME.h5."""
        self.write_list(
            name, [(photo, label) for label in labels for photo in self._bench.photos(label)[some]]
        )
        return self.nbnn(f"extract {name}.csv -o {name}.h5 {options}")

    def write_list(self, name: str, rows: Sequence[tuple[Path, str]]) -> None:
        with (self.folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("path", "label"), *rows])

    def classify(self, options: str) -> tuple[dict[str, float], float]:
        """Plain NBNN from train.h5 and test.h5: each command's seconds, and the accuracy in percent."""
        lines = (
            f"index train.h5 -o index.h5 {options}",
            "distances test.h5 --index index.h5 -o distances.h5",
            "classify distances.h5 -o predictions.h5",
            "evaluate predictions.h5 --json scores.json",
        )
        seconds = {line.split()[0]: self.nbnn(line).seconds for line in lines}
        return seconds, 100 * json.loads((self.folder / "scores.json").read_text("utf-8"))["accuracy"]


@contextlib.contextmanager
def open_shell(bench: Workbench) -> Iterator[Shell]:
    with tempfile.TemporaryDirectory(dir=bench.out.resolve()) as folder:
        yield Shell(bench, Path(folder))


def many_classes(bench: Workbench) -> Section:
    labels = sorted(folder.name for folder in (bench.data / "caltech101").glob("*/"))
    labels = labels[: bench.size(len(labels))]
    with open_shell(bench) as shell:
        shell.extract("train", labels, slice(15), "--step 16")
        shell.extract("test", labels, slice(15, 20), "--step 16")
        runs = {
            options: shell.classify(options) for options in ("--backend exact", "--backend ivf", "--local 10")
        }
    rows: list[Row] = [
        {
            "Index": f"`{options}`",
            "`index`, s": seconds["index"],
            "`distances`, s": seconds["distances"],
            "Accuracy, %": accuracy,
        }
        for options, (seconds, accuracy) in runs.items()
    ]
    (exact, exact_accuracy), _, (local, local_accuracy) = runs.values()
    targets = [
        Target(
            "`distances` with `--local 10` against exact per class",
            exact["distances"] / local["distances"],
            10,
        ),
        Target("Accuracy gained by `--local 10`", local_accuracy - exact_accuracy, 0, " points"),
    ]
    return Section(
        f"{len(labels)} classes, each with 15 training and 5 test photos, at step 16.", rows, targets
    )


def photos_to_scores(bench: Workbench) -> Section:
    count = bench.size(30)
    with open_shell(bench) as shell:
        extraction = shell.extract("train", CALTECH_5, slice(count)).seconds
        extraction += shell.extract("test", CALTECH_5, slice(count, 2 * count)).seconds
        runs = {"nbnn": shell.classify(""), "nbnn, `--backend exact`": shell.classify("--backend exact")}
        plain = shell.python(str(Path(__file__).with_name("plain_script.py")), "train.csv", "test.csv")
    totals = {
        name: (extraction + sum(seconds.values()), accuracy) for name, (seconds, accuracy) in runs.items()
    }
    totals["OpenCV and faiss flat"] = plain.seconds, 100 * float(plain.output)
    rows: list[Row] = [
        {"Program": name, "Seconds": seconds, "Accuracy, %": accuracy}
        for name, (seconds, accuracy) in totals.items()
    ]
    (seconds, accuracy), (_, exact_accuracy), _ = totals.values()
    targets = [
        Target("Photos to scores against a plain script", plain.seconds / seconds, 5),
        Target("Accuracy lost against exact", exact_accuracy - accuracy, 0.5, " points", at_most=True),
    ]
    return Section(f"Caltech-5, with {count} training and {count} test photos per class.", rows, targets)
