import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from nbnn_cli.cli.main import cli

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
os.environ.pop("NBNN_CACHE", None)  # Tests must neither read nor fill the developer's own cache.


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets."""
    if not os.environ.get("NBNN_DATA"):
        pytest.skip("NBNN_DATA is not set: it names the folder of data sets that this test reads")
    return Path(os.environ["NBNN_DATA"]).resolve()


@pytest.fixture(scope="session")
def nbnn():
    """Run a real command. It must exit with `code`, and never through a traceback."""

    def run(*arguments, code=0):
        result = CliRunner().invoke(cli, [str(argument) for argument in arguments], catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    return run


@pytest.fixture
def described(monkeypatch):
    """Grows by the pixels' digest of each photo that is described in this process."""
    from nbnn_cli.features.extractor import Extractor

    digests, describe = [], Extractor.describe

    def counting(self, pictures):
        digests.extend(picture.digest for picture in pictures)
        return describe(self, pictures)

    monkeypatch.setattr(Extractor, "describe", counting)
    return digests


@pytest.fixture
def saved(tmp_path):
    """Writes text or bytes to a file below the test's folder."""

    def save(name, content=b""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(scope="session")
def scratch(tmp_path_factory):
    """A folder that the examples of a property test can share."""
    return tmp_path_factory.mktemp("scratch")


@pytest.fixture(scope="session")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed, and pages are tested in a real browser")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
