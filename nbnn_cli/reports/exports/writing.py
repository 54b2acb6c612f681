"""`--crop`, `--masks`, `--coco`, `--yolo` and `--voc`: the objects of a detections file, written out."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import counted
from nbnn_cli.core.photos import UNREADABLE, Photo
from nbnn_cli.core.predictions import FoundObject, Prediction
from nbnn_cli.core.segmentation import flaw_mask, instance_mask, picture_side
from nbnn_cli.inputs.annotations.names import export_stems
from nbnn_cli.inputs.folders import suffix_of
from nbnn_cli.reports.exports import contents
from nbnn_cli.reports.exports.targets import SUFFIXES, Exports
from nbnn_cli.reports.exports.yolo_folder import link_photos, numbered_classes, yolo_metadata
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.folder_names import folder_names
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import filling_folder, require_own, write_text
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import KINDS, lists_all_objects, read_predictions

_Files = list[tuple[str, Path, bytes]]
"""The option that asks for each file, its path and its content."""


def write_exports(
    detections: Path, exports: Exports, photos: Path | None = None, jobs: int | None = None
) -> None:
    """`check_exports` must have passed. `photos` is where the photos have moved."""
    if not exports.wanted:
        return
    with Reader(detections, *KINDS) as reader:
        axes, finder = read_axes(reader), PhotoFinder(reader, photos)
        classes, yolo_classes = axes.objects, numbered_classes(axes)
        all_objects = lists_all_objects(reader)
        predictions = list(read_predictions(reader))
    stems, class_folders = export_stems([each.photo for each in predictions]), folder_names(classes)
    rows = [(each, stem) for each, stem in zip(predictions, stems, strict=True) if each.status != UNREADABLE]

    def crop_paths(prediction: Prediction, stem: str) -> list[Path]:
        suffix = ".jpg" if suffix_of(prediction.path) in (".jpg", ".jpeg") else ".png"
        numbered = enumerate(prediction.listed(all_objects), 1)
        return [
            exports.crop / class_folders[each.label] / f"{stem}_{number}{suffix}"
            for number, each in numbered
            if exports.crop
        ]

    def exported(row: tuple[Prediction, str]) -> tuple[_Files, list[dict[str, Any]]]:
        photo, objects = row[0].photo, row[0].listed(all_objects)
        held, coco = {}, []
        if not classes:  # A model of one class, whose masks show flaws.
            held["masks"] = contents.mask_image(flaw_mask(row[0], photo.width, photo.height))
        elif exports.masks or exports.coco:
            numbered = instance_mask(
                objects, photo, finder.picture(photo, picture_side(objects)) if objects else None
            )
            coco = contents.coco_annotations(objects, numbered, classes) if exports.coco else []
            if exports.masks:
                held["masks"] = contents.mask_image(numbered)
        if exports.yolo:
            held["yolo"] = contents.yolo_lines(photo, objects, yolo_classes)
        if exports.voc:
            held["voc"] = contents.voc_document(photo, objects)
        files = [(key, exports.wanted[key] / f"{row[1]}{SUFFIXES[key]}", data) for key, data in held.items()]
        return files + _crops(photo, objects, crop_paths(*row), finder), coco

    if exports.crop:
        crops = [path for row in rows for path in crop_paths(*row)]
        require_own(exports.crop, crops, "--crop")
        _remove_outdated_crops(exports.crop, set(crops), {stem for _, stem in rows})
    annotated = []
    with _saving(exports) as save, progress("Exporting", len(rows)) as bar, single_threaded_blas():
        if exports.yolo:  # First, since data.yaml marks the label files as written by nbnn.
            labelled = {
                exports.yolo / f"{stem}.txt": each.photo.location(finder.folder) for each, stem in rows
            }
            save([("yolo", *each) for each in yolo_metadata(exports.yolo, labelled, yolo_classes).items()])
            link_photos(exports.yolo, labelled)
        for (prediction, _), (files, coco) in zip(rows, threaded_map(exported, rows, jobs), strict=True):
            save(files)
            annotated.append((prediction.photo, coco))
            bar.update()
    if exports.coco:
        write_text(exports.coco, contents.coco_document(annotated, classes), layout="coco")
    finder.warn_of_missing("Made no crop, and only rough masks,")
    count = sum(len(each.listed(all_objects)) for each, _ in rows)
    found = counted(count, "object") if classes else "the flaws"
    log.info(f"Exported {found} in {counted(len(rows), 'photo')}.")
    if classes and count < (total := sum(sum(each.counts.values()) for each, _ in rows)):
        log.warning(f"Those are only each photo's best. To export all {total:,} objects, give --all-objects.")


def _remove_outdated_crops(folder: Path, wanted: set[Path], stems: set[str]) -> None:
    """Delete unedited crops of objects that an earlier run found in these photos, and this one did not."""
    record = Record(folder)
    for file in set(record.files()) - wanted:
        stem = file.relative_to(folder).as_posix().partition("/")[2].rpartition("_")[0]
        if stem in stems and record.is_unedited(file):
            file.unlink()


def _crops(
    photo: Photo, objects: Sequence[FoundObject], paths: Sequence[Path], finder: PhotoFinder
) -> _Files:
    picture = finder.picture(photo, max(photo.width, photo.height)) if paths else None
    if picture is None:
        return []
    exif = finder.capture_time(photo)
    return [
        ("crop", path, contents.crop_image(picture, found, path.suffix == ".jpg", exif))
        for path, found in zip(paths, objects, strict=True)
    ]


@contextlib.contextmanager
def _saving(exports: Exports) -> Iterator[Callable[[_Files], None]]:
    with contextlib.ExitStack() as stack:
        folders = {option: path for option, path in exports.wanted.items() if option != "coco"}
        savers = {option: stack.enter_context(filling_folder(path)) for option, path in folders.items()}

        def save(files: _Files) -> None:
            for option, path, data in files:
                savers[option](path, data)

        yield save
