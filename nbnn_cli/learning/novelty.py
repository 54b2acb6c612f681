"""Novelty: how unlike every class a photo is.

With several classes, it is a weighted sum of signals, each standardised on the held-out training photos:

    nearest    per channel, the mean distance to the nearest set                 _nearest
    contrast   how little the best set stands out from the others                _contrast
    tokens     with DINOv2, three more from its class token and mean patch       token_novelty.py

With one class, a flaw in one place must count however usual the rest is. So each channel's signal is the mean
of the photo's few largest patch distances, and the novelty is the largest of them, once standardised.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.core.novelty import ODD_PATCHES, Novelty
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.token_novelty import as_if_kept, fit_tokens, token_signals

# With tokens, these are the weights of the signals. Without, contrast counts as much as all of `nearest`.
_WHOLE_PHOTO, _PATCHES, _CONTRAST, _TOKENS = 0.2, 0.1, 0.1, (3.0, 1.0, 0.6)

_HEAD_START = 1.0
"""With one class, by how many standard deviations the patches lead a descriptor of the whole photo. That
knows another kind of thing best, but is blind to small flaws."""
_LEAST_SPREAD = {False: 0.05, True: 0.3}
"""Of patches and of the whole photo, as a share of the mean. A few photos may agree by chance."""
_TINY = 1e-3


def novelty_of(measurement: Measurement, axes: Axes, novelty: Novelty) -> float:
    if axes.one_class:
        return float(np.max((_oddest(measurement) - novelty.centres) * novelty.gains))
    distances = Distances.of([measurement])
    signals = [_nearest(distances), _contrast(distances, novelty.profile, novelty.profile_spreads)]
    if novelty.tokens:
        assert distances.pooled is not None
        signals.append(token_signals(axes, distances.pooled, novelty.tokens))
    return float(((np.hstack(signals) - novelty.centres) * novelty.gains).sum())


def fit_strangers(examples: Examples, left_out: NDArray[np.float64]) -> Novelty:
    """For several classes. `left_out` is the share of its class that was held out with each photo."""
    axes, distances = examples.axes, examples.distances
    whole = np.array([axes.kind_of(channel).whole_image for channel in axes.channels])
    usable = left_out < 1
    profile, deviations = _moments(_relative(distances)[usable])
    spreads = np.maximum(np.sqrt(np.mean(deviations**2, axis=0)), _TINY)
    nearest, by_mean = _nearest(distances), [axes.by_mean(channel) for channel in axes.channels]
    nearest[:, by_mean] *= as_if_kept(left_out)[:, None]
    signals = [nearest, _contrast(distances, profile, spreads)]

    tokens, weights = None, [*np.full(len(whole), len(whole) ** -0.5), 1.0]
    if distances.pooled is not None:
        tokens, held_out = fit_tokens(examples, distances.pooled)
        signals.append(held_out)
        usable &= np.isfinite(held_out).all(axis=1)
        shares = np.where(whole, _WHOLE_PHOTO / max(whole.sum(), 1), _PATCHES / max((~whole).sum(), 1))
        weights = [*shares, _CONTRAST, *_TOKENS]

    table = np.hstack(signals)[usable]
    centres, deviations = _moments(table)
    gains = np.array(weights) / np.maximum(deviations, _TINY)
    scores = (table - centres) @ gains
    unit = max(float(_moments(scores)[1]), _TINY)
    independent = _independent(examples.groups[usable])
    return Novelty(centres, gains / unit, profile, spreads, np.sort(scores / unit), independent, tokens)


def fit_flaws(axes: Axes, measurements: Sequence[Measurement], groups: NDArray[Any]) -> Novelty:
    """For one class, from the photos that could be held out. The measurements need their points."""
    whole = np.array([axes.kind_of(channel).whole_image for channel in axes.channels])
    table = np.array([_oddest(each) for each in measurements]).reshape(-1, len(whole))
    centres, deviations = _moments(table)
    floors = np.where(whole, _LEAST_SPREAD[True], _LEAST_SPREAD[False]) * centres
    deviations = np.maximum(deviations, np.maximum(floors, _TINY))
    centres = centres + _HEAD_START * (whole & ~whole.all()) * deviations
    held_out = np.sort(((table - centres) / deviations).max(axis=1))
    no_profile = np.zeros((1, len(whole))), np.ones(len(whole))
    return Novelty(centres, 1 / deviations, *no_profile, held_out, _independent(groups))


def _nearest(distances: Distances) -> NDArray[np.float64]:
    return distances.normalised().sums.min(axis=1)


def _relative(distances: Distances) -> NDArray[np.float64]:
    """Logarithms of distances, less their mean over the sets: a busy photo is far from everything."""
    logarithms = np.log(distances.normalised().sums + _TINY)
    return logarithms - logarithms.mean(axis=1, keepdims=True)


def _contrast(distances: Distances, profile: NDArray[Any], spreads: NDArray[Any]) -> NDArray[np.float64]:
    """Without the profile, a varied class would be near to every photo."""
    return ((_relative(distances) - profile) / spreads).sum(axis=2).min(axis=1, keepdims=True)


def _oddest(measurement: Measurement) -> NDArray[np.float64]:
    largest = (np.sort(points.distances[:, 0])[-ODD_PATCHES:] for points in measurement.points)
    return np.array([each.sum(dtype=np.float64) / max(len(each), 1) for each in largest])


def _moments(table: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each column's mean and standard deviation. With too few rows to tell, signals keep their own scale."""
    if len(table) < 2:
        return np.zeros(table.shape[1:]), np.ones(table.shape[1:])
    return table.mean(axis=0), table.std(axis=0, ddof=1)


def _independent(groups: NDArray[Any]) -> float:
    """Kish's effective sample size, if the photos of a group are as good as one."""
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes.sum() ** 2 / max(sizes @ sizes, 1))
