"""`nbnn split`, and the choice of a part's photos for the stages after it."""

from collections import Counter
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import BACKGROUND, OK, class_names, group_numbers
from nbnn_cli.core.settings import SplitSettings
from nbnn_cli.model.classes import known_class, require_classes
from nbnn_cli.model.copies import group_copies
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.splits import TooFew, split_parts
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.photos import read_photos, with_sketches


def split(features: AnyPath, output: AnyPath, settings: SplitSettings) -> Path:
    """Divide the labelled photos that have descriptors into train, tune and test, as `nbnn split` does.

    Args:
        features: A file from `extract`.
        output: The CSV file to write, with the columns path, label and part.
        settings: The size of each part, and the seed.

    Returns:
        The path of `output`.

    Example:
        >>> split("features.h5", "split.csv", SplitSettings(train=30, test=30))
    """
    check_outputs([output], [features])
    with Reader(Path(features), "features") as reader:
        reader.require_whole()
        photos = read_photos(reader)
        if settings.group_copies:
            photos = group_copies(with_sketches(reader, photos), features)
    rows = [row for row, photo in enumerate(photos) if photo.label and photo.status == OK]
    if left_out := len(photos) - len(rows):
        log.warning(f"Left out {counted(left_out, 'photo')} with no label or no descriptors.")
    classes = class_names(photos[row] for row in rows)
    require_classes(classes, features)
    labels = [photos[row].label for row in rows]
    if settings.against_rest is not None:
        chosen = known_class("--against-rest", settings.against_rest, classes, features)
        labels = [label if label == chosen else BACKGROUND for label in labels]
    try:
        parts = split_parts(labels, group_numbers(photos)[rows], settings)
    except TooFew as error:
        raise _too_few(error, features) from None
    table = [
        (photos[row].path, label, part) for row, label, part in zip(rows, labels, parts, strict=True) if part
    ]
    sizes = Counter(part for _, _, part in table)
    if settings.test is None and (
        untested := sorted(set(labels) - {row[1] for row in table if row[2] == "test"})
    ):
        log.warning(f"No photo of {listed(untested)} is left for the test part.")
    log.info(
        ", ".join(
            f"{part}: {counted(sizes[part], 'photo')}" for part in ("train", "tune", "test") if sizes[part]
        )
    )
    return write_csv(Path(output), ["path", "label", "part"], table)


def _too_few(error: TooFew, features: AnyPath) -> NbnnError:
    asked = " + ".join(f"{size} {part}" for part, size in error.wanted.items())
    held = f"The class {error.label!r} of {features} has {counted(error.available, 'usable photo')}"
    if sum(error.wanted.values()) > error.available:
        return NbnnError(
            f"{held}, too few for {asked}. Ask for fewer, or give fractions such as --train 0.5."
        )
    return NbnnError(
        f"{held}, in too few groups for {asked}: a group stays in one part. Add independent photos."
    )
