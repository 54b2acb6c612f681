"""The logger and the progress bars. Both write to stderr."""

import logging

from tqdm import tqdm

log = logging.getLogger("nbnn")


def progress(title: str, total: int, unit: str = "photo", done: int = 0) -> tqdm:
    """Create a progress bar, which is shown only if stderr is a terminal."""
    return tqdm(desc=title, total=total, unit=unit, initial=done, disable=None, leave=False)
