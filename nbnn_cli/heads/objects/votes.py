"""Telling neighbours apart: each patch of an object votes for that object's box.

A token knows which part of its object it shows, and how large the object is. So a kernel ridge regression can
learn log(1 + the distance in patches) to each of the box's four sides, with the kernel exp(cosine − 1). The
votes are rough, but those of two objects that touch point away from each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.objects.grids import Floats, Grid, at_norm_one
from nbnn_cli.learning.logistic import log_odds
from nbnn_cli.learning.ridge import Ridge

OUTWARDS = np.array([-1, -1, 1, 1], np.float32)
"""The direction in which x0, y0, x1 and y1 lie from a point inside a box."""

_EXAMPLES = 1500
_DRAWN = 4000
"""Patches in boxes. The examples are chosen from those that lie on their object."""
_RIDGE = 0.05
_LEAST_REACH = 0.3


@dataclass(frozen=True)
class Voter:
    """The fitted regression from a token to its object's box."""

    centre: NDArray[np.float32]
    """(dimensions,): subtracted from each token."""
    examples: NDArray[np.float16]
    """(examples, dimensions)."""
    coefficients: NDArray[np.float32]
    """(examples, 4)."""
    mean: NDArray[np.float32]
    """(4,)."""


class VoteSamples:
    """Patches in the annotated boxes of one class. Any subset of the photos can then be learned from."""

    def __init__(self, grids: Sequence[Grid], name: str, seed: int) -> None:
        """Some photo must have such a box."""
        found = {row: _in_boxes(grid, name) for row, grid in enumerate(grids) if len(grid.boxes_of(name))}
        patches, reaches, rates = map(np.concatenate, zip(*found.values(), strict=True))
        owners = np.repeat(list(found), [len(each[0]) for each in found.values()])
        # Weighted sampling without replacement. Any prefix of the result is also such a sample.
        drawn = np.argsort(np.random.default_rng(seed).exponential(size=len(rates)) / rates)[:_DRAWN]
        self._owners, self._targets = owners[drawn], np.log1p(reaches[drawn])
        self._tokens, self._inputs = np.empty((2, len(drawn), grids[0].stored.shape[2]), np.float32)
        for row in np.unique(self._owners):
            own, tokens = self._owners == row, grids[row].tokens()
            self._tokens[own] = tokens[patches[drawn[own]]]
            self._inputs[own] = _with_context(tokens, grids[row].shape, patches[drawn[own]])

    def fit(self, training: NDArray[np.bool_], foreground: NDArray[np.float64]) -> Voter | None:
        """On the foreground patches of the photos that `training` marks. None if there are none."""
        taken = np.flatnonzero(training[self._owners] & (log_odds(foreground, self._tokens) > 0))[:_EXAMPLES]
        if not len(taken):
            return None
        centre, mean = self._inputs[taken].mean(axis=0), self._targets[taken].mean(axis=0)
        examples = at_norm_one(self._inputs[taken] - centre).astype(np.float16)
        inputs = examples.astype(np.float32)
        ridge = Ridge.kernel(np.exp(inputs @ inputs.T - 1), self._targets[taken] - mean, _RIDGE)
        return Voter(centre, examples, ridge.coefficients.astype(np.float32), mean)


def voted_reaches(voter: Voter, grid: Grid, patches: NDArray[Any]) -> Floats:
    """(patches, 4): how far each patch takes the sides of its box to be."""
    inputs = at_norm_one(_with_context(grid.tokens(), grid.shape, patches) - voter.centre)
    kernel = np.exp(inputs @ voter.examples.astype(np.float32).T - 1)
    return np.maximum(np.expm1(kernel @ voter.coefficients + voter.mean), _LEAST_REACH)


def _with_context(tokens: Floats, shape: tuple[int, int], patches: NDArray[Any]) -> Floats:
    """Each token plus a blur of those around it, which steadies the votes."""
    grid = tokens.reshape(*shape, -1)
    for axis, length in enumerate(shape):
        bells = np.exp(-0.5 * np.subtract.outer(*[np.arange(length, dtype=np.float32)] * 2) ** 2)
        grid = np.moveaxis(np.tensordot(bells / bells.sum(axis=1, keepdims=True), grid, (1, axis)), 0, axis)
    return at_norm_one(tokens[patches] + grid.reshape(tokens.shape)[patches])


def _in_boxes(grid: Grid, name: str) -> tuple[NDArray[Any], Floats, NDArray[Any]]:
    """The patches in boxes, their distances to their box's sides, and each one's worth as an example."""
    centres, boxes = grid.centres(), grid.boxes_of(name)
    reaches = (boxes - np.tile(centres, 2)[:, None]) * OUTWARDS
    inside = reaches.min(axis=2) > 0
    for number, each in enumerate(each for each in grid.photo.objects_of(name) if not each.difficult):
        inside[:, number] &= each.covers(centres * grid.pixels_per_patch[:2])
    patches = np.flatnonzero(inside.any(axis=1))
    reaches, inside = reaches[patches], inside[patches]
    # A patch in two boxes is taken for the object in whose middle it lies more, and is seldom drawn.
    near, far = reaches[..., :2].clip(1e-6), reaches[..., 2:].clip(1e-6)
    owners = ((np.minimum(near, far) / np.maximum(near, far)).prod(axis=2) * inside).argmax(axis=1)
    rates = np.bincount(owners)[owners] ** -0.5 / inside.sum(axis=1) ** 2
    return patches, reaches[np.arange(len(patches)), owners], rates
