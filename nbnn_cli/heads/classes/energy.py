"""The energy of Optimal NBNN (eq. 10), in a form wider than the paper's, so that all learners share it:

    E(i, c) = Σ_s,n alpha[c, s, n] · sums[i, s, n] + Σ_n beta[c, n] · counts[i, n] + bias[c]

for photo i, class c, reference set s and channel n. The paper's α is the diagonal, where s is c's own set.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances
from nbnn_cli.heads.stored import Stored, arrays_of


@dataclass(frozen=True)
class Weights:
    """ω in the paper."""

    alpha: NDArray[np.float64]
    """(classes, sets, channels)."""
    beta: NDArray[np.float64]
    """(classes, channels)."""
    bias: NDArray[np.float64]
    """(classes,)."""
    normalised: bool = False
    """Whether sums and counts are first divided by the counts."""
    peaks: NDArray[np.float64] | None = None
    """(classes, sets, channels): its dot product with a photo's peaks adds to the energy."""

    @classmethod
    def diagonal(cls, alpha: NDArray[np.float64], beta: NDArray[np.float64]) -> Self:
        """From the paper's α and β, of shape (sets, channels). Each reference set is a class."""
        return cls(np.eye(len(alpha))[:, :, None] * alpha, beta, np.zeros(len(alpha)))

    @classmethod
    def plain(cls, axes: Axes) -> Self:
        """Plain NBNN (eq. 4), with each reference set as a class."""
        shape = len(axes.sets), len(axes.channels)
        return cls.diagonal(np.ones(shape), np.zeros(shape))

    @classmethod
    def mixed(cls, axes: Axes, arrays: Mapping[str, NDArray[np.float64]]) -> Self:
        """From the result of `best_mix`. An array to which no term added is 0."""
        classes, sets, channels = len(axes.classes), len(axes.sets), len(axes.channels)
        return cls(
            arrays.get("alpha", np.zeros((classes, sets, channels))),
            arrays.get("beta", np.zeros((classes, channels))),
            arrays.get("bias", np.zeros(classes)),
            normalised=True,
            peaks=arrays.get("peaks"),
        )

    def energies(self, distances: Distances) -> NDArray[np.float64]:
        """The energy of each photo under each class, of shape (photos, classes). The lowest wins."""
        terms = distances.normalised() if self.normalised else distances
        from_sums = np.tensordot(terms.sums, self.alpha, axes=((1, 2), (1, 2)))
        energy = from_sums + np.einsum("in,cn->ic", terms.counts, self.beta) + self.bias
        if self.peaks is not None:
            assert distances.peaks is not None
            energy += np.tensordot(distances.peaks, self.peaks, axes=((1, 2), (1, 2)))
        return energy

    def arrays(self, temperature: float | None) -> dict[str, Any]:
        form = {"normalised": self.normalised, "temperature": temperature}
        return arrays_of(self, "weights") | {"weights@form": form}

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        classes, sets, channels = len(axes.classes), len(axes.sets), len(axes.channels)
        has_peaks = "weights/peaks" in stored
        return cls(
            stored.array("weights/alpha", classes, sets, channels),
            stored.array("weights/beta", classes, channels),
            stored.array("weights/bias", classes),
            stored.value("weights@form")["normalised"],
            stored.array("weights/peaks", classes, sets, channels * axes.peaks) if has_peaks else None,
        )
