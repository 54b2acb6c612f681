"""Where a network's files are: in a folder, or in the cache of the Hugging Face hub."""

import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import UnusableNetwork
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.runtime.progress import log

CONFIG = "config.json"
TENSOR_FILES = ("model.safetensors", "pytorch_model.bin")
"""In order of preference."""


class Pin(NamedTuple):
    revision: str
    digest: str


PINNED = {
    "facebook/dinov2-small": Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056", "00d67c46744d443a117fb5fd8ddbd2fe"
    ),
    "facebook/dinov2-base": Pin(
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415", "be09e7e08399156e212757c5721335ac"
    ),
    "facebook/dinov2-with-registers-small": Pin(
        "0d9846e56b43a21fa46d7f3f5070f0506a5795a9", "ecaa7b40b2b25030209d8a7894c9f07e"
    ),
    "facebook/dinov2-with-registers-base": Pin(
        "a1d738ccfa7ae170945f210395d99dde8adb1805", "1feb126a676f6fb15a7f4adeed54f871"
    ),
}

NAME_ANOTHER = "Give --deep-model the name of a DINOv2 model on huggingface.co, or a folder that holds one."
_GIVE_A_FOLDER = "give --deep-model a folder that holds the model."


class Location(NamedTuple):
    folder: Path
    revision: str
    """The commit on the hub. A folder of the user's has none."""


def locate(model: str, revision: str | None = None) -> Location:
    """The folder with the model's files. The hub is asked only if the cache lacks them.

    With no `revision`, it is the pinned one or the newest. An empty one says that the model was a folder.
    """
    if Path(model).is_dir():
        return Location(Path(model), "")
    if revision == "":
        raise UnusableNetwork(
            model, "there is no such folder", "Give --deep-model the place where it is now."
        )
    from huggingface_hub import constants
    from huggingface_hub.utils import HFValidationError, validate_repo_id

    try:
        validate_repo_id(model)
    except HFValidationError:
        raise UnusableNetwork(model, "there is no such folder", NAME_ANOTHER) from None
    revision = revision or (PINNED[model].revision if model in PINNED else "main")
    if not (folder := _cached(model, revision)):
        if constants.HF_HUB_OFFLINE:
            raise UnusableNetwork(
                model,
                "it is not in the cache, and HF_HUB_OFFLINE is set",
                f"Run `{_download_command(model)}` without it, or {_GIVE_A_FOLDER}",
            )
        folder = _download(model, revision, constants.HF_HUB_CACHE, constants.ENDPOINT)
    return Location(folder, folder.name)


def _cached(model: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    try:
        config, *tensors = (
            try_to_load_from_cache(model, name, revision=revision) for name in (CONFIG, *TENSOR_FILES)
        )
    except OSError:  # An unreadable cache, which the download will explain.
        return None
    complete = isinstance(config, str) and any(isinstance(file, str) for file in tensors)
    return Path(str(config)).parent if complete else None


def _download_command(model: str) -> str:
    return "nbnn download" + f" --deep-model {model}" * (model != ExtractSettings.deep_model)


def _download(model: str, revision: str, cache: str, endpoint: str) -> Path:
    log.info(f"Downloading {model} to {cache}. This is needed only once.")
    program = [sys.executable, "-P", str(Path(__file__).with_name("download.py"))]
    done = subprocess.run(
        [*program, model, revision, cache, endpoint, CONFIG, *TENSOR_FILES],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if not done.returncode and (folder := _cached(model, revision)):
        return folder
    failure, _, cause = done.stdout.strip().partition(" ")
    ways_out = {
        "name": NAME_ANOTHER,
        "token": "Check the name, and renew HF_TOKEN or log in again with `hf auth login`.",
        "cache": "Set HF_HUB_CACHE to a folder that you can write.",
    }
    connect = (
        f"Check the connection, run `{_download_command(model)}` on a machine that has one and shares the "
        f"cache, or {_GIVE_A_FOLDER}"
    )
    raise UnusableNetwork(model, cause or "the download was stopped", ways_out.get(failure, connect))
