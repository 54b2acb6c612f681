"""An album's photos with their annotated objects, and a word on whatever was mended or looks wrong."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Album, AnnotatedObject, Photo, area_of
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations.catalogue import FORMATS, Catalogue, Entry, Format
from nbnn_cli.inputs.annotations.labels import Reading, labelled
from nbnn_cli.inputs.annotations.matching import Fit, Matches, match
from nbnn_cli.inputs.annotations.placing import Misfit, Placed, place
from nbnn_cli.inputs.annotations.shapes import Drawing
from nbnn_cli.inputs.annotations.yolo import YAML_SUFFIXES
from nbnn_cli.inputs.folders import stem_of
from nbnn_cli.inputs.pictures import UnreadablePhoto, size_and_orientation
from nbnn_cli.runtime.digests import digest_of, file_digest
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.scoring.box_metrics import overlaps

_FOR_MANY = (Format.TABLE, Format.CVAT, Format.COCO)
_MOST_WARNINGS = 5
_NEARLY_ALL, _NEARLY_NONE = 0.9, 0.002
"""Shares of a photo's area."""

_Reader = tuple[Entry, Callable[[], Drawing]]


@dataclass
class _Outcome:
    reading: Reading
    faults: list[tuple[str, str]] = field(default_factory=list)
    """What is wrong, and what was done about it."""
    turned: bool = False
    frame_assumed: bool = False
    arealess: int = 0


class AnnotatedAlbum(NamedTuple):
    album: Album
    files: list[Path]
    """Every annotation file on which the photos' objects depend."""
    inputs: dict[str, str]
    """Their entry among a header's inputs."""


def annotated_album(
    sources: Sequence[Path],
    annotations: Sequence[Path],
    settings: PhotoSettings,
    starts: Sequence[Path] = (),
    jobs: int | None = None,
) -> AnnotatedAlbum:
    """The photos that `find_photos` finds, with their objects and labels if there are annotations."""
    return annotate(find_photos(sources, settings, annotations, starts), annotations, settings, jobs)


def annotate(
    album: Album, sources: Sequence[Path], settings: PhotoSettings, jobs: int | None = None
) -> AnnotatedAlbum:
    """`sources` are what `--annotations` names, and may be none."""
    if not sources:
        return AnnotatedAlbum(album, [], {})
    catalogue, matches, readers = _open(album, sources, settings)

    def read(photo: Photo) -> _Outcome:
        return _read(photo, album.folder, readers.get(photo.path, []), settings.annotation_frame)

    outcomes = list(threaded_map(read, album.photos, jobs))
    _report_faults([(f"{fault}.", "It is skipped.") for fault in catalogue.faults], outcomes, settings.strict)
    _report_frames(outcomes)
    _report_unmatched(matches, album)
    photos = labelled([outcome.reading for outcome in outcomes])
    _report_contents(photos, sum(outcome.arealess for outcome in outcomes), sources)
    return _with_files(Album(album.folder, photos), catalogue, readers)


def annotation_files(album: Album, sources: Sequence[Path], settings: PhotoSettings) -> AnnotatedAlbum:
    """Only the files that `annotate` would read, which is quicker. The album stays as it is."""
    if not sources:
        return AnnotatedAlbum(album, [], {})
    catalogue, _, readers = _open(album, sources, settings)
    return _with_files(album, catalogue, readers)


def _open(
    album: Album, sources: Sequence[Path], settings: PhotoSettings
) -> tuple[Catalogue, Matches, dict[str, list[_Reader]]]:
    catalogue = Catalogue(sources, album, settings.mask_object)
    matches = match(catalogue, album)
    _require_matches(sources, catalogue, matches, album)
    readers = {
        path: [(entry, entry.prepare()) for entry in _chosen(path, rivals)]
        for path, rivals in matches.by_photo.items()
    }
    return catalogue, matches, readers


def _with_files(album: Album, catalogue: Catalogue, readers: dict[str, list[_Reader]]) -> AnnotatedAlbum:
    files = sorted({entry.file for chosen in readers.values() for entry, _ in chosen} | catalogue.consulted)
    return AnnotatedAlbum(album, files, {"annotations": digest_of(list(map(file_digest, files)))})


def _chosen(path: str, rivals: Sequence[tuple[Fit, Entry]]) -> list[Entry]:
    """The photo's annotation. After a mask, which names no class, comes the best one that does."""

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


def _read(photo: Photo, folder: Path, readers: Sequence[_Reader], frame: str) -> _Outcome:
    if not readers:
        return _Outcome(Reading(photo))
    (entry, read), lost = readers[0], _Outcome(Reading(photo, failed=True))
    try:
        size, orientation = size_and_orientation(photo.location(folder))
    except UnreadablePhoto:  # Reported when the photo is described.
        return lost
    try:
        drawing = read()
        placed = place(drawing, size, orientation, frame)
    except NbnnError as error:
        return replace(lost, faults=[(str(error), "It is skipped.")])
    except Misfit as misfit:
        fault = f"{entry.file} does not fit {photo.path}: {misfit}. Annotate the photo at its own size."
        return replace(lost, faults=[(fault, "It is skipped.")])

    where = str(entry.file) if entry.format not in _FOR_MANY else f"{entry.file}, for {photo.path}"
    faults = [(f"{where}: {cause}.", "It is skipped.") for cause in placed.skipped]
    faults += [(f"{where}: {cause}.", remedy) for cause, remedy in placed.mended]
    objects, numbered = placed.objects, drawing.numbered
    for _, read_names in readers[1:]:
        try:
            named = read_names()
            objects, numbered = _named_after(objects, place(named, size, orientation, frame)), named.numbered
        except (NbnnError, Misfit):  # The mask stands by itself.
            pass
    photo = replace(photo, width=size[0], height=size[1], objects=tuple(objects), crowds=tuple(placed.crowds))
    failed = not (objects or placed.crowds) and bool(placed.skipped or drawing.arealess)
    return _Outcome(
        Reading(photo, numbered, failed), faults, placed.turned, placed.frame_assumed, drawing.arealess
    )


