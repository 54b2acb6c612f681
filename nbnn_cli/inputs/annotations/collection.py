"""Attaching annotated objects to an album's photos. This is the entry point of the package."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import BACKGROUND, Album, AnnotatedObject, Photo
from nbnn_cli.core.settings import PhotoSettings, require
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations import checks
from nbnn_cli.inputs.annotations.catalogue import Catalogue, Entry, Format
from nbnn_cli.inputs.annotations.checks import Outcome
from nbnn_cli.inputs.annotations.labels import AnnotatedPhoto, fill_labels
from nbnn_cli.inputs.annotations.matching import Fit, Matches, match
from nbnn_cli.inputs.annotations.placing import Misfit, Placed, place
from nbnn_cli.inputs.annotations.points import with_sized_points
from nbnn_cli.inputs.annotations.shapes import Drawing
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import size_and_orientation
from nbnn_cli.model.object_classes import annotated_classes
from nbnn_cli.runtime.digests import digest_of, file_digest
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.scoring.box_metrics import overlaps

_MULTI_PHOTO_FORMATS = (Format.TABLE, Format.CVAT, Format.COCO)
_Reader = tuple[Entry, Callable[[], Drawing]]


class AnnotatedAlbum(NamedTuple):
    """An album with its annotated objects, and the files that they came from."""

    album: Album
    files: list[Path]
    """Every annotation file, including those of other photos, so that no output can overwrite one."""
    inputs: dict[str, str]
    """The digest of the annotations, as an entry for a file header's inputs."""


def annotated_album(
    sources: Sequence[Path],
    annotations: Sequence[Path],
    settings: PhotoSettings,
    starts: Sequence[Path] = (),
    jobs: int | None = None,
    examples: Sequence[Photo] = (),
) -> AnnotatedAlbum:
    """Run `find_photos` and then `annotate`."""
    album = find_photos(sources, settings, annotations, starts)
    return annotate(album, annotations, settings, jobs, examples)


def annotate(
    album: Album,
    sources: Sequence[Path],
    settings: PhotoSettings,
    jobs: int | None = None,
    examples: Sequence[Photo] = (),
) -> AnnotatedAlbum:
    """Read the annotations in `sources`, which may be empty, and attach them to the album's photos.

    `examples` are the photos of an existing model, if any. They supply its classes and its object sizes.
    """
    if not sources:
        require(
            not (settings.partial or settings.mask_classes), "--partial and --mask-class need --annotations."
        )
        return AnnotatedAlbum(album, [], {})
    catalogue, matches, readers = _open(album, sources, settings)

    def read(photo: Photo) -> Outcome:
        photo = replace(photo, partial=settings.partial and photo.label != BACKGROUND)
        return _read(photo, album.folder, readers.get(photo.path, []), settings.annotation_frame)

    outcomes = list(threaded_map(read, album.photos, jobs))
    faults = [(f"{fault}.", "It is skipped.") for fault in catalogue.faults]
    checks.report_faults(faults, outcomes, settings.strict)
    checks.report_frames(outcomes)
    checks.report_colours(outcomes, settings.mask_classes, annotated_classes(examples), sources)
    checks.report_unmatched(matches, album)
    photos = fill_labels([outcome.annotated for outcome in outcomes])
    checks.report_contents(photos, sum(outcome.arealess for outcome in outcomes), sources)
    every_file = sorted(catalogue.files | catalogue.consulted)
    album = with_sized_points(Album(album.folder, photos), settings.object_size, examples)
    return AnnotatedAlbum(album, every_file, _inputs(_used_files(catalogue, readers)))


def used_annotations(
    album: Album, sources: Sequence[Path], settings: PhotoSettings
) -> tuple[list[Path], dict[str, str]]:
    """The files that the result of `annotate` depends on, and their digest for a file header's inputs."""
    if not sources:
        return [], {}
    catalogue, _, readers = _open(album, sources, settings)
    files = _used_files(catalogue, readers)
    return files, _inputs(files)


def _open(
    album: Album, sources: Sequence[Path], settings: PhotoSettings
) -> tuple[Catalogue, Matches, dict[str, list[_Reader]]]:
    catalogue = Catalogue(sources, album, settings)
    matches = match(catalogue, album)
    checks.require_matches(sources, catalogue, matches, album)
    readers = {
        path: [(entry, entry.prepare()) for entry in _best_entries(path, rivals)]
        for path, rivals in matches.by_photo.items()
    }
    return catalogue, matches, readers


