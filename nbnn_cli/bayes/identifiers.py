"""Columns that name the rows. Where rows were numbered class by class, an id would seem the best feature."""

import re

import numpy as np
from numpy.typing import NDArray

_ID = re.compile(r"(?i:(^|[^a-z])id$|^id[^a-z])|[a-z]I[Dd]$")
_COUNTER = re.compile(
    r"(?i)(id|index|idx|row|rownames|no|nr|num|number|serial|key|#|unnamed: 0|code|ref|reference)\.?$"
    r"|^(sample|specimen|subject|patient|participant|customer|case|record|item|part|obs|observation|name)$"
)

_FEW_ROWS = 20
"""Up to here, measurements may well be all distinct, or in order."""

_CLEARLY_MORE = 10
"""How many times more often measurements that lie as densely would repeat a value than an id does."""


def is_identifier(name: str, values: NDArray[np.float64], is_nominal: bool) -> bool:
    """By its name, or by whole numbers or words that repeat far less than real features do."""
    known = values[~np.isnan(values)]
    if not len(known) or (known % 1).any():
        return False
    steps = np.diff(np.unique(known))
    repeats = len(known) - len(steps) - 1
    if is_nominal:
        is_unique = len(known) == len(values) and not repeats
        return bool(_ID.search(name)) or is_unique or (len(known) > _FEW_ROWS and 2 * repeats < len(known))
    if _ID.search(name) or (_COUNTER.search(name) and repeats <= len(known) // 20):
        return True
    if len(known) <= _FEW_ROWS or not len(steps):
        return False
    expected_repeats = len(steps) / (2 * np.median(steps))
    return bool(
        expected_repeats >= _CLEARLY_MORE * (repeats + 1)
        or abs(np.sign(np.diff(known)).sum()) == len(known) - 1
    )
