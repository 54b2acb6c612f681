"""The photos that a case runs on, and a digest of their content."""

import os
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, class_names
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations.collection import used_annotations
from nbnn_cli.inputs.descriptions import content_digest, listing_digest
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import write_error


@dataclass(frozen=True)
class PhotoChoice:
    source: Path
    annotations: Path | None
    settings: PhotoSettings
    per_class: int | None
    most_classes: int | None
    named_classes: tuple[str, ...]
    """Those that are kept first when there are too many."""


@dataclass(frozen=True)
class PhotoSet:
    album: Album
    annotations: Path | None
    annotation_files: tuple[Path, ...]
    is_sample: bool
    """Whether some photos were left out. The stages then read a list of the others."""
    digest: str
    """Of the photos' names, labels, groups and bytes, and of the annotations' bytes."""

    @property
    def class_sizes(self) -> dict[str, int]:
        return dict(sorted(Counter(photo.label for photo in self.album.photos if photo.label).items()))

    def linked_annotation(self, path: Path, listing: Path) -> Path:
        """Where `write_list` puts the link to an annotation file, or to their folder."""
        root = os.path.commonpath([self.annotations or path, *self.annotation_files])
        return listing.parent / ".annotations" / Path(root).name / path.relative_to(root)


def photo_set(choice: PhotoChoice) -> PhotoSet:
    for path in filter(None, (choice.source, choice.annotations)):
        if not path.exists():
            raise NbnnError(f"There is no {path}. Give --data the folder that holds it.")
    source = choice.annotations.resolve() if choice.annotations else None
    whole = find_photos([choice.source], choice.settings, [source] if source else [])
    album = _sample(whole, choice)
    files, marks = used_annotations(album, [source] if source else [], choice.settings)
    digest = digest_of([listing_digest(album), content_digest(album, range(len(album.photos))), marks])
    return PhotoSet(album, source, tuple(files), len(album.photos) < len(whole.photos), digest)


def write_list(sample: PhotoSet, output: Path) -> None:
    """A list of the photos. Links beside it keep the relative paths, by which annotations are matched."""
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
        else:  # On Windows, links take a privilege.
            shutil.copyfile(target, link)
    except OSError as error:
        raise write_error(link, error) from error


def _sample(album: Album, choice: PhotoChoice) -> Album:
    if choice.per_class is None:
        return album
    classes = sorted(class_names(album.photos), key=lambda name: name not in choice.named_classes)
    room = Counter(dict.fromkeys(classes[: choice.most_classes], choice.per_class))
    kept = set()
    # In the order of a hash, since neighbours in a folder are often alike.
    for photo in sorted(album.photos, key=lambda photo: digest_of(photo.path)):
        if room[photo.label]:
            room[photo.label] -= 1
            kept.add(photo.path)
    return replace(album, photos=[photo for photo in album.photos if photo.path in kept])
