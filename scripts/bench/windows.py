"""The two subwindow searches, on made-up evidence. Both run on one thread."""

import contextlib
import signal
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.heads.window.search import best_window
from scripts.bench.results import Row, Section
from scripts.bench.workbench import Workbench

_PHOTO = np.array([640, 480])
_OBJECT = np.array([[200, 150], [480, 360]])
_MEAN_EVIDENCE = 0.4
"""The mean evidence on the object. Elsewhere it is the negative of this. The noise has a deviation of 1."""
_PHOTOS = 2
_PATIENCE = 1
"""A search is stopped after this many seconds per photo."""


def measure(bench: Workbench) -> Section:
    layouts = [("grid", 5000), ("grid", 50_000), ("keypoints", 500), ("keypoints", 1500)]
    one_thread, rows = replace(bench, threads=1), []
    for layout, count in layouts:
        for with_object in (True, False):
            photos = [_points(layout, bench.size(count), with_object, seed) for seed in range(_PHOTOS)]
            row: Row = {
                "Sampling": layout,
                "Points": len(photos[0][0]),
                "Object": "yes" if with_object else "no",
            }
            totals = []
            for search in ("subarray", "branch-and-bound"):
                try:
                    with _time_limit(_PHOTOS * _PATIENCE):
                        seconds, total = one_thread.timed(partial(_best_totals, photos, search), 1)
                    row[f"`{search}`"] = seconds / _PHOTOS * 1e3
                    totals.append(total)
                except TimeoutError:
                    row[f"`{search}`"] = f"over {_PATIENCE * 1000:,}"
            assert np.allclose(totals[1:], totals[:1]), row
            rows.append(row)
    return Section("Milliseconds per photo. The searches found windows of equal evidence.", rows)


@contextlib.contextmanager
def _time_limit(seconds: int) -> Iterator[None]:
    def give_up(*_: object) -> None:
        raise TimeoutError

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)


def _points(layout: str, count: int, with_object: bool, seed: int) -> tuple[NDArray[Any], NDArray[Any]]:
    random = np.random.default_rng(seed)
    if layout == "grid":
        step = np.sqrt(_PHOTO.prod() / count)
        xy = np.stack(np.meshgrid(*(np.arange(step / 2, side, step) for side in _PHOTO)), -1).reshape(-1, 2)
    else:
        xy = random.random((count, 2)) * _PHOTO
    inside = with_object & ((xy >= _OBJECT[0]) & (xy < _OBJECT[1])).all(axis=1)
    return xy, random.normal(np.where(inside, _MEAN_EVIDENCE, -_MEAN_EVIDENCE))


def _best_totals(photos: list[tuple[NDArray[Any], NDArray[Any]]], search: str) -> float:
    return sum(window.evidence for xy, evidence in photos if (window := best_window(xy, evidence, search)))
