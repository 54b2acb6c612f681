"""Cleaning labels that spreadsheets, R or pandas have altered, and warnings about suspicious classes."""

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
_ODD_SPACES = str.maketrans("\xa0\u202f", "  ", "\u200b")  # No-break and zero-width spaces.
_QUOTED_LIST = re.compile(r"""[\[({]\s*['"][^'"]*['"]\s*,\s*['"]""")  # ['sea', 'sunset']
# The labels that match the next three patterns are kept, with a warning. `none` and `unknown` get no warning,
# because they are often real classes.
_NO_VALUE = re.compile(r"(?i:<?n[/.]?a\.?>?|nan|null|nil|missing|\\n|#n/a|#[a-z/0]+[!?])|None|\?+|[-–—.]+")
_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?( .*|:)?|.* total")
_STATISTIC = re.compile(r"(?i)(sum|summe|gesamt|mean|average|avg|median|std|count|min|max|all):?")


def is_no_label(label: str) -> bool:
    """Whether a label marks a missing value, such as `NA` or `?`."""
    return bool(_MISSING.fullmatch(label))


def several_labels(labels: Collection[str]) -> list[str]:
    """Return the labels that look like a list of several labels.

    Commas and spaces also occur within single names, so they count only if the parts are labels themselves.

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
    """Correct the photos' labels to the spelling in `classes`, such as `7` to `007`. See `respellings`."""
    meant = respellings(class_names(photos), classes)
    if meant:
        log.info(f"Read the labels {listed(f'{label} as {name}' for label, name in meant.items())}.")
    return [replace(photo, label=meant[photo.label]) if photo.label in meant else photo for photo in photos]


def respellings(labels: Iterable[str], classes: Collection[str] = ()) -> dict[str, str]:
    """Map each label that a spreadsheet or pandas has altered to the class that it stands for.

    A label stands for the one class with the same numeric or boolean value, unless `labels` contains that
    class's own spelling too. `1.0` also stands for `1` if that is among the labels. A no-break space, as in
    text pasted from a web page, stands for a space. Labels that need no change are omitted.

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
    """The value that a spreadsheet would give a cell: a number, "TRUE", "FALSE" or text."""
    if _NUMBER.fullmatch(label):
        return Decimal(label.replace(",", "."))
    return label.upper() if label.upper() in ("TRUE", "FALSE") else label.translate(_ODD_SPACES)


def warn_of_placeholders(source: Path, sizes: Mapping[str, int]) -> None:
    """Warn about labels that look like a missing value or a totals row. `sizes` counts each label's rows."""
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
    """Warn about class names that differ only in case, in spaces, or in a trailing "." or ".0"."""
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
