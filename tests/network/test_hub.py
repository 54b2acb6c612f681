"""Downloads, against a hub of the tests' own."""

import socket
import time
from pathlib import Path

import pytest
from huggingface_hub import constants

from nbnn_cli.core.errors import UnusableNetwork
from nbnn_cli.network.checkpoint import read_checkpoint
from nbnn_cli.network.hub import PINNED, Pin
from tests.network.hub import COMMIT, MODEL


def test_a_model_is_downloaded_once_and_then_the_hub_is_left_alone(hub, tiny):
    first = read_checkpoint(MODEL)
    assert (first.revision, first.digest) == (COMMIT, read_checkpoint(tiny).digest)
    hub.requests.clear()
    assert read_checkpoint(MODEL).digest == first.digest
    assert hub.requests == []


def test_a_pinned_model_is_asked_for_by_its_commit_and_must_be_the_published_one(hub, monkeypatch):
    monkeypatch.setitem(PINNED, MODEL, Pin(COMMIT, "another digest"))
    with pytest.raises(UnusableNetwork, match=r"not the published ones\. Delete \S+models--someone--tiny,"):
        read_checkpoint(MODEL)
    assert f"/{MODEL}/resolve/{COMMIT}/model.safetensors" in hub.requests


@pytest.mark.parametrize("manner", ["silent", "stalling"])
def test_silence_ends_a_download_and_the_next_one_works(hub, tiny, manner):
    hub.manner, start = manner, time.monotonic()
    with pytest.raises(UnusableNetwork, match=r"sent nothing for 10 s\. Check the connection"):
        read_checkpoint(MODEL)
    assert time.monotonic() - start < 15
    hub.manner = "prompt"
    assert read_checkpoint(MODEL).digest == read_checkpoint(tiny).digest


def test_a_slow_download_goes_on_and_shows_its_progress(hub, capfd):
    hub.manner = "slow"
    assert read_checkpoint(MODEL).revision == COMMIT
    assert "%|" in capfd.readouterr().err


def test_a_refused_connection_is_explained(hub, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(UnusableNetwork, match=r"cannot be reached \(.*refused\)\. Check the connection"):
            read_checkpoint(MODEL)


def test_an_unknown_name_is_explained(hub):
    with pytest.raises(UnusableNetwork, match=r"offers no model of that name\. Give --deep-model"):
        read_checkpoint("someone/else")


def test_a_repository_without_weights_is_explained(hub, tiny):
    Path(tiny, "model.safetensors").unlink()
    with pytest.raises(UnusableNetwork, match=r"has no config\.json and model\.safetensors"):
        read_checkpoint(MODEL)


def test_a_cache_that_cannot_be_written_is_explained(hub, tiny, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", f"{tiny}/config.json/cache")
    with pytest.raises(UnusableNetwork, match=r"cannot be written \(Not a directory\)\. Set HF_HUB_CACHE"):
        read_checkpoint(MODEL)


@pytest.mark.parametrize(
    ("model", "cause"), [(MODEL, "HF_HUB_OFFLINE is set"), ("./no/such", "no such folder")]
)
def test_some_failures_need_no_request(hub, monkeypatch, model, cause):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(UnusableNetwork, match=cause):
        read_checkpoint(model)
    assert hub.requests == []
