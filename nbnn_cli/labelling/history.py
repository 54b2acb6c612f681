"""The undo history of several browser tabs at once. A tab undoes only its own steps."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, NamedTuple

Tables = Mapping[str, Mapping[str, Any]]
"""A state that can be undone: some dictionaries, by name. A value of None stands for a missing key."""

Change = dict[tuple[str, str], Any]
"""The earlier value of each entry that was changed, by (table, key)."""

_UNDO_STEPS = 100


class Step(NamedTuple):
    """One change that can be undone. Its title completes the words "Undo …"."""

    title: str
    number: int
    """Unique within a run, so that the page can find the screen on which the step was made."""
    before: Change

    def undone(self, tables: Tables) -> dict[str, dict[str, Any]]:
        """A copy of the tables, with this step's entries set back to their earlier values."""
        result = {name: dict(table) for name, table in tables.items()}
        for (name, key), value in self.before.items():
            result[name][key] = value
            if value is None:
                del result[name][key]
        return result


class History:
    def __init__(self) -> None:
        self.steps: dict[str, deque[Step]] = defaultdict(lambda: deque(maxlen=_UNDO_STEPS))
        """Each tab's steps, oldest first."""

    def note(self, tab: str | None, before: Tables, after: Tables) -> Change:
        """Compare two states, and return the change. `tab` made it, or another program if that is None.

        The changed keys are removed from all other tabs' steps, so that an undo never overwrites newer work.
        """
        change = {
            (name, key): table.get(key)
            for name, table in before.items()
            if table is not after[name]
            for key in {*table, *after[name]}
            if table.get(key) != after[name].get(key)
        }
        keys = {key for _, key in change}
        for step in (step for other, steps in self.steps.items() if other != tab for step in steps):
            for entry in [entry for entry in step.before if entry[1] in keys]:
                del step.before[entry]
        return change
