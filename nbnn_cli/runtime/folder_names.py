"""Safe folder names for class labels, which may contain any character, including "/" and ".."."""

import re
import unicodedata
from collections.abc import Iterable

from pathvalidate import sanitize_filename

_MOST_BYTES = 200
"""File systems allow 255 bytes in a name. The remainder is left for a suffix such as "~2"."""


def folder_names(classes: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Map each class to a folder name that is not hidden, and is valid on Linux, macOS and Windows.

    The names differ from each other and from `taken`, even on a case-insensitive file system. A label that is
    already a valid name is kept. The result does not depend on the order of the classes.

    >>> folder_names(["cat", "Cat", "a/b", ".."])
    {'Cat': 'Cat', 'cat': 'cat~2', '..': '__', 'a/b': 'a_b'}
    """
    used = set(map(_folded, taken))
    names = {}
    for label in sorted(set(classes), key=lambda label: (_safe(label) != label, label)):
        name, number = _safe(label), 1
        while _folded(name) in used:
            number += 1
            name = f"{_safe(label)}~{number}"
        used.add(_folded(name))
        names[label] = name
    return names


def _safe(label: str) -> str:
    visible = re.sub(r"^[.\s]+", lambda start: "_" * len(start[0]), label)  # A leading dot hides a folder.
    return sanitize_filename(visible, "_", platform="universal", max_len=_MOST_BYTES) or "_"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
