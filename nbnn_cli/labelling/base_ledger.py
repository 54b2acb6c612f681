"""What the ledgers of both pages share: saving each change, undo, and noticing other programs' edits."""

import contextlib
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeVar

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.labelling.history import Change, History, Step
from nbnn_cli.labelling.shared_csv import SharedCsv

State = TypeVar("State")


class BaseLedger(ABC, Generic[State]):
    """Holds the user's decisions, and keeps them in step with a CSV file. Thread-safe.

    A change takes effect only once it is on disk. Before each one, any edit that another program has made to
    the CSV is merged in.
    """

    file: SharedCsv
    decisions: State
    """A frozen dataclass whose fields are the tables of `history.Tables`."""

    def __init__(self) -> None:
        self.revision = 0
        """How many changes there have been in this run."""
        self.trouble = ""
        """Why the CSV cannot be read or written at present, or "" if it can."""
        self._history, self._lock = History(), threading.RLock()

    def change(self, tab: str, title: str, change: Callable[[State], State]) -> None:
        """Apply and save a change, as one step that the browser tab `tab` can undo.

        If this raises NbnnError, the change was not made.
        """
        with self._lock:
            self._take_in_edits()
            if (after := change(self.decisions)) != self.decisions:
                step = Step(title, self.revision, self._commit(tab, after))
                self._history.steps[tab].append(step)

    def undo(self, tab: str) -> bool:
        """Undo a tab's last step, except what was changed elsewhere since. Returns whether any was left."""
        with self._lock:
            self._take_in_edits()
            if not (steps := self._history.steps[tab]):
                return False
            if steps[-1].before:
                self._commit(tab, self._from_tables(steps[-1].undone(vars(self.decisions))))
            return bool(steps.pop().before)

    def last_step(self, tab: str) -> dict[str, object] | None:
        """The title and number of the step that `undo` would take back, or None if there is none."""
        with self._lock:
            steps = self._history.steps.get(tab)
            return {"title": steps[-1].title, "number": steps[-1].number} if steps else None

    def look_for_edits(self) -> None:
        """Merge in any edit of the CSV. A failure is recorded in `trouble` instead of being raised."""
        with self._lock, contextlib.suppress(NbnnError):
            self._take_in_edits()

    @abstractmethod
    def _commit(self, tab: str, after: State) -> Change:
        """Write the new state to disk, and then `_adopt` it."""

    @abstractmethod
    def _from_tables(self, tables: dict[str, dict[str, Any]]) -> State:
        """The state with these tables, which an undo has produced."""

    @abstractmethod
    def _merge_edits(self) -> None:
        """Read the changed CSV, and commit what results from it."""

    def _adopt(self, tab: str | None, after: State) -> Change:
        """Make a state the current one. `tab` is None if the change does not come from the page."""
        change = self._history.note(tab, vars(self.decisions), vars(after))
        self.decisions, self.revision = after, self.revision + 1
        return change

    def _take_in_edits(self) -> None:
        if self.file.was_changed():
            self.file.wait_for_other_writer()
            self._merge_edits()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Record in `trouble` why an edited CSV could not be read."""
        try:
            yield
        except NbnnError as error:
            self.trouble = f"Another program changed the CSV, and nothing is saved until it is fixed. {error}"
            raise NbnnError(self.trouble) from error

    @contextlib.contextmanager
    def _writing(self, what: str) -> Iterator[None]:
        """Record in `trouble` why the CSV could not be written, or clear it. `what` names its content."""
        try:
            yield
        except NbnnError as error:
            self.trouble = f"{error} The earlier {what} are safe."
            raise NbnnError(f"Not saved. {self.trouble}") from error
        self.trouble = ""
