"""Run nbnn's main jobs on sample photos, or label your own, and write one page that shows the results."""

import argparse
import contextlib
import sys
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, UnusableNetwork
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.network.checkpoint import read_checkpoint
from nbnn_cli.runtime.atomic import write_error
from scripts.demo.jobs import on_samples
from scripts.demo.own_photos import on_own_photos
from scripts.demo.page import write_index
from scripts.demo.samples import SOURCES
from scripts.demo.shell import quoted

_EASY = (
    "The samples are few and easy, since what is learned and what is tested are parts of the same photos. "
    "They show how a job is done, and not how accurate it will be. For that, see docs/measurements.md."
)
_LEFT_OUT = (
    "Left out: the default model, on the network DINOv2, and the jobs that need it. It is much more accurate "
    "than the SIFT model shown here. Run `nbnn download` with a connection, and then the demo again."
)


def demo(data: Path | None, out: Path) -> Path:
    """Returns the page. The commands run inside `out`, so that their paths are short."""
    data, out = data and data.resolve(), out.resolve()
    preamble = [f"cd {quoted(out)}"]
    if (activate := Path(sys.executable).with_name("activate")).exists():
        preamble.insert(0, f". {quoted(activate)}")
    print("To run any of the commands below yourself, start with:", *preamble, sep="\n$ ")

    preset, notes = "", [] if data else [_EASY]
    try:
        read_checkpoint(ExtractSettings.deep_model)
    except UnusableNetwork as error:
        print(error)
        preset, notes = "--preset balanced ", [*notes, _LEFT_OUT]
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(out, error) from error

    with contextlib.chdir(out):
        sections = on_own_photos(data, preset) if data else on_samples(preset)
        page = write_index(out / "index.html", sections, notes, preamble, [] if data else [*SOURCES.values()])
    print("\n", *(f"{section.title}: {section.result}" for section in sections), "", *notes, sep="\n")
    return page


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m scripts.demo", description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="your photos, in a subfolder per class")
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="FOLDER", help="for the files")
    options = parser.parse_args(arguments)
    try:
        page = demo(options.data, options.out)
    except NbnnError as error:
        sys.exit(f"Error: {error}")
    print(f"Open the results in a browser: {page}")


if __name__ == "__main__":
    main()
