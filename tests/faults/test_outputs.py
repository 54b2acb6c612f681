"""Outputs that cannot be written: a full disk, a wrong place, an input, a closed pipe."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.faults import launcher
from tests.faults.files import contents, names, write_old_output
from tests.faults.launcher import Run

# `{}` is the output under test. Each command's first file is an input.
COMMANDS = [
    "extract in/photos/dots/00.png in/photos/dots/01.png -o {}",
    "split in/features.h5 --train 3 -o {}",
    "index in/features.h5 --split in/split.csv -o {}",
    "distances in/features.h5 --index in/index.h5 -o {}",
    "learn in/distances.h5 -o {}",
    "classify in/distances.h5 -o {}",
    "detect in/object-distances.h5 -o {}",
    "evaluate in/predictions.h5 --json {}",
    "evaluate in/predictions.h5 --report {}",
    "subsets in/distances.h5 --json {}",
    "predict in/model.h5 in/photos/dots -o {}",
    "predict in/model.h5 in/photos/dots --csv {}",
    "merge in/predictions.h5 -o {}",
    "bayes fit in/table.csv -o {}",
    "bayes predict in/bayes.h5 in/table.csv -o {}",
]
TRAIN = "train in/photos --preset fast -o {}"


def error_of(stderr):
    lines = stderr.strip().splitlines()
    assert lines[-1].startswith("Error: "), stderr
    assert ".tmp" not in stderr
    return lines[-1]


@pytest.mark.parametrize(
    ("command", "limit"),
    [
        *((command, 100) for command in COMMANDS),
        ("extract in/photos -o {}", 20_000),
        (TRAIN, 100),
    ],
)
def test_a_full_disk_leaves_the_old_output(here, nbnn, command, limit):
    # `extract` would leave a file alone that is up to date.
    nbnn(*command.format("out/result").split(), *["--step", "20"] * command.startswith("extract"))
    old = Path("out/result").read_bytes()
    run = Run(here, *command.format("out/result").split(), file_limit=limit).ends(1)
    assert error_of(run.stderr).startswith("Error: Cannot write out/result: File too large. Make room")
    assert Path("out/result").read_bytes() == old
    assert names(here / "out") == ["result"]


def test_a_disk_that_fills_while_chunks_are_joined_keeps_the_chunks(here, nbnn):
    command = ["extract", "in/photos", "-o", "out/features.h5"]
    size = Path("in/features.h5").stat().st_size
    old = write_old_output(Path("out/features.h5"), Path("in/features.h5"))
    assert "Cannot write out/features.h5" in Run(here, *command, file_limit=size - 20_000).ends(1).stderr
    assert Path("out/features.h5").read_bytes() == old
    assert "Resuming after 66 of 66" in nbnn(*command).stderr
    assert contents(Path("out/features.h5")) == contents(Path("in/features.h5"))
    assert names(here / "out") == ["features.h5"]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("command", COMMANDS)
def test_an_output_that_is_an_input_is_refused(here, nbnn, command, link):
    source = next(word for word in command.split() if word.startswith("in/"))
    copy = Path(shutil.copy(source, "out"))
    output = Path("out/link") if link else Path("out/../out", copy.name)
    if link:
        link(copy.resolve(), output)
    result = nbnn(*command.replace(source, str(copy), 1).format(output).split(), code=1)
    assert f"{output} is both an input and an output" in result.stderr
    assert copy.read_bytes() == Path(source).read_bytes()


@pytest.mark.parametrize(
    "command", ["extract photos", "train photos --preset balanced", "predict in/model.h5 photos"]
)
def test_an_output_that_is_a_photo_in_the_folder_is_refused(here, nbnn, command):
    shutil.copytree("in/photos", "photos")
    assert "both an input and" in nbnn(*command.split(), "-o", "photos/dots/03.png", code=1).stderr


def test_two_outputs_of_one_name_are_refused(here, nbnn):
    result = nbnn("classify", "in/distances.h5", "-o", "out/p", "--csv", "out/../out/p", code=1)
    assert "named for two outputs" in result.stderr


@pytest.mark.parametrize("output", ["out", "file/below", "loop", "n" * 300])
@pytest.mark.parametrize("command", [*COMMANDS, TRAIN])
def test_a_place_where_no_file_can_be_is_named(here, nbnn, command, output):
    Path("file").touch()
    Path("loop").symlink_to("loop")
    assert output in error_of(nbnn(*command.format(output).split(), code=1).stderr)


def test_a_read_only_folder_is_refused_before_any_work(here):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o555)
        command = ["classify", "in/distances.h5", "-o", f"{folder}/new/p.h5"]
        run = Run(here, *command, prepare=launcher.lose_privileges).ends(1)
        assert "is read-only. Choose another place." in error_of(run.stderr)
        assert names(Path(folder)) == []


def test_missing_folders_are_made_and_a_symlink_is_written_through(here, nbnn):
    Path("link.csv").symlink_to("out/a/b/real.csv")
    command = ["classify", "in/distances.h5", "--weights", "in/weights.h5"]
    nbnn(*command, "-o", f"out/c/d/{'é' * 120}.h5", "--csv", "link.csv")
    assert Path("link.csv").is_symlink()
    assert contents(Path("out/a/b/real.csv")) == contents(Path("in/predictions.csv"))
    assert names(Path("out/c/d")) == [f"{'é' * 120}.h5"]


@pytest.mark.parametrize(
    ("command", "left"),
    [
        ("info in/model.h5", []),
        ("predict in/model.h5 in/photos", []),
        ("predict in/model.h5 in/photos --csv p.csv", ["p.csv"]),
    ],
)
def test_a_closed_pipe_ends_a_command_quietly(here, command, left):
    said = Run(here, *command.split(), prepare=launcher.close_stdout).ends(1).stderr
    assert [line for line in said.splitlines() if "resemble no class" not in line] == []
    assert names(here) == ["in", "out", *left]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="it needs /dev/full")
@pytest.mark.parametrize("command", ["info in/model.h5", "predict in/model.h5 in/photos/dots"])
def test_stdout_on_a_full_disk_is_an_error(here, command):
    run = Run(here, *command.split(), prepare=launcher.fill_stdout).ends(1)
    assert "No space left on device" in error_of(run.stderr)
