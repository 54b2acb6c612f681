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

from tests.faults.files import contents, write_old_output
from tests.faults.launcher import Run
from tests.photos import write_classes, write_objects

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
    "sort": "classify ../distances/distances.h5 -o predictions.h5 --sort sorted",
    "find-objects": "train ../scenes --annotations ../scenes/masks --preset fast --step 16 -o model.h5",
    "exports": "predict ../find-objects/model.h5 ../scenes/across --crop crop --masks masks --yolo yolo "
    "--voc voc --coco coco.json --draw drawn",
}
# Those that resume from chunks or write many files are killed twice as often.
INTRICATE = ("extract", "distances", "update", "predict", "predict-csv", "sort", "exports")
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGINT)
RECORDS = (".nbnn-digests", ".nbnn-output")
CHUNK_SECONDS = 0.02


def files(folder: Path) -> set[str]:
    """All files in the folder, hidden ones included, except nbnn's records of its outputs."""
    found = (path for path in folder.rglob("*") if path.is_file() and path.name not in RECORDS)
    return {path.relative_to(folder).as_posix() for path in found}


class Stage:
    """A command, with the outputs and the duration of an undisturbed run."""

    def __init__(self, out: Path, name: str) -> None:
        self.name, self._done, self._work = name, out / name, out / "work"
        self._input = (out / "train/model.h5").read_bytes() if name == "update-in-place" else None
        self._done.mkdir()
        self._restore_input(self._done)
        self._finish(self._done)
        self._expected = {name: contents(self._done / name) for name in files(self._done)}
        self._old: dict[str, bytes] = {}

    def kill(self, dice: random.Random, tally: Counter[str]) -> None:
        """Kill it once or twice in a row, and then let it finish."""
        self._leave_old_outputs(dice)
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
        kept = {f"{name}.1.bak" for name in self._old if not name.endswith(".h5")}
        strays = files(self._work) ^ {*self._expected, *kept}
        self._require(not strays, f"it left or lacks {sorted(strays)}")
        self._require(set(map(self._state, self._expected)) == {"new"}, "an old output is still there")

    def _leave_old_outputs(self, dice: random.Random) -> None:
        """Set up earlier outputs: an old HDF5 file, and other files that are missing or edited by hand."""
        shutil.rmtree(self._work, ignore_errors=True)
        shutil.copytree(self._done, self._work, symlinks=True, ignore=shutil.ignore_patterns("sorted"))
        self._old = {}
        for name in sorted(files(self._work)):
            path = self._work / name
            if path.suffix == ".h5":
                self._old[name] = self._input or write_old_output(path, self._done / name)
            elif path.is_symlink() or dice.random() < 0.5:
                path.unlink()
            else:
                self._old[name] = path.read_bytes() + b"\n# edited"
                path.write_bytes(self._old[name])
        self._restore_input(self._work)

    def _restore_input(self, folder: Path) -> None:
        """Put the input model back, since `update` may already have replaced it."""
        if self._input:
            (folder / "model.h5").write_bytes(self._input)

    def _start(self, folder: Path) -> Run:
        return Run(folder, *STAGES[self.name].split(), chunk_seconds=CHUNK_SECONDS)

    def _finish(self, folder: Path) -> Run:
        run, started = self._start(folder), time.monotonic()
        if "resuming" not in run.ends().stderr.lower():
            self._seconds = time.monotonic() - started
        return run

    def _state(self, name: str) -> str:
        path, kept, old = self._work / name, self._work / f"{name}.1.bak", self._old.get(name)
        if (path.read_bytes() if path.exists() else None) == old:
            return "old"
        self._require(contents(path) == self._expected[name], f"{name} differs from an undisturbed run's")
        if old and path.suffix != ".h5":
            self._require(kept.exists() and kept.read_bytes() == old, f"the edit of {name} is lost")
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
    for name in ("photos", "more", "scenes", *STAGES):
        shutil.rmtree(out / name, ignore_errors=True)
    write_classes(out / "photos", 30, size=(48, 40))
    write_classes(out / "more", 8, size=(48, 40), seed=1)
    write_objects(out / "scenes", 8, size=(112, 96))
    stages = [Stage(out, name) for name in STAGES]
    turns = itertools.cycle([*stages, *(stage for stage in stages if stage.name in INTRICATE)])
    dice, tally = random.Random(options.seed), Counter[str]()
    while tally["kills"] < options.kills:
        next(turns).kill(dice, tally)
    by_signal = ", ".join(f"{tally[number.name]} {number.name}" for number in dict.fromkeys(SIGNALS))
    print(
        f"{tally['kills']} kills ({by_signal}) left {tally['old']} old outputs and {tally['new']} new ones, "
        f"all complete, and every edit.\nEvery rerun gave the undisturbed result and left nothing "
        f"over; {tally['resumed']} went on from chunks."
    )


if __name__ == "__main__":
    main()
