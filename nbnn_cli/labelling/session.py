"""One run of `nbnn label`: a pile, the decisions about it, and two threads that keep the guesses current."""

import contextlib
import threading
from collections.abc import Callable
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.labelling.advice import Advice, Guess, Survey
from nbnn_cli.labelling.label_file import SKIPPED
from nbnn_cli.labelling.ledger import Ledger
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.survey import surveys
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log


class Standing(NamedTuple):
    """Where the pile's own photos stand, by row."""

    decided: dict[int, str]
    """A class, or SKIPPED."""
    guessed: dict[int, Guess]
    """Of the others, those that have a guess."""


class Session:
    """Keeps the guesses in step with the decisions, which never wait for describing or guessing."""

    def __init__(self, pile: Pile, ledger: Ledger) -> None:
        self.pile, self.ledger = pile, ledger
        self.advice: Advice | None = None
        self.described = 0
        self.to_describe = len(pile) + len(pile.inherited)
        self.failure = ""
        """Why a thread has ended early. Labelling goes on without it."""
        self.rows = {name: row for row, name in enumerate(pile.names)}
        self._shuffled = [self.rows[name] for name in sorted(pile.names, key=digest_of)]
        """The order of random questions. It is the same in every run, so their answers can be found again."""
        self._survey: Survey | None = None
        self._advised: tuple[int, int] | None = None
        self._surveys, self._stopping = 0, False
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
        """Describe and guess in this thread, and write no label or guess."""
        for done, survey in surveys(self.pile, self.teachers(), on_the_way=False):
            on_progress(done - self.described)
            self.described = done
            self.advice = self._advice_on(survey) if survey else None

    @property
    def is_current(self) -> bool:
        """Whether the guesses follow from all decisions, and from the latest survey."""
        return self._survey is None or self._advised == (self.ledger.revision, self._surveys)

    def wait(self, seconds: float | None, for_all_photos: bool = False) -> None:
        """Until the guesses are current."""

        def ready() -> bool:
            return self.is_current and (self.described == self.to_describe or not for_all_photos)

        with self._changed:
            self._changed.wait_for(lambda: ready() or self.failure or self._stopping, seconds)

    def standing(self) -> Standing:
        decisions, guesses = self.ledger.decisions, self.advice.guesses if self.advice else {}
        decided = {self.rows[name]: label for name, label in decisions.labels.items() if name in self.rows}
        count = len(self.pile)
        guessed = {
            row: guess
            for row, guess in guesses.items()
            if row < count and row not in decided and guess.label in decisions.keys
        }
        return Standing(decided, guessed)

    def teachers(self) -> dict[int, str]:
        """The labelled rows, also those of the starting model.

        A photo of that model gives way to a label for the same pixels, and goes when that is taken back.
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
        return self.advice.questions(self.undecided(self.standing()), count) if self.advice else {}

    def undecided(self, standing: Standing) -> list[int]:
        """The photos that can be asked about, in the order of random questions."""
        return [row for row in self.advice.shuffled if row not in standing.decided] if self.advice else []

    def suspects(self, standing: Standing) -> list[int]:
        """The photos whose labels look wrong, the most doubtful first."""
        advice, vouched, names = self.advice, self.ledger.decisions.vouched, self.pile.names
        if advice is None:
            return []
        current = (row for row in advice.suspects if standing.decided.get(row) == advice.labels[row])
        return [row for row in current if names[row] not in vouched]

    def save(self) -> None:
        """Write the CSV with the latest guesses."""
        self.ledger.save(
            {self.pile.names[row]: guess.label for row, guess in self.standing().guessed.items()}
        )

    def _advice_on(self, survey: Survey) -> Advice:
        labels, names = self.ledger.decisions.labels, self.pile.names
        return Advice(
            survey, self.teachers(), [row for row in self._shuffled if labels.get(names[row]) != SKIPPED]
        )

    def _describe(self) -> None:
        for done, survey in surveys(self.pile, self.teachers(), on_the_way=True):
            with self._changed:
                if survey:
                    self._survey, self._surveys = survey, self._surveys + 1
                self.described = done
                self._changed.notify_all()
            if self._stopping:
                return

    def _guess(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or not self.is_current)
                survey, state = self._survey, (self.ledger.revision, self._surveys)
            if self._stopping or survey is None:
                return
            self.advice = self._advice_on(survey)
            with contextlib.suppress(NbnnError):  # The page shows the ledger's trouble.
                self.save()
            self._advised = state
            self._notify()

    def _guarded(self, work: Callable[[], None]) -> None:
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
