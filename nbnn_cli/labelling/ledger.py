"""The ledger of the page for classes: the user's labels in the CSV, and the rest of `Decisions` beside it."""

import contextlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Photo, class_names
from nbnn_cli.inputs.photo_lists import MODEL
from nbnn_cli.labelling.base_ledger import BaseLedger
from nbnn_cli.labelling.csv_edits import Versions, merge_edits
from nbnn_cli.labelling.decisions import Decisions
from nbnn_cli.labelling.history import Change
from nbnn_cli.labelling.label_file import LabelFile
from nbnn_cli.runtime.atomic import overwrite_text
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log


class Ledger(BaseLedger[Decisions]):
    """Keeps the decisions, the CSV and a JSON side file in step. Thread-safe."""

    file: LabelFile

    def __init__(
        self, file: LabelFile, side_file: Path, given: Mapping[str, str], inherited: Sequence[Photo]
    ) -> None:
        """Load the decisions, merging in any edits that were made to the CSV since the last run.

        `side_file` holds what the CSV cannot, and a copy of the labels with which to compare an edited CSV.
        `given` are the labels from subfolders and lists. `inherited` are the photos of the starting model.
        """
        super().__init__()
        self.file, self._side_file = file, side_file
        self._model = digest_of([(photo.digest, photo.label) for photo in inherited])
        stored, versions, labelled_before, guesses = self._stored()
        rows = file.read(guesses)
        # Without the CSV this is a fresh start, and the earlier labels are only offered back.
        if not file.exists():
            stored = Decisions(stored.labels, offered=stored.offered)
        names = {name: stored.inherited.get(name, name) for name in class_names(inherited)}
        ours = replace(stored, inherited=names).with_classes(names.values())
        merged, versions, sentences = merge_edits(ours, versions, rows, guesses, was_open=False)
        # A given label applies only to a photo that the CSV does not know yet. If it has a guess or a stamp,
        # the user has removed that label before, or once ran with --labels none.
        known = {*merged.labels, *(name for name, row in rows.items() if row.stamp or row.source == MODEL)}
        given = {name: label for name, label in given.items() if name not in known}
        self.decisions = merged.labelled_elsewhere(given)
        self._versions = versions.after(given, self.decisions.keys)
        self.labelled_before = {name for name, label in self.decisions.labels.items() if label}
        """The photos that have had a label at the start or end of a run, and so may be in a model."""
        if any(row.stamp for row in rows.values()):
            self.labelled_before.update(labelled_before)
            self.labelled_before.update(name for name, label in stored.labels.items() if label)

        self.notice = ""
        """A message for the user, such as how another program's edit of the CSV was merged."""
        self.on_change: Callable[[], object] = lambda: None
        self._guesses = {name: row.label for name, row in rows.items() if row.source == MODEL}
        self._in_side_file: object = None  # What was last written there, to skip needless writes.
        self._tell(sentences, stored)

    def save(self, guesses: Mapping[str, str]) -> None:
        """Write the CSV, with new guesses for some photos."""
        with self._lock:
            self._take_in_edits()
            self._guesses |= guesses
            self._write(self.decisions, self._versions)

    def _commit(self, tab: str, after: Decisions) -> Change:
        changed = {name for name, _ in self.decisions.labels.items() ^ after.labels.items()}
        versions = self._versions.after(changed, after.keys)
        self._write(after, versions)
        change, self._versions = self._adopt(tab, after), versions
        self.on_change()
        return change

    def _from_tables(self, tables: dict[str, dict[str, Any]]) -> Decisions:
        return Decisions(**tables).with_all_keys()

    def _write(self, decisions: Decisions, versions: Versions) -> None:
        """Write the CSV, then the side file. After a crash in between, the CSV's newer stamps win."""
        guesses = self._guesses_beside(decisions)
        with self._writing("labels"):
            self.file.write(decisions.labels, guesses, versions.decided, versions.latest)
        if (decisions, versions, guesses) != self._in_side_file:
            stored = {"decisions": vars(decisions), "versions": vars(versions), "model": self._model}
            stored |= {"labelled": sorted(self.labelled_before), "guesses": guesses}
            try:
                overwrite_text(self._side_file, json.dumps(stored))
                self._in_side_file = decisions, versions, guesses
            except NbnnError as error:
                self.trouble = f"The labels are saved in the CSV, but their backup copy is not. {error}"

    def _guesses_beside(self, decisions: Decisions) -> dict[str, str]:
        """The guesses to write: those of undecided photos, for classes that still exist."""
        undecided = self._guesses.keys() - decisions.labels.keys()
        return {name: self._guesses[name] for name in undecided if self._guesses[name] in decisions.keys}

    def _stored(self) -> tuple[Decisions, Versions, list[str], dict[str, str]]:
        """The side file's decisions, versions, `labelled_before` and guesses.

        All are empty if it is missing or damaged, and the CSV is then taken as it is.
        """
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = json.loads(self._side_file.read_bytes())
            decisions = Decisions(**{name: dict(table) for name, table in dict(stored["decisions"]).items()})
            if stored["model"] != self._model:  # A model written since then has the new names already.
                decisions = replace(decisions, inherited={})
            versions = Versions(**stored["versions"])
            return decisions, versions, list(stored["labelled"]), dict(stored["guesses"])
        return Decisions(), Versions(), [], {}

    def _merge_edits(self) -> None:
        before, guesses = self.decisions, self._guesses_beside(self.decisions)
        with self._reading():
            rows = self.file.read(guesses)
        merged, self._versions, sentences = merge_edits(before, self._versions, rows, guesses, was_open=True)
        self._adopt(None, merged)
        self.on_change()
        self._tell(sentences, before)
        self._write(merged, self._versions)

    def _tell(self, sentences: list[str], before: Decisions) -> None:
        """Report what a merge did, on the page and in the terminal."""
        if sentences:
            self.notice = " ".join(sentences)
            log.warning(self.notice)
        if lost := sorted(self.decisions.offered.items() - before.offered.items()):
            labels = listed(f"{name} was “{label}”" for name, label in lost)
            log.warning(f"The page offers {counted(len(lost), 'earlier label')} back: {labels}.")
