"""Merging another program's edits of the CSV, such as a spreadsheet's, into the labels.

Only what a person changed should count. Each row's stamp (inputs/stamps.py) records what `nbnn label` wrote
there and when, which tells an edit from an old copy of the file:

    If a row …                                        its photo …
    matches its stamp, but the photo was decided      keeps the newer decision, since the file is an old copy
      again since
    differs from its stamp, or has none               takes the row's label, so a corrected guess is a label
    differs just as the other rows of its class do    is renamed with its class, and a guess stays a guess
    is missing, though that copy once had it          loses its label

Every label that is changed or lost in this way is kept in `Decisions.offered`, so that it can be restored.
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
    """The bookkeeping that tells an old copy of the CSV from an edited one."""

    latest: int = 0
    """The current version, which rises with every change of the labels."""
    decided: Mapping[str, int] = field(default_factory=dict)
    """The version at which each photo was last decided."""
    edits: Mapping[str, str] = field(default_factory=dict)
    """The content of each edited row when it was last read, by `_row_key`. A spreadsheet that stays open
    saves the same stamps again, so only this shows that an edit was seen before, or has been changed back."""
    classes: Mapping[str, str] = field(default_factory=dict)
    """Every class name that has been written, by the checksum that stands for it in stamps."""

    def after(self, photos: Collection[str], classes: Collection[str]) -> Self:
        """The next state, in which these photos have been decided and these classes written."""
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
    """Merge the CSV's `rows` into our decisions.

    `guesses` are those that were last written, and `was_open` is whether the file changed while the page was
    open. Returns the new decisions and versions, and sentences that tell the user what happened.
    """
    # A "content" is the initial of a row's source followed by its label's checksum: see `content_of`.
    read = {name: _repaired(row, versions) for name, row in rows.items()}
    earlier = {
        name: versions.edits.get(_row_key(name, row), row.stamp.content if row.stamp else "")
        for name, row in read.items()
    }
    edited = {name: now for name, row in read.items() if (now := content_of(*row[:2])) != earlier[name]}
    renamed = replaced_names(
        ((earlier[name], row.label) for name, row in read.items() if row.stamp), ours.keys
    )
    # `copied_at` is the version from which the file was copied. A file without stamps replaces all labels,
    # unless it was saved while the page was open or repeats rows seen before: then it is an old list.
    is_old_list = was_open or len(edited) < len(read)
    stamps = [row.stamp.version for row in read.values() if row.stamp]
    copied_at = max(stamps, default=-1 if is_old_list else math.inf)

    taken: dict[str, str | None] = {}  # Where the file wins over our decision.
    kept: set[str] = set()  # Where our newer decision wins.
    for name in sorted({*ours.labels, *read}):
        row, own = read.get(name, LabelRow("", "", None)), ours.labels.get(name)
        theirs = row.label if row.source == USER else None
        if name not in edited:
            is_taken = versions.decided.get(name, 0) <= (row.stamp.version if row.stamp else copied_at)
        elif renamed.get(earlier[name][1:]) == row.label and earlier[name][0] == edited[name][0]:
            # Renaming a class does not overrule a later decision on the photo.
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
    """Identifies a row as it was written: its stamp, or its photo's name if it has none."""
    return row.stamp.text(name) if row.stamp else name


def _repaired(row: LabelRow, versions: Versions) -> LabelRow:
    """Undo a spreadsheet's automatic changes to a label, such as `007` to `7`, or `紙` to `?`."""
    if not row.stamp or (written := versions.classes.get(row.stamp.content[1:], "")) == row.label:
        return row
    lost_characters = "?" in row.label and without_unicode(written) == without_unicode(row.label)
    if lost_characters or _same_number(written, row.label):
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
    """The guesses without a stamp that differ from what was last written, other than by a renamed class.

    Each may be the user's correction or an old guess, so it is offered and not applied.
    """
    pairs = {
        name: (content_of(guesses[name], MODEL), row.label)
        for name, row in rows.items()
        if not row.stamp and row.source == MODEL and name in guesses and name not in ours.labels
    }
    renamed = replaced_names(pairs.values(), ours.keys)
    return {name: now for name, (was, now) in pairs.items() if now != renamed.get(was[1:], guesses[name])}
