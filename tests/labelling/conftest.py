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


@pytest.fixture
def visit(browser):
    """Open the page in a new tab. It must raise no error, and ask only its own server for anything."""
    tabs, problems = [], []

    def opened(page, **options):
        tabs.append(tab := browser.new_page(**options))
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on(
            "request", lambda sent: sent.url.startswith((page.address, "data:")) or problems.append(sent.url)
        )
        tab.goto(page.address)
        tab.locator(".card, #picture[href]").first.wait_for()
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert problems == []
