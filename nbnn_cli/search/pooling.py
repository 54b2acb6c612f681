"""A network's tokens, pooled into a few vectors per photo, which are the inputs of the linear probes.

Most patches of a cluttered photo are background, which dominates their plain mean. NBNN can say
which patches matter, without knowing the photo's label. With τ₁ ≤ τ₂ ≤ … a patch's distances to the classes,
its weight in the attention pooling is proportional to

    exp(a·(τ₂ - τ₁) + b·(mean(τ₂, τ₃, …) - τ₁) + c·τ₁ - d·cos(patch, mean patch))

So a patch counts if one class explains it far better than the runner-up (a) and than the average class (b),
if it is far from all references (c), and if it is unlike the rest of its own photo (d).
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import ATTENTION, Axes, Pooling
from nbnn_cli.core.descriptors import Patches, unit_rows

_RUNNER_UP, _AVERAGE, _RARE, _UNLIKE_THE_REST = 3.5, 3.5, 2.0, 3.0
"""a, b, c and d, as chosen on the tuning photos."""
_ALONE = 0.5
"""Scales the exponent for the only photo of a class: held out, its object matches no reference."""


def pooled_vectors(
    axes: Axes, patches: Sequence[Patches], distances: Sequence[NDArray[Any]]
) -> NDArray[np.float32]:
    """One photo's pooled vectors, from its patches and their τ in each channel.

    Returns an array of shape (poolings, dimensions). Each row has norm 1, or is 0 if its channel is empty.
    """
    pooled = np.zeros(axes.pooled_shape, np.float32)
    for row, pooling in enumerate(axes.poolings):
        tokens, weights = weighted_tokens(axes, pooling, patches[pooling.channel], distances[pooling.channel])
        pooled[row, : tokens.shape[1]] = np.einsum("p,pd->d", weights, tokens)
    return pooled


def weighted_tokens(
    axes: Axes, pooling: Pooling, patches: Patches, distances: NDArray[Any]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A channel's tokens, and the weights under which they add up to the pooled vector."""
    kind = axes.kind_of(axes.channels[pooling.channel])
    tokens, weights = kind.unit_vectors(patches.vectors), np.ones(len(patches), np.float32)
    if pooling.method == ATTENTION and len(patches) and len(axes.sets) > 1:
        # When the only photo of a class is held out, that class is empty and gives no distances.
        empty = distances > kind.farthest(axes.position) - 1e-3
        ranked = np.sort(np.where(empty, 0, distances), axis=1)
        best, others = ranked[:, 0], ranked[:, 1:]
        logs = _RUNNER_UP * (others[:, 0] - best) + _AVERAGE * (others.mean(axis=1) - best) + _RARE * best
        logs -= _UNLIKE_THE_REST * np.einsum("pd,d->p", tokens, unit_rows(tokens.sum(axis=0)))
        weights = np.exp((logs - logs.max()) * (_ALONE if empty.any() else 1))
    length = np.linalg.norm(np.einsum("p,pd->d", weights, tokens))
    return tokens, weights / (length or np.float32(1))
