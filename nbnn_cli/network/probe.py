"""A synthetic test picture, on which a network's 8-bit tokens must agree with its float32 ones.

A bad quantisation raises no error, and it can depend on the CPU. So the float32 tokens of this picture travel
with the 8-bit weights, and are compared wherever those are loaded.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import unit_rows

LEAST_AGREEMENT = 0.98
_PATCHES_PER_SIDE = 6


def probe_picture(patch_size: int) -> NDArray[np.uint8]:
    """A striped disc on a smooth ground: the outlier tokens that test rounding arise in flat parts."""
    side = _PATCHES_PER_SIDE * patch_size
    y, x = np.mgrid[:side, :side]
    ground = np.stack([90 + 60 * y // side, 140 + 50 * y // side, 230 - 90 * y // side], axis=-1)
    stripes = np.where(((x + 2 * y) // 7 % 2 == 0)[..., None], [220, 120, 30], [40, 30, 20])
    disc = (5 * x - 3 * side) ** 2 + (5 * y - 3 * side) ** 2 < 2 * side**2
    return np.where(disc[..., None], stripes, ground).astype(np.uint8)


def agreement(tokens: NDArray[Any], expected: NDArray[Any]) -> float:
    """The mean cosine between the same tokens of two runs."""
    return float((unit_rows(tokens) * unit_rows(expected)).sum(axis=1).mean())
