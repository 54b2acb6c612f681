"""Peaks: the margin by which a photo's best few patches favour each reference set.

    peak(s) = the mean of the three largest  min_{r ≠ s} τ_r(d) - τ_s(d)  over the patches d

A sum of distances gives every patch the same weight, and in a cluttered photo most are background. A peak
uses only the patches that are far nearer to one set than to all others, so even a small object counts.
"""

import numpy as np
from numpy.typing import NDArray

_STRONGEST = 3


def peak_shares(distances: NDArray[np.float32]) -> NDArray[np.float64]:
    """Each patch's share of each set's peak, from τ. Both have the shape (patches, sets)."""
    shares = np.zeros(distances.shape)
    patches, sets = distances.shape
    if not patches or sets < 2:
        return shares
    nearest, second = np.partition(distances, 1, axis=1)[:, :2].T
    leads = np.where(distances == nearest[:, None], second[:, None], nearest[:, None]) - distances
    count = min(_STRONGEST, patches)
    strongest = np.argpartition(-leads, count - 1, axis=0)[:count], np.arange(sets)
    shares[strongest] = leads[strongest] / count
    return shares
