"""The user's decisions about the photos and classes, as an immutable value."""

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
"""In the order of the keyboard."""


class Outdated(NbnnError):
    """Raised for a change that was made on a page which showed an out-of-date state."""


@dataclass(frozen=True)
class Decisions:
    """The labels, the classes, and what is remembered about each.

    Photos are keyed by their path in the CSV.
    """

    labels: Mapping[str, str] = field(default_factory=dict)
    """Each decided photo's class, or SKIPPED."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Every class, even one without photos, with its keyboard shortcut. Past 36 classes, that is ""."""
    inherited: Mapping[str, str] = field(default_factory=dict)
    """The current name of each class of the starting model, by its name in that model."""
    before_skip: Mapping[str, str] = field(default_factory=dict)
    """The label that a skipped photo had, which Unskip restores."""
    offered: Mapping[str, str] = field(default_factory=dict)
    """The label that a photo had before another program changed the CSV. The page offers to restore it."""
    vouched: Mapping[str, str] = field(default_factory=dict)
    """The labels that the user has given a second time. They are no longer listed as suspect."""
    spot_checked: Mapping[str, str] = field(default_factory=dict)
    """The guess that a photo had when it was labelled in a spot check."""

    def labelled(self, changes: Mapping[str, str | None]) -> Self:
        """A copy with these photos' labels changed.

        None removes a label or a skip, and new classes are added.
        """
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
        """Like `labelled`, for changes from outside the page: the replaced labels are kept in `offered`."""
        after = self.labelled(changes)
        offered = {name: self.labels[name] for name in changes if self.labels.get(name)} | dict(self.offered)
        return replace(after, offered=dict(offered.items() - after.labels.items()))

    def earlier_label(self, name: str) -> str | None:
        """The label that can be restored to a photo, if any."""
        return self.offered.get(name) or self.before_skip.get(name)

    def spelling_of(self, name: str) -> str:
        """The existing class that equals `name` when case is ignored, or else `name`."""
        alike = (other for other in self.keys if other.casefold() == name.casefold())
        return name if name in self.keys else next(alike, name)

    def with_all_keys(self) -> Self:
        """A copy in which every class in use is listed in `keys`, and no two share a shortcut.

        An undo can break both rules, if another tab has used the class or the shortcut since.
        """
        first = {key: name for name, key in reversed(list(self.keys.items()))}
        keys = {name: key for name, key in self.keys.items() if not key or first[key] == name}
        names = [*self.keys, *self.inherited.values(), *self.labels.values()]
        return replace(self, keys=keys).with_classes(filter(None, names))

    def with_classes(self, names: Iterable[str]) -> Self:
        """A copy with these classes added, each with the first free shortcut.

        The order of choice is the class's own name if that is a key, such as "7", then the digits, then its
        initial, and then the other letters.
        """
        keys = dict(self.keys)
        for name in names:
            if name not in keys:
                letters = sorted(string.ascii_lowercase, key=name[0].lower().__ne__)
                choices = sorted([*_DIGITS, *letters], key=name.lower().__ne__)
                keys[name] = next((key for key in choices if key not in keys.values()), "")
        return replace(self, keys=keys)

    def renamed(self, old: str, new: str) -> Self:
        """A copy with a class renamed, keeping its shortcut.

        If `new` is a class already, the two are merged.
        """
        self.require_class(old)
        tables = {
            table: {name: new if label == old else label for name, label in values.items()}
            for table, values in vars(self).items()
        }
        return replace(self, **tables | {"keys": {new: self.keys[old]} | _without(self.keys, [old])})

    def without(self, name: str) -> Self:
        """A copy without a class, which must have no photos."""
        self.require_class(name)
        if name in self.inherited.values():
            raise NbnnError(f"“{name}” has photos in the model. Remove it with `nbnn update --remove-class`.")
        if count := list(self.labels.values()).count(name):
            raise NbnnError(f"“{name}” has {counted(count, 'photo')}. Merge it into another class instead.")
        return replace(self, keys=_without(self.keys, [name]))

    def requested_name(self, old: str | None, typed: str | None) -> str | None:
        """The new name that a request to add, rename, merge or remove a class asks for. None means removal.

        A name that differs only in case from another existing class means that class.
        """
        if old and typed is None:
            return None
        new = class_name(typed or "")
        return known if (known := self.spelling_of(new)) != old else new

    def require_class(self, name: str) -> None:
        if name != SKIPPED and name not in self.keys:
            raise Outdated(f"There is no class “{name}” any more. Nothing was changed.")


def _without(table: Mapping[str, str], keys: Container[str]) -> dict[str, str]:
    return {key: value for key, value in table.items() if key not in keys}


def class_name(typed: str) -> str:
    """A typed name with its white space and Unicode normalised. Raises NbnnError if it cannot be a class."""
    name = " ".join(typed.split())
    has_control = any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
    if has_control or not 0 < len(name) <= _LONGEST_NAME:
        raise NbnnError(
            f"A class's name must have 1 to {_LONGEST_NAME} characters, and no control character."
        )
    return clean_name(name)
