"""How well the default preset counts small things: the table of docs/objects.md.

python -m scripts.counting_accuracy DATA [--part tune] [--only cars cells lesions] [--cache DIR]
"""

import argparse
import csv
import functools
import logging
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import nbnn_cli
from nbnn_cli.core.predictions import Detection
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations.collection import annotated_album
from nbnn_cli.model.object_classes import usual_sizes
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.box_metrics import matches, mean_precision
from nbnn_cli.scoring.localisation import photo_boxes
from nbnn_cli.stages.info import info
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import read_predictions
from scripts.parts import PARTS

DRAWS, RESAMPLINGS = 3, 1000


class Run:
    """A model trained on some photos, and its predictions for others."""

    def __init__(
        self,
        taught: Sequence[Path],
        tested: Sequence[Path],
        marks: Path,
        truth: Path,
        cache: Path,
        **settings: Any,
    ) -> None:
        with tempfile.TemporaryDirectory() as name:
            model, found, counts = (Path(name, each) for each in ("model.h5", "found.h5", "counts.csv"))
            nbnn_cli.train(
                taught, model, photo_settings=PhotoSettings(**settings), annotations=marks, cache=cache
            )
            scoring = PhotoSettings(labels="none", mask_classes=settings.get("mask_classes", ()))
            nbnn_cli.predict(model, tested, found, scoring, annotations=truth, counts=counts, cache=cache)
            self.estimate = info(model)["training"]["estimate"]
            self.counts = list(csv.DictReader(counts.read_text().splitlines()))
            with Reader(found) as reader:
                self.predictions = list(read_predictions(reader))
        self._matched = functools.cache(self._match)

    def _match(self, name: str, row: int) -> np.ndarray:
        """A row per candidate in a photo: its score, and whether it is right by overlap and by centre."""
        prediction = self.predictions[row]
        found = [Detection(each.score, *each.box) for each in prediction.objects if each.label == name]
        boxes = photo_boxes(
            prediction.photo, name, found[: max(100, 2 * len(prediction.photo.objects_of(name)))]
        )
        hits = (matches(boxes, by_centre) >= 0 for by_centre in (False, True))
        return np.column_stack([[each.score for each in boxes.found], *hits])

    def rates(self, name: str, rows: Sequence[int]) -> list[float]:
        """`ap50`, `ap_centre` and `relative_count_error` of some photos, which are matched only once."""
        chosen = [self.predictions[row] for row in rows]
        found, true = np.array([(each.counts[name], len(each.photo.objects_of(name))) for each in chosen]).T
        table = np.concatenate([self._matched(name, row) for row in rows])
        ranked = table[np.argsort(-table[:, 0], kind="stable"), 1:] > 0
        return [
            *(mean_precision(right, true.sum()) for right in ranked.T),
            abs(found - true).sum() / true.sum(),
        ]


def with_intervals(runs: Sequence[Run], measure: Callable[[Run, Sequence[int]], Any]) -> list[str]:
    """The mean over the runs, and its 95% interval from resampling the tested photos, which they share."""
    count, random = len(runs[0].predictions), np.random.default_rng(0)
    samples = [range(count), *random.integers(count, size=(RESAMPLINGS, count))]
    whole, *others = (np.mean([measure(run, rows) for run in runs], axis=0) for rows in samples)
    lows, highs = np.nanpercentile(others, (2.5, 97.5), axis=0)
    return [f"{mean:.2f} ({low:.2f}-{high:.2f})" for mean, low, high in zip(whole, lows, highs, strict=True)]


def print_class(title: str, runs: Sequence[Run], name: str) -> None:
    expected = np.mean([run.estimate["per_object"][name]["relative_count_error"] for run in runs])
    cells = with_intervals(runs, lambda run, rows: run.rates(name, rows))
    print(f"| {title} | {' | '.join(cells)} | {expected:.2f} |", flush=True)


def draws(photos: Sequence[Path], size: int, pool: int) -> tuple[list[list[Path]], list[Path]]:
    """Training sets, drawn from `pool` of the photos, and all the others."""
    random = np.random.default_rng(0)
    shuffled = random.permutation(np.array(sorted(photos)))
    return [list(random.choice(shuffled[:pool], size, replace=False)) for _ in range(DRAWS)], list(
        shuffled[pool:]
    )


def cars(folder: Path, cache: Path) -> None:
    taught, tested = folder / "train", folder / "test"
    print_class("Cars, from boxes", [Run([taught], [tested], taught, tested, cache)], "vehicle")
    photos = annotated_album([taught], [taught], PhotoSettings()).album.photos
    with tempfile.TemporaryDirectory() as name:
        rows = [
            f"{photo.path},vehicle,{(x0 + x1) / 2},{(y0 + y1) / 2}"
            for photo in photos
            for x0, y0, x1, y1 in photo.boxes
        ]
        Path(name, "points.csv").write_text("\n".join(["path,label,x,y", *rows]))
        size = usual_sizes(photos)["vehicle"]
        run = Run([taught], [tested], Path(name, "points.csv"), tested, cache, object_size=size)
    print_class("Cars, from points", [run], "vehicle")


def cells(folder: Path, cache: Path) -> None:
    sets, tested = draws(list(folder.glob("*.jpg")), 8, 20)
    runs = [Run(taught, tested, folder, folder, cache) for taught in sets]
    for title, name in (("Red cells", "RBC"), ("White cells", "WBC"), ("Platelets", "Platelets")):
        print_class(title, runs, name)
    pairs = [
        (each.counts["RBC"], len(each.photo.objects_of("RBC"))) for run in runs for each in run.predictions
    ]
    print(
        f"Red cells counted over annotated ones: {np.divide(*np.sum(pairs, axis=0)):.2f} in all, and at least"
    )
    print(f"{min(found / true for found, true in pairs if true):.2f} in a smear.", flush=True)


def lesions(folder: Path, cache: Path) -> None:
    sets, tested = draws(list((folder / "photos").iterdir()), 10, 12)
    colours = "lesion=#ff0000", "leaf=#00b000"
    runs = [
        Run(taught, tested, folder / "masks", folder / "masks", cache, mask_classes=colours)
        for taught in sets
    ]

    def share_errors(run: Run, rows: Sequence[int]) -> list[float]:
        errors = []
        for row in rows:
            photo, found = run.predictions[row].photo, run.counts[row]
            lesion, leaf = (
                sum(each.mask.area for each in photo.objects_of(name)) for name in ("lesion", "leaf")
            )
            found_lesion, found_leaf = int(found["area_lesion"]), int(found["area_leaf"])
            errors.append(found_lesion / max(found_lesion + found_leaf, 1) - lesion / (lesion + leaf))
        return [100 * np.abs(errors).mean(), 100 * np.mean(errors)]

    print_class("Lesions", runs, "lesion")
    print(
        "The diseased share is off by {} points, with a bias of {}.".format(
            *with_intervals(runs, share_errors)
        )
    )


def main() -> None:
    studies = {"cars": cars, "cells": cells, "lesions": lesions}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--only", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--cache", type=Path, help="keeps the descriptors for another run")
    options = parser.parse_args()
    log.setLevel(logging.ERROR)
    print("| | AP50 | AP by centre | Count error | As `train` estimated it |")
    with tempfile.TemporaryDirectory() as cache:
        for name in options.only:
            studies[name](options.data / name / options.part, options.cache or Path(cache))


if __name__ == "__main__":
    main()
