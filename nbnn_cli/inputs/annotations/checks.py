"""What is said about annotations that were mended or skipped, match nothing, or look wrong."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import BACKGROUND, Album, Photo, area_of, clean_name
from nbnn_cli.inputs.annotations.catalogue import FORMATS, Catalogue, Format
from nbnn_cli.inputs.annotations.labels import Reading
from nbnn_cli.inputs.annotations.matching import Matches
from nbnn_cli.inputs.annotations.yolo import YAML_SUFFIXES
from nbnn_cli.inputs.folders import stem_of
from nbnn_cli.runtime.progress import log

_MOST_WARNINGS = 5
_NEARLY_ALL = 0.9
"""Of a photo's area."""
_LEAST_AREA = 4
"""In pixels. Boxes that are smaller were most likely stated in fractions, and read as pixels."""
_FEW_COLOURS = 12


@dataclass
class Outcome:
    """How reading one photo's annotation went."""

    reading: Reading
    faults: list[tuple[str, str]] = field(default_factory=list)
    """What is wrong, and what was done about it."""
    turned: bool = False
    frame_assumed: bool = False
    arealess: int = 0
    colours: Sequence[str] = ()


def require_matches(sources: Sequence[Path], catalogue: Catalogue, matches: Matches, album: Album) -> None:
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


def report_faults(faults: list[tuple[str, str]], outcomes: Sequence[Outcome], strict: bool) -> None:
    faults = faults + [fault for outcome in outcomes for fault in outcome.faults]
    if faults and (strict or not any(each.reading.photo.objects for each in outcomes)):
        raise NbnnError(faults[0][0])
    for fault, remedy in faults[:_MOST_WARNINGS]:
        log.warning(f"{fault} {remedy}")
    if len(faults) > _MOST_WARNINGS:
        log.warning(
            f"{len(faults) - _MOST_WARNINGS:,} more faults in the annotations were mended or skipped."
        )


def report_frames(outcomes: Sequence[Outcome]) -> None:
    if turned := sum(outcome.turned for outcome in outcomes):
        log.info(f"Turned the annotations of {counted(turned, 'photo')} as their EXIF orientation says.")
    if assumed := [outcome.reading.photo.path for outcome in outcomes if outcome.frame_assumed]:
        log.warning(
            f"An EXIF orientation turns {counted(len(assumed), 'annotated photo')}: {listed(assumed, 3)}. "
            "Their boxes are taken to be drawn on the upright photo. If your tool showed them on their "
            "side, give --annotation-frame stored."
        )


def report_colours(
    outcomes: Sequence[Outcome], classes: Sequence[str], known: Sequence[str], sources: Sequence[Path]
) -> None:
    """List the masks' colours, if they may be classes that have no names, or if a named one never occurs.

    The classes that are `known` to a model need not occur.
    """
    colours = Counter(colour for each in outcomes for colour in each.colours)
    found = {each.label for outcome in outcomes for each in outcome.reading.photo.objects}
    named = {clean_name(each.rpartition("=")[0].strip()): each for each in classes}
    shown, masks = listed(sorted(colours), _FEW_COLOURS), f"masks in {listed(sources)}"
    if colours and (absent := [named[name] for name in named if name not in {*found, *known, BACKGROUND}]):
        raise NbnnError(f"None of the {masks} has the colour of --mask-class {absent[0]}. They have {shown}.")
    if not classes and len(colours) <= _FEW_COLOURS and sum(count > 1 for count in colours.values()) > 1:
        log.warning(
            f"The {masks} share the colours {shown}, which are all taken for one class. If they are classes, "
            f"name each one that counts, as in --mask-class 'NAME={max(colours)}'."
        )


def report_unmatched(matches: Matches, album: Album) -> None:
    """Spare annotations are usual. Beside photos that have none, they may be misnamed."""
    label_folders = {entry.file.parent for rivals in matches.by_photo.values() for _, entry in rivals}
    spare = [each for each in matches.unmatched if each.file.parent in label_folders]
    bare = [photo.path for photo in album.photos if photo.path not in matches.by_photo]
    if spare and bare:
        log.warning(
            f"No photo was found for {counted(len(spare), 'annotation')}, such as {spare[0].name} in "
            f"{spare[0].file}, and no annotation for {counted(len(bare), 'photo')}, such as {bare[0]}."
        )


def report_contents(photos: Sequence[Photo], arealess: int, sources: Sequence[Path]) -> None:
    if arealess:
        log.warning(
            f"Skipped {counted(arealess, 'line or skeleton', 'lines and skeletons')}, which cover no area."
        )
    if crowds := sum(len(photo.crowds) for photo in photos):
        log.info(f"Ignoring {counted(crowds, 'area')} with `iscrowd`, as neither object nor background.")
    shares = defaultdict(list)
    for photo in photos:
        if photo.objects:
            masked = sum(each.mask.area for each in photo.objects if each.mask)
            boxed = [area_of(each.box) for each in photo.objects if not each.mask]  # These may overlap.
            shares[photo.label].append(max([masked, *boxed]) / (photo.width * photo.height))
    areas = [area_of(each.box) for photo in photos for each in photo.objects if not each.point]
    advice = "Check their units, and for masks, --mask-object."
    if not shares:
        log.warning(f"The annotations in {listed(sources)} cover none of any photo. {advice}")
    elif areas and statistics.median(areas) < _LEAST_AREA:
        log.warning(f"The annotations in {listed(sources)} cover nearly none of each photo. {advice}")
    elif full := [label for label, each in shares.items() if statistics.median(each) > _NEARLY_ALL]:
        log.warning(f"The annotations of {listed(sorted(full))} cover nearly all of each photo. {advice}")
