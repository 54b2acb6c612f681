"""The column `nbnn_stamp` of a photo list, which records what `nbnn label` wrote in each row, and when.

A row that no longer matches its stamp has been edited. A row that still matches it may be from an old copy of
the file, which the stamp's version tells. A stamp starts with a letter and holds no name, so that neither a
spreadsheet's conversions nor Find and Replace change it.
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
    """How many changes the labels had had when the row was written."""
    content: str
    """The row's source and label, from `content_of`."""

    def text(self, path: str) -> str:
        """It ends in a checksum, which fails if the stamp is damaged or is copied to another photo's row."""
        start = f"v{self.version}{self.content}"
        return start + checksum(start + path)

    @classmethod
    def parse(cls, text: str, path: str) -> Self | None:
        found = _FORM.fullmatch(text)
        stamp = cls(int(found[1]), found[2]) if found else None
        return stamp if stamp and stamp.text(path) == text else None


def stamp_position(header: Sequence[str]) -> int | None:
    return position_of(header, [plain_name(STAMP_COLUMN)])


def replaced_names(rows: Iterable[tuple[str, str]], classes: Collection[str]) -> dict[str, str]:
    """The new name of each class that no row has kept and most have changed alike, by the old one's checksum.

    Each of `rows` is a row's earlier content and its present label. One row that moves to one of `classes` is
    a correction, even if it was the only row of its class.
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
    """The source's initial, or `n` for none, and then the label's checksum."""
    return (source[:1] or "n") + checksum(label)


def checksum(text: str) -> str:
    return f"{zlib.crc32(text.encode()) & 0xFFFFFF:06x}"