def _used_files(catalogue: Catalogue, readers: dict[str, list[_Reader]]) -> list[Path]:
    return sorted({entry.file for chosen in readers.values() for entry, _ in chosen} | catalogue.consulted)


def _inputs(files: Sequence[Path]) -> dict[str, str]:
    return {"annotations": digest_of(list(map(file_digest, files)))}


def _best_entries(path: str, rivals: Sequence[tuple[Fit, Entry]]) -> list[Entry]:
    """Choose a photo's annotation. A mask names no classes, so it is followed by the best one that does."""

    def best(among: Sequence[tuple[Fit, Entry]]) -> list[Entry]:
        ranks = [(exact, depth, entry.format, nearness) for (exact, depth, nearness), entry in among]
        return [entry for (_, entry), rank in zip(among, ranks, strict=True) if rank == max(ranks)]

    top = best(rivals)
    if len(top) > 1:
        raise NbnnError(
            f"{path} has several annotations: in {listed((entry.file for entry in top), 3)}. "
            "Give --annotations a folder or file that holds only one."
        )
    return top + (best([each for each in rivals if not each[1].is_mask])[:1] if top[0].is_mask else [])


def _read(photo: Photo, folder: Path, readers: Sequence[_Reader], frame: str) -> Outcome:
    """Read one photo's annotation, and convert it to objects in the upright photo."""
    if not readers:
        return Outcome(AnnotatedPhoto(photo))
    (entry, read), lost = readers[0], Outcome(AnnotatedPhoto(photo, failed=True))
    try:
        size, orientation = size_and_orientation(photo.location(folder))
    except UnreadablePhoto:  # This is reported later, when the photo's descriptors are computed.
        return lost
    try:
        drawing = read()
        placed = place(drawing, size, orientation, frame)
    except NbnnError as error:
        return replace(lost, faults=[(str(error), "It is skipped.")])
    except Misfit as misfit:
        fault = f"{entry.file} does not fit {photo.path}: {misfit}. Annotate the photo at its own size."
        return replace(lost, faults=[(fault, "It is skipped.")])

    where = str(entry.file) if entry.format not in _MULTI_PHOTO_FORMATS else f"{entry.file}, for {photo.path}"
    for x, y in placed.stray_points:
        raise NbnnError(
            f"{where}: the point ({x:g}, {y:g}) lies outside the photo, which is {size[0]}x{size[1]}. "
            "Correct it or take it out. x and y are in pixels, from the photo's top left corner."
        )
    faults = [(f"{where}: {cause}.", "It is skipped.") for cause in placed.skipped]
    faults += [(f"{where}: {cause}.", remedy) for cause, remedy in placed.mended]
    objects, numbered = placed.objects, drawing.numbered
    is_unnamed = not any(each.label for each in objects)
    for _, read_names in readers[1:] if is_unnamed else ():
        try:
            named = read_names()
            objects, numbered = (
                _label_from_boxes(objects, place(named, size, orientation, frame)),
                named.numbered,
            )
        except (NbnnError, Misfit):  # Use the mask without class names.
            pass
    photo = replace(photo, width=size[0], height=size[1], objects=tuple(objects), crowds=tuple(placed.crowds))
    photo = replace(
        photo, partial=photo.partial and not drawing.complete, empty_places=tuple(placed.empty_places)
    )
    failed = not (objects or placed.crowds) and bool(placed.skipped or drawing.arealess)
    colours = () if is_unnamed and any(each.label for each in objects) else drawing.colours
    annotated = AnnotatedPhoto(photo, numbered, failed)
    return Outcome(annotated, faults, placed.turned, placed.frame_assumed, drawing.arealess, colours)


def _label_from_boxes(objects: Sequence[AnnotatedObject], named: Placed) -> list[AnnotatedObject]:
    """Give each object of a mask the label of the box in `named` that it overlaps most."""
    boxes, result = [each.box for each in named.objects], []
    for each in objects:
        fits = overlaps(each.box, boxes)
        twin = named.objects[fits.argmax()] if fits.any() else each
        result.append(replace(each, label=twin.label, difficult=twin.difficult))
    return result
