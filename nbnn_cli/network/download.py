"""A program that fetches a network into the hub's cache: MODEL REVISION CACHE ENDPOINT CONFIG TENSORS...

On a network that drops packets, huggingface_hub retries for minutes, and it can only be configured for a
whole process. So it runs in a process of its own, which ends itself when nothing arrives. Of several that
start together, one downloads, and the others wait for its lock before they start that timeout.

A failure is one line on stdout: "name", "token", "cache" or "connection", and then the cause.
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


def _status(error: Exception) -> int | None:
    response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
    return getattr(response, "status_code", None)


def _fetch(model: str, revision: str, cache: str, endpoint: str, config: str, *tensor_files: str) -> None:
    from huggingface_hub import constants, errors, get_hf_file_metadata, hf_hub_download, hf_hub_url, logging
    from huggingface_hub.utils import WeakFileLock, build_hf_headers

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

    def ask_once() -> None:
        """Contact the hub without retries, so that a machine with no network fails quickly."""
        get_hf_file_metadata(hf_hub_url(model, config, revision=revision, endpoint=endpoint), timeout=None)

    token_was_refused = False
    waiting = threading.Timer(1, tqdm.write, [f"Waiting for another job that downloads {model}.", sys.stderr])
    try:
        lock = Path(cache, ".locks", f"nbnn--{model.replace('/', '--')}.lock")
        lock.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=cache).close()
        waiting.start()
        with WeakFileLock(lock):
            waiting.cancel()
            threading.Thread(target=_watch, args=[endpoint], daemon=True).start()
            try:
                ask_once()
            except errors.HfHubHTTPError as error:
                if _status(error) != 401 or "authorization" not in build_hf_headers():
                    raise
                # The hub refuses an expired token even for a public model, which needs none.
                token_was_refused = constants.HF_HUB_DISABLE_IMPLICIT_TOKEN = True
                ask_once()
            if not (fetched(config) and any(map(fetched, tensor_files))):
                _fail("name", f"{endpoint} has no {config} and {tensor_files[0]} of that name")
    except Exception as error:  # The client raises its own types, its HTTP library's, and OSError.
        if _status(error) in (401, 403, 404):
            if token_was_refused:
                _fail("token", f"{endpoint} refuses your token, and offers no public model of that name")
            _fail("name", f"it is no folder, and {endpoint} offers no model of that name")
        if isinstance(error, OSError) and error.strerror:
            _fail("cache", f"the cache {cache} cannot be written ({error.strerror})")
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        _fail("connection", f"{endpoint} cannot be reached ({reason})")


if __name__ == "__main__":
    tqdm.set_lock(threading.RLock())  # tqdm's own lock is a semaphore, which `os._exit` would leak.
    # Otherwise huggingface_hub tells the hub about the other software that is installed and running.
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        _fetch(*sys.argv[1:])
    except KeyboardInterrupt:  # The caller had the same Ctrl-C, and says so.
        os._exit(1)
