"""A network as plain arrays, which is how a model file holds it."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray


@dataclass(frozen=True)
class Architecture:
    width: int
    layers: int
    heads: int
    patch_size: int
    epsilon: float
    """The epsilon of the layer norms."""
    antialias: bool
    """Whether position embeddings are smoothed as they shrink, as in the models with registers."""


@dataclass(frozen=True)
class NetworkWeights:
    """A network's architecture and weights. docs/formats.md lists the arrays."""

    architecture: Architecture
    arrays: dict[str, NDArray[Any]]
