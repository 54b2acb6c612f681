"""How a measuring script saves its run: as OUT/NAME.json, with the code and the machine that made it.

`make results` then copies the file to results/, and writes docs/measurements.md from there.
"""

import argparse
import contextlib
import json
import logging
import platform
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from nbnn_cli.core.version import VERSION
from nbnn_cli.experiments.code import code_digest
from nbnn_cli.inputs.cache import cache_folder
from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.progress import log
from scripts.parts import PARTS
from scripts.results.runs import ROOT, Json

_MEASURED_CODE = ("nbnn_cli", "configs", "scripts", ":!scripts/results")


def study_parser(description: str, data: bool = True) -> argparse.ArgumentParser:
    """The options that the measuring scripts share."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    if data:
        parser.add_argument("data", type=lambda name: Path(name).resolve(), help="the folder of data sets")
        parser.add_argument("--part", choices=PARTS, default="report", help="choose settings on tune only")
    parser.add_argument("--out", type=Path, default=Path("out"), help="the folder for the run's JSON")
    return parser


@contextlib.contextmanager
def saved_run(name: str, options: argparse.Namespace) -> Iterator[Json]:
    """A dict for the script's figures, which is saved when the block ends. Store them unrounded.

    nbnn's warnings are turned off, since the studies train on very few photos on purpose.
    """
    chosen = {key: value for key, value in vars(options).items() if not isinstance(value, Path)}
    run = {"origin": origin(), "options": chosen}
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield run
    finally:
        log.setLevel(level)
    options.out.mkdir(parents=True, exist_ok=True)
    write_run(options.out / f"{name}.json", run)


def cache_of(options: argparse.Namespace) -> Path:
    """Where a script keeps descriptors: $NBNN_CACHE, or else a folder for this version of the code."""
    return cache_folder(None) or options.out / "work" / "cache" / code_digest()


def write_run(file: Path, run: Json) -> None:
    overwrite_text(file, json.dumps(run, ensure_ascii=False, default=lambda numpy: numpy.tolist()) + "\n")


def origin() -> Json:
    """This checkout and this machine. `modified` says that the code differs from the commit's."""
    return {
        "software": f"nbnn {VERSION}",
        "commit": _git("rev-parse", "--short", "HEAD"),
        "modified": bool(_git("status", "--porcelain", "--", *_MEASURED_CODE)),
        "code": code_digest(),
        "machine": cpu_name(),
    }


def cpu_name() -> str:
    """With the family and model numbers, since a virtual machine's name may give only the maker."""
    with contextlib.suppress(OSError, KeyError):
        fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
        return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"
    return platform.processor() or platform.machine()


def _git(*arguments: str) -> str | None:
    """What git prints, or None outside a clone."""
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        command = ["git", "-C", str(ROOT), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None
