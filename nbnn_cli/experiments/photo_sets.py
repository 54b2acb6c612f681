"""Selecting the photos that a case runs on, and computing a digest of their content."""

import functools
import os
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import Album, class_names
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos, of_classes
from nbnn_cli.inputs.annotations.collection import used_annotations
from nbnn_cli.inputs.descriptions import content_digest, listing_digest
from nbnn_cli.inputs.folders import without_extension
from nbnn_cli.inputs.part_folders import parts_within
from nbnn_cli.inputs.splits import read_split, with_given_parts
from nbnn_cli.runtime.atomic import write_error
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.paths import common_folder, path_from, without_drive
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.photos import read_photos


@dataclass(frozen=True)
class PhotoChoice:
    """The settings of a case that determine its photos.

    It is hashable, so equal choices are resolved once.
    """

    source: Path
    is_features: bool
    """Whether `source` is a features file, rather than a folder or a list."""
    annotations: Path | None
    split_file: Path | None
    settings: PhotoSettings
    per_class: int | None
    most_classes: int | None
    named_classes: tuple[str, ...]
    """The classes that the config names. They are kept first when `most_classes` drops some."""


@dataclass(frozen=True)
class PhotoSet:
    """The selected photos of a case, and where they come from."""

    sources: tuple[Path, ...]
    """A features file, a list, a folder, or the folders of the parts within a folder."""
    album: Album
    digest: str
    """The digest of the features file, or else of the photos' names, labels, groups, bytes and
    annotations."""
    annotations: Path | None = None
    annotation_files: tuple[Path, ...] = ()
    is_sample: bool = False
    """Whether some photos were left out or relabelled. `extract` then reads the list that `write_list`
    makes."""

    @functools.cached_property
    def given(self) -> dict[str, tuple[str, str]]:
        """By path: each photo's label, and its part in the data set's own split, or "" if there is none."""
        return {photo.path: (photo.label, photo.part) for photo in self.album.photos}

    @functools.cached_property
    def given_digest(self) -> str:
        return digest_of(self.given)

    @property
    def class_sizes(self) -> dict[str, int]:
        return dict(sorted(Counter(photo.label for photo in self.album.photos if photo.label).items()))

    def linked_annotation(self, path: Path, listing: Path) -> Path:
        """Where `write_list` puts the link to an annotation file, or to their folder."""
        root = common_folder([self.annotations or path, *self.annotation_files])
        return listing.parent / ".annotations" / Path(root).name / without_drive(path_from(root, path))


def photo_set(choice: PhotoChoice) -> PhotoSet:
    """Find the photos of a choice."""
    for path in filter(None, (choice.source, choice.annotations, choice.split_file)):
        if not path.exists():
            raise NbnnError(f"There is no {path}. Give --data the folder that holds it.")
    return _from_features(choice) if choice.is_features else _from_photos(choice)


def _from_features(choice: PhotoChoice) -> PhotoSet:
    with Reader(choice.source, "features") as reader:
        reader.require_whole()
        whole, digest = Album(Path(reader.header.folder), read_photos(reader)), reader.digest
    if choice.settings.group_by and not any(photo.group for photo in whole.photos):
        raise NbnnError(
            f"select.group_by cannot add groups to {choice.source}. Give them to the command that makes it."
        )
    return PhotoSet((choice.source,), _chosen(whole, choice), digest)


def _from_photos(choice: PhotoChoice) -> PhotoSet:
    if choice.source.suffix == ".h5":
        raise NbnnError(f"{choice.source} is no folder or list of photos. Name it with the key `features`.")
    annotations = [choice.annotations.resolve()] if choice.annotations else []
    sources = parts_within(choice.source, choice.settings.classes)
    # A split file may name photos of any class, and change their labels.
    classes = () if choice.split_file else choice.settings.classes
    whole = find_photos(sources, replace(choice.settings, classes=classes), annotations)
    album = _chosen(whole, choice)
    # Leave the parts out of the digest, so that several splits of the same photos share one extraction.
    before, after = ([replace(photo, part="") for photo in each.photos] for each in (whole, album))
    files, marked = used_annotations(album, annotations, choice.settings)
    listing = listing_digest(replace(album, photos=after))
    digest = digest_of([listing, content_digest(album, range(len(after))), marked])
    given = annotations[0] if annotations else None
    return PhotoSet(tuple(sources), album, digest, given, tuple(files), is_sample=before != after)


def _chosen(album: Album, choice: PhotoChoice) -> Album:
    """Apply the split file, the choice of classes and `per_class`. Each photo gets its given part, if any."""
    photos = album.photos
    if choice.split_file:
        parts = read_split(choice.split_file, photos, None)
        rows = {row: replace(photo, part=part) for part in parts for row, photo in parts[part]}
        if left_out := len(photos) - len(rows):
            log.warning(f"{choice.split_file} gives no part to {counted(left_out, 'photo')}, left out here.")
        photos = [rows[row] for row in sorted(rows)]
    photos = with_given_parts(photos, choice.split_file or choice.source, required=bool(choice.split_file))
    if choice.split_file or choice.is_features:
        photos = of_classes(photos, choice.settings.classes, [choice.source])
    return _sample(replace(album, photos=photos), choice)


def write_list(sample: PhotoSet, output: Path) -> None:
    """Write a CSV list of the photos, with links to them and to their annotations beside it.

    The links preserve the relative paths, by which photos are matched to their annotations.
    """
    for photo in sample.album.photos:
        _link(output.parent / photo.path, photo.location(sample.album.folder))
    for file in sample.annotation_files:
        _link(sample.linked_annotation(file, output), file)
    rows = ((photo.path, photo.label, photo.group) for photo in sample.album.photos)
    write_csv(output, ["path", "label", "group"], rows)


def _link(link: Path, target: Path) -> None:
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        if os.name == "posix":
            link.symlink_to(target)
        else:  # On Windows, creating a link needs special rights.
            shutil.copyfile(target, link)
    except OSError as error:
        raise write_error(link, error) from error


def _sample(album: Album, choice: PhotoChoice) -> Album:
    """At most `per_class` photos of each class and part, from at most `most_classes` classes."""
    if choice.per_class is None:
        return album
    classes = sorted(class_names(album.photos), key=lambda name: name not in choice.named_classes)
    parts = {photo.part for photo in album.photos}
    room = Counter(
        {(name, part): choice.per_class for name in classes[: choice.most_classes] for part in parts}
    )
    kept = set()
    # Order by a hash of the name, since neighbouring files in a folder are often alike.
    for photo in sorted(album.photos, key=lambda photo: digest_of(without_extension(photo.path))):
        if room[photo.label, photo.part]:
            room[photo.label, photo.part] -= 1
            kept.add(photo.path)
    return replace(album, photos=[photo for photo in album.photos if photo.path in kept])
