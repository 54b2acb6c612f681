"""Runs `nbnn` in a process of its own, which can be held at a chosen moment, starved or killed.

The processes are forked from one that has imported the libraries, which saves a second each.
"""

import multiprocessing
import os
import resource
import signal
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_PATIENCE_SECONDS = 120
_NOBODY = 65534
_STAGES = ("train", "predict", "merge", "evaluate", "info")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [
        "pytest",
        "nbnn_cli.cli.main",
        "nbnn_cli.features.sift",
        "nbnn_cli.labelling.command",
        "nbnn_cli.labelling.server",
        "pillow_heif",
        *(f"nbnn_cli.stages.{name}" for name in _STAGES),
    ]
)


@dataclass(frozen=True)
class Conditions:
    chunk_seconds: float = 0
    """At 0, every batch is a chunk."""
    hold_at: int | None = None
    """Wait just before this rename, counted from 1, when a finished temporary file is about to be used."""
    file_limit: int | None = None
    """No file may grow beyond this many bytes."""
    prepare: Callable[[], object] | None = None
    """Called in the process, just before the command."""


class Run:
    """A command, started in `folder`, which is also its temporary folder."""

    def __init__(self, folder: Path, *arguments: object, **conditions) -> None:
        self._line, theirs = _context.Pipe()
        pipes = [_context.Pipe(duplex=False) for _ in range(2)]
        self._streams = [reading for reading, _ in pipes]
        ends = [writing for _, writing in pipes]
        words = [str(argument) for argument in arguments]
        self._process = _context.Process(
            target=_run, args=(folder, words, Conditions(**conditions), theirs, ends), daemon=True
        )
        self._process.start()
        for end in (theirs, *ends):
            end.close()
        self._expect("started")

    @property
    def pid(self) -> int:
        return self._process.pid

    def printed(self) -> str:
        """What the running command prints next."""
        assert self._streams[0].poll(_PATIENCE_SECONDS), "the command prints nothing"
        text = os.read(self._streams[0].fileno(), 1 << 16).decode()
        assert text, f"it ended without a word: {self.wait().stderr}"
        return text

    def held(self) -> "Run":
        self._expect("held")
        return self

    def release(self) -> "Run":
        self._line.send("go on")
        return self

    def send(self, number: int) -> "Run":
        if self._process.is_alive():
            os.kill(self._process.pid, number)
        return self

    def wait(self) -> "Run":
        """Sets `code`, which is minus the signal that ended it, `stdout` and `stderr`. Both fit a pipe."""
        self._process.join(_PATIENCE_SECONDS)
        if self._process.is_alive():
            self._process.kill()
            raise TimeoutError("the command hangs")
        self.code = self._process.exitcode
        self.stdout, self.stderr = (
            os.read(stream.fileno(), 1 << 16).decode(errors="replace") for stream in self._streams
        )
        assert "Traceback" not in self.stderr, self.stderr
        return self

    def ends(self, code: int = 0) -> "Run":
        assert self.wait().code == code, (self.code, self.stderr)
        return self

    def _expect(self, word: str) -> None:
        try:
            assert self._line.poll(_PATIENCE_SECONDS) and self._line.recv() == word
        except EOFError:
            raise AssertionError(f"it ended before it was {word}: {self.wait().stderr}") from None


def _run(folder, words, conditions, line, ends) -> None:
    from nbnn_cli.cli.main import main
    from nbnn_cli.storage import chunks

    os.chdir(folder)
    tempfile.tempdir = str(folder)
    for number, end in enumerate(ends, 1):
        os.dup2(end.fileno(), number)
    sys.stdout = os.fdopen(1, "w", encoding="utf-8", closefd=False)  # The old one takes it for a file.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    chunks.CHUNK_SECONDS = conditions.chunk_seconds
    renames = 0

    def hold(event, arguments):
        nonlocal renames
        if event == "os.rename" and str(arguments[0]).endswith(".tmp"):
            renames += 1
            if renames == conditions.hold_at:
                line.send("held")
                while not line.poll(0.02):  # A signal that another thread received does not end a wait.
                    pass

    sys.addaudithook(hold)
    if conditions.file_limit is not None:
        sys.dont_write_bytecode = True  # Python would leave cut-off caches behind.
        resource.setrlimit(resource.RLIMIT_FSIZE, (conditions.file_limit, conditions.file_limit))
    if conditions.prepare:
        conditions.prepare()
    sys.argv = ["nbnn", *words]
    line.send("started")
    main()


def close_stdout() -> None:
    _close_pipe(1)


def close_stderr() -> None:
    _close_pipe(2)


def _close_pipe(number: int) -> None:
    reading, writing = os.pipe()
    os.dup2(writing, number)
    os.close(reading)


def fill_stdout() -> None:
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


def append_stdout(file: str) -> None:
    os.dup2(os.open(file, os.O_WRONLY | os.O_APPEND), 1)


def narrow_stdout() -> None:
    sys.stdout.reconfigure(encoding="latin-1", errors="strict")


def lose_privileges() -> None:
    """Root may write anywhere. Only the real user changes, so that Python can still read its modules."""
    if os.getuid() == 0:
        os.setresuid(_NOBODY, 0, 0)


def break_worker(failure: Callable[[], object], name: str) -> None:
    """The thread that reads the photo `name` calls `failure`."""
    from nbnn_cli.inputs import descriptions

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    read = descriptions.read_picture
    descriptions.read_picture = lambda path, *rest: failure() if path.match(name) else read(path, *rest)


def run_out_of_memory() -> None:
    raise MemoryError
