"""Signals of novelty from DINOv2's tokens. Each can leave a group of photos out in closed form.

The ridge signal is 1 - max_c f_c(x), where f = k(x, X) (K + λI)⁻¹ Y is fitted to the class tokens X and
one-hot labels Y, with the kernel k(a, b) = exp(γ (a·b - 1)). Far from every training photo, each f_c falls
to 0. Between two classes, neither reaches 1. With A = (K + λI)⁻¹, leaving out the rows G lowers f by
k(x, X) A_·G (A_GG)⁻¹ (AY)_G.

The other two are the cosine distances of the class token, and of the mean patch, to the nearest class's mean.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import CLASS_TOKEN, MEAN, Axes
from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.core.novelty import TokenModel
from nbnn_cli.learning.examples import Examples
from nbnn_cli.learning.ridge import Ridge

_GAMMA, _LAMBDA = 2.0, 0.1
_MOST_PHOTOS = 1000
"""In the regression, whose cost grows with the cube of their number."""


def token_signals(axes: Axes, pooled: NDArray[np.float32], model: TokenModel) -> NDArray[np.float64]:
    """The three signals, of shape (photos, 3), from the photos' views."""
    tokens = _tokens(axes, pooled)
    scores = _kernel(tokens[0], model.class_tokens) @ model.coefficients
    return 1 - np.column_stack([scores.max(axis=1), *_cosines(tokens, model.means).max(axis=2)])


def fit_tokens(examples: Examples, pooled: NDArray[np.float32]) -> tuple[TokenModel, NDArray[np.float64]]:
    """The model, and each photo's signals with its group left out, or NaN if that empties its class."""
    tokens, truth, groups = _tokens(examples.axes, pooled), examples.truth, examples.groups
    labels = np.equal.outer(truth, np.arange(len(examples.axes.classes))).astype(np.float64)
    chosen = _evenly_chosen(truth)
    centres = tokens[0, chosen].astype(np.float16)
    ridge, totals = Ridge.kernel(_kernel(tokens[0], centres), labels, _LAMBDA, chosen), labels.T @ tokens
    model = TokenModel(centres, ridge.coefficients.astype(np.float32), unit_rows(totals))
    scores, cosines = ridge.held_out(groups), _cosines(tokens, model.means)

    # A part is what one group has of one class.
    _, part, sizes = np.unique(
        np.column_stack([groups, truth]), axis=0, return_inverse=True, return_counts=True
    )
    part_totals = np.add.reduceat(tokens[:, np.argsort(part, kind="stable")], sizes.cumsum() - sizes, axis=1)
    rest = unit_rows(totals[:, truth] - part_totals[:, part])
    cosines[:, np.arange(len(truth)), truth] = np.sum(tokens * rest, axis=2)
    shares = sizes[part] / np.bincount(truth)[truth]
    held_out = 1 - np.column_stack([scores.max(axis=1), *cosines.max(axis=2)])
    return model, held_out * np.where(shares < 1, as_if_kept(shares), np.nan)[:, None]


def as_if_kept(left_out: NDArray[Any]) -> NDArray[np.float64]:
    """The factor that makes up for a class's mean being noisier without a share of its photos.

    A new photo's squared distance to the mean of n others goes as 1 + 1/n. Leaving out a share s = 1/n
    therefore calls for the factor 1 - s². On real photos that overshoots for classes of fewer than four.
    """
    return 1 - np.minimum(left_out, 1 / 4) ** 2


def _tokens(axes: Axes, pooled: NDArray[np.float32]) -> NDArray[np.float64]:
    """(2, photos, dimensions): class tokens and mean patches. If an index lacks one, the other stands in."""
    poolings = np.array([view.pooling for view in axes.views])
    wanted = [name for name in (CLASS_TOKEN, MEAN) if name in poolings]
    return np.array([unit_rows(pooled[:, poolings == wanted[end]].sum(axis=1)) for end in (0, -1)], float)


def _kernel(tokens: NDArray[Any], centres: NDArray[Any]) -> NDArray[np.float64]:
    return np.exp(_GAMMA * (tokens @ centres.T.astype(np.float64) - 1))


def _cosines(tokens: NDArray[Any], means: NDArray[Any]) -> NDArray[np.float64]:
    """(2, photos, classes)."""
    return tokens @ means.swapaxes(1, 2)


def _evenly_chosen(truth: NDArray[Any]) -> NDArray[np.intp]:
    """The rows of at most _MOST_PHOTOS photos: the first of every class, then the second, and so on."""
    by_class = np.argsort(truth, kind="stable")
    ranks = np.arange(len(truth)) - np.searchsorted(truth[by_class], truth[by_class])
    return np.sort(by_class[np.argsort(ranks, kind="stable")[:_MOST_PHOTOS]])
