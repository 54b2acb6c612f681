"""Inverted lists: k-means divides the references into cells, and a query scans only the nearest few.

Its effort is the number of cells scanned. All queries that probe a cell scan it together, so the work stays
a dense product at nearly the speed of the exact search. That is what graphs cannot do, and why this wins
when thousands of queries come at once.

The zero descriptors of flat patches have cell 0 to themselves, which every flat query scans. Left to k-means,
a few of them scatter by position over cells that do not resemble them, and each one missed costs ten times a
usual distance.
"""

import math
from collections.abc import Sequence

import numpy as np

from nbnn_cli.search.cells import Cells
from nbnn_cli.search.exact import ExactSearch
from nbnn_cli.search.kmeans import centres_from, kmeans, nearest_centres
from nbnn_cli.search.vectors import Neighbours, State, Vectors

_CELLS_PER_ROOT = 2
"""Cells for n references, as a multiple of √n."""
_MOST_GROWTH = 1.25
"""An update keeps the cells while the number of references is within this factor of what they suit."""
_FLAT = 0


class IvfSearch:
    @staticmethod
    def build(references: Vectors, seed: int, jobs: int) -> State:
        centres = kmeans(references, math.ceil(_CELLS_PER_ROOT * math.sqrt(len(references))), seed, jobs)
        return _filled(centres, references, jobs) | {"made_for": np.array([len(references)], np.int64)}

    @staticmethod
    def refilled(state: State, references: Vectors) -> State | None:
        """Assign new references to the existing cells. None if their number no longer suits the cells."""
        made_for = state.get("made_for", np.zeros(1))  # Format version 1 did not store it.
        if not made_for[0] / _MOST_GROWTH < len(references) < made_for[0] * _MOST_GROWTH:
            return None
        return _filled(centres_from(state["centres"][1:], references), references, 1) | {"made_for": made_for}

    def __init__(self, references: Vectors, state: State) -> None:
        count = len(state["centres"])
        self._centres = ExactSearch(centres_from(state["centres"], references))
        self._cells = Cells(references, state["cells"], count)
        self.efforts: Sequence[int] = sorted({min(count, round(1.15**power)) for power in range(80)})

    def nearest(self, queries: Vectors, k: int, effort: int) -> Neighbours:
        if effort >= self._cells.count:
            return self._cells.scan_all(queries, k)
        cells = self._centres.nearest(queries.ungrouped(), effort).rows
        flat = np.flatnonzero(~queries.values.any(axis=1))
        cells[flat[(cells[flat] != _FLAT).all(axis=1)], -1] = _FLAT
        found = self._cells.scan(queries, cells, k)
        # A query's cells may hold nothing but its own group.
        short = np.flatnonzero(found.rows[:, -1] < 0)
        if len(short):
            found.assign(short, self.nearest(queries[short], k, 4 * effort))
        return found


def _filled(centres: Vectors, references: Vectors, jobs: int) -> State:
    cells = np.where(references.values.any(axis=1), nearest_centres(references, centres, jobs) + 1, _FLAT)
    return {"centres": np.pad(centres.coordinates(np.int16), ((1, 0), (0, 0))), "cells": cells}
