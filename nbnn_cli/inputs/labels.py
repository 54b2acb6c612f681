"""Labels as spreadsheets, R and pandas rewrite them, and warnings about unlikely classes."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import Photo, class_names
from nbnn_cli.runtime.progress import log

# What R, pandas, Weka, databases and spreadsheets write for a missing value. `Na` and `Nan` may be names.
_MISSING = re.compile(r"NA|<NA>|#?N/A|n/a|NaN|nan|NULL|null|\\N|\?+|#[A-Z/0]+[!?]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d{1,3})?", re.ASCII)
_ODD_SPACES = str.maketrans("\xa0\u202f", "  ", "\u200b")  # No-break spaces, and one of no width.
_QUOTED_LIST = re.compile(r"""[\[({]\s*['"][^'"]*['"]\s*,\s*['"]""")  # ['sea', 'sunset']
# These may be classes, and only draw a warning. `none` and `unknown` draw none: they often are classes.
_NO_VALUE = re.compile(r"(?i:<?n[/.]?a\.?>?|nan|null|nil|missing|\\n|#n/a|#[a-z/0]+[!?])|None|\?+|[-–—.]+")
_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?( .*|:)?|.* total")
_STATISTIC = re.compile(r"(?i)(sum|summe|gesamt|mean|average|avg|median|std|count|min|max|all):?")


def is_no_label(label: str) -> bool:
    """Whether a cell is a mark for a missing value, such as `NA` or `?`."""
    return bool(_MISSING.fullmatch(label))


def several_labels(labels: Collection[str]) -> list[str]:
    """The cells that list several labels. A comma or a space may also stand within one name.

    >>> several_labels(["sea", "sunset", "sea;sunset", "sea sunset", "sea lion", "tench, Tinca tinca"])
    ['sea;sunset', 'sea sunset']
    """
    ranks = {label.count(";") for label in labels}
    is_taxonomy = len(ranks) == 1 and min(ranks) > 2  # mammalia;carnivora;felidae;lynx

    def is_several(label: str) -> bool:
        if _QUOTED_LIST.search(label) or (len(_parts(label, ";|")) > 1 and not is_taxonomy):
            return True
        by_commas, by_others = _parts(label.strip("[]"), ","), (_parts(label, each) for each in " +/&")
        return (len(by_commas) > 1 and any(part in labels for part in by_commas)) or any(
            len(parts) > 1 and all(part in labels for part in parts) for parts in by_others
        )

    return list(filter(is_several, labels))


def _parts(label: str, separators: str) -> set[str]:
    return {part.strip() for part in re.split(f"[{separators}]", label)} - {""}


def as_classes(photos: Sequence[Photo], classes: Collection[str]) -> list[Photo]:
    """The photos, with labels such as `7` or `2.0` spelt again as the classes `007` or `2`."""
    meant = respellings(class_names(photos), classes)
    if meant:
        log.info(f"Took the labels {listed(f'{label} for {name}' for label, name in meant.items())}.")
    return [replace(photo, label=meant[photo.label]) if photo.label in meant else photo for photo in photos]


def respellings(labels: Iterable[str], classes: Collection[str] = ()) -> dict[str, str]:
    """The class that each label stands for, if a spreadsheet or pandas has respelled it. Others are left out.

    A label stands for the one of `classes` that has its value, unless the labels have that spelling too.
    And `1.0` always stands for `1`, if that is among the classes or the labels. A no-break space, as in
    text pasted from a web page, stands for a space.

    >>> respellings(["7", "2.0", "TRUE", "3", "3.0", "cat"], ["007", "2", "True"])
    {'2.0': '2', '3.0': '3', '7': '007', 'TRUE': 'True'}
    """
    given, by_value = set(labels), defaultdict(list)
    for name in classes:
        by_value[_value(name)].append(name)
    meant: dict[str, str] = {}
    for label in sorted(given.difference(classes)):
        whole, alike = re.sub(r"^(-?\d+)[.,]0+$", r"\1", label), by_value[_value(label)]
        if len(alike) == 1 and alike[0] not in given:
            meant[label] = alike[0]
        elif whole != label and whole in given:
            meant[label] = whole
        elif (plain := label.translate(_ODD_SPACES)) != label:
            meant[label] = plain
    return meant


def _value(label: str) -> Decimal | str:
    """What a spreadsheet takes a cell for: a number, a truth value or text."""
    if _NUMBER.fullmatch(label):
        return Decimal(label.replace(",", "."))
    return label.upper() if label.upper() in ("TRUE", "FALSE") else label.translate(_ODD_SPACES)


def warn_of_placeholders(source: Path, sizes: Mapping[str, int]) -> None:
    """Name the labels that mark a missing value or a row of totals. `sizes` are the rows of each label."""
    odd = [
        f"{name!r} ({counted(size, 'row')})"
        for name, size in sizes.items()
        if (_NO_VALUE.fullmatch(name) and not (name == "-" and "+" in sizes))
        or _TOTAL.fullmatch(name)
        or (_STATISTIC.fullmatch(name) and size == 1)
    ]
    if odd:
        log.warning(
            f"{source}: {listed(odd, 8)} will count as classes. If they mark a missing label or a total, "
            "remove those rows."
        )


def warn_of_lookalikes(classes: Iterable[str]) -> None:
    alike = defaultdict(list)
    for name in classes:
        alike["".join(unicodedata.normalize("NFKC", name).casefold().split())].append(name)
    for key in [key for key in alike if re.fullmatch(r".+\.|\d+\.0+", key)]:
        alike[key.rpartition(".")[0]] += alike.pop(key)
    for names in alike.values():
        if len(names) > 1:
            log.warning(
                f"The classes {listed(map(repr, names))} differ only in case or in spaces or dots. "
                "If they are one class, spell them alike."
            )
