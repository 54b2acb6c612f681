"""The marks on disk. A change takes effect only once it has been written."""

import contextlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.labelling.decisions import Decisions
from nbnn_cli.labelling.history import History, Step
from nbnn_cli.labelling.objects.marks import Mark, MarkFile, by_key
from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True)
class Marking:
    """All that the user has decided, as a value: each change makes a new one."""

    marks: Mapping[str, Mark] = field(default_factory=dict)
    offered: Mapping[str, Mark] = field(default_factory=dict)
    """Marks that another program has taken out of the CSV, until the user restores or drops them."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Every class, also one with no mark yet, and its key on the keyboard."""
    min_scores: Mapping[str, float] = field(default_factory=dict)
    """Of the classes whose slider has been moved."""

    def with_classes(self, names: Sequence[str] = ()) -> Self:
        """With a key for these classes, and for all that are marked."""
        marked = [mark.label for mark in self.marks.values() if mark.place and mark.label != BACKGROUND]
        return replace(
            self, keys=Decisions(keys=self.keys).with_all_keys().with_classes([*names, *marked]).keys
        )


class MarkLedger:
    """Keeps the marks, the CSV and the side file in step, and undoes changes. Thread-safe."""

    def __init__(
        self, file: MarkFile, side_file: Path, imported: Sequence[Mark], classes: Sequence[str]
    ) -> None:
        """`side_file` holds what the CSV cannot, and a copy of the marks to compare a changed CSV with.

        `imported` marks are taken for the photos that have none, and `classes` are the starting model's.
        """
        self.file, self._side_file = file, side_file
        self.history, self._lock = History(), threading.RLock()
        self.revision = 0
        """Counts the changes of this run."""
        self.trouble = ""
        """Why the CSV cannot be read or written at present."""
        self.marking = Marking()
        with contextlib.suppress(
            OSError, ValueError, KeyError, TypeError
        ):  # The CSV is then taken as it stands.
            stored = json.loads(side_file.read_bytes())
            tables = {
                name: by_key(Mark(*each) for each in stored[name].values()) for name in ("marks", "offered")
            }
            self.marking = Marking(**stored | tables if file.exists() else tables)
        marks = file.read()
        marked = {mark.path for mark in marks}
        self.marking = self._edited(
            [*marks, *(mark for mark in imported if mark.path not in marked)]
        ).with_classes(classes)

    def change(self, tab: str, title: str, change: Callable[[Marking], Marking]) -> None:
        """If this raises NbnnError, nothing has changed."""
        with self._lock:
            self._take_in_edits()
            if (after := change(self.marking)) != self.marking:
                step = Step(title, self.revision, self._commit(tab, after))
                self.history.steps[tab].append(step)

    def undo(self, tab: str) -> bool:
        """Take back the tab's last step, but not what was changed elsewhere since. False if that is all."""
        with self._lock:
            self._take_in_edits()
            if not (steps := self.history.steps[tab]):
                return False
            self._commit(tab, Marking(**steps[-1].undone(vars(self.marking))))
            return bool(steps.pop().before)

    def save(self) -> None:
        with self._lock:
            self._take_in_edits()
            self._commit(None, self.marking)

    def look_for_edits(self) -> None:
        with self._lock, contextlib.suppress(NbnnError):  # It is in `trouble`.
            self._take_in_edits()

    def _commit(self, tab: str | None, after: Marking) -> dict[tuple[str, str], object]:
        after = after.with_classes()
        try:
            self.file.write(list(after.marks.values()))
        except NbnnError as error:
            self.trouble = f"{error} The earlier marks are safe."
            raise NbnnError(f"Not saved. {self.trouble}") from error
        self.trouble, change = "", self.history.note(tab, vars(self.marking), vars(after))
        self.marking, self.revision = after, self.revision + 1
        try:
            overwrite_text(self._side_file, json.dumps(vars(after)))
        except NbnnError as error:
            self.trouble = (
                f"The marks are saved in the CSV, but their spare copy and the sliders are not. {error}"
            )
        return change

    def _take_in_edits(self) -> None:
        if self.file.was_changed():
            self.file.wait_for_other_writer()
            try:
                marks = self.file.read()
            except NbnnError as error:
                self.trouble = (
                    f"Another program changed the CSV, and nothing is saved until it is mended. {error}"
                )
                raise NbnnError(self.trouble) from error
            self._commit(None, self._edited(marks))

    def _edited(self, rows: Sequence[Mark]) -> Marking:
        """With the CSV's marks. Those that it has lost are offered back: it may be an old spreadsheet."""
        before, marks = self.marking, by_key(rows)
        places = {(mark.path, *mark.place) for mark in rows}
        gone = {
            key: mark
            for key, mark in {**before.offered, **before.marks}.items()
            if (mark.path, *mark.place) not in places
        }
        if new := len(gone.keys() - before.offered.keys()):
            log.warning(f"{self.file.path} has lost {counted(new, 'mark')}. The page offers to restore them.")
        return replace(before, marks=marks, offered=gone)
