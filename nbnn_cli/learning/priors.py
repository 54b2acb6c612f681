"""Class priors, as the user states them."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import NbnnError, SettingsError, listed, suggestion
from nbnn_cli.core.limits import MAX_PRIOR_RATIO


def class_priors(text: str, classes: Sequence[str], counts: NDArray[Any]) -> NDArray[np.float64]:
    """The prior of each class, from "equal", "empirical" or shares by name such as "cat=0.8,dog=0.2"."""
    if text in ("equal", "empirical"):
        shares = np.ones(len(classes)) if text == "equal" else np.asarray(counts, float)
        return shares / shares.sum()
    given = _shares_by_name(unicodedata.normalize("NFC", text))
    for name in given:
        if name not in classes:
            raise NbnnError(f"--priors names {name!r}, which is not a class. {suggestion(name, classes)}")
    if missing := [name for name in classes if name not in given]:
        raise NbnnError(f"--priors leaves out {listed(missing)}. Give every class a share.")
    shares = np.array([given[name] for name in classes])
    if shares.min() < shares.max() / MAX_PRIOR_RATIO:
        raise NbnnError(f"The shares of --priors are over {MAX_PRIOR_RATIO:g} times apart. Even them out.")
    shares = np.ldexp(shares, -np.frexp(shares.max())[1])  # Exact, and their sum can no longer overflow.
    return shares / shares.sum()


def prior_energies(text: str, classes: Sequence[str], truth: NDArray[Any]) -> NDArray[np.float64]:
    """What the priors add to each class's energy at a temperature of 1. `truth` is each photo's class."""
    sizes = np.maximum(np.bincount(truth, minlength=len(classes)), 1)
    return -np.log(class_priors(text, classes, sizes) * len(classes))


def _shares_by_name(text: str) -> dict[str, float]:
    # A pair ends at the first "=number,", so that a name may hold commas and equals signs.
    pair = r"\s*(.+?)\s*=\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(?:,|$)"
    pairs = re.findall(pair, text)
    shares = {name: float(share) for name, share in pairs}
    usable = len(shares) == len(pairs) > 0 and all(0 < share < math.inf for share in shares.values())
    if not usable or re.sub(pair, "", text):
        raise SettingsError(
            "--priors must be equal, empirical, or one positive share per class such as cat=0.8,dog=0.2, "
            f"not {text!r}."
        )
    return shares
