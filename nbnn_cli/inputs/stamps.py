"""The `nbnn_stamp` column of a photo list, which records what `nbnn label` wrote in each row.

A row that no longer matches its stamp has been edited by the user. A row that matches may still come from an
outdated copy of the file, which the stamp's version reveals. A stamp starts with a letter and contains no
class name, so that neither a spreadsheet's conversions nor Find and Replace change it.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, Self

from nbnn_cli.inputs.columns import plain_name, position_of

STAMP_COLUMN = "nbnn_stamp"

_FORM = re.compile(r"v(\d{1,12})([umn][0-9a-f]{6})[0-9a-f]{6}")


class Stamp(NamedTuple):
    version: int
    """The number of label changes that had been made when the row was written."""
    content: str
    """The row's source and label, as encoded by `content_of`."""

    def text(self, path: str) -> str:
        """The stamp as text. Its final checksum detects damage, and copying to another photo's row."""
        start = f"v{self.version}{self.content}"
        return start + checksum(start + path)

    @classmethod
    def parse(cls, text: str, path: str) -> Self | None:
        """Parse a stamp in the row of the photo `path`. Returns None if it is invalid."""
        found = _FORM.fullmatch(text)
        stamp = cls(int(found[1]), found[2]) if found else None
        return stamp if stamp and stamp.text(path) == text else None


def stamp_position(header: Sequence[str]) -> int | None:
    return position_of(header, [plain_name(STAMP_COLUMN)])


def replaced_names(rows: Iterable[tuple[str, str]], classes: Collection[str]) -> dict[str, str]:
    """Detect classes that were renamed throughout. Maps the old name's checksum to the new name.

    `rows` are pairs of a row's stamped content and its current label. A class counts as renamed if no row
    keeps its name and most of its rows have the same new one. But a single row that moves to one of the
    existing `classes` is a correction, even if it was its class's only row.
    """
    names: dict[str, Counter[str]] = defaultdict(Counter)
    for earlier, label in rows:
        if label and earlier[1:] != checksum(""):
            names[earlier[1:]][label] += 1
    replaced = {}
    for old, counts in names.items():
        [(new, count)] = counts.most_common(1)
        is_gone = old not in map(checksum, counts)
        if is_gone and 2 * count > counts.total() and (count > 1 or new not in classes):
            replaced[old] = new
    return replaced


def content_of(label: str, source: str) -> str:
    """Encode a row as the first letter of its source (`n` for none), followed by its label's checksum."""
    return (source[:1] or "n") + checksum(label)


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()) & 0xFFFFFF:06x}"
