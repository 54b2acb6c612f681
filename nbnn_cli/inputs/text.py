"""The one place where a file's bytes become text."""

import math
from pathlib import Path

from charset_normalizer import from_bytes

from nbnn_cli.core.errors import NbnnError


def read_error(path: Path, error: OSError) -> NbnnError:
    return NbnnError(f"Cannot read {path}: {error.strerror or error}. Check the path.")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 with a byte order mark, or Windows-1252. Line ends are kept."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise read_error(path, error) from error
    # File names and numbers do not look like prose, so nothing is rejected or ranked for looking odd:
    # the first encoding that decodes the bytes wins.
    match = from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        threshold=math.inf,
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise NbnnError(f"{path} is not a text file. Save it as plain text or CSV, in UTF-8.")
    return text
