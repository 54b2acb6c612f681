"""Time nbnn beside its peers, on the same real descriptors and the same threads."""

import argparse
import os
import pkgutil
import sys
import time
from dataclasses import asdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from nbnn_cli.runtime.threads import thread_count
from scripts.bench.workbench import Workbench
from scripts.results.saving import saved_run

SECTIONS = {
    "network": "network:whole_commands",
    "runtimes": "runtimes:measure",
    "tokens": "tokens:measure",
    "reuse": "reuse:second_runs",
    "update": "reuse:small_update",
    "find": "finding:measure",
    "labelling": "labelling:measure",
    "counting": "counting:measure",
    "clicks": "clicks:measure",
    "defects": "defects:measure",
    "exact": "exact:measure",
    "approximate": "approximate:measure",
    "crossovers": "crossovers:measure",
    "sift": "dense_sift:measure",
    "local": "commands:many_classes",
    "corners": "corners:measure",
    "pipeline": "commands:photos_to_scores",
    "scaling": "scaling:measure",
    "memory": "large_sets:little_memory",
    "learners": "large_sets:learners",
    "program": "linear_program:measure",
    "windows": "windows:measure",
}
_OTHER_DATA = {
    "network": "graz02",
    "tokens": "graz02",
    "corners": "graz02",
    "scaling": "scenes",
    "find": "graz02",
    "defects": "solar",
    "counting": "cars",
    "clicks": "cars",
    "update": "scenes",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.bench", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of data sets")
    parser.add_argument("--out", type=Path, required=True, help="gets bench-SECTION.json and the plot")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS), help="sections to run")
    parser.add_argument("--threads", type=int, help="for every contestant (default: all CPUs)")
    parser.add_argument("--tiny", action="store_true", help="small inputs, to check that everything runs")
    options = parser.parse_args()
    for name in {"caltech101", *(_OTHER_DATA[each] for each in options.only if each in _OTHER_DATA)}:
        if not (options.data / name).is_dir():
            parser.error(f"{options.data} has no {name} folder")

    os.environ.pop("NBNN_CACHE", None)  # A cache would hide the time that describing takes.
    options.out.mkdir(parents=True, exist_ok=True)
    bench = Workbench(options.data.resolve(), options.out, thread_count(options.threads), options.tiny)
    # Imported before the limit is set, which only reaches libraries that are loaded.
    sections = {name: pkgutil.resolve_name(f"scripts.bench.{SECTIONS[name]}") for name in options.only}
    with threadpool_limits(bench.threads):
        for name, measure in sections.items():
            start = time.monotonic()
            with saved_run(f"bench-{name}", options) as run:
                section = measure(bench)
                run |= asdict(section) | {"quick": options.tiny, "setup": bench.setup()}
            print(f"## {name}\n\n{section.markdown()}\n", flush=True)
            print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
