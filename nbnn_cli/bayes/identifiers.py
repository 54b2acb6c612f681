"""Detection of id columns, which must not be used as features.

If the rows were numbered class by class, an id would look like the best feature of all.
"""

import re

import numpy as np
from numpy.typing import NDArray

# Column names that always mean an id, and names that do if the values hardly ever repeat.
_ID = re.compile(r"(?i:(^|[^a-z])id$|^id[^a-z])|[a-z]I[Dd]$")
_COUNTER = re.compile(
    r"(?i)(id|index|idx|row|rownames|no|nr|num|number|serial|key|#|unnamed: 0|code|ref|reference)\.?$"
    r"|^(sample|specimen|subject|patient|participant|customer|case|record|item|part|obs|observation|name)$"
)

_FEW_ROWS = 20
"""With no more rows than this, real measurements may well be all distinct, or sorted."""

_REPEAT_RATIO = 10
"""A column is an id if measurements as dense as its values would repeat this many times more often."""


def is_identifier(name: str, values: NDArray[np.float64], is_nominal: bool) -> bool:
    """Guess whether a column of integers or categories is an id.

    It is one if its name says so, if its values repeat far less often than a real feature's would, or if it
    is strictly increasing or decreasing. `values` has shape (rows,).
    """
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
        expected_repeats >= _REPEAT_RATIO * (repeats + 1)
        or abs(np.sign(np.diff(known)).sum()) == len(known) - 1
    )
