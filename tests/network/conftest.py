from pathlib import Path

import pytest
from huggingface_hub import constants

from tests.network.checkpoints import write_checkpoint
from tests.network.hub import serving


@pytest.fixture
def tiny(tmp_path):
    """The folder of a small random network."""
    return write_checkpoint(tmp_path / "tiny")


@pytest.fixture
def hub(tiny, tmp_path, monkeypatch):
    """An empty cache, and a hub that has only the tiny network."""
    with serving(Path(tiny)) as server:
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server


@pytest.fixture(scope="session")
def transformers():
    pytest.importorskip("torch", reason="the `deep` extra is not installed")
    return pytest.importorskip("transformers", reason="the `deep` extra is not installed")
