"""The decisions on disk. A decision takes effect only once it has been written."""

import contextlib
import json
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Photo, class_names
from nbnn_cli.inputs.photo_lists import MODEL
from nbnn_cli.labelling.decisions import Decisions
from nbnn_cli.labelling.history import History, Step
from nbnn_cli.labelling.label_file import LabelFile
from nbnn_cli.labelling.sheet_edits import Versions, merge_edits
from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log


class Ledger:
    """Keeps the decisions, the CSV and the side file in step, and undoes changes. Thread-safe."""

    def __init__(
        self, file: LabelFile, side_file: Path, given: Mapping[str, str], inherited: Sequence[Photo]
    ) -> None:
        """`side_file` holds what the CSV cannot, and a copy of the labels to compare a changed CSV with.

        `given` are the labels from folders and lists, and `inherited` the photos of the starting model.
        """
        self.file, self._side_file = file, side_file
        self._model = digest_of([(photo.digest, photo.label) for photo in inherited])
        stored, versions, labelled_before, guesses = self._stored()
        rows = file.read(guesses)
        if not file.exists():  # A fresh start. The earlier labels are only offered back.
            stored = Decisions(stored.labels, offered=stored.offered)
        names = {name: stored.inherited.get(name, name) for name in class_names(inherited)}
        ours = replace(stored, inherited=names).with_classes(names.values())
        merged, versions, sentences = merge_edits(ours, versions, rows, guesses, was_open=False)
        # Where the CSV has a guess, the user has taken the folder's label back, or once gave --labels none.
        passed_over = {
            *merged.labels,
            *(name for name, row in rows.items() if row.stamp or row.source == MODEL),
        }
        given = {name: label for name, label in given.items() if name not in passed_over}
        self.decisions = merged.labelled_elsewhere(given)
        self._versions = versions.after(given, self.decisions.keys)
        self.labelled_before = {name for name, label in self.decisions.labels.items() if label}
        """The photos that have had a label at the start or end of a run, and so may be in a model."""
        if any(row.stamp for row in rows.values()):
            self.labelled_before |= {
                *labelled_before,
                *(name for name, label in stored.labels.items() if label),
            }
        self.revision = 0
        """Counts the changes of this run."""
        self.notice = ""
        """News for the user, such as what became of another program's edit of the CSV."""
        self.trouble = ""
        """Why the CSV cannot be read or written at present."""
        self.on_change: Callable[[], object] = lambda: None
        self._guesses = {name: row.label for name, row in rows.items() if row.source == MODEL}
        self._history, self._lock = History(), threading.RLock()
        self._in_side_file: object = None
        self._tell(sentences, stored)

    def last_step(self, tab: str) -> dict[str, object] | None:
        """What undo would take back in that tab."""
        with self._lock:
            steps = self._history.steps.get(tab)
            return {"title": steps[-1].title, "number": steps[-1].number} if steps else None

    def change(self, tab: str, title: str, change: Callable[[Decisions], Decisions]) -> None:
        """If this raises NbnnError, nothing has changed."""
        with self._lock:
            self._take_in_edits()
            if (after := change(self.decisions)) != self.decisions:
                step = self._commit(tab, title, after)
                self._history.steps[tab].append(step)

    def undo(self, tab: str) -> bool:
        """Take back the tab's last step, but not what was changed elsewhere since. False if that is all."""
        with self._lock:
            self._take_in_edits()
            if not (steps := self._history.steps[tab]):
                return False
            if steps[-1].before:
                self._commit(tab, "", Decisions(**steps[-1].undone(vars(self.decisions))).with_all_keys())
            return bool(steps.pop().before)

    def save(self, guesses: Mapping[str, str]) -> None:
        """Write the file, with new guesses for some photos."""
        with self._lock:
            self._take_in_edits()
            self._guesses |= guesses
            self._write(self.decisions, self._versions)

    def look_for_edits(self) -> None:
        with self._lock, contextlib.suppress(NbnnError):  # It is in `trouble`.
            self._take_in_edits()

    def _commit(self, tab: str, title: str, after: Decisions) -> Step:
        changed = {name for name, _ in self.decisions.labels.items() ^ after.labels.items()}
        versions = self._versions.after(changed, after.keys)
        self._write(after, versions)
        return Step(title, self.revision, self._adopt(tab, after, versions))

    def _adopt(self, tab: str | None, after: Decisions, versions: Versions) -> dict[tuple[str, str], object]:
        change = self._history.note(tab, vars(self.decisions), vars(after))
        self.decisions, self._versions, self.revision = after, versions, self.revision + 1
        self.on_change()
        return change

    def _write(self, decisions: Decisions, versions: Versions) -> None:
        """The CSV comes first. If a crash leaves the side file behind, the CSV's later versions win."""
        guesses = self._guesses_beside(decisions)
        try:
            self.file.write(decisions.labels, guesses, versions.decided, versions.latest)
        except NbnnError as error:
            self.trouble = f"{error} The earlier labels are safe."
            raise NbnnError(f"Not saved. {self.trouble}") from error
        self.trouble = ""
        if (decisions, versions, guesses) != self._in_side_file:
            stored = {"decisions": vars(decisions), "versions": vars(versions), "model": self._model}
            stored |= {"labelled": sorted(self.labelled_before), "guesses": guesses}
            try:
                overwrite_text(self._side_file, json.dumps(stored))
                self._in_side_file = decisions, versions, guesses
            except NbnnError as error:
                self.trouble = f"The labels are saved in the CSV, but their spare copy is not. {error}"

    def _guesses_beside(self, decisions: Decisions) -> dict[str, str]:
        undecided = self._guesses.keys() - decisions.labels.keys()
        return {name: self._guesses[name] for name in undecided if self._guesses[name] in decisions.keys}

    def _stored(self) -> tuple[Decisions, Versions, list[str], dict[str, str]]:
        """If the side file is missing or damaged, the CSV is taken as it stands."""
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._side_file.read_bytes())
            decisions = Decisions(**{name: dict(table) for name, table in dict(stored["decisions"]).items()})
            if stored["model"] != self._model:  # A model that was written since has the new names already.
                decisions = replace(decisions, inherited={})
            return (
                decisions,
                Versions(**stored["versions"]),
                list(stored["labelled"]),
                dict(stored["guesses"]),
            )
        return Decisions(), Versions(), [], {}

    def _take_in_edits(self) -> None:
        if not self.file.was_changed():
            return
        self.file.wait_for_other_writer()
        before, guesses = self.decisions, self._guesses_beside(self.decisions)
        try:
            rows = self.file.read(guesses)
        except NbnnError as error:
            self.trouble = (
                f"Another program changed the CSV, and nothing is saved until it is mended. {error}"
            )
            raise NbnnError(self.trouble) from error
        merged, versions, sentences = merge_edits(before, self._versions, rows, guesses, was_open=True)
        self._adopt(None, merged, versions)
        self._tell(sentences, before)
        self._write(merged, versions)

    def _tell(self, sentences: list[str], before: Decisions) -> None:
        if sentences:
            self.notice = " ".join(sentences)
            log.warning(self.notice)
        if lost := sorted(self.decisions.offered.items() - before.offered.items()):
            labels = listed(f"{name} was “{label}”" for name, label in lost)
            log.warning(f"The page offers {counted(len(lost), 'earlier label')} back: {labels}.")
