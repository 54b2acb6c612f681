"""The terms from which the default learner builds its energy.

    E(i, c) = Σ_j w_j · term_j(i, c)

With d(i, s, n) the mean distance of photo i to set s in channel n, less its mean over the photos, and
own(i, c, n) = d(i, c, n) - mean_s d(i, s, n), the terms are:

    name      term(i, c)                                    one weight per     made by
    plain     Σ_n merit_n · own(i, c, n) + hubs(c)          model              shared, _merits
    hubs      what centring took from plain                 model              shared
    kind      own(i, c, n), averaged within a kind          kind               shared, _kind_means
    channel   own(i, c, n)                                  channel            shared
    peak      -own(i, c, n), with peaks in place of d       channel            _peaks
    bias      1                                             class              per_class
    own       own(i, c, n): the paper's α                   class, channel     per_class
    level     mean_s d(i, s, n), averaged within a kind     class, kind        per_class
    cross     own(i, s, n) of every set s, within a kind    class, set, kind   per_class

Hubs are classes whose references are so varied that they are near to every photo. The level says how rich in
texture or colour a photo is. Every term is linear in a photo's distances and peaks (`search/peaks.py`), so
any w is again a set of Weights.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import SURROUNDINGS, Axes
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning.mix import NEGLIGIBLE, Arrays, Direction

_SHARED_FREEDOM = {"plain": 10.0, "hubs": 3.0, "kind": 1.0, "channel": 0.3, "peak": 1.0}
_FREEDOM = _SHARED_FREEDOM | {"bias": 3.0, "own": 0.15, "level": 1.0, "cross": 0.5}
"""Each term's `Direction.freedom`, as tuned on the experiment `learner` with other seeds."""

_PLAIN_FLOOR = 2.0
"""If most photos are misclassified, the hinge loss is least when all classes have the same energy. So plain
NBNN keeps at least this standard deviation, in units of the hinge's margin."""


class DistanceDirections:
    """The terms of the table above, with the means and scales of these examples."""

    def __init__(self, examples: Examples) -> None:
        means = examples.distances.normalised()
        self._examples, self._present = examples, means.counts
        self._usual = self._mean_of(means.sums)
        # Centred where there are points, and 0 elsewhere: an empty channel adds nothing to any energy.
        self._centred = means.sums - self._usual * means.counts[:, None]
        self._own = _own_contrast(examples.axes)
        self._by_kind = _kind_means(examples, self._own, self._centred)
        self._by_channel = np.eye(len(examples.axes.channels))

    def shared(self) -> list[Direction]:
        examples, own = self._examples, self._own[:, None]
        nearer = -np.einsum("is,isk->ik", self._own[examples.truth], self._centred @ self._by_kind.T)
        merits = _merits(nearer, examples.balance) @ self._by_kind
        offsets = (self._own @ self._usual) * merits
        hub_terms = (self._present @ offsets.T)[:, :, None]
        centred = self._of_distances("plain", own, merits[None])
        directions = [
            Direction(
                centred.terms + hub_terms,
                lambda w: {"alpha": centred.arrays(w)["alpha"]},
                _FREEDOM["plain"],
                non_negative=True,
                start=_PLAIN_FLOOR,
            ),
            Direction(hub_terms, lambda w: {"beta": w * offsets}, _FREEDOM["hubs"], least_spread=1),
        ]
        if len(self._by_kind) > 1:
            directions.append(self._of_distances("kind", own, self._by_kind))
        if len(self._by_channel) > len(self._by_kind):
            directions.append(self._of_distances("channel", own, self._by_channel))
        return directions + self._peaks()

    def per_class(self, crossed: bool) -> list[Direction]:
        photos, (classes, sets) = len(self._centred), self._own.shape
        directions = [
            Direction(np.ones((photos, classes, 1)), lambda w: {"bias": w[:, 0]}, _FREEDOM["bias"], False),
            self._of_distances("own", self._own[:, None], self._by_channel),
            self._of_distances("level", np.ones((classes, 1, sets)), self._by_kind),
        ]
        if crossed:
            every_set = np.tile(np.eye(sets) - 1 / sets, (classes, 1, 1))
            directions.append(self._of_distances("cross", every_set, self._by_kind))
        return directions

    def _peaks(self) -> list[Direction]:
        """The peak terms. Their weights are non-negative, or they would learn the bias of leave-one-out."""
        if (peaks := self._examples.distances.peaks) is None:
            return []
        usual = self._own @ self._mean_of(peaks)
        terms = usual * self._present[:, None] - self._own @ peaks

        def arrays(w: NDArray[np.float64]) -> Arrays:
            return {"peaks": -self._own[:, :, None] * w[:, None], "beta": w * usual}

        return [Direction(terms, arrays, _FREEDOM["peak"], non_negative=True)]

    def _mean_of(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """(sets, channels): the class-balanced mean over the photos that have points in the channel."""
        counted = self._present * self._examples.balance[:, None]
        return np.einsum("isn,in->sn", values, counted) / np.maximum(counted.sum(0), NEGLIGIBLE)

    def _of_distances(self, name: str, by_set: NDArray[Any], by_channel: NDArray[Any]) -> Direction:
        """A term for each mix of sets, (classes, a, sets), with each mix of channels, (b, channels)."""
        terms = np.einsum("cas,isb->icab", by_set, self._centred @ by_channel.T, optimize=True)

        def arrays(w: NDArray[np.float64]) -> Arrays:
            alpha = by_set.mT @ w.reshape(terms.shape[1:]) @ by_channel
            return {"alpha": alpha, "beta": -np.einsum("csn,sn->cn", alpha, self._usual)}

        return Direction(terms.reshape(*terms.shape[:2], -1), arrays, _FREEDOM[name], name in _SHARED_FREEDOM)


def _own_contrast(axes: Axes) -> NDArray[np.float64]:
    """(classes, sets): selects a class's own set, and subtracts the mean over all sets."""
    owners = np.array([each.label if each.part != SURROUNDINGS else "" for each in axes.sets])
    return (np.array(axes.classes)[:, None] == owners) - 1 / len(owners)


def _kind_means(examples: Examples, own: NDArray[Any], centred: NDArray[Any]) -> NDArray[np.float64]:
    """(kinds, channels): weights that average a kind's channels by their counts, to a spread of 1."""
    names = np.array([channel.descriptor for channel in examples.axes.channels])
    shares = (np.array(list(dict.fromkeys(names)))[:, None] == names) * examples.distances.counts.mean(axis=0)
    spread = np.sqrt(np.mean((own @ (centred @ shares.T)) ** 2, axis=(0, 1)))
    return shares / np.where(spread > NEGLIGIBLE, spread, 1)[:, None]


def _merits(nearer: NDArray[np.float64], balance: NDArray[np.float64]) -> NDArray[np.float64]:
    """A weight per kind, from how much nearer it puts each photo to its own class: (photos, kinds).

    It is the squared ratio of signal to noise, so colour, say, costs nothing where it does not tell the
    classes apart. Two standard errors are added to each ratio, which keeps kinds alike while photos are few.
    """
    signal = np.average(nearer, axis=0, weights=balance)
    noise = np.sqrt(np.average((nearer - signal) ** 2, axis=0, weights=balance))
    merits = np.maximum(signal, 0) / np.maximum(noise, NEGLIGIBLE) + 2 / np.sqrt(len(nearer))
    return (merits / merits.max()) ** 2
