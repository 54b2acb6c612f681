"""The decisions on disk, and their history. A decision takes effect only once it has been written."""

import contextlib
import json
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import Photo, class_names
from nbnn_cli.labelling.decisions import Decisions
from nbnn_cli.labelling.label_file import LabelFile
from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log

_UNDO_STEPS = 100


class Ledger:
    """Several threads may use one."""

    def __init__(
        self, file: LabelFile, classes: Path, given: Mapping[str, str], inherited: Sequence[Photo]
    ) -> None:
        """`classes` is a file for what the CSV cannot hold. `given` are the labels from folders and lists.

        `inherited` are the photos of the starting model.
        """
        self.file, self._classes = file, classes
        self._model = digest_of([(photo.digest, photo.label) for photo in inherited])
        labels, stored = (
            file.read(),
            _stored(classes, self._model) if file.exists() else Decisions({}, {}, {}),
        )
        # Where the CSV has a guess, the user has taken the folder's label back, or once gave --labels none.
        labels = {name: label for name, label in given.items() if name not in file.guesses} | labels
        names = {name: stored.inherited.get(name, name) for name in class_names(inherited)}
        self.decisions = Decisions({}, stored.keys, names).with_classes(names.values()).labelled(labels)
        self.revision = 0
        """Counts the changes."""
        self.notice = ""
        """News for the user, such as what became of another program's edit of the CSV."""
        self.trouble = ""
        """Why the CSV cannot be read or written at present."""
        self.on_change: Callable[[], object] = lambda: None
        self._history: deque[tuple[str, Decisions]] = deque(maxlen=_UNDO_STEPS)
        self._saved_classes: object = None
        self._past_labels, self._past_guesses = set(labels.items()), set(file.guesses.items())
        self._lock = threading.RLock()

    @property
    def last_step(self) -> str:
        """What undo would take back."""
        with self._lock:
            return self._history[-1][0] if self._history else ""

    def change(self, title: str, change: Callable[[Decisions], Decisions]) -> None:
        """If this raises NbnnError, nothing has changed."""
        with self._lock:
            self._take_in_edits()
            before = self.decisions
            if (after := change(before)) != before:
                self._commit(after)
                self._history.append((title, before))

    def undo(self, revision: int) -> None:
        """`revision` is the one that the user saw, so that no tab undoes what it has not shown."""
        with self._lock:
            self._take_in_edits()
            if revision != self.revision:
                raise NbnnError("Labels were changed elsewhere meanwhile. Nothing was undone.")
            if self._history:
                self._commit(self._history[-1][1])
                self._history.pop()

    def save(self, guesses: Mapping[str, str]) -> None:
        """Write the file, with new guesses for some photos."""
        with self._lock:
            self._take_in_edits()
            self._write(self.decisions, {**self.file.guesses, **guesses})

    def look_for_edits(self) -> None:
        with self._lock, contextlib.suppress(NbnnError):  # It is in `trouble`.
            self._take_in_edits()

    def _commit(self, decisions: Decisions) -> None:
        self._write(decisions, self.file.guesses)
        self.decisions, self.revision = decisions, self.revision + 1
        self.on_change()

    def _write(self, decisions: Decisions, guesses: Mapping[str, str]) -> None:
        classes = {"keys": dict(decisions.keys), "inherited": dict(decisions.inherited), "model": self._model}
        try:
            if classes != self._saved_classes:
                overwrite_text(self._classes, json.dumps(classes, indent=2))
                self._saved_classes = classes
            self.file.write(
                decisions.labels, {name: each for name, each in guesses.items() if each in decisions.keys}
            )
        except NbnnError as error:
            self.trouble = f"{error} The earlier labels are safe."
            raise NbnnError(f"Not saved. {self.trouble}") from error
        self.trouble = ""
        self._past_labels.update(decisions.labels.items())
        self._past_guesses.update(self.file.guesses.items())

    def _take_in_edits(self) -> None:
        """Take the labels that another program has written, and put back those that it has dropped.

        A spreadsheet that was opened an hour ago saves the file as it was then. So a row is an edit only if
        we never wrote it. That goes for a guess too: one that was never ours is a person's correction.
        """
        if not self.file.was_changed():
            return
        self.file.wait_for_other_writer()
        try:
            theirs = self.file.read()
        except NbnnError as error:
            self.trouble = (
                f"Another program changed the CSV, and nothing is saved until it is mended. {error}"
            )
            raise NbnnError(self.trouble) from error
        corrected = {name: label for name, label in self.file.guesses.items() - self._past_guesses if label}
        edits = corrected | dict(theirs.items() - self._past_labels)
        if edits:
            self._history.append((f"the edits in {self.file.path.name}", self.decisions))
        self.decisions, self.revision = self.decisions.labelled(edits), self.revision + 1
        restored = len(self.decisions.labels.items() - theirs.items() - corrected.items())
        self.notice = f"Another program changed the CSV: {counted(len(edits), 'label')} taken from it"
        self.notice += (
            f", and {restored:,} put back that it lacked or had as they once were." if restored else "."
        )
        log.info(self.notice)
        self.on_change()
        self._write(self.decisions, self.file.guesses)


def _stored(path: Path, model: str) -> Decisions:
    """The labels do not depend on this file, so a missing or damaged one only gives the classes new keys."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        stored = json.loads(path.read_bytes())
        # A model that was written since has the new names already.
        return Decisions(
            {}, dict(stored["keys"]), dict(stored["inherited"]) if stored["model"] == model else {}
        )
    return Decisions({}, {}, {})
