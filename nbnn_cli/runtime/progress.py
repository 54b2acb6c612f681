"""The log and the progress bars, both on stderr."""

import logging

from tqdm import tqdm

log = logging.getLogger("nbnn")


def progress(title: str, total: int, unit: str = "photo", done: int = 0) -> tqdm:
    """A bar on stderr, shown only on a terminal."""
    return tqdm(desc=title, total=total, unit=unit, initial=done, disable=None, leave=False)
