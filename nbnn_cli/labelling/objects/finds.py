"""What the detectors find in a photo, how that stands to the user's marks, and which finds to ask about."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.heads.objects.detector import Scan
from nbnn_cli.heads.objects.fit import AnyDetector
from nbnn_cli.heads.objects.grids import Grid
from nbnn_cli.heads.objects.head import with_min_score, without_double_counts
from nbnn_cli.labelling.objects.marks import Mark
from nbnn_cli.runtime.threads import threaded_map

_PATCHES_PER_SHEET = 70_000
"""The detectors scan this many for a sheet, over all classes. That takes about a second."""
_PER_PHOTO = 3
"""Questions about one photo on a sheet, if there are photos enough."""


class Finder(NamedTuple):
    detectors: Mapping[str, AnyDetector]
    min_scores: Mapping[str, float]
    """Where the user has moved a class's slider."""

    def min_score(self, name: str) -> float:
        return self.min_scores.get(name) or self.detectors[name].min_score or 0.5

    def candidates(self, grid: Grid) -> Sequence[FoundObject]:
        """As `predict` gives them, best first."""
        found = []
        for name, detector in self.detectors.items():
            seen: Any = detector.scan(grid)
            if isinstance(seen, Scan):  # The page shows no masks.
                seen = seen._replace(odds=None)
            found += with_min_score(
                detector.objects(name, grid, seen, detector.present(seen)), self.min_scores.get(name)
            )
        return without_double_counts(found)


def against_marks(
    found: Sequence[FoundObject], marks: Sequence[Mark]
) -> tuple[dict[str, FoundObject], list[FoundObject]]:
    """The find of each mark that has one, by the mark's key, and the finds about which no mark says anything.

    A mark is about a find if its centre is in the middle of that one's box, or in the box and nearer to no
    other's middle. In a checked photo, all finds that are left over are wrong.
    """
    boxes, matched = np.reshape([each.box for each in found], (-1, 4)), {}
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    labels, counts = (
        np.array([each.label for each in found], str),
        np.array([each.counted for each in found], bool),
    )
    is_open = np.full(len(found), all(mark.place for mark in marks))
    for mark in (mark for mark in marks if mark.place):
        corners = np.reshape(mark.place, (-1, 2))
        distances = (abs(centres - corners.mean(axis=0)) / halves).max(axis=1)
        own = (distances <= 1) & ((labels == mark.label) | (mark.label == BACKGROUND))
        if own.any():  # One that counts comes first.
            nearest = int(np.where(own, distances - counts, np.inf).argmin())
            is_open[nearest], matched[mark.key] = False, found[nearest]
        # A small object may lie in the middle of a large one of another class.
        size = np.ptp(corners, axis=0) / 2 if len(corners) == 2 else halves[nearest] if own.any() else halves
        is_open &= (distances > 0.5) | (~own & ((halves > 2 * size).all(axis=1)))
    return matched, list(itertools.compress(found, is_open))


def questions(
    finder: Finder,
    grids: Mapping[int, Grid],
    taught: Sequence[Grid],
    marks: Mapping[int, Sequence[Mark]],
    count: int,
    jobs: int | None,
) -> list[tuple[int, FoundObject]]:
    """The finds that score nearest to their threshold, with their photos' rows. The classes take turns."""
    rows = _rows_to_scan(
        {row: grid for row, grid in grids.items() if all(mark.place for mark in marks.get(row, ()))},
        taught,
        marks,
        finder,
    )
    by_class: dict[str, list[tuple[bool, float, int, FoundObject]]] = {name: [] for name in finder.detectors}
    for row, found in zip(
        rows, threaded_map(lambda row: finder.candidates(grids[row]), rows, jobs), strict=True
    ):
        unmarked = _distinct(found, against_marks(found, marks.get(row, ()))[1])
        for name, own in by_class.items():
            doubts = sorted(
                ((abs(each.score - finder.min_score(name)), each) for each in unmarked if each.label == name),
                key=lambda pair: pair[0],
            )
            own += [(rank >= _PER_PHOTO, gap, row, each) for rank, (gap, each) in enumerate(doubts[:count])]
    turns = itertools.zip_longest(*(sorted(own, key=lambda each: each[:2]) for own in by_class.values()))
    asked: list[tuple[int, FoundObject]] = []
    for *_, row, each in filter(None, itertools.chain.from_iterable(turns)):
        earlier = [Mark("", one.label, one.box) for other, one in asked if other == row]
        if len(asked) < count and against_marks([each], earlier)[1]:
            asked.append((row, each))
    return asked


def _distinct(found: Sequence[FoundObject], some: Sequence[FoundObject]) -> list[FoundObject]:
    """Those that lie in no better find of their class. A part of an object is neither right nor wrong."""
    boxes, scores, labels = (
        np.array([getattr(each, field) for each in found]) for field in ("box", "score", "label")
    )

    def is_part(each: FoundObject) -> bool:
        centre = np.add(each.box[:2], each.box[2:]) / 2
        better = boxes[(labels == each.label) & (scores > each.score)]
        return bool(((better[:, :2] <= centre) & (centre <= better[:, 2:])).all(axis=1).any())

    return list(itertools.filterfalse(is_part, some))


def _rows_to_scan(
    grids: Mapping[int, Grid], taught: Sequence[Grid], marks: Mapping[int, Sequence[Mark]], finder: Finder
) -> list[int]:
    """As many as there is time for. Half are drawn at random, and half are the unmarked photos of the whole
    pile that have a patch most like the marked objects, so that a rare object comes up too."""
    rows = np.random.default_rng(sum(map(len, marks.values()))).permutation(sorted(grids)).tolist()
    patches = sum(grid.size for grid in grids.values()) * len(finder.detectors)
    if (affordable := max(2, round(len(rows) * _PATCHES_PER_SHEET / max(patches, 1)))) >= len(rows):
        return rows
    towards = {name: np.zeros(grids[rows[0]].stored.shape[2], np.float32) for name in finder.detectors}
    for grid in taught:
        usual = grid.tokens(slice(None, None, 17)).mean(axis=0)
        for name, direction in towards.items():
            x, y = (grid.boxes_of(name).reshape(-1, 2, 2).mean(axis=1).astype(int)).T
            direction += (grid.tokens(np.ravel_multi_index((y, x), grid.shape, "clip")) - usual).sum(axis=0)
    unmarked, directions = [row for row in rows if row not in marks], np.column_stack(list(towards.values()))
    likeness = [
        (grids[row].stored.reshape(grids[row].size, -1).astype(np.float32) @ directions).max(axis=0)
        for row in unmarked
    ]
    likeliest = [unmarked[at] for at in np.argsort(-np.array(likeness), axis=0).ravel()]
    return list(dict.fromkeys([*list(dict.fromkeys(likeliest))[: affordable // 2], *rows]))[:affordable]
