"""A long stage that was killed goes on from its chunks, if they are sound and still its own."""

import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from nbnn_cli.storage import chunks as chunk_files
from tests.faults.files import contents, enter_workplace, names
from tests.faults.launcher import Run


@pytest.fixture
def here(nbnn, tmp_path_factory, monkeypatch):
    return enter_workplace(nbnn, tmp_path_factory, monkeypatch)


def killed(here, command, moment):
    """Kill a command just before a rename, and return the chunks that it leaves in out/."""
    # On one thread the batches, and so the chunks, are the same on every machine.
    Run(here, *command.split(), "--jobs", 1, hold_at=moment).held().send(signal.SIGKILL).ends(-signal.SIGKILL)
    return sorted(Path("out").glob("*.chunks/*"), key=lambda chunk: int(chunk.stem.split("-")[0]))


def undisturbed(nbnn, command):
    """What the command prints, and what it would write into out/."""
    Path("clean").mkdir()
    printed = nbnn(*command.replace("out/", "clean/").split()).stdout
    return printed, written(Path("clean"))


def written(folder):
    return {name: contents(folder / name) for name in names(folder) if not name.endswith(".chunks")}


@pytest.mark.parametrize(
    ("command", "moment", "done"),
    [
        ("extract in/photos -o out/r.h5", 4, "24 of 66"),
        ("extract in/photos --shard 1/2 -o out/r.h5", 2, "8 of 33"),
        ("extract in/scenes --annotations in/scenes/masks in/photos/dots -o out/r.h5", 2, "8 of 30"),
        ("distances in/features.h5 --index in/hnsw.h5 -o out/r.h5", 2, "32 of 66"),
        ("predict in/model.h5 in/photos -o out/r.h5 --csv out/r.csv", 5, "66 of 66"),
        ("predict in/object-model.h5 in/photos -o out/r.h5", 3, "64 of 66"),
        ("predict in/model.h5 in/photos --csv out/r.csv", 2, "32 of 66"),
        ("predict in/model.h5 in/photos --csv out/r.csv", 4, "66 of 66"),
        ("predict in/model.h5 in/photos", 3, "64 of 66"),
    ],
)
def test_a_rerun_goes_on_to_the_same_result(here, nbnn, monkeypatch, command, moment, done):
    monkeypatch.setattr("tempfile.tempdir", str(here))
    expected = undisturbed(nbnn, command)
    killed(here, command, moment)
    result = nbnn(*command.split(), "--jobs", 3)
    assert f"Resuming after {done} photos." in result.stderr
    assert (result.stdout, written(Path("out"))) == expected
    assert names(here / "out") == names(here / "clean")
    assert [name for name in names(here) if not name.startswith("pymp-")] == ["clean", "in", "out"]


@pytest.mark.parametrize(
    ("command", "reused"),
    [
        ("extract photos -o out/r.h5", 6),
        ("predict in/model.h5 photos --labels folders -o out/r.h5 --csv out/r.csv", 30),
        ("predict in/object-model.h5 photos -o out/r.h5", 30),
    ],
)
def test_a_killed_run_s_work_is_kept_when_photos_change(here, nbnn, described, command, reused):
    photo = Path(shutil.copytree("in/photos", "photos"), "across/0.bmp")
    random = np.random.default_rng(0)
    for again in (False, True):  # The same name, length and time.
        Image.fromarray(random.integers(0, 256, (40, 48, 3), np.uint8)).save(photo)
        os.utime(photo, (0, 0))
        assert again or killed(here, command, 2)
    Path("photos/across/01.png").unlink()
    Image.fromarray(random.integers(0, 256, (40, 48, 3), np.uint8)).save("photos/across/02-new.png")
    described.clear()
    assert f"work on {reused} of 67 photos" in nbnn(*command.split()).stderr
    assert len(described) == 67 - reused
    assert written(Path("out")) == undisturbed(nbnn, command)[1]
    assert names(here / "out") == names(here / "clean")


@pytest.mark.parametrize(
    ("command", "change"),
    [
        ("extract in/photos -o out/r.h5", "--step 7"),
        ("extract in/photos -o out/r.h5", "--shard 0/2"),
        ("distances in/features.h5 --index in/index.h5 -o out/r.h5", "--index in/ivf.h5"),
        ("predict in/model.h5 in/photos -o out/r.h5", "--labels folders"),
    ],
)
def test_chunks_of_other_settings_are_named_and_kept_for_their_own_job(here, nbnn, command, change):
    [chunk] = killed(here, command, 2)
    said = nbnn(*command.split(), *change.split()).stderr
    assert "Resuming" not in said
    assert chunk.parent.name in said
    assert written(Path("out")) == undisturbed(nbnn, f"{command} {change}")[1]
    assert "Resuming" in nbnn(*command.split()).stderr
    assert names(here / "out") == ["r.h5"]


def flip(chunk):
    data = bytearray(chunk.read_bytes())
    data[data.index(b"across/")] ^= 1
    chunk.write_bytes(data)


@pytest.mark.parametrize(
    "damage",
    [
        flip,
        lambda chunk: os.truncate(chunk, 5000),
        Path.unlink,
        lambda chunk: shutil.copy("in/features.h5", chunk),
    ],
)
def test_a_damaged_chunk_is_made_again(here, nbnn, damage):
    command = "extract in/photos -o out/r.h5"
    chunks = killed(here, command, 4)
    damage(chunks[1])
    (chunks[0].parent / "8-notes.h5").touch()
    assert "Resuming after 8 of" in nbnn(*command.split()).stderr
    assert contents(Path("out/r.h5")) == contents(Path("in/features.h5"))
    assert names(here / "out") == ["r.h5"]


def test_a_folder_with_no_readable_photo_is_refused_however_slow_the_run(here, nbnn, monkeypatch):
    monkeypatch.setattr(chunk_files, "CHUNK_SECONDS", 0)
    Path("empty.jpg").touch()
    assert "could be read" in nbnn("extract", "empty.jpg", "-o", "out/r.h5", code=1).stderr
    assert names(here / "out") == []
