"""The directions in which the default learner may move away from plain NBNN, and how freely.

A direction turns a photo's mean distances into a term of the energies, so any mix of directions is again a
set of Weights. Each is scaled so that its terms have a spread equal to its freedom. One penalty then holds
them all, and those with more freedom move further.
"""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from nbnn_cli.core.axes import SURROUNDINGS, Axes
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.examples import Examples

FREEDOM = {
    # One weight for all classes.
    "plain": 10.0,  # The distance to the class's own references.
    "hubs": 3.0,  # Its mean over all photos: a class with varied references is near to everything.
    "kind": 1.0,  # The same distance, in each descriptor kind.
    "channel": 0.3,  # And in each channel.
    # One weight per class.
    "window": 3.0,  # The strength of the object's best window, at each threshold.
    "bias": 3.0,
    "own": 0.15,  # The distance to its own references, in each channel: the paper's α.
    "level": 1.0,  # The mean distance to all classes, per kind: how rich in texture or colour the photo is.
    "cross": 0.5,  # The distance to each other class, per kind.
}
_SHARED = ("plain", "hubs", "kind", "channel")

_MOST_SETS_TO_CROSS = 24
"""Beyond this, the square of the number of classes is too many weights for the simplex."""
_NEGLIGIBLE = 1e-9


class Directions:
    """Weight 0 is that of plain NBNN, with the sums normalised and each kind weighed by its merit."""

    def __init__(self, examples: Examples) -> None:
        axes, means = examples.axes, examples.distances.normalised()
        photos, classes = len(means), len(axes.classes)
        present = means.counts * examples.balance[:, None]
        self._usual = np.einsum("isn,in->sn", means.sums, present) / np.maximum(
            present.sum(axis=0), _NEGLIGIBLE
        )
        # Centred where there are points, and 0 elsewhere: an empty channel says nothing for any class.
        centred = means.sums - self._usual * means.counts[:, None]
        windows = np.zeros((photos, classes, 0)) if examples.windows is None else examples.windows
        self._usual_window = windows.mean(axis=0)
        inputs = np.hstack([centred.reshape(photos, -1), means.counts, np.ones((photos, 1))])
        # A class's weights lie in a row: every α, every β, the bias, and the gain of each window.
        self._bias, self._gains = inputs.shape[1] - 1, slice(inputs.shape[1], None)

        blocks = self._blocks(examples, centred)
        basis = np.concatenate(list(blocks.values()), axis=1)
        of_inputs = basis[:, :, : inputs.shape[1]].reshape(-1, inputs.shape[1])
        terms = (inputs @ of_inputs.T).reshape(photos, classes, -1)
        terms -= np.einsum("ict,cdt->icd", windows - self._usual_window, basis[:, :, self._gains])
        names = np.repeat(list(blocks), [block.shape[1] for block in blocks.values()])
        spread = np.sqrt(np.mean(terms**2, axis=(0, 1)))
        # Where classes are alike in this, scaling their tiny differences up would only let noise in.
        spread[names == "hubs"] = np.maximum(spread[names == "hubs"], 1)
        scale = np.array([FREEDOM[name] for name in names]) / np.where(spread > _NEGLIGIBLE, spread, np.inf)

        self._basis, self._terms = basis * scale[:, None], terms * scale
        shared = np.isin(names, _SHARED)
        self._numbers = np.arange(len(names)) + np.outer(np.arange(classes), ~shared * (~shared).sum())
        """(classes, directions): which weight each class uses for each direction."""
        self.count = int(self._numbers.max()) + 1
        self.non_negative = np.isin(
            np.arange(self.count), self._numbers[:, np.isin(names, ("plain", "window"))]
        )

    def terms(self, classes: NDArray[Any]) -> scipy.sparse.csr_array:
        """The terms of some classes' energies, as a HingeProblem takes them."""
        terms = self._terms[:, classes]
        photos, _, width = terms.shape
        starts = np.arange(photos * len(classes) + 1) * width
        columns = np.tile(self._numbers[classes].ravel(), photos)
        return scipy.sparse.csr_array((terms.ravel(), columns, starts), shape=(len(starts) - 1, self.count))

    def weights(self, mix: NDArray[np.float64]) -> tuple[Weights, NDArray[np.float64]]:
        """The weights of a mix of the directions, and each class's gains from its best windows."""
        flat = np.einsum("cd,cdf->cf", mix[self._numbers], self._basis)
        alpha = flat[:, : self._usual.size].reshape(-1, *self._usual.shape)
        beta = flat[:, self._usual.size : self._bias] - np.einsum("csn,sn->cn", alpha, self._usual)
        gain = flat[:, self._gains]
        bias = flat[:, self._bias] + np.einsum("ct,ct->c", gain, self._usual_window)
        return Weights(alpha, beta, bias, normalised=True), gain

    def _blocks(self, examples: Examples, centred: NDArray[np.float64]) -> dict[str, NDArray[np.float64]]:
        """Each of shape (classes, directions, weights), where those are α, β, the bias and the gains."""
        axes = examples.axes
        classes, (sets, channels) = len(axes.classes), self._usual.shape
        width = self._gains.start + self._usual_window.shape[1]

        def of_distances(by_set: NDArray[Any], by_channel: NDArray[Any]) -> NDArray[np.float64]:
            alpha = np.einsum("cas,bn->cabsn", by_set, by_channel).reshape(classes, -1, sets * channels)
            return np.pad(alpha, ((0, 0), (0, 0), (0, width - sets * channels)))

        def of_input(place: int | slice, values: Any) -> NDArray[np.float64]:
            block = np.zeros((classes, 1, width))
            block[:, 0, place] = values
            return block

        own = _own_contrast(axes)
        by_kind = _kind_means(examples, own, centred)
        nearer = -np.einsum("is,isk->ik", own[examples.truth], centred @ by_kind.T)
        plain = _merits(nearer, examples.balance) @ by_kind

        hubs = of_input(slice(sets * channels, self._bias), (own @ self._usual) * plain)
        blocks = {"plain": of_distances(own[:, None], plain[None]) + hubs, "hubs": hubs}
        if len(by_kind) > 1:
            blocks["kind"] = of_distances(own[:, None], by_kind)
        if channels > len(by_kind):
            blocks["channel"] = of_distances(own[:, None], np.eye(channels))
        if examples.windows is not None:
            is_object = np.isin(axes.classes, axes.objects)
            blocks["window"] = is_object[:, None, None] * np.eye(width)[self._gains]
        blocks["bias"] = of_input(self._bias, 1)
        blocks["own"] = of_distances(own[:, None], np.eye(channels))
        blocks["level"] = of_distances(np.ones((classes, 1, sets)), by_kind)
        if sets <= _MOST_SETS_TO_CROSS:
            blocks["cross"] = of_distances(np.tile(np.eye(sets) - 1 / sets, (classes, 1, 1)), by_kind)
        return blocks


