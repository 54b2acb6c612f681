"""Kill the stages at random moments, and check that nothing is lost, corrupted or left over.

python -m scripts.kills --out out/kills [--kills 1000]
"""

import argparse
import itertools
import random
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

from tests.faults.files import contents, names
from tests.faults.launcher import Run
from tests.photos import write_classes

# Each runs in an empty folder beside the others', and may read the outputs of those above it.
STAGES = {
    "extract": "extract ../photos -o features.h5",
    "index": "index ../extract/features.h5 -o index.h5",
    "distances": "distances ../extract/features.h5 --index ../index/index.h5 -o distances.h5",
    "learn": "learn ../distances/distances.h5 -o weights.h5",
    "classify": "classify ../distances/distances.h5 -o predictions.h5 --csv predictions.csv",
    "merge": "merge ../extract/features.h5 -o features.h5",
    "train": "train ../photos --preset fast -o model.h5",
    "update": "update ../train/model.h5 ../more --remove dots/00.png -o model.h5 --json estimate.json",
    "update-in-place": "update model.h5 ../more --remove dots/00.png -o model.h5",
    "predict": "predict ../train/model.h5 ../photos -o predictions.h5 --csv predictions.csv",
    "predict-csv": "predict ../train/model.h5 ../photos --csv predictions.csv",
}
RESUMABLE = ("extract", "distances", "update", "predict", "predict-csv")
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)
OLD = b"the old output"
CHUNK_SECONDS = 0.02


class Stage:
    """A command, with the outputs and the duration of an undisturbed run."""

    def __init__(self, out: Path, name: str) -> None:
        self.name, self._work = name, out / "work"
        self._old = (out / "train/model.h5").read_bytes() if name == "update-in-place" else OLD
        (out / name).mkdir()
        self._restore_input(out / name)
        self._finish(out / name)
        self._expected = {path.name: contents(path) for path in (out / name).iterdir()}

    def kill(self, dice: random.Random, tally: Counter[str]) -> None:
        """Kill it once or twice in a row, and then let it finish."""
        shutil.rmtree(self._work, ignore_errors=True)
        self._work.mkdir()
        for name in self._expected:
            (self._work / name).write_bytes(self._old)
        for _ in range(dice.randint(1, 2)):
            run, number = self._start(self._work), dice.choice(SIGNALS)
            time.sleep(dice.uniform(0, self._seconds))
            if run.send(number).wait().code == 0:
                self._seconds *= 0.8  # It had already ended, which does not count.
                self._restore_input(self._work)
                break
            self._require(run.code == -number, f"it ended with {run.code}: {run.stderr}")
            tally.update(["kills", number.name, *map(self._state, self._expected)])
            self._restore_input(self._work)
        resumed = "resuming" in self._finish(self._work).stderr.lower()
        tally["resumed"] += resumed
        self._require(names(self._work) == sorted(self._expected), f"it left {names(self._work)}")
        self._require(set(map(self._state, self._expected)) == {"new"}, "an old output is still there")

    def _restore_input(self, folder: Path) -> None:
        """An update that has already replaced its own model cannot be run again on that."""
        if self._old != OLD:
            (folder / "model.h5").write_bytes(self._old)

    def _start(self, folder: Path) -> Run:
        return Run(folder, *STAGES[self.name].split(), chunk_seconds=CHUNK_SECONDS)

    def _finish(self, folder: Path) -> Run:
        run, started = self._start(folder), time.monotonic()
        if "resuming" not in run.ends().stderr.lower():
            self._seconds = time.monotonic() - started
        return run

    def _state(self, name: str) -> str:
        path = self._work / name
        if path.read_bytes() == self._old:
            return "old"
        self._require(contents(path) == self._expected[name], f"{name} differs from an undisturbed run's")
        return "new"

    def _require(self, condition: bool, problem: str) -> None:
        if not condition:
            sys.exit(f"{self.name} failed in {self._work}: {problem}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="a folder to work in")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    out = options.out.resolve()
    for name in ("photos", "more", *STAGES):
        shutil.rmtree(out / name, ignore_errors=True)
    write_classes(out / "photos", 30, size=(48, 40))
    write_classes(out / "more", 8, size=(48, 40), seed=1)
    stages = [Stage(out, name) for name in STAGES]
    turns = itertools.cycle([*stages, *(stage for stage in stages if stage.name in RESUMABLE)])
    dice, tally = random.Random(options.seed), Counter[str]()
    while tally["kills"] < options.kills:
        next(turns).kill(dice, tally)
    by_signal = ", ".join(f"{tally[number.name]} {number.name}" for number in dict.fromkeys(SIGNALS))
    print(
        f"{tally['kills']} kills ({by_signal}) left {tally['old']} old outputs and {tally['new']} new ones, "
        f"all complete.\nEvery rerun gave the undisturbed result and left nothing over; {tally['resumed']} "
        "went on from chunks."
    )


if __name__ == "__main__":
    main()
