"""A run of the page for classes: the pile, the decisions, and the threads that keep the guesses current."""

import contextlib
import threading
from collections.abc import Callable
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.labelling.advice import Advice, Guess, Snapshot
from nbnn_cli.labelling.label_file import SKIPPED
from nbnn_cli.labelling.ledger import Ledger
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.snapshots import snapshots
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log


class Status(NamedTuple):
    """The labels and guesses of the pile's own photos, by row."""

    decided: dict[int, str]
    """The user's decisions: a class, or SKIPPED."""
    guessed: dict[int, Guess]
    """The guesses of the undecided photos."""


class Session:
    """Keeps the guesses up to date with the decisions.

    One thread describes the photos, and another recomputes `advice` after each change. A decision never waits
    for either.
    """

    def __init__(self, pile: Pile, ledger: Ledger) -> None:
        self.pile, self.ledger = pile, ledger
        self.advice: Advice | None = None
        self.described = 0
        self.to_describe = len(pile) + len(pile.inherited)
        self.failure = ""
        """Why a thread has failed, or "". Labelling goes on without it."""
        self.rows = {name: row for row, name in enumerate(pile.names)}
        self._shuffled = [self.rows[name] for name in sorted(pile.names, key=digest_of)]
        """The order of random questions. It is the same in every run, so a later run knows the sample."""
        self._snapshot: Snapshot | None = None
        self._advised: tuple[int, int] | None = None
        """The ledger's revision and the number of the snapshot from which `advice` was computed."""
        self._snapshots, self._stopping = 0, False
        self._changed = threading.Condition()
        self._threads: list[threading.Thread] = []
        ledger.on_change = self._notify

    def start(self) -> None:
        self._threads = [
            threading.Thread(target=self._guarded, args=(work,), daemon=True)
            for work in (self._describe, self._guess)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._notify()
        for thread in self._threads:
            thread.join()

    def advise_once(self, on_progress: Callable[[int], object]) -> None:
        """Describe all photos and compute `advice` in the calling thread. The CSV is not written."""
        for done, snapshot in snapshots(self.pile, self.labelled_rows(), interim=False):
            on_progress(done - self.described)
            self.described = done
            self.advice = self._advice_on(snapshot) if snapshot else None

    @property
    def is_current(self) -> bool:
        """Whether the guesses reflect all decisions and the latest snapshot."""
        return self._snapshot is None or self._advised == (self.ledger.revision, self._snapshots)

    def wait(self, seconds: float | None, for_all_photos: bool = False) -> None:
        """Wait at most `seconds` until the guesses are current, and optionally all photos are described."""

        def ready() -> bool:
            return self.is_current and (self.described == self.to_describe or not for_all_photos)

        with self._changed:
            self._changed.wait_for(lambda: ready() or self.failure or self._stopping, seconds)

    def status(self) -> Status:
        decisions, guesses = self.ledger.decisions, self.advice.guesses if self.advice else {}
        decided = {self.rows[name]: label for name, label in decisions.labels.items() if name in self.rows}
        count = len(self.pile)
        guessed = {
            row: guess
            for row, guess in guesses.items()
            if row < count and row not in decided and guess.label in decisions.keys
        }
        return Status(decided, guessed)

    def labelled_rows(self) -> dict[int, str]:
        """The class of each row to train on, including the starting model's photos.

        One of those is left out if a photo of the pile with the same pixels is or was labelled. So the user's
        label replaces the model's, and removing that label removes the photo from the model.
        """
        pile, decisions = self.pile, self.ledger.decisions
        labels = {
            self.rows[name]: label for name, label in decisions.labels.items() if label and name in self.rows
        }
        earlier = (self.rows[name] for name in self.ledger.labelled_before if name in self.rows)
        superseded = {pile.digests.get(row) for row in (*labels, *earlier)}
        return labels | {
            row: decisions.inherited[photo.label]
            for row, photo in enumerate(pile.inherited, len(pile))
            if photo.digest not in superseded
        }

    def questions(self, count: int) -> dict[int, str]:
        return self.advice.questions(self.undecided(self.status()), count) if self.advice else {}

    def undecided(self, status: Status) -> list[int]:
        """The photos that can be asked about, in the order of random questions."""
        return [row for row in self.advice.shuffled if row not in status.decided] if self.advice else []

    def suspects(self, status: Status) -> list[int]:
        """The photos whose labels look wrong, the most doubtful first."""
        advice, vouched, names = self.advice, self.ledger.decisions.vouched, self.pile.names
        if advice is None:
            return []
        current = (row for row in advice.suspects if status.decided.get(row) == advice.labels[row])
        return [row for row in current if names[row] not in vouched]

    def save(self) -> None:
        """Write the CSV with the latest guesses."""
        self.ledger.save({self.pile.names[row]: guess.label for row, guess in self.status().guessed.items()})

    def _advice_on(self, snapshot: Snapshot) -> Advice:
        labels, names = self.ledger.decisions.labels, self.pile.names
        unskipped = [row for row in self._shuffled if labels.get(names[row]) != SKIPPED]
        return Advice(snapshot, self.labelled_rows(), unskipped)

    def _describe(self) -> None:
        for done, snapshot in snapshots(self.pile, self.labelled_rows(), interim=True):
            with self._changed:
                if snapshot:
                    self._snapshot, self._snapshots = snapshot, self._snapshots + 1
                self.described = done
                self._changed.notify_all()
            if self._stopping:
                return

    def _guess(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or not self.is_current)
                snapshot, state = self._snapshot, (self.ledger.revision, self._snapshots)
            if self._stopping or snapshot is None:
                return
            self.advice = self._advice_on(snapshot)
            with contextlib.suppress(NbnnError):  # The page shows `ledger.trouble`.
                self.save()
            self._advised = state
            self._notify()

    def _guarded(self, work: Callable[[], None]) -> None:
        """Run a thread's work, and record any error in `failure`."""
        try:
            work()
        except (NbnnError, MemoryError) as error:
            self.failure = (
                f"No more guesses can be made, but labels are still saved. {str(error) or 'Out of memory.'}"
            )
            log.warning(self.failure)
        except Exception:
            self.failure = "No more guesses can be made, but labels are still saved. The terminal says why."
            raise
        finally:
            self._notify()

    def _notify(self) -> None:
        with self._changed:
            self._changed.notify_all()
