"""All that the user has decided, as a value: each change makes a new one."""

import string
import unicodedata
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import clean_name
from nbnn_cli.labelling.label_file import SKIPPED

_LONGEST_NAME = 100
_DIGITS = "1234567890"


class Outdated(NbnnError):
    """A decision that was made on a page which no longer shows how things stand."""


@dataclass(frozen=True)
class Decisions:
    """Photos are known by their path in the CSV."""

    labels: Mapping[str, str] = field(default_factory=dict)
    """A class or SKIPPED, by photo."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Every class, also one with no photo yet, and its key on the keyboard. Only 36 can have one."""
    inherited: Mapping[str, str] = field(default_factory=dict)
    """The name that each class of the starting model has now."""
    before_skip: Mapping[str, str] = field(default_factory=dict)
    """The label that a skipped photo had, which Unskip gives back."""
    offered: Mapping[str, str] = field(default_factory=dict)
    """The label that a photo had before another program changed the CSV, until the user decides on it."""
    vouched: Mapping[str, str] = field(default_factory=dict)
    """Labels that the user has given twice, which are no longer listed as doubtful."""
    spot_checked: Mapping[str, str] = field(default_factory=dict)
    """The guess that a photo had when it was labelled in a spot check."""

    def labelled(self, changes: Mapping[str, str | None]) -> Self:
        """None takes a photo's label or skip back. A label that is no class yet becomes one."""
        repeated = {
            name: label for name, label in changes.items() if label and label == self.labels.get(name)
        }
        skipped = {name: self.labels.get(name) for name, label in changes.items() if label == SKIPPED}
        return replace(
            self,
            labels={name: label for name, label in {**self.labels, **changes}.items() if label is not None},
            before_skip=_without(self.before_skip, changes.keys() - skipped.keys())
            | {name: label for name, label in skipped.items() if label},
            offered=_without(self.offered, changes),
            vouched=_without(self.vouched, changes) | repeated,
        ).with_classes(sorted(set(filter(None, changes.values()))))

    def labelled_elsewhere(self, changes: Mapping[str, str | None]) -> Self:
        """As `labelled`, but the labels that are replaced are offered back."""
        after = self.labelled(changes)
        offered = {name: self.labels[name] for name in changes if self.labels.get(name)} | dict(self.offered)
        return replace(after, offered=dict(offered.items() - after.labels.items()))

    def earlier_label(self, name: str) -> str | None:
        """The label that a photo can be given back."""
        return self.offered.get(name) or self.before_skip.get(name)

    def spelling_of(self, name: str) -> str:
        """The class that differs from `name` in case at most, or else `name`."""
        alike = (other for other in self.keys if other.casefold() == name.casefold())
        return name if name in self.keys else next(alike, name)

    def with_all_keys(self) -> Self:
        """After an undo, a class that another tab has used since may lack a key, or share one."""
        first = {key: name for name, key in reversed(list(self.keys.items()))}
        keys = {name: key for name, key in self.keys.items() if not key or first[key] == name}
        names = [*self.keys, *self.inherited.values(), *self.labels.values()]
        return replace(self, keys=keys).with_classes(filter(None, names))

    def with_classes(self, names: Iterable[str]) -> Self:
        """A new class's key is the first that is free of the digits, its initial, and the other letters.

        A class that is named like a key, such as "7", gets that one if it can.
        """
        keys = dict(self.keys)
        for name in names:
            if name not in keys:
                letters = sorted(string.ascii_lowercase, key=name[0].lower().__ne__)
                choices = sorted([*_DIGITS, *letters], key=name.lower().__ne__)
                keys[name] = next((key for key in choices if key not in keys.values()), "")
        return replace(self, keys=keys)

    def renamed(self, old: str, new: str) -> Self:
        """If `new` is a class already, the two are merged. Otherwise the class keeps its key."""
        self.require_class(old)

        tables = {
            table: {name: new if label == old else label for name, label in values.items()}
            for table, values in vars(self).items()
        }
        return replace(self, **tables | {"keys": {new: self.keys[old]} | _without(self.keys, [old])})

    def without(self, name: str) -> Self:
        self.require_class(name)
        if name in self.inherited.values():
            raise NbnnError(f"“{name}” has photos in the model. Remove it with `nbnn update --remove-class`.")
        if count := list(self.labels.values()).count(name):
            raise NbnnError(f"“{name}” has {counted(count, 'photo')}. Merge it into another class instead.")
        return replace(self, keys=_without(self.keys, [name]))

    def require_class(self, name: str) -> None:
        if name != SKIPPED and name not in self.keys:
            raise Outdated(f"There is no class “{name}” any more. Nothing was changed.")


def _without(table: Mapping[str, str], keys: Container[str]) -> dict[str, str]:
    return {key: value for key, value in table.items() if key not in keys}


def class_name(typed: str) -> str:
    name = " ".join(typed.split())
    if (
        not name
        or len(name) > _LONGEST_NAME
        or any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
    ):
        raise NbnnError(
            f"A class's name must have 1 to {_LONGEST_NAME} characters, and no control character."
        )
    return clean_name(name)
