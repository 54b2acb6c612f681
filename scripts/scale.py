"""Check that ten times the photos take hardly more memory, and at most ten times the CPU time.

python -m scripts.scale --out out/scale [--photos 2000]
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.photos import write_classes

FACTOR = 10
MOST_MEMORY = 1.2
MOST_TIME = 1.2 * FACTOR
"""Times vary by this much on a busy machine."""
SIZE = (48, 40)
"""Small photos are the harder test: the work on each hides nothing that grows."""

COMMANDS = {
    "extract": "extract {} -o features.h5",
    "predict": "predict model.h5 {} -o predictions.h5 --csv predictions.csv",
}


class Cost(NamedTuple):
    megabytes: float
    seconds: float


def cost(folder: Path, command: str) -> Cost:
    """The peak memory and the CPU time of a command."""
    words = [sys.executable, "-m", "nbnn_cli", *command.split(), "--jobs", "2"]
    process = subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"`nbnn {command}` failed.")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_maxrss * unit / 2**20, usage.ru_utime + usage.ru_stime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", type=Path, required=True, help="a folder to work in")
    parser.add_argument("--photos", type=int, default=2000, help="in the smaller run")
    options = parser.parse_args()
    counts = {"training": 20, "few": options.photos, "many": FACTOR * options.photos}
    for seed, (name, count) in enumerate(counts.items()):
        shutil.rmtree(options.out / name, ignore_errors=True)
        write_classes(options.out / name, count // 2, ("across", "dots"), SIZE, seed)
    cost(options.out, "train training -o model.h5")

    passed = True
    for stage, command in COMMANDS.items():
        few, many = (cost(options.out, command.format(name)) for name in ("few", "many"))
        memory, time = many.megabytes / few.megabytes, many.seconds / few.seconds
        passed &= memory <= MOST_MEMORY and time <= MOST_TIME
        print(
            f"{stage}, {counts['few']:,} and {counts['many']:,} photos: "
            f"{few.megabytes:.0f} and {many.megabytes:.0f} MB ({memory:.2f} times), "
            f"{few.seconds:.1f} and {many.seconds:.1f} s of CPU ({time:.1f} times)",
            flush=True,
        )
    if not passed:
        sys.exit(f"The limits are {MOST_MEMORY} times the memory and {MOST_TIME:g} times the time.")


if __name__ == "__main__":
    main()
