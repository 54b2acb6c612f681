"""Merging a CSV that another program has saved into the labels. The rule: only what a person changed counts.

    The row                                           Its photo
    matches its stamp, and was decided again since    keeps the newer decision: the file is an old copy
    differs from its stamp, or has none               takes the row's label. A corrected guess is a label
    differs as all other rows of its class do         keeps its kind: a renamed guess is still a guess
    is missing, though the copy once had it           loses its label

Every label that is changed or lost in this way is offered back, in `Decisions.offered`.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.inputs.photo_lists import MODEL, USER
from nbnn_cli.inputs.stamps import checksum, content_of, replaced_names
from nbnn_cli.labelling.decisions import Decisions
from nbnn_cli.labelling.label_file import LabelRow, without_unicode


@dataclass(frozen=True)
class Versions:
    """What it takes to tell an old copy of the CSV from an edited one."""

    latest: int = 0
    decided: Mapping[str, int] = field(default_factory=dict)
    """The version at which each photo was last decided."""
    edits: Mapping[str, str] = field(default_factory=dict)
    """The content of each edited row when it was last read, by `_row_key`. A spreadsheet that stays open
    saves the same stamps again, and only this shows that an edit is old, or has been changed back."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """Every class that has been written, by its checksum."""

    def after(self, photos: Collection[str], classes: Collection[str]) -> Self:
        """The next version, in which these photos have been decided."""
        latest = self.latest + bool(photos)
        decided = {**self.decided, **dict.fromkeys(photos, latest)}
        known = {**self.classes, **{checksum(name): name for name in classes}}
        return replace(self, latest=latest, decided=decided, classes=known)


def merge_edits(
    ours: Decisions,
    versions: Versions,
    rows: Mapping[str, LabelRow],
    guesses: Mapping[str, str],
    was_open: bool,
) -> tuple[Decisions, Versions, list[str]]:
    """The decisions and versions after reading `rows`, and sentences that say what became of the rows.

    `guesses` were written last. `was_open` is whether the file changed while the page was open.
    """
    read = {name: _repaired(row, versions) for name, row in rows.items()}
    earlier = {
        name: versions.edits.get(_row_key(name, row), row.stamp.content if row.stamp else "")
        for name, row in read.items()
    }
    edited = {name: now for name, row in read.items() if (now := content_of(*row[:2])) != earlier[name]}
    renamed = replaced_names(
        ((earlier[name], row.label) for name, row in read.items() if row.stamp), ours.keys
    )
    # A file with no stamps is a list that replaces the labels, unless it is the list that they began with.
    is_old_list = was_open or len(edited) < len(read)
    stamps = [row.stamp.version for row in read.values() if row.stamp]
    copied_at = max(stamps, default=-1 if is_old_list else math.inf)

    taken: dict[str, str | None] = {}
    kept: set[str] = set()
    for name in sorted({*ours.labels, *read}):
        row, own = read.get(name, LabelRow("", "", None)), ours.labels.get(name)
        theirs = row.label if row.source == USER else None
        if name not in edited:
            is_taken = versions.decided.get(name, 0) <= (row.stamp.version if row.stamp else copied_at)
        elif renamed.get(earlier[name][1:]) == row.label and earlier[name][0] == edited[name][0]:
            # A new name for the class does not overrule a later decision on the photo.
            is_taken = name not in versions.decided if own is None else content_of(own, USER) == earlier[name]
        elif row.stamp:
            was_guess = row.stamp.content.startswith(MODEL[0])
            if was_guess and row.source == MODEL and edited[name] != row.stamp.content:
                theirs = row.label
            theirs, is_taken = theirs and ours.spelling_of(theirs), True
        else:
            is_taken = theirs is not None or versions.decided.get(name, 0) <= copied_at
        if theirs != own:
            if is_taken:
                taken[name] = theirs
            else:
                kept.add(name)

    merged = ours.labelled_elsewhere(taken)
    if unclear := _changed_without_stamp(read, guesses, merged):
        merged = replace(merged, offered={**unclear, **merged.offered})
    in_use = {*merged.labels.values(), *merged.inherited.values()}
    keys = {name: key for name, key in merged.keys.items() if name in in_use or checksum(name) not in renamed}
    edits = {**versions.edits, **{_row_key(name, read[name]): now for name, now in edited.items()}}
    after = replace(versions, latest=max([versions.latest, *stamps]), edits=edits)
    after = after.after({*taken, *(name for name in edited if read[name].stamp and name not in kept)}, keys)

    sentences = []
    if taken and (was_open or versions.decided):
        sentences.append(f"Changed in the CSV: {listed(taken)}.")
    if unclear:
        sentences.append(
            "A corrected guess whose row has lost its stamp cannot be told from an old guess. To make these "
            f"your labels, set their source to {USER}, or restore them on the page: {listed(unclear)}."
        )
    if kept:
        sentences.append(
            f"The CSV was saved from an older copy. Your newer decisions on {counted(len(kept), 'photo')} "
            f"were kept: {listed(sorted(kept))}."
        )
    if damaged := sorted({(rows[name].label, row.label) for name, row in read.items() if row != rows[name]}):
        pairs = listed(f"“{cell}” as “{name}”" for cell, name in damaged)
        sentences.append(f"The spreadsheet altered some names, so the CSV was read with {pairs}.")
    if renamed:
        names = listed(f"“{name}”" for name in sorted(set(renamed.values())))
        sentences.append(f"A class's name was replaced throughout by {names}. Its guesses are still guesses.")
    return replace(merged, keys=keys), after, sentences


def _row_key(name: str, row: LabelRow) -> str:
    return row.stamp.text(name) if row.stamp else name


def _repaired(row: LabelRow, versions: Versions) -> LabelRow:
    """Undo what spreadsheets do by themselves: `007` becomes `7`, and `紙` becomes `?`."""
    if not row.stamp or (written := versions.classes.get(row.stamp.content[1:], "")) == row.label:
        return row
    if ("?" in row.label and without_unicode(written) == without_unicode(row.label)) or _same_number(
        written, row.label
    ):
        return row._replace(label=written)
    meant = [name for name in versions.classes.values() if _same_number(name, row.label)]
    return row._replace(label=meant[0]) if len(meant) == 1 else row


def _same_number(one: str, other: str) -> bool:
    try:
        return float(one.replace(",", ".")) == float(other.replace(",", "."))
    except ValueError:
        return False


def _changed_without_stamp(
    rows: Mapping[str, LabelRow], guesses: Mapping[str, str], ours: Decisions
) -> dict[str, str]:
    """The guesses that have no stamp, and are neither the last that was written nor its class's new name."""
    pairs = {
        name: (content_of(guesses[name], MODEL), row.label)
        for name, row in rows.items()
        if not row.stamp and row.source == MODEL and name in guesses and name not in ours.labels
    }
    renamed = replaced_names(pairs.values(), ours.keys)
    return {name: now for name, (was, now) in pairs.items() if now != renamed.get(was[1:], guesses[name])}
