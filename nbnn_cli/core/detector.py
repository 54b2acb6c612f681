"""What is learned for finding one class of object among a network's patch tokens."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Voter:
    """A kernel ridge regression from a token to its object's box. See locating/votes.py."""

    centre: NDArray[np.float32]
    """(dimensions,): subtracted from each token."""
    examples: NDArray[np.float16]
    """(examples, dimensions)."""
    coefficients: NDArray[np.float32]
    """(examples, 4)."""
    mean: NDArray[np.float32]
    """(4,)."""


@dataclass(frozen=True)
class Detector:
    """Each array is a logistic regression: its slopes, and last its intercept."""

    cover: NDArray[np.float64]
    """From a token to whether its patch lies on the object."""
    presence: NDArray[np.float64]
    """From the photo's strongest patches to whether it holds the object."""
    quality: NDArray[np.float64]
    """From a proposal's traits to whether its box is right."""
    least_quality: float
    """In log-odds. A proposal after the photo's best needs this much to be counted."""
    voter: Voter | None = None
    """Without one, each connected region is one object."""