def _named_after(objects: Sequence[AnnotatedObject], named: Placed) -> list[AnnotatedObject]:
    """Each object of a mask under the name of the box that it overlaps most."""
    boxes, result = [each.box for each in named.objects], []
    for each in objects:
        fits = overlaps(each.box, boxes)
        twin = named.objects[fits.argmax()] if fits.any() else each
        result.append(replace(each, label=twin.label, difficult=twin.difficult))
    return result


def _require_matches(sources: Sequence[Path], catalogue: Catalogue, matches: Matches, album: Album) -> None:
    for entry in matches.unmatched:
        # It may be the one file that holds everything, and then its photos would pass for background.
        if entry in catalogue.broken and (entry.format != Format.VOC or "annotations" in entry.file.name):
            raise catalogue.broken[entry]
    matched = {entry.file for rivals in matches.by_photo.values() for _, entry in rivals}
    for source in sources:
        place = source.parent if source.suffix in YAML_SUFFIXES else source
        if any(_within(matched, place)):
            continue
        photo = album.photos[0].path
        strays = (entry for entry in matches.unmatched if entry.file.is_relative_to(place))
        if stray := min(strays, key=lambda entry: entry.format == Format.YOLO, default=None):
            if stray in catalogue.broken:
                raise catalogue.broken[stray]
            raise NbnnError(
                f"The annotations in {source} match no photo: {stray.file} is for {stray.name}, and the "
                f"photos have names such as {photo}. An annotation needs its photo's name, as "
                f"{stem_of(photo)}.xml has."
            )
        held = f"{source} has no annotation for any photo"
        if unknown := next(_within(catalogue.unknown, place), None):
            held = f"{unknown} is in a format that is not known"
        raise NbnnError(f"{held}. --annotations takes {FORMATS}.")


def _within(files: Iterable[Path], place: Path) -> Iterator[Path]:
    return (file for file in files if file.absolute().is_relative_to(place.absolute()))


def _report_faults(faults: list[tuple[str, str]], outcomes: Sequence[_Outcome], strict: bool) -> None:
    faults = faults + [fault for outcome in outcomes for fault in outcome.faults]
    if faults and (strict or not any(each.reading.photo.objects for each in outcomes)):
        raise NbnnError(faults[0][0])
    for fault, remedy in faults[:_MOST_WARNINGS]:
        log.warning(f"{fault} {remedy}")
    if len(faults) > _MOST_WARNINGS:
        log.warning(
            f"{len(faults) - _MOST_WARNINGS:,} more faults in the annotations were mended or skipped."
        )


def _report_frames(outcomes: Sequence[_Outcome]) -> None:
    if turned := sum(outcome.turned for outcome in outcomes):
        log.info(f"Turned the annotations of {counted(turned, 'photo')} as their EXIF orientation says.")
    if assumed := [outcome.reading.photo.path for outcome in outcomes if outcome.frame_assumed]:
        log.warning(
            f"An EXIF orientation turns {counted(len(assumed), 'annotated photo')}: {listed(assumed, 3)}. "
            "Their boxes are taken to be drawn on the upright photo. If your tool showed them on their "
            "side, give --annotation-frame stored."
        )


def _report_unmatched(matches: Matches, album: Album) -> None:
    """Spare annotations are usual. Beside photos that have none, they may be misnamed."""
    label_folders = {entry.file.parent for rivals in matches.by_photo.values() for _, entry in rivals}
    spare = [each for each in matches.unmatched if each.file.parent in label_folders]
    bare = [photo.path for photo in album.photos if photo.path not in matches.by_photo]
    if spare and bare:
        log.warning(
            f"No photo was found for {counted(len(spare), 'annotation')}, such as {spare[0].name} in "
            f"{spare[0].file}, and no annotation for {counted(len(bare), 'photo')}, such as {bare[0]}."
        )


def _report_contents(photos: Sequence[Photo], arealess: int, sources: Sequence[Path]) -> None:
    if arealess:
        log.warning(f"Skipped {counted(arealess, 'point or line', 'points and lines')}, which cover no area.")
    if crowds := sum(len(photo.crowds) for photo in photos):
        log.info(f"Ignoring {counted(crowds, 'area')} with `iscrowd`, as neither object nor background.")
    shares = defaultdict(list)
    for photo in photos:
        if photo.objects:
            masked = sum(each.mask.area for each in photo.objects if each.mask)
            boxed = [area_of(each.box) for each in photo.objects if not each.mask]  # These may overlap.
            shares[photo.label].append(max([masked, *boxed]) / (photo.width * photo.height))
    advice = "Check their units, and for masks, --mask-object."
    if not shares:
        log.warning(f"The annotations in {listed(sources)} cover none of any photo. {advice}")
    elif max(map(statistics.median, shares.values())) < _NEARLY_NONE:
        log.warning(f"The annotations in {listed(sources)} cover nearly none of each photo. {advice}")
    elif full := [label for label, each in shares.items() if statistics.median(each) > _NEARLY_ALL]:
        log.warning(f"The annotations of {listed(sorted(full))} cover nearly all of each photo. {advice}")
