"""The weights, reduced to a table that a reader can take in."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel
from nbnn_cli.core.weights import Weights


class WeightTable(NamedTuple):
    names: list[str]
    columns: list[tuple[str, Channel]]
    """Each one's heading, and its channel."""
    values: NDArray[np.float64]
    """(names, columns), scaled so that their mean size is 1. Positive where resemblance counts in favour."""


def weight_table(axes: Axes, weights: Weights) -> WeightTable:
    """Per class, the weight of resembling that class. Per object, that of resembling each reference set.

    A probe's channels have a column per view instead, with the length of the class's slopes on it.
    """
    if weights.window:
        names = [f"{name}: like {each}" for name in axes.objects for each in axes.sets]
        values = -weights.window.alpha.reshape(len(names), -1)
    else:
        names, count = axes.classes, len(axes.classes)
        by_class = weights.alpha[:, [axes.set_number(name) for name in names]]
        own = by_class[np.arange(count), np.arange(count)]
        # Only differences of energy decide, so what the rivals put on the same distance is taken off.
        values = own - (by_class.sum(axis=0) - own) / max(count - 1, 1)
    columns = [(channel.descriptor, channel) for channel in axes.channels]
    if weights.probe is None:
        return WeightTable(names, columns, _scaled(values))
    others = np.setdiff1d(range(len(columns)), [view.channel for view in axes.views])
    views = [(view.pooling, axes.channels[view.channel]) for view in axes.views]
    lengths = np.linalg.norm(weights.probe - weights.probe.mean(axis=0), axis=2)
    columns = views + [columns[number] for number in others]
    return WeightTable(names, columns, np.hstack([_scaled(lengths), _scaled(values[:, others])]))


def _scaled(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values * values.size / (np.abs(values).sum() or 1) + 0.0  # Adding 0 turns -0 into 0.
