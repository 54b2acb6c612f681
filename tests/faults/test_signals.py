"""A command that is stopped leaves the old output, and running it again leaves nothing but the new one."""

import functools
import os
import signal
from pathlib import Path

import pytest

from tests.faults import launcher
from tests.faults.files import contents, names, write_old_output
from tests.faults.launcher import Run

# Each with its output, and the rename before which it is stopped.
COMMANDS = {
    "extract": ("extract in/photos -o", "features.h5", 3),
    "distances": ("distances in/features.h5 --index in/index.h5 -o", "distances.h5", 2),
    "index": ("index in/features.h5 --split in/split.csv -o", "index.h5", 1),
    "split": ("split in/features.h5 --train 3 -o", "split.csv", 1),
    "train": ("train in/photos --preset fast -o", "model.h5", 11),
}


@pytest.mark.parametrize(
    ("stage", "number"),
    [
        *((stage, signal.SIGKILL) for stage in COMMANDS),
        *(("extract", number) for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)),
        ("train", signal.SIGTERM),
        ("split", signal.SIGINT),
    ],
)
def test_a_signal_leaves_the_old_output_and_a_rerun_cleans_up(here, nbnn, stage, number):
    command, name, moment = COMMANDS[stage]
    output = here / "out" / name
    old = write_old_output(output, here / "in" / name)
    run = Run(here, *command.split(), output, hold_at=moment).held().send(number).ends(-number)
    assert output.read_bytes() == old
    caught = number != signal.SIGKILL
    assert ("Interrupted" in run.stderr) == caught
    assert any(name.endswith(".tmp") for name in names(here / "out")) != caught

    nbnn(*command.split(), output)
    assert contents(output) == contents(here / "in" / name)
    assert names(here / "out") == [name]


def test_ctrl_c_stops_a_command_whose_log_nobody_reads(here):
    run = Run(here, "extract", "in/photos", "-o", "out/f.h5", hold_at=1, prepare=launcher.close_stderr)
    run.held().send(signal.SIGINT).ends(-signal.SIGINT)
    assert not any(name.endswith(".tmp") for name in names(here / "out"))


@pytest.mark.parametrize(
    ("failure", "code", "message"),
    [(os.abort, -signal.SIGABRT, ""), (launcher.run_out_of_memory, 1, "Out of memory")],
)
def test_a_dead_worker_ends_the_command_and_a_rerun_goes_on(here, nbnn, failure, code, message):
    command, output = ["extract", "in/photos", "--jobs", 2, "-o"], Path("out/features.h5")
    old = write_old_output(output, here / "in/features.h5")
    prepare = functools.partial(launcher.break_worker, failure, "upright/21.png")
    assert message in Run(here, *command, output, prepare=prepare).ends(code).stderr
    assert output.read_bytes() == old

    assert "Resuming after" in nbnn(*command, output).stderr
    assert contents(output) == contents(here / "in/features.h5")
    assert names(here / "out") == [output.name]


def test_only_temporary_files_that_nobody_is_writing_are_removed(here, nbnn):
    running = Run(here, "split", "in/features.h5", "--train", 3, "-o", "out/s.csv", hold_at=1).held()
    for name in (".s.csv.other-node~1~recent.tmp", ".s.csv.other-node~1~old.tmp", ".notes.tmp"):
        (here / "out" / name).touch()
    before = set(names(here / "out"))
    for name in (".s.csv.other-node~1~old.tmp", ".notes.tmp"):
        os.utime(here / "out" / name, (0, 0))
    nbnn("split", "in/features.h5", "--train", 4, "-o", "out/s.csv")
    assert set(names(here / "out")) == before - {".s.csv.other-node~1~old.tmp"} | {"s.csv"}
    running.release().ends()
