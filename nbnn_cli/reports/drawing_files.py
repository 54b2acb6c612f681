"""`--draw`: a picture of what was found in each photo."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import UNREADABLE, Album, Photo, Picture
from nbnn_cli.core.predictions import FLAW, Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings
from nbnn_cli.heads.evidence import PatchScores
from nbnn_cli.heads.registry import plain_head
from nbnn_cli.model.answers import answer
from nbnn_cli.model.predictor import Explainer
from nbnn_cli.reports.drawn import PANEL_SIDE, drawn_flaws, drawn_objects, drawn_window, sheet_side
from nbnn_cli.reports.exports.contents import encoded
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.atomic import short_name
from nbnn_cli.runtime.outputs import SIGNATURE, check_folder, filling_folder, require_own
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.head import read_head
from nbnn_cli.storage.photos import read_photos
from nbnn_cli.storage.predictions import KINDS, read_predictions

_NOTE = f"Drawn {SIGNATURE}"
_LONGEST_NAME = 240


def draw_detections(
    detections: Path, distances: Path, folder: Path, plain: bool = False, photos: Path | None = None
) -> Path:
    """Draw what `detect` found. `plain` adds plain NBNN's box. `photos` is where the photos have moved."""
    with Reader(detections, *KINDS) as decided, Reader(distances, "distances") as measured:
        source, head = DistancesFile(measured), read_head(decided)
        named = [[(each.path, each.digest) for each in read_photos(file)] for file in (decided, measured)]
        if named[0] != named[1]:
            raise NbnnError(f"{detections} was not made from {distances}. Give its own distances file.")
        unlearned = plain_head(source.axes)

        def evidence(row: int, prediction: Prediction, _: Picture | None) -> PatchScores:
            return head.explain(source.query(row), prediction).scores

        def baseline(row: int) -> Prediction:
            return answer(unlearned, source.query(row), DetectSettings(), AnswerSettings(), False)

        _draw(decided, folder, PhotoFinder(decided, photos), evidence, baseline if plain else None, None)
    return folder


def draw_predictions(predictions: Path, folder: Path, explainer: Explainer, jobs: int | None) -> None:
    """Draw what `predict` found. For a window's heat map, the photo is described and searched again."""

    def evidence(_: int, prediction: Prediction, picture: Picture | None) -> PatchScores:
        if picture is None:
            return PatchScores(np.empty((0, 2), np.float32), np.empty(0, np.float32), np.empty(0))
        explanation = explainer.explain(prediction)
        return PatchScores(explanation.xy, explanation.scale, explanation.evidence)

    with Reader(predictions, *KINDS) as decided:
        _draw(decided, folder, PhotoFinder(decided, None), evidence, None, jobs)


def _draw(
    decided: Reader,
    folder: Path,
    finder: PhotoFinder,
    evidence_of: Callable[[int, Prediction, Picture | None], PatchScores],
    plain_of: Callable[[int], Prediction] | None,
    jobs: int | None,
) -> None:
    """Draw each photo: a detector's objects on the photo, or the paper's window beside its heat map."""
    axes, predictions = read_axes(decided), list(read_predictions(decided))
    by_windows = read_head(decided).draws_evidence
    rows = [row for row, each in enumerate(predictions) if each.status != UNREADABLE]
    targets = drawing_paths([predictions[row].photo for row in rows], folder)
    _check_targets(
        folder, targets, [decided.path, *(each.photo.location(finder.folder) for each in predictions)]
    )

    def drawn(row: int) -> Image.Image:
        prediction, plain = predictions[row], plain_of(row) if plain_of else None
        picture = finder.picture(prediction.photo, PANEL_SIDE if by_windows else sheet_side(axes))
        if FLAW in prediction.counted_classes:
            return drawn_flaws(picture, prediction, axes)
        if by_windows:
            return drawn_window(picture, prediction, axes, evidence_of(row, prediction, picture), plain)
        return drawn_objects(picture, prediction, axes, plain)

    with progress("Drawing", len(rows)) as bar, single_threaded_blas(), filling_folder(folder) as save:
        for row, target, image in zip(rows, targets, threaded_map(drawn, rows, jobs), strict=True):
            exif = finder.capture_time(predictions[row].photo)
            save(target, encoded(image, "JPEG", quality=85, subsampling=0, comment=_NOTE, exif=exif))
            bar.update()
    finder.warn_of_missing()
    log.info(f"Drew {counted(len(rows), 'photo')} into {folder}.")


def check_drawing(album: Album, folder: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work, a folder that cannot take the drawings. `inputs` are the files being read."""
    check_folder(folder, "--draw")
    targets = drawing_paths(album.photos, folder)
    files = [photo.location(album.folder) for photo in album.photos]
    _check_targets(folder, targets, [*inputs, *files])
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


def _check_targets(folder: Path, targets: Sequence[Path], inputs: Sequence[Path]) -> None:
    taken = {os.path.realpath(path) for path in inputs}
    for target in targets:
        if os.path.realpath(target) in taken:
            raise NbnnError(f"A drawing would replace {target}. Give --draw a folder of its own.")
    require_own(folder, targets, "--draw")
