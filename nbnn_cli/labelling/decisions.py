"""All that the user has decided, as a value: each change makes a new one, so undoing is going back."""

import string
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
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
    labels: Mapping[str, str]
    """A class or SKIPPED, by the photo's path in the CSV."""
    keys: Mapping[str, str]
    """Every class, also one with no photo yet, and its key on the keyboard. Only 36 can have one."""
    inherited: Mapping[str, str]
    """The name that each class of the starting model has now."""

    def labelled(self, changes: Mapping[str, str | None]) -> Self:
        """None takes a photo's label or skip back. A label that is no class yet becomes one."""
        labels = {name: label for name, label in {**self.labels, **changes}.items() if label is not None}
        return replace(self, labels=labels).with_classes(sorted(set(filter(None, changes.values()))))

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

        def with_new(labels: Mapping[str, str]) -> dict[str, str]:
            return {name: new if label == old else label for name, label in labels.items()}

        keys = {new: self.keys[old]} | {name: key for name, key in self.keys.items() if name != old}
        return replace(self, labels=with_new(self.labels), keys=keys, inherited=with_new(self.inherited))

    def without(self, name: str) -> Self:
        self.require_class(name)
        if name in self.inherited.values():
            raise NbnnError(f"“{name}” has photos in the model. Remove it with `nbnn update --remove-class`.")
        if count := list(self.labels.values()).count(name):
            raise NbnnError(f"“{name}” has {counted(count, 'photo')}. Merge it into another class instead.")
        return replace(self, keys={other: key for other, key in self.keys.items() if other != name})

    def require_class(self, name: str) -> None:
        if name != SKIPPED and name not in self.keys:
            raise Outdated(f"There is no class “{name}” any more. Nothing was changed.")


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
