"""The names by which data sets divide their photos into parts. Such folders are not classes."""

import re
import shlex
from collections.abc import Collection, Iterable
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed

PART_COLUMNS = ("part", "split", "subset", "set", "partition")
"""What lists and split files call the column of parts. An earlier name wins."""

_ENDING = "(sets?|data|images|imgs)?"
_PARTS = {
    "train": re.compile(f"train(ing|val)?{_ENDING}"),
    "test": re.compile(f"(test(ing)?|holdout){_ENDING}"),
    "val": re.compile(f"(val(id|idation)?|eval(uation)?|dev){_ENDING}"),
}
_FILLER = re.compile(r"sets?|data(set)?|images?|imgs?|photos?|pictures|split")


def usual_part(name: str) -> str:
    """The usual spelling of a part's name, such as "train" for "training". Other names stay as they are."""
    return next((part for part, pattern in _PARTS.items() if pattern.fullmatch(name)), name)


def part_folders(names: Iterable[str]) -> dict[str, str]:
    """The folders that divide a data set, each with its part: "train", "test" or "val". The first is train.

    The names must be alike in their other words: `seg_train` and `seg_test` are parts, and `bullet_train`
    and `test_tube` are classes.
    """
    names = list(names)
    found = {part: _parts(names, pattern) for part, pattern in _PARTS.items()}
    for name, rest in found.pop("train").items():
        partners = {other: part for part in found for other, words in found[part].items() if words == rest}
        # Among other classes, a lone `train` is the kind that runs on rails.
        if partners or (len(names) == 1 and not rest):
            return {name: "train"} | partners
    return {}


def parts_within(source: Path, classes: Collection[str] = ()) -> list[Path]:
    """The subfolders that divide a folder into parts, unless they are among `classes`. Otherwise `source`."""
    names = part_folders(sorted(each.name for each in source.glob("*/") if each.name not in classes))
    return [source / name for name in names] if len(names) > 1 else [source]


def refuse_parts_as_classes(folder: Path, labels: Iterable[str], advice: str) -> None:
    """Refuse a folder that is divided into train and test. `advice` may use {train} and {test}."""
    if names := list(part_folders(labels)):
        train, test = (shlex.quote(str(folder / each)) for each in [*names, "test"][:2])
        raise NbnnError(
            f"{folder} is divided into {listed(names)}, which are not classes. Run:\n"
            + advice.format(train=train, test=test)
        )


def _parts(names: Iterable[str], pattern: re.Pattern[str]) -> dict[str, list[str]]:
    """The names that have a word of this pattern, each with its other words. Numbers are not words."""
    parts = {}
    for name in names:
        words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
        if any(map(pattern.fullmatch, words)):
            parts[name] = [word for word in words if not (pattern.fullmatch(word) or _FILLER.fullmatch(word))]
    return parts
