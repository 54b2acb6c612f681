"""Class names as names of folders. A class may be called anything, and must never steer a path."""

import re
import unicodedata
from collections.abc import Iterable

from pathvalidate import sanitize_filename

_MOST_BYTES = 200
"""File systems allow 255. The rest is room for a number."""


def folder_names(classes: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """A folder name for each class: one visible part of a path that Linux, macOS and Windows all accept.

    The names differ from each other and from `taken`, also where the file system ignores case. A class
    whose name is fine as it is keeps it. The result does not depend on the order of the classes.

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
