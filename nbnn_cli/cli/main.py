"""The `nbnn` program: its list of commands, and what errors and signals turn into.

Commands import their stage only when they run, so that `nbnn --help` starts at once.
"""

import contextlib
import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from collections import defaultdict
from types import FrameType
from typing import Any

import click

from nbnn_cli.cli import files, label, pipeline, predict, results, train, update
from nbnn_cli.cli.bayes import bayes
from nbnn_cli.cli.download import download
from nbnn_cli.cli.experiment import experiment
from nbnn_cli.cli.find import find
from nbnn_cli.cli.import_ import import_command
from nbnn_cli.core.errors import NbnnError, SettingsError
from nbnn_cli.core.version import VERSION
from nbnn_cli.runtime.atomic import remove_unfinished

_LESS_MEMORY = {
    "--jobs": "fewer --jobs",
    "--index-memory": "a smaller --index-memory",
    "--step": "a larger --step",
}


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # In the order of the pipeline, not of the alphabet.

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SettingsError as error:
            raise click.UsageError(str(error)) from error
        except NbnnError as error:
            raise click.ClickException(str(error)) from error
        except UnicodeEncodeError as error:
            problem = f"The locale's encoding, {error.encoding}, cannot spell {error.object[-200:]!r}."
            raise click.ClickException(f"{problem} Set PYTHONUTF8=1 in the environment.") from error
        except MemoryError as error:
            command = self.commands[ctx.invoked_subcommand or ""]
            flags = {flag for option in command.params for flag in option.opts}
            ways = [way for flag, way in _LESS_MEMORY.items() if flag in flags]
            advice = ", or ".join([*ways, "less input", "a machine with more memory"])
            raise click.ClickException(f"Out of memory. Try {advice}.") from error


class _Log(logging.Handler):
    """Prints log messages above the progress bar. Of those with the same `topic`, only the first few."""

    _MOST_PER_TOPIC = 3

    def __init__(self) -> None:
        super().__init__()
        self._said: dict[str, set[str]] = defaultdict(set)

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        message = record.getMessage()
        if topic := getattr(record, "topic", None):
            said = self._said[topic]
            if message in said or len(said) == self._MOST_PER_TOPIC:
                return
            said.add(message)
            message += " Further such files are not named." * (len(said) == self._MOST_PER_TOPIC)
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + message, file=sys.stderr)


def _show_version(context: click.Context, option: click.Parameter, asked: bool) -> None:
    if asked:
        from nbnn_cli.network.native import KERNEL
        from nbnn_cli.search.native import active_path

        try:
            click.echo(
                f"nbnn {VERSION} (exact search on bytes: {active_path()}, network: {KERNEL.active_path()})"
            )
        except NbnnError as error:
            raise click.ClickException(str(error)) from error
        context.exit()


@click.group(
    "nbnn", cls=_Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.option(
    "--version",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_show_version,
    help="Show the version, and which path of each C kernel runs on this CPU.",
)
def cli() -> None:
    """Classify photos, and locate the object in them, from a few labelled examples per class.

    \b
    Example:
      nbnn train photos/ -o model.h5
      nbnn predict model.h5 new/ --csv labels.csv --report report.html
    """
    from PIL import Image
    from tqdm import tqdm

    # Process-wide settings are changed only here, never by the library.
    Image.MAX_IMAGE_PIXELS = None  # Photos are checked against our own limit.
    warnings.filterwarnings("ignore", module=r"PIL\.")  # They are about metadata, and name no file.
    tqdm.set_lock(threading.RLock())  # The default is a system semaphore, which a kill can leak.
    log = logging.getLogger("nbnn")
    log.handlers = [_Log()]
    log.setLevel(logging.INFO)


for command in (
    train.train,
    update.update,
    predict.predict,
    label.label,
    find,
    download,
    pipeline.extract,
    import_command,
    pipeline.split,
    pipeline.index,
    pipeline.distances,
    pipeline.learn,
    results.classify,
    results.detect,
    results.evaluate,
    results.subsets,
    experiment,
    files.merge,
    files.info,
    bayes,
):
    cli.add_command(command)


def _stop(number: int, frame: FrameType | None) -> None:
    # Outputs are safe at every moment, so there is nothing to unwind and no worker to wait for.
    remove_unfinished()
    with contextlib.suppress(OSError):  # The same Ctrl-C may have ended the reader of a pipe.
        os.write(2, b"\nInterrupted. Run the same command again to go on.\n")
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # A container's first process survives its own signal.


def main() -> None:
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")  # Photos already run side by side, one per job.
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As nohup sets it.
        signal.signal(signal.SIGHUP, _stop)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not fit the terminal's encoding, or any.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(prog_name="nbnn")
    except OSError as error:  # Stages report their own files' errors, so this is usually stdout.
        place = error.filename or "the standard output"
        click.ClickException(f"Cannot use {place}: {error.strerror or error}. Check the disk.").show()
        os._exit(1)  # Python would try to flush stdout again, and print that error too.
    finally:
        gc.freeze()  # Skip the garbage collection at exit, which takes a tenth of a second.
