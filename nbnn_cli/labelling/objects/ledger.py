"""The ledger of the page for objects: the user's marks in the CSV, and the rest of `Marking` beside it."""

import contextlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.labelling.base_ledger import BaseLedger
from nbnn_cli.labelling.decisions import Decisions
from nbnn_cli.labelling.history import Change
from nbnn_cli.labelling.objects.marks import Mark, MarkFile, by_key
from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True)
class Marking:
    """The user's decisions on the page for objects, as an immutable value."""

    marks: Mapping[str, Mark] = field(default_factory=dict)
    """By `Mark.key`."""
    offered: Mapping[str, Mark] = field(default_factory=dict)
    """The marks that another program has removed from the CSV. The page offers to restore them."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Every class, even one without marks, with its keyboard shortcut."""
    min_scores: Mapping[str, float] = field(default_factory=dict)
    """The thresholds of the classes whose slider has been moved."""

    @property
    def classes(self) -> Decisions:
        """The classes alone, in the form whose methods add, rename and remove them."""
        return Decisions(keys=self.keys)

    def with_classes(self, names: Sequence[str] = ()) -> Self:
        """A copy in which these classes, and all that have a mark, are listed in `keys`."""
        marked = [mark.label for mark in self.marks.values() if mark.place and mark.label != BACKGROUND]
        return replace(self, keys=self.classes.with_all_keys().with_classes([*names, *marked]).keys)


class MarkLedger(BaseLedger[Marking]):
    """Keeps the marks, the CSV and a JSON side file in step. Thread-safe."""

    file: MarkFile

    def __init__(
        self, file: MarkFile, side_file: Path, imported: Sequence[Mark], classes: Sequence[str]
    ) -> None:
        """Load the marks from the CSV.

        `side_file` holds what the CSV cannot, and a copy of the marks with which to compare an edited CSV.
        The `imported` marks are added to photos that have none. `classes` are those of the starting model.
        """
        super().__init__()
        self.file, self._side_file, self.decisions = file, side_file, Marking()
        # If the side file is missing or damaged, the CSV is taken as it is.
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(side_file.read_bytes())
            tables = {
                name: by_key(Mark(*each) for each in stored[name].values()) for name in ("marks", "offered")
            }
            self.decisions = Marking(**stored | tables if file.exists() else tables)
        marks = file.read()
        marked = {mark.path for mark in marks}
        marks += [mark for mark in imported if mark.path not in marked]
        self.decisions = self._edited(marks).with_classes(classes)

    def save(self) -> None:
        with self._lock:
            self._take_in_edits()
            self._commit(None, self.decisions)

    def _commit(self, tab: str | None, after: Marking) -> Change:
        after = after.with_classes()
        with self._writing("marks"):
            self.file.write(list(after.marks.values()))
        change = self._adopt(tab, after)
        try:
            overwrite_text(self._side_file, json.dumps(vars(after)))
        except NbnnError as error:
            self.trouble = (
                f"The marks are saved in the CSV, but their backup and the sliders are not. {error}"
            )
        return change

    def _from_tables(self, tables: dict[str, dict[str, Any]]) -> Marking:
        return Marking(**tables)

    def _merge_edits(self) -> None:
        with self._reading():
            marks = self.file.read()
        self._commit(None, self._edited(marks))

    def _edited(self, rows: Sequence[Mark]) -> Marking:
        """The decisions with the CSV's marks.

        Those that it lacks are offered back, as it may be an old copy.
        """
        before, marks = self.decisions, by_key(rows)
        places = {(mark.path, *mark.place) for mark in rows}
        gone = {
            key: mark
            for key, mark in {**before.offered, **before.marks}.items()
            if (mark.path, *mark.place) not in places
        }
        if new := len(gone.keys() - before.offered.keys()):
            log.warning(f"{self.file.path} has lost {counted(new, 'mark')}. The page offers to restore them.")
        return replace(before, marks=marks, offered=gone)
