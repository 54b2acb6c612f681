"""Undo, for several browser tabs at once. A tab undoes only its own steps."""

from collections import defaultdict, deque
from collections.abc import Mapping
from typing import Any, NamedTuple

Tables = Mapping[str, Mapping[str, Any]]
"""The state that can be undone: some named tables, in which None is no value."""

_UNDO_STEPS = 100


class Step(NamedTuple):
    title: str
    number: int
    """Unique within a run, so that the page can find the screen on which the step was made."""
    before: dict[tuple[str, str], Any]
    """The earlier value of each entry that the step changed, by table and key."""

    def undone(self, tables: Tables) -> dict[str, dict[str, Any]]:
        result = {name: dict(table) for name, table in tables.items()}
        for (name, key), value in self.before.items():
            result[name][key] = value
            if value is None:
                del result[name][key]
        return result


class History:
    def __init__(self) -> None:
        self.steps: dict[str, deque[Step]] = defaultdict(lambda: deque(maxlen=_UNDO_STEPS))
        """By tab, the latest last."""

    def note(self, tab: str | None, before: Tables, after: Tables) -> dict[tuple[str, str], Any]:
        """Take the keys that a tab, or another program, has changed out of all other tabs' steps.

        Returns the change, as `Step.before`.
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
