"""Parsing single cells: numbers such as 1,234.5 or 1.234,5, categories, and marks for missing values."""

import math
import re
import unicodedata

from nbnn_cli.inputs.labels import is_no_label

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "?", "-", "."})
"""The usual marks for a missing value, in lower case."""

_UNIT = re.compile(r"^(-?)[$€£¥]\s?|\s?[%€]$")
"""The currency and percent signs that spreadsheets add to a number."""

_DEBIT = re.compile(r"^(?:\((.*[.,]\d+)\)|(.*[.,]\d+)-)$")
"""A negative amount as accountants write it: (1.50) or 1.50-."""

# For each decimal mark: the pattern of a number, and the translation into Python's spelling.
_SPELLINGS = {
    name: (
        re.compile(
            rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’\xa0\u202f]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
            r"(?:[eE][-+]?\d+)?",
            re.ASCII,
        ),
        str.maketrans(mark, ".", f"{group} '’\xa0\u202f"),
    )
    for name, mark, group in (("point", ".", ","), ("comma", ",", "."))
}


def number(cell: str, decimal: str) -> float:
    """Parse a number whose `decimal` mark is "point" or "comma". Returns NaN unless it is a finite number."""
    pattern, to_python = _SPELLINGS[decimal]
    cell = cell.strip().replace("\N{MINUS SIGN}", "-")
    digits = _UNIT.sub(r"\1", _DEBIT.sub(r"-\1\2", cell))
    value = float(digits.translate(to_python)) if pattern.fullmatch(digits) else math.nan
    value /= 100 if cell.endswith("%") else 1
    return value if math.isfinite(value) else math.nan


def is_number(cell: str) -> bool:
    if cell.isascii() and cell.removeprefix("-").replace(".", "", 1).isdigit():
        return True  # A fast path for the usual case.
    return any(not math.isnan(number(cell, decimal)) for decimal in _SPELLINGS)


def is_missing(cell: str) -> bool:
    """Whether a cell in a numeric column marks a missing value."""
    return cell.strip().lower() in _MISSING or is_no_label(cell.strip())


def word(cell: str) -> str:
    """Normalise a category, so that `TRUE` equals `True`, and `2.0` equals `2`.

    Returns "" for a missing value such as `NA`. The word `none` counts as a category.
    """
    cell = unicodedata.normalize("NFKC", cell).strip().removesuffix(".")
    return "" if is_no_label(cell) else re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell.casefold())
