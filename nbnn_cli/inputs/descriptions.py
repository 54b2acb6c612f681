"""From an album's files to described photos: what `extract` and `predict` have in common."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import NO_DESCRIPTORS, OK, UNREADABLE, Album, Photo, Picture
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.annotations import Annotations
from nbnn_cli.inputs.pictures import UnreadablePhoto, read_picture
from nbnn_cli.runtime.digests import digest_of, file_digest
from nbnn_cli.runtime.progress import log

_WAITING_BYTES = 1 << 23
"""Decoded pictures are described together, which a GPU needs, until they take this much."""


def describe_files(
    photos: Sequence[Photo],
    folder: Path,
    extractor: Extractor,
    strict: bool = False,
    annotations: Annotations | None = None,
) -> list[tuple[Photo, Described]]:
    """Each photo with its size, digest and status filled in. An unreadable one is named and skipped."""
    found: dict[int, tuple[Photo, Described]] = {}
    waiting: dict[int, Picture] = {}
    for number, photo in enumerate(photos):
        try:
            waiting[number] = read_picture(photo.location(folder), extractor.max_side)
        except UnreadablePhoto as error:
            if strict:
                raise
            log.warning(f"{error} It is skipped.")
        if number == len(photos) - 1 or sum(each.pixels.nbytes for each in waiting.values()) > _WAITING_BYTES:
            described = describe_pictures([photos[row] for row in waiting], list(waiting.values()), extractor)
            found.update(zip(waiting, described, strict=True))
            waiting.clear()
    if annotations:
        found = {number: _annotated(*each, annotations) for number, each in found.items()}
    return [found.get(number, (replace(photo, status=UNREADABLE), {})) for number, photo in enumerate(photos)]


def describe_pictures(
    photos: Sequence[Photo], pictures: Sequence[Picture], extractor: Extractor
) -> list[tuple[Photo, Described]]:
    results = []
    for photo, picture, described in zip(photos, pictures, extractor.describe(pictures), strict=True):
        status = OK if any(map(len, described.values())) else NO_DESCRIPTORS
        known = replace(
            photo, status=status, width=picture.width, height=picture.height, digest=picture.digest
        )
        results.append((known, described))
    return results


def _annotated(photo: Photo, described: Described, annotations: Annotations) -> tuple[Photo, Described]:
    annotation = annotations.of(photo)
    if annotation is None:
        return photo, described
    marked = {
        kind: replace(patches, on_object=annotation.covers(patches.xy)) for kind, patches in described.items()
    }
    return replace(photo, boxes=annotation.boxes), marked


def open_annotations(
    source: Path | None, album: Album, mask_object: str
) -> tuple[Annotations | None, dict[str, str]]:
    """The annotations, and their entry among a header's inputs."""
    if source is None:
        return None, {}
    annotations = Annotations(source, album, mask_object)
    return annotations, {"annotations": digest_of([file_digest(file) for file in annotations.files])}


def listing_digest(album: Album) -> str:
    """Covers every photo's name, label, group and length, so that no shard has to read the others' photos."""
    return digest_of(
        [
            digest_of([photo.path, photo.label, photo.group, _length(photo.location(album.folder))])
            for photo in album.photos
        ]
    )


def content_digest(album: Album, rows: range) -> str:
    """Covers the bytes of some photos."""
    return digest_of([file_digest(album.photos[row].location(album.folder)) for row in rows])


def report_statuses(photos: Iterable[Photo]) -> None:
    failed = [photo for photo in photos if photo.status != OK]
    for status, what in ((UNREADABLE, "could not be read"), (NO_DESCRIPTORS, "gave no descriptors")):
        if paths := [photo.path for photo in failed if photo.status == status]:
            log.warning(f"{counted(len(paths), 'photo')} {what}: {listed(paths, 3)}.")


def _length(file: Path) -> int:
    with contextlib.suppress(OSError):
        return file.stat().st_size
    return 0
