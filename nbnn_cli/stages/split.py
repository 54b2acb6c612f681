"""`nbnn split`: the photos of a features file are divided into train, tune and test."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, class_names, group_numbers
from nbnn_cli.core.settings import SplitSettings, require
from nbnn_cli.inputs.folders import without_extension
from nbnn_cli.inputs.splits import with_given_parts
from nbnn_cli.model.classes import known_class, require_classes
from nbnn_cli.model.copies import group_copies
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.file_kinds import CSV
from nbnn_cli.runtime.output_record import Record
from nbnn_cli.runtime.outputs import AnyPath, check_outputs, is_stream
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.splits import TooFew, part_sizes, split_parts
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.photos import read_photos, with_sketches


def split(features: AnyPath, output: AnyPath, settings: SplitSettings) -> Path:
    """Divide the labelled photos that have descriptors into train, tune and test, as `nbnn split` does.

    Where the photos came with parts, the test part stays as it is, and the train part is drawn from theirs.

    Args:
        features: A file from `extract`.
        output: The CSV file to write, with the columns path, label and part.
        settings: The size of each part, and the seed.

    Returns:
        The path of `output`.

    Example:
        >>> split("features.h5", "split.csv", SplitSettings(train=30, test=30))
    """
    check_outputs([(output, CSV)], [features])
    photos = with_given_parts(photos_to_split(Path(features), settings), features)
    output = write_split(photos, Path(output), settings, features)
    if not is_stream(output):
        Record(output.parent).add_seed(output, settings.seed)
    return output


def photos_to_split(features: Path, settings: SplitSettings) -> list[Photo]:
    with Reader(features, "features") as reader:
        reader.require_whole()
        photos = read_photos(reader)
        if not settings.group_copies:
            return photos
        source = FeaturesFile(reader)
        return group_copies(with_sketches(reader, photos), source.kinds, source.patches)


def write_split(
    photos: Sequence[Photo],
    output: Path,
    settings: SplitSettings,
    source: object,
    most_train: float | None = None,
) -> Path:
    """Divide the photos, whose parts are as `with_given_parts` leaves them. `source` is for messages.

    A test part with no size takes the photos that a train part of `most_train` would leave, so that all sizes
    of a learning curve are tested on the same photos.
    """
    groups = dict(zip((photo.path for photo in photos), group_numbers(photos).tolist(), strict=True))
    usable = [photo for photo in photos if photo.label and photo.status == OK]
    if left_out := len(photos) - len(usable):
        log.warning(f"Left out {counted(left_out, 'photo')} with no label or no descriptors.")
    require_classes(class_names(usable), source)
    if settings.against_rest is not None:
        classes = class_names(photo for photo in usable if photo.part in ("", "train"))
        chosen = known_class("--against-rest", settings.against_rest, classes, source)
        usable = [photo if photo.label == chosen else replace(photo, label=BACKGROUND) for photo in usable]

    parts: dict[str, str] = {}
    pool, rest = usable, "" if settings.test else "test"
    if any(photo.part for photo in usable):
        for part in ("test", "tune"):
            fixed = {photo.path: part for photo in pool if photo.part == part}
            if fixed and getattr(settings, part):
                log.warning(
                    f"{source} has its own {part} part, which is taken whole, whatever size is asked."
                )
            if fixed:
                settings = replace(settings, test=None) if part == "test" else replace(settings, tune=0)
            parts |= fixed
            pool = _apart_from(pool, part, groups)
        rest, source = "" if settings.train else "train", f"the train part of {source}"
    else:
        require(settings.train is not None, f"{source} has no parts of its own. Give --train N.")
    if most_train and rest == "test":
        largest = _sampled_parts(pool, groups, replace(settings, train=most_train), rest, source)
        parts, rest = {path: part for path, part in largest.items() if part == "test"}, ""
    parts |= _sampled_parts(pool, groups, settings, rest, source)

    table = [(photo.path, photo.label, parts[photo.path]) for photo in usable if photo.path in parts]
    if untested := sorted(set(class_names(usable)) - {label for _, label, part in table if part == "test"}):
        log.warning(f"No photo of {listed(untested)} is left for the test part.")
    sizes = Counter(parts.values())
    log.info(
        ", ".join(
            f"{part}: {counted(sizes[part], 'photo')}" for part in ("train", "tune", "test") if sizes[part]
        )
    )
    return write_csv(output, ["path", "label", "part"], table)


def _apart_from(photos: Sequence[Photo], part: str, groups: dict[str, int]) -> list[Photo]:
    """The photos that are not in a part, and share no group with a photo that is."""
    taken = {groups[photo.path] for photo in photos if photo.part == part}
    if shared := [photo.path for photo in photos if photo.part != part and groups[photo.path] in taken]:
        log.warning(
            f"Left out {counted(len(shared), 'training photo')} with a copy, or another photo of the same "
            f"group, in the {part} part: {listed(shared, 3)}."
        )
    return [photo for photo in photos if groups[photo.path] not in taken]


def _sampled_parts(
    photos: Sequence[Photo], groups: dict[str, int], settings: SplitSettings, rest: str, source: object
) -> dict[str, str]:
    paths, labels = [photo.path for photo in photos], [photo.label for photo in photos]
    try:
        parts = split_parts(
            list(map(without_extension, paths)), labels, [groups[path] for path in paths], settings, rest
        )
    except TooFew as error:
        raise _too_few(error, source) from None
    filled, wanted = Counter(zip(labels, parts, strict=True)), part_sizes(settings, Counter(labels))
    if short := [
        each for each in wanted if any(filled[each, part] < size for part, size in wanted[each].items())
    ]:
        log.warning(
            f"No two parts may share a group, so a part of {listed(short)} is smaller than was asked."
        )
    return {path: part for path, part in zip(paths, parts, strict=True) if part}


def _too_few(error: TooFew, source: object) -> NbnnError:
    asked = " + ".join(f"{size} {part}" for part, size in error.wanted.items())
    held = f"The class {error.label!r} of {source} has {counted(error.available, 'usable photo')}"
    if sum(error.wanted.values()) > error.available:
        return NbnnError(
            f"{held}, too few for {asked}. Ask for fewer, or give fractions such as --train 0.5."
        )
    return NbnnError(
        f"{held}, in too few groups for {asked}: a group stays in one part. Add independent photos."
    )
