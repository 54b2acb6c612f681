"""`nbnn detect --draw`: a picture of each photo's boxes and evidence."""

import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import UNREADABLE, Photo
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.learning.energy import plain_weights
from nbnn_cli.locating.evidence import object_evidence
from nbnn_cli.model.decisions import decide
from nbnn_cli.reports.drawn import PANEL_SIDE, drawn_detection
from nbnn_cli.reports.outlines import shown_object
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.outputs import replacing, short_name
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.photos import read_photos
from nbnn_cli.storage.predictions import read_predictions
from nbnn_cli.storage.weights import read_weights

_SIGNATURE = b"Drawn by nbnn detect"
"""The JPEG comment by which a later run knows the files that it may replace."""
_LONGEST_NAME = 240


def draw_detections(
    detections: Path, distances: Path, folder: Path, plain: bool = False, photos: Path | None = None
) -> Path:
    """Draw into `folder`. `plain` adds plain NBNN's box, and `photos` is where the photos have moved."""
    with Reader(detections, "detections") as decided, Reader(distances, "distances") as measured:
        source, weights = DistancesFile(measured), read_weights(decided)
        axes, predictions = source.axes, list(read_predictions(decided))
        if [(each.path, each.photo.digest) for each in predictions] != [
            (each.path, each.digest) for each in source.photos
        ]:
            raise NbnnError(f"{detections} was not made from {distances}. Give the distances that it was.")
        finder, unlearned = PhotoFinder(decided.header, photos), plain_weights(axes)
        rows = [row for row, photo in enumerate(source.photos) if photo.status != UNREADABLE]
        targets = drawing_paths([source.photos[row] for row in rows], folder)
        inputs = [detections, distances, *(photo.location(finder.folder) for photo in source.photos)]
        _check_targets(targets, inputs)

        def drawn(row: int) -> Image.Image:
            assert weights.window is not None
            prediction = predictions[row]
            photo, found, number = prediction.photo, source.measurement(row), shown_object(prediction, axes)
            evidence = object_evidence(found, axes, weights.window, number, weights.normalised)[0]
            baseline = (
                decide(source.photos[row], found, axes, unlearned, DetectSettings(), False) if plain else None
            )
            return drawn_detection(finder.picture(photo, PANEL_SIDE), prediction, axes, evidence, baseline)

        with progress("Drawing", len(rows)) as bar, single_threaded_blas():
            for target, image in zip(targets, threaded_map(drawn, rows, None), strict=True):
                with replacing(target) as temporary:
                    image.save(temporary, "JPEG", quality=85, subsampling=0, comment=_SIGNATURE)
                bar.update()
    finder.warn_of_missing()
    log.info(f"Drew {counted(len(rows), 'photo')} into {folder}.")
    return folder


def check_drawing(distances: Path, folder: Path, photos: Path | None) -> None:
    """What can be refused before `detect` writes anything."""
    with Reader(distances, "distances") as measured:
        finder, known = PhotoFinder(measured.header, photos), read_photos(measured)
    if folder.exists() and not folder.is_dir():
        raise NbnnError(f"{folder} is a file. Give --draw a folder.")
    targets, files = drawing_paths(known, folder), [photo.location(finder.folder) for photo in known]
    _check_targets(targets, [distances, *files])
    if {target.parent.resolve() for target in targets} & {file.parent.resolve() for file in files}:
        raise NbnnError(f"Drawings in {folder} would be taken for photos. Give --draw a folder of its own.")


def drawing_paths(photos: Sequence[Photo], folder: Path) -> list[Path]:
    """`cats/1.png` gives `cats/1.png.jpg`. All lie inside the folder, and differ in more than case."""
    targets: dict[str, Path] = {}
    for photo in photos:
        place = folder.joinpath(*("_" if part in ("", ".", "..") else part for part in photo.path.split("/")))
        name = place.name if len(os.fsencode(place.name)) <= _LONGEST_NAME else short_name(place)
        target, copy = place.with_name(f"{name}.jpg"), 1
        while str(target).casefold() in targets:
            copy += 1
            target = place.with_name(f"{name}~{copy}.jpg")
        targets[str(target).casefold()] = target
    return list(targets.values())


def _check_targets(targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Only earlier drawings are replaced, which also protects photos that the detections do not name."""
    taken = {os.path.realpath(path) for path in inputs}
    for target in targets:
        if os.path.realpath(target) in taken or (os.path.lexists(target) and not _is_drawing(target)):
            raise NbnnError(f"A drawing would replace {target}. Give --draw a folder of its own.")


def _is_drawing(file: Path) -> bool:
    try:
        if not file.is_file():
            return False
        with Image.open(file, formats=["JPEG"]) as image:
            return image.info.get("comment") == _SIGNATURE
    except OSError:
        return False