def _own_contrast(axes: Axes) -> NDArray[np.float64]:
    """(classes, sets): a class's own set less the mean of all, which only says how unusual the photo is."""
    owners = np.array([each.label if each.part != SURROUNDINGS else "" for each in axes.sets])
    return (np.array(axes.classes)[:, None] == owners) - 1 / len(owners)


def _kind_means(examples: Examples, own: NDArray[Any], centred: NDArray[Any]) -> NDArray[np.float64]:
    """(kinds, channels): each kind's channels by their usual counts, scaled to a contrast with spread 1."""
    names = np.array([channel.descriptor for channel in examples.axes.channels])
    shares = (np.array(list(dict.fromkeys(names)))[:, None] == names) * examples.distances.counts.mean(axis=0)
    spread = np.sqrt(np.mean((own @ (centred @ shares.T)) ** 2, axis=(0, 1)))
    return shares / np.where(spread > _NEGLIGIBLE, spread, 1)[:, None]


def _merits(nearer: NDArray[np.float64], balance: NDArray[np.float64]) -> NDArray[np.float64]:
    """A weight per kind, from how much nearer it puts each photo to its own class: (photos, kinds).

    It is the squared ratio of signal to noise, so colour, say, costs nothing where it does not tell the
    classes apart. Two standard errors are added to each ratio, which keeps kinds alike while photos are few.
    """
    signal = np.average(nearer, axis=0, weights=balance)
    noise = np.sqrt(np.average((nearer - signal) ** 2, axis=0, weights=balance))
    merits = np.maximum(signal, 0) / np.maximum(noise, _NEGLIGIBLE) + 2 / np.sqrt(len(nearer))
    return (merits / merits.max()) ** 2
