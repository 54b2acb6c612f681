"""The detectors' finds in a photo: computing them, matching them to the marks, and choosing the questions."""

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
"""The most patches that are scanned for one sheet, summed over the classes. That takes about a second."""
_PER_PHOTO = 3
"""The most questions per class about one photo on a sheet, unless other photos give too few."""


class Finder(NamedTuple):
    """The current detector of each class, with the user's thresholds."""

    detectors: Mapping[str, AnyDetector]
    min_scores: Mapping[str, float]
    """The thresholds of the classes whose slider the user has moved."""

    def min_score(self, name: str) -> float:
        return self.min_scores.get(name) or self.detectors[name].min_score or 0.5

    def candidates(self, grid: Grid) -> Sequence[FoundObject]:
        """All classes' candidates in a photo, best first, as `predict` gives them but without masks."""
        found = []
        for name, detector in self.detectors.items():
            scan: Any = detector.scan(grid)
            if isinstance(scan, Scan):  # The page shows no masks.
                scan = scan._replace(odds=None)
            objects = detector.objects(name, grid, scan, detector.present(scan))
            found += with_min_score(objects, self.min_scores.get(name))
        return without_double_counts(found)


def against_marks(
    found: Sequence[FoundObject], marks: Sequence[Mark]
) -> tuple[dict[str, FoundObject], list[FoundObject]]:
    """Match a photo's finds to its marks. Returns each mark's find by the mark's key, and the open finds.

    A mark matches the nearest find of its class whose box holds the mark's centre, preferring counted ones. A
    background mark matches any class. A find is open unless it is matched, or has a mark in the middle half
    of its box. A checked photo has no open finds, since all its objects are marked.
    """
    boxes, matched = np.reshape([each.box for each in found], (-1, 4)), {}
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]) / 2
    labels = np.array([each.label for each in found], str)
    counts = np.array([each.counted for each in found], bool)
    is_open = np.full(len(found), all(mark.place for mark in marks))
    for mark in (mark for mark in marks if mark.place):
        corners = np.reshape(mark.place, (-1, 2))
        # From each find's centre, where 1 is the edge of its box.
        distances = (abs(centres - corners.mean(axis=0)) / halves).max(axis=1)
        own = (distances <= 1) & ((labels == mark.label) | (mark.label == BACKGROUND))
        if own.any():
            nearest = int(np.where(own, distances - counts, np.inf).argmin())
            is_open[nearest], matched[mark.key] = False, found[nearest]
        # A find of another class stays open if it is over twice as large: a small object may lie on it.
        size = np.ptp(corners, axis=0) / 2 if len(corners) == 2 else halves[nearest] if own.any() else halves
        is_open &= (distances > 0.5) | (~own & ((halves > 2 * size).all(axis=1)))
    return matched, list(itertools.compress(found, is_open))


def questions(
    finder: Finder,
    grids: Mapping[int, Grid],
    labelled: Sequence[Grid],
    marks: Mapping[int, Sequence[Mark]],
    count: int,
    jobs: int | None,
) -> list[tuple[int, FoundObject]]:
    """Up to `count` open finds whose scores are nearest to their threshold, each with its photo's row.

    The classes take turns, and no two questions are about the same object. `labelled` are the training
    photos.
    """
    unchecked = {row: grid for row, grid in grids.items() if all(mark.place for mark in marks.get(row, ()))}
    rows = _rows_to_scan(unchecked, labelled, marks, finder)
    by_class: dict[str, list[tuple[bool, float, int, FoundObject]]] = {name: [] for name in finder.detectors}
    candidates = threaded_map(lambda row: finder.candidates(grids[row]), rows, jobs)
    for row, found in zip(rows, candidates, strict=True):
        unmarked = _without_parts(found, against_marks(found, marks.get(row, ()))[1])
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


def _without_parts(found: Sequence[FoundObject], some: Sequence[FoundObject]) -> list[FoundObject]:
    """Those of `some` whose centre lies in no better find of their class.

    The others are probably parts of an object, about which neither yes nor no is the right answer.
    """
    boxes, scores, labels = (
        np.array([getattr(each, field) for each in found]) for field in ("box", "score", "label")
    )

    def is_part(each: FoundObject) -> bool:
        centre = np.add(each.box[:2], each.box[2:]) / 2
        better = boxes[(labels == each.label) & (scores > each.score)]
        return bool(((better[:, :2] <= centre) & (centre <= better[:, 2:])).all(axis=1).any())

    return list(itertools.filterfalse(is_part, some))


def _rows_to_scan(
    grids: Mapping[int, Grid], labelled: Sequence[Grid], marks: Mapping[int, Sequence[Mark]], finder: Finder
) -> list[int]:
    """The photos to scan for a sheet: all, or as many as _PATCHES_PER_SHEET allows.

    In that case, half are the unmarked photos with the patches most like the marked objects, so that a rare
    object comes up too. The rest are drawn at random.
    """
    rows = np.random.default_rng(sum(map(len, marks.values()))).permutation(sorted(grids)).tolist()
    patches = sum(grid.size for grid in grids.values()) * len(finder.detectors)
    if (affordable := max(2, round(len(rows) * _PATCHES_PER_SHEET / max(patches, 1)))) >= len(rows):
        return rows
    # For each class, the direction from a photo's mean token to the tokens at its marks.
    by_class = {name: np.zeros(grids[rows[0]].stored.shape[2], np.float32) for name in finder.detectors}
    for grid in labelled:
        mean = grid.tokens(slice(None, None, 17)).mean(axis=0)  # A sample of the patches is enough.
        for name, direction in by_class.items():
            x, y = (grid.boxes_of(name).reshape(-1, 2, 2).mean(axis=1).astype(int)).T
            direction += (grid.tokens(np.ravel_multi_index((y, x), grid.shape, "clip")) - mean).sum(axis=0)
    unmarked, directions = [row for row in rows if row not in marks], np.column_stack(list(by_class.values()))
    likeness = [
        (grids[row].stored.reshape(grids[row].size, -1).astype(np.float32) @ directions).max(axis=0)
        for row in unmarked
    ]
    likeliest = [unmarked[at] for at in np.argsort(-np.array(likeness), axis=0).ravel()]
    return list(dict.fromkeys([*list(dict.fromkeys(likeliest))[: affordable // 2], *rows]))[:affordable]
