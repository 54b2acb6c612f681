"""`--counts`: a row per photo, with how many objects of each class it holds, and their area in pixels."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.predictions import FLAW, Prediction
from nbnn_cli.core.segmentation import instance_mask, picture_side
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.head import read_head
from nbnn_cli.storage.predictions import KINDS, read_predictions


def count_columns(classes: Sequence[str]) -> list[str]:
    return [
        "path",
        "status",
        "width",
        "height",
        *(f"{kind}_{name}" for kind in ("count", "area") for name in classes),
    ]


def count_rows(predictions: Path, photos: Path | None = None, jobs: int | None = None) -> Iterator[list[Any]]:
    """The header, and then a row per photo. `photos` is their folder, if they have moved."""
    with Reader(predictions, *KINDS) as reader, single_threaded_blas():
        head, finder = read_head(reader), PhotoFinder(reader, photos)
        classes = head.counted_classes

        def row(prediction: Prediction) -> list[Any]:
            photo, objects = prediction.photo, prediction.listed(all_objects=True)
            areas = dict.fromkeys(classes, 0)
            if prediction.novelty_map is not None:
                areas[FLAW] = int(np.count_nonzero(prediction.mask()))
            elif objects:
                has_outline = any(each.coverage is not None for each in objects)
                picture = finder.picture(photo, picture_side(objects)) if has_outline else None
                mask = instance_mask(objects, photo, picture)
                for number, each in enumerate(objects, 1):
                    x0, y0, x1, y1 = map(int, each.box)
                    areas[each.label] += int(np.count_nonzero(mask[y0:y1, x0:x1] == number))
            numbers = [*prediction.counts.values(), *areas.values()]
            # Leave the cells of a photo with no answer empty, since 0 would be read as a count.
            is_counted = prediction.label or prediction.novelty_map is not None
            size = photo.width or None, photo.height or None
            return [photo.path, photo.status, *size, *(each if is_counted else None for each in numbers)]

        yield count_columns(classes)
        with progress("Measuring", reader.shape("photos/path")[0]) as bar:
            for each in threaded_map(row, read_predictions(reader), jobs):
                yield each
                bar.update()
    finder.warn_of_missing("Measured only rough areas")
