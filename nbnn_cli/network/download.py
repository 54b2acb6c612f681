"""A program that fetches a network into the hub's cache: MODEL REVISION CACHE ENDPOINT CONFIG TENSORS...

On a network that drops packets, huggingface_hub retries for minutes, and it can only be configured for a
whole process. So it runs in a process of its own, which ends itself when nothing arrives.

A failure is one line on stdout: "name", "cache" or "connection", and then the cause.
"""

import os
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, NoReturn

from tqdm import tqdm

SILENCE_SECONDS = 10

_heard = threading.Event()


class _Progress(tqdm):
    def __init__(self, *, total: int | None = None, initial: int = 0, desc: str = "", **_: Any) -> None:
        _heard.set()
        # A log file gets a line now and then, and a terminal a bar that is gone afterwards.
        pace = {"leave": False} if sys.stderr.isatty() else {"delay": 5, "mininterval": 5, "maxinterval": 5}
        super().__init__(desc=desc, total=total, initial=initial, unit="B", unit_scale=True, **pace)

    def update(self, n: float = 1) -> None:
        _heard.set()
        super().update(n)


def _fail(failure: str, cause: str) -> NoReturn:
    print(failure, cause, flush=True)
    os._exit(1)


def _watch(endpoint: str) -> NoReturn:
    while _heard.wait(SILENCE_SECONDS):
        _heard.clear()
    _fail("connection", f"{endpoint} sent nothing for {SILENCE_SECONDS} s")


def _fetch(model: str, revision: str, cache: str, endpoint: str, config: str, *tensor_files: str) -> None:
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, logging

    logging.set_verbosity_error()
    # Xet, and the usual chunks of 10 MB, report so seldom that a slow line would seem dead.
    constants.HF_HUB_DISABLE_XET = True
    constants.DOWNLOAD_CHUNK_SIZE = 16 * 1024

    def fetched(name: str) -> bool:
        try:
            hf_hub_download(
                model, name, revision=revision, cache_dir=cache, endpoint=endpoint, tqdm_class=_Progress
            )
        except errors.RemoteEntryNotFoundError:
            return False
        return True

    try:
        Path(cache).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
        # A download would retry. This tries once, so a machine with no network learns that at once.
        get_hf_file_metadata(hf_hub_url(model, config, revision=revision, endpoint=endpoint), timeout=None)
        if not (fetched(config) and any(map(fetched, tensor_files))):
            _fail("name", f"{endpoint} has no {config} and {tensor_files[0]} of that name")
    except Exception as error:  # The client raises its own types, its HTTP library's, and OSError.
        response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
        if response is not None and response.status_code in (401, 403, 404):
            _fail("name", f"it is no folder, and {endpoint} offers no model of that name")
        if isinstance(error, OSError) and error.strerror:
            _fail("cache", f"the cache {cache} cannot be written ({error.strerror})")
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        _fail("connection", f"{endpoint} cannot be reached ({reason})")


if __name__ == "__main__":
    tqdm.set_lock(threading.RLock())  # Its own is a semaphore, which `os._exit` would leave behind.
    threading.Thread(target=_watch, args=[sys.argv[4]], daemon=True).start()
    try:
        _fetch(*sys.argv[1:])
    except KeyboardInterrupt:  # The caller had the same Ctrl-C, and says so.
        os._exit(1)
