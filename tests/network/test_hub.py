"""Downloads, against a hub of the tests' own."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import constants

from nbnn_cli.core.errors import UnusableNetwork
from nbnn_cli.network.checkpoint import read_checkpoint
from nbnn_cli.network.hub import PINNED, Pin
from tests.network.hub import COMMIT, EXPIRED_TOKEN, MODEL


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


def test_a_slow_download_shows_its_progress_and_other_jobs_wait_for_it(hub, capfd):
    hub.manner = "slow"  # It takes longer than the silence that ends a download.
    with ThreadPoolExecutor(3) as jobs:
        assert [each.revision for each in jobs.map(read_checkpoint, [MODEL] * 3)] == [COMMIT] * 3
    said = capfd.readouterr().err
    assert "%|" in said and said.count("Waiting for another job") == 2


def test_an_expired_token_does_not_keep_a_public_model_away(hub, monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")
    monkeypatch.setenv("HF_TOKEN", EXPIRED_TOKEN)
    assert read_checkpoint(MODEL).revision == COMMIT
    with pytest.raises(UnusableNetwork, match=r"refuses your token.* renew HF_TOKEN"):
        read_checkpoint("someone/private")


def test_the_hub_is_asked_for_the_files_and_told_nothing_else(hub, monkeypatch, tmp_path):
    for name in ("HF_HUB_DISABLE_TELEMETRY", "DISABLE_TELEMETRY", "DO_NOT_TRACK"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))
    read_checkpoint(MODEL)
    assert all(path.startswith(f"/{MODEL}/resolve/") for path in hub.requests)
    named = {part.partition("/")[0] for agent in hub.agents for part in agent.split("; ")}
    assert named <= {"unknown", "hf_hub", "python"}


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
