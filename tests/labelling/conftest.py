import shutil
import signal

import pytest

from tests.labelling.running import Labelling, write_pile


@pytest.fixture(scope="session")
def made_pile(tmp_path_factory):
    return write_pile(tmp_path_factory.mktemp("pile"))


@pytest.fixture
def here(made_pile, tmp_path, monkeypatch):
    """The working folder, with 36 photos in `pile`."""
    shutil.copytree(made_pile, tmp_path / "pile")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def start(here):
    """Start `nbnn label`, by default on `pile` with SIFT. It is killed after the test."""
    started = []

    def labelling(*arguments, photos="pile", preset=("--preset", "fast"), **conditions):
        started.append(Labelling(here, photos, *preset, *arguments, **conditions))
        return started[-1]

    yield labelling
    for each in started:
        each.run.send(signal.SIGKILL)
