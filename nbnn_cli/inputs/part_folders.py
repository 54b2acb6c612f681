"""Recognising the folders and columns that divide a data set into train, test and validation parts."""

import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed

PART_COLUMNS = ("part", "split", "subset", "set", "partition")
"""The usual names of the part column in lists and split files, in order of preference."""

_ENDING = "(sets?|data|images|imgs)?"
_PARTS = {
    "train": re.compile(f"train(ing|val)?{_ENDING}"),
    "test": re.compile(f"(test(ing)?|holdout){_ENDING}"),
    "val": re.compile(f"(val(id|idation)?|eval(uation)?|dev){_ENDING}"),
}
_FILLER = re.compile(r"sets?|data(set)?|images?|imgs?|photos?|pictures|split")


def usual_part(name: str) -> str:
    """Normalise a part's name, such as "training" to "train". Other names are returned unchanged."""
    return next((part for part, pattern in _PARTS.items() if pattern.fullmatch(name)), name)


def part_folders(names: Iterable[str]) -> dict[str, str]:
    """Map the folder names that are parts of a data set to "train", "test" or "val", with train first.

    The names must agree in their other words: `seg_train` and `seg_test` are parts, but `bullet_train` and
    `test_tube` are classes.
    """
    names = list(names)
    found = {part: _parts(names, pattern) for part, pattern in _PARTS.items()}
    for name, rest in found.pop("train").items():
        partners = {other: part for part in found for other, words in found[part].items() if words == rest}
        # Beside other classes, and with no test folder, `train` is a class of vehicles.
        if partners or (len(names) == 1 and not rest):
            return {name: "train"} | partners
    return {}


def parts_within(source: Path, classes: Collection[str] = ()) -> list[Path]:
    """The part subfolders of `source`, or `[source]` if it is not divided. `classes` are never parts."""
    names = part_folders(sorted(each.name for each in source.glob("*/") if each.name not in classes))
    return [source / name for name in names] if len(names) > 1 else [source]


def refuse_parts_as_classes(folder: Path, labels: Iterable[str], advice: str) -> None:
    """Raise NbnnError if `labels` are really parts. `advice` is a command with {train} and {test} in it."""
    if names := list(part_folders(labels)):
        train, test = (shlex.quote(str(folder / each)) for each in [*names, "test"][:2])
        raise NbnnError(
            f"{folder} is divided into {listed(names)}, which are not classes. Run:\n"
            + advice.format(train=train, test=test)
        )


def _parts(names: Iterable[str], pattern: re.Pattern[str]) -> dict[str, list[str]]:
    """Map each name that contains a word matching `pattern` to its other words, ignoring digits."""
    parts = {}
    for name in names:
        words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
        if any(map(pattern.fullmatch, words)):
            parts[name] = [word for word in words if not (pattern.fullmatch(word) or _FILLER.fullmatch(word))]
    return parts
