"""The energy, by which every command decides."""

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, WHOLE_PHOTOS, Axes
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.weights import Weights, WindowWeights


def energies(distances: Distances, weights: Weights) -> NDArray[np.float64]:
    """Energy of each photo under each class (eq. 10 and 12), plus any peaks and probe; the lowest wins.

    Returns an array of shape (photos, classes).
    """
    terms = distances.normalised() if weights.normalised else distances
    from_sums = np.tensordot(terms.sums, weights.alpha, axes=((1, 2), (1, 2)))
    energy = from_sums + np.einsum("in,cn->ic", terms.counts, weights.beta) + weights.bias
    if weights.peaks is not None:
        assert distances.peaks is not None
        energy += np.tensordot(distances.peaks, weights.peaks, axes=((1, 2), (1, 2)))
    if weights.probe is None:
        return energy
    if distances.pooled is None:
        raise NbnnError(
            "These weights need the photos' pooled tokens, which distances of format version 1 lack. "
            "Run `nbnn distances` again."
        )
    return energy + np.tensordot(distances.pooled, weights.probe, axes=((1, 2), (1, 2)))


def probabilities(energy: NDArray[np.float64], temperature: float) -> NDArray[np.float64]:
    """The softmax of -energy / temperature. Importing SciPy's would delay every `predict`."""
    odds = np.exp((energy.min(axis=-1, keepdims=True) - energy) / temperature)
    return odds / odds.sum(axis=-1, keepdims=True)


def plain_weights(axes: Axes) -> Weights:
    """Plain NBNN (eq. 4)."""
    shape = len(axes.sets), len(axes.channels)
    return set_weights(axes, np.ones(shape), np.zeros(shape))


def diagonal_weights(alpha: NDArray[np.float64], beta: NDArray[np.float64]) -> Weights:
    """The paper's weights in our wider form: each reference set is a class, with one α and β per channel."""
    return Weights(np.eye(len(alpha))[:, :, None] * alpha, beta, np.zeros(len(alpha)))


def set_weights(axes: Axes, alpha: NDArray[np.float64], beta: NDArray[np.float64]) -> Weights:
    """The weights of the classes, from the paper's α and β per reference set and channel.

    For an object class, the energy is then E₂ of eq. 18, and a window's evidence is -E₁.
    """
    diagonal = diagonal_weights(alpha, beta).alpha
    outside = [
        axes.set_number(name, SURROUNDINGS if name in axes.objects else WHOLE_PHOTOS) for name in axes.classes
    ]
    window = None
    if axes.objects:
        on, around = (
            [axes.set_number(name, part) for name in axes.objects] for part in (OBJECT, SURROUNDINGS)
        )
        ones = np.ones(len(on))
        window = WindowWeights(
            diagonal[around] - diagonal[on], (beta[around] - beta[on])[:, None], ones[:, None], ones
        )
    return Weights(diagonal[outside], beta[outside], np.zeros(len(outside)), window=window)
