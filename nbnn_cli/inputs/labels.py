"""Warnings about labels that are probably not the classes that their owner has in mind."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.runtime.progress import log

# `none` and `unknown` are left alone: they are often real classes.
_NO_VALUE = re.compile(r"(?i:<?n[/.]?a\.?>?|nan|null|nil|missing|\\n|#n/a|#[a-z/0]+[!?])|None|\?+|[-–—.]+")
_TOTAL = re.compile(r"(?i)(grand |sub-?)?totals?( .*|:)?|.* total")
_STATISTIC = re.compile(r"(?i)(sum|summe|gesamt|mean|average|avg|median|std|count|min|max|all):?")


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
