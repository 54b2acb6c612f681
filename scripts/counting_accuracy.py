"""How well the default preset counts small things, when it learns from annotated photos.

python -m scripts.counting_accuracy DATA [--out DIR] [--part tune] [--only cars cells lesions]
"""

import csv
import functools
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
from nbnn_cli.scoring.box_metrics import matches, mean_precision
from nbnn_cli.scoring.localisation import photo_boxes
from nbnn_cli.stages.info import info
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import read_predictions
from scripts.results import studies
from scripts.results.runs import Json
from scripts.results.saving import cache_of, saved_run, study_parser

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
        """`ap50`, `ap_centre` and `relative_count_error` on the test photos with these numbers."""
        chosen = [self.predictions[row] for row in rows]
        found, true = np.array([(each.counts[name], len(each.photo.objects_of(name))) for each in chosen]).T
        table = np.concatenate([self._matched(name, row) for row in rows])
        ranked = table[np.argsort(-table[:, 0], kind="stable"), 1:] > 0
        return [
            *(mean_precision(right, true.sum()) for right in ranked.T),
            abs(found - true).sum() / true.sum(),
        ]


def with_intervals(runs: Sequence[Run], measure: Callable[[Run, Sequence[int]], Any]) -> np.ndarray:
    """A row per figure: its mean over the runs, and a 95% interval from resampling the test photos."""
    count, random = len(runs[0].predictions), np.random.default_rng(0)
    samples = [range(count), *random.integers(count, size=(RESAMPLINGS, count))]
    whole, *others = (np.mean([measure(run, rows) for run in runs], axis=0) for rows in samples)
    return np.column_stack([whole, *np.nanpercentile(others, (2.5, 97.5), axis=0)])


def figures(runs: Sequence[Run], name: str, taught: int) -> Json:
    """The figures of one class, for models that were trained on `taught` photos each."""
    rates = with_intervals(runs, lambda run, rows: run.rates(name, rows))
    return {
        "taught": taught,
        "tested": len(runs[0].predictions),
        **dict(zip(("ap50", "ap_centre", "count_error"), rates, strict=True)),
        "estimate": np.mean([run.estimate["per_object"][name]["relative_count_error"] for run in runs]),
    }


def draws(photos: Sequence[Path], size: int, pool: int) -> tuple[list[list[Path]], list[Path]]:
    """Several training sets, all drawn from the same `pool` photos, and the remaining photos to test on."""
    random = np.random.default_rng(0)
    shuffled = random.permutation(np.array(sorted(photos)))
    return [list(random.choice(shuffled[:pool], size, replace=False)) for _ in range(DRAWS)], list(
        shuffled[pool:]
    )


def cars(folder: Path, cache: Path) -> Json:
    taught, tested = folder / "train", folder / "test"
    from_boxes = Run([taught], [tested], taught, tested, cache)
    photos = annotated_album([taught], [taught], PhotoSettings()).album.photos
    with tempfile.TemporaryDirectory() as name:
        rows = [
            f"{photo.path},vehicle,{(x0 + x1) / 2},{(y0 + y1) / 2}"
            for photo in photos
            for x0, y0, x1, y1 in photo.boxes
        ]
        Path(name, "points.csv").write_text("\n".join(["path,label,x,y", *rows]))
        size = usual_sizes(photos)["vehicle"]
        from_points = Run([taught], [tested], Path(name, "points.csv"), tested, cache, object_size=size)
    return {
        "Cars, from boxes": figures([from_boxes], "vehicle", len(photos)),
        "Cars, from points": figures([from_points], "vehicle", len(photos)),
    }


def cells(folder: Path, cache: Path) -> Json:
    sets, tested = draws(list(folder.glob("*.jpg")), 8, 20)
    runs = [Run(taught, tested, folder, folder, cache) for taught in sets]
    titles = {"Red cells": "RBC", "White cells": "WBC", "Platelets": "Platelets"}
    rows = {title: figures(runs, name, len(sets[0])) for title, name in titles.items()}
    pairs = [
        (each.counts["RBC"], len(each.photo.objects_of("RBC"))) for run in runs for each in run.predictions
    ]
    rows["Red cells"]["counted_over_annotated"] = {
        "all": np.divide(*np.sum(pairs, axis=0)),
        "least": min(found / true for found, true in pairs if true),
    }
    return rows


def lesions(folder: Path, cache: Path) -> Json:
    sets, tested = draws(list((folder / "photos").iterdir()), 10, 12)
    colours = "lesion=#ff0000", "leaf=#00b000"
    runs = [
        Run(taught, tested, folder / "masks", folder / "masks", cache, mask_classes=colours)
        for taught in sets
    ]

    def share_errors(run: Run, rows: Sequence[int]) -> list[float]:
        """The mean absolute error and the bias of a leaf's diseased share."""
        errors = []
        for row in rows:
            photo, found = run.predictions[row].photo, run.counts[row]
            lesion, leaf = (
                sum(each.mask.area for each in photo.objects_of(name)) for name in ("lesion", "leaf")
            )
            found_lesion, found_leaf = int(found["area_lesion"]), int(found["area_leaf"])
            errors.append(found_lesion / max(found_lesion + found_leaf, 1) - lesion / (lesion + leaf))
        return [np.abs(errors).mean(), np.mean(errors)]

    error, bias = with_intervals(runs, share_errors)
    return {"Lesions": figures(runs, "lesion", len(sets[0])) | {"share_error": error, "share_bias": bias}}


def main() -> None:
    sets = {"cars": cars, "cells": cells, "lesions": lesions}
    parser = study_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=sets, default=list(sets))
    options = parser.parse_args()
    with saved_run("counting", options) as run:
        run["objects"] = {}
        for name in options.only:
            run["objects"] |= sets[name](options.data / name / options.part, cache_of(options))
    print(studies.counting(run))


if __name__ == "__main__":
    main()
