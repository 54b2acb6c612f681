"""ω, in a form wider than the paper's, so that every learner shares one file layout and one energy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.detector import Detector
from nbnn_cli.core.novelty import Novelty


@dataclass(frozen=True)
class WindowWeights:
    """What detection adds. A point's evidence for an object is α·τ + β, and a window's is the sum.

    Each of several thresholds has its own β, and so its own best window. The first gives the box, and is the
    only one that the paper has.
    """

    alpha: NDArray[np.float64]
    """(objects, sets, channels)."""
    beta: NDArray[np.float64]
    """(objects, thresholds, channels)."""
    gain: NDArray[np.float64]
    """(objects, thresholds): each best window lowers its object's energy by gain × strength."""
    power: NDArray[np.float64]
    """(objects,): a window's strength is its evidence to this power, with the sign kept. The paper has 1."""

    def strength(self, number: int, evidence: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.sign(evidence) * abs(evidence) ** self.power[number]


@dataclass(frozen=True)
class Weights:
    alpha: NDArray[np.float64]
    """(classes, sets, channels). The paper's α is the diagonal."""
    beta: NDArray[np.float64]
    """(classes, channels)."""
    bias: NDArray[np.float64]
    """(classes,)."""
    normalised: bool = False
    """Whether sums and counts are first divided by the counts."""
    temperature: float | None = None
    """Probabilities are the softmax of -energy / temperature. None if the weights are not calibrated."""
    window: WindowWeights | None = None
    novelty: Novelty | None = None
    """None for plain NBNN, and in format version 1."""
    probe: NDArray[np.float64] | None = None
    """(classes, views, dimensions): its dot product with a photo's pooled tokens adds to the energy."""
    detectors: tuple[Detector, ...] = ()
    """One per object class, or none. They take the place of α, β and the window."""
    peaks: NDArray[np.float64] | None = None
    """(classes, sets, channels): its dot product with a photo's peaks adds to the energy."""


Part = TypeVar("Part", Weights, WindowWeights)


def mean_weights(many: Sequence[Part]) -> Part:
    """The mean of each array. Whatever is no array is taken from the first."""
    means: dict[str, Any] = {}
    for name, first in vars(many[0]).items():
        values = [getattr(each, name) for each in many]
        if isinstance(first, WindowWeights):
            means[name] = mean_weights(values)
        elif isinstance(first, np.ndarray):
            means[name] = sum(values) / len(values)
    return replace(many[0], **means)
