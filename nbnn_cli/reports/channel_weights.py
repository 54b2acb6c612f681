"""The weights, reduced to a table that a reader can take in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.weights import Weights


class WeightTable(NamedTuple):
    names: list[str]
    values: NDArray[np.float64]
    """(names, channels), scaled so that their mean size is 1. Positive where resemblance counts in favour."""


def weight_table(axes: Axes, weights: Weights) -> WeightTable:
    """Per class, the weight of resembling that class. Per object, that of resembling each reference set."""
    if weights.window:
        names = [f"{name}: like {each}" for name in axes.objects for each in axes.sets]
        values = -weights.window.alpha.reshape(len(names), -1)
    else:
        names, count = axes.classes, len(axes.classes)
        by_class = weights.alpha[:, [axes.set_number(name) for name in names]]
        own = by_class[np.arange(count), np.arange(count)]
        # Only differences of energy decide, so what the rivals put on the same distance is taken off.
        values = own - (by_class.sum(axis=0) - own) / max(count - 1, 1)
    return WeightTable(names, values / (np.abs(values).mean() or 1) + 0.0)  # Adding 0 turns -0 into 0.
