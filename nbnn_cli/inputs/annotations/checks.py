"""Warnings and errors about annotations that were repaired or skipped, match no photo, or look wrong."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import BACKGROUND, Album, Photo, area_of, clean_name
from nbnn_cli.inputs.annotations.catalogue import FORMATS, Catalogue, Format
from nbnn_cli.inputs.annotations.labels import AnnotatedPhoto
from nbnn_cli.inputs.annotations.matching import Matches
from nbnn_cli.inputs.annotations.yolo import YAML_SUFFIXES
from nbnn_cli.inputs.folders import stem_of
from nbnn_cli.runtime.progress import log

_MOST_WARNINGS = 5
_NEARLY_ALL = 0.9
"""Objects that typically cover more than this fraction of their photo suggest an inverted mask."""
_LEAST_AREA = 4
"""A median box area below this many pixels suggests that fractions were read as pixels."""
_FEW_COLOURS = 12
"""With at most this many colours in all the masks, the colours may be classes rather than instances."""


@dataclass
class Outcome:
    """The result of reading one photo's annotation, with everything that should be reported about it."""

    annotated: AnnotatedPhoto
    faults: list[tuple[str, str]] = field(default_factory=list)
    """Pairs of a problem and what was done about it."""
    turned: bool = False
    frame_assumed: bool = False
    """This and `turned` are as in `Placed`."""
    arealess: int = 0
    colours: Sequence[str] = ()
    """This and `arealess` are as in `Drawing`."""


def require_matches(sources: Sequence[Path], catalogue: Catalogue, matches: Matches, album: Album) -> None:
    """Raise NbnnError if any of `sources` has no annotation that matches a photo."""
    for entry in matches.unmatched:
        # A broken file may hold all the annotations. Skipping it would turn their photos into background.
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
    """Warn about the first few faults. Raise the first instead if `strict`, or if no object could be read."""
    faults = faults + [fault for outcome in outcomes for fault in outcome.faults]
    if faults and (strict or not any(each.annotated.photo.objects for each in outcomes)):
        raise NbnnError(faults[0][0])
    for fault, remedy in faults[:_MOST_WARNINGS]:
        log.warning(f"{fault} {remedy}")
    if len(faults) > _MOST_WARNINGS:
        log.warning(
            f"{len(faults) - _MOST_WARNINGS:,} more faults in the annotations were mended or skipped."
        )


def report_frames(outcomes: Sequence[Outcome]) -> None:
    """Report how the annotations of photos with an EXIF rotation were interpreted."""
    if turned := sum(outcome.turned for outcome in outcomes):
        log.info(f"Turned the annotations of {counted(turned, 'photo')} as their EXIF orientation says.")
    if assumed := [outcome.annotated.photo.path for outcome in outcomes if outcome.frame_assumed]:
        log.warning(
            f"An EXIF orientation turns {counted(len(assumed), 'annotated photo')}: {listed(assumed, 3)}. "
            "Their boxes are assumed to be drawn on the upright photo. If your tool showed them on their "
            "side, give --annotation-frame stored."
        )


def report_colours(
    outcomes: Sequence[Outcome], classes: Sequence[str], known: Sequence[str], sources: Sequence[Path]
) -> None:
    """Warn if the masks' colours may be unnamed classes, and raise if a --mask-class colour never occurs.

    `classes` are the values of --mask-class. Those that a model already has, `known`, need not occur.
    """
    colours = Counter(colour for each in outcomes for colour in each.colours)
    found = {each.label for outcome in outcomes for each in outcome.annotated.photo.objects}
    named = {clean_name(each.rpartition("=")[0].strip()): each for each in classes}
    shown, masks = listed(sorted(colours), _FEW_COLOURS), f"masks in {listed(sources)}"
    if colours and (absent := [named[name] for name in named if name not in {*found, *known, BACKGROUND}]):
        raise NbnnError(f"None of the {masks} has the colour of --mask-class {absent[0]}. They have {shown}.")
    if not classes and len(colours) <= _FEW_COLOURS and sum(count > 1 for count in colours.values()) > 1:
        log.warning(
            f"The {masks} share the colours {shown}, which are all read as one class. If they are classes, "
            f"name each one that counts, as in --mask-class 'NAME={max(colours)}'."
        )


def report_unmatched(matches: Matches, album: Album) -> None:
    """Warn if there are both unmatched annotations and unannotated photos, which suggests wrong names."""
    label_folders = {entry.file.parent for rivals in matches.by_photo.values() for _, entry in rivals}
    spare = [each for each in matches.unmatched if each.file.parent in label_folders]
    bare = [photo.path for photo in album.photos if photo.path not in matches.by_photo]
    if spare and bare:
        log.warning(
            f"No photo was found for {counted(len(spare), 'annotation')}, such as {spare[0].name} in "
            f"{spare[0].file}, and no annotation for {counted(len(bare), 'photo')}, such as {bare[0]}."
        )


def report_contents(photos: Sequence[Photo], arealess: int, sources: Sequence[Path]) -> None:
    """Report skipped shapes and crowds, and warn if the objects are implausibly small or large."""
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
