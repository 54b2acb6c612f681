"""Photos become descriptors: what `extract`, `train`, `update` and `predict` have in common."""

import contextlib
import io
import zlib
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches
from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import NO_DESCRIPTORS, OK, UNREADABLE, Album, Photo, Picture
from nbnn_cli.features.canvas import shrunk
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import DescriptorCache, facts_of
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import PhotoSource, decoder_for, read_picture
from nbnn_cli.inputs.python_photos import can_seek, source_of
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.object_classes import marked, usual_sizes
from nbnn_cli.runtime.digests import digest_of, file_digest
from nbnn_cli.runtime.progress import log
from nbnn_cli.search.sketches import sketch_of

PHOTOS_PER_BATCH = 8

_PHOTOS_FOR_LEVELS = 48
"""The photos sampled to choose black and white levels. More would slow the start of every shard.
A photo that exceeds the levels is not clipped."""
_THUMBNAIL_SIDE = 320
_THUMBNAIL_QUALITY = 80
_FAINTEST_COLOUR = 3
_WAITING_BYTES = 1 << 23
"""Decoded pictures are collected into a batch until they take this many bytes."""


def with_levels(extractor: Extractor, photos: Album | Sequence[Any]) -> Extractor:
    """The extractor, with black and white levels for high-bit-depth photos chosen from `photos`.

    `photos` may also be whatever a Python program gives as photos. An even sample of them is read.
    """
    every = photos.photos if isinstance(photos, Album) else photos
    rows = np.linspace(0, len(every) - 1, min(len(every), _PHOTOS_FOR_LEVELS), dtype=int)
    if isinstance(photos, Album):
        sources: Iterable[PhotoSource] = (photos.photos[row].location(photos.folder) for row in rows)
    else:  # A stream that cannot seek can be read only once.
        given = (photos[row] for row in rows)
        sources = (source_of(each) for each in given if not hasattr(each, "read") or can_seek(each))
    return extractor.with_decoder(decoder_for(sources))


def describe_files(
    photos: Sequence[Photo],
    folder: Path,
    extractor: Extractor,
    strict: bool = False,
    sketches: bool = True,
    cache: DescriptorCache | None = None,
) -> list[tuple[Photo, Described]]:
    files = [photo.location(folder) for photo in photos]
    return [each[:2] for each in describe(photos, files, extractor, strict, sketches=sketches, cache=cache)]


def describe(
    photos: Sequence[Photo],
    sources: Sequence[PhotoSource],
    extractor: Extractor,
    strict: bool = False,
    thumbnails: bool = False,
    held: Container[str] = (),
    sketches: bool = True,
    cache: DescriptorCache | None = None,
) -> list[TrainingPhoto]:
    """Each photo with its size, digest and status filled in. An unreadable one is named and skipped.

    A photo is not described if its digest is in `held`, unless annotated objects have to mark its patches.
    Only photos that may be trained on need `sketches`. The result is the same with and without a `cache`.
    """
    found: dict[int, TrainingPhoto] = {}
    waiting: dict[int, tuple[str, Picture]] = {}

    def is_held(number: int, digest: str) -> bool:
        return digest in held and not photos[number].objects

    def keep(number: int, key: str, entry: TrainingPhoto, picture: Picture) -> None:
        found[number] = entry._replace(thumbnail=thumbnail_of(picture)) if thumbnails else entry
        # A file that is still being copied may have changed between hashing and decoding.
        if cache and key and key == cache.key(sources[number]):
            cache.put(key, found[number])

    def begin(number: int, source: PhotoSource) -> None:
        key = cache.key(source) if cache else ""
        entry = cache.get(key) if cache and key else None
        if entry and (entry.thumbnail or not thumbnails):
            found[number] = entry
            return
        picture = read_picture(source, extractor.max_side, extractor.decoder)
        extractor.require_manageable(picture, photos[number].path or "A photo")
        if entry:
            keep(number, key, entry, picture)
        elif is_held(number, picture.digest):
            found[number] = TrainingPhoto(Photo("", digest=picture.digest), {})
        else:
            waiting[number] = key, picture

    def describe_waiting() -> None:
        pictures = [picture for _, picture in waiting.values()]
        blanks = [Photo("", sketch=sketch_of(each.pixels) if sketches or cache else b"") for each in pictures]
        for (number, (key, picture)), each in zip(
            waiting.items(), describe_pictures(blanks, pictures, extractor), strict=True
        ):
            keep(number, key, TrainingPhoto(*each), picture)
        waiting.clear()

    def as_listed(number: int, given: Photo) -> TrainingPhoto:
        if number not in found:
            return TrainingPhoto(replace(given, status=UNREADABLE), {})
        blank, described, thumbnail = found[number]
        if is_held(number, blank.digest):
            return TrainingPhoto(replace(given, digest=blank.digest), {})
        photo = replace(given, sketch=blank.sketch if sketches else b"", **facts_of(blank))
        described = {kind: marked(photo, patches) for kind, patches in described.items()}
        return TrainingPhoto(photo, described, thumbnail if thumbnails else b"")

    for number, source in enumerate(sources):
        try:
            begin(number, source)
        except UnreadablePhoto as error:
            if strict:
                raise
            log.warning(f"{error} It is skipped.")
        waiting_bytes = sum(picture.pixels.nbytes for _, picture in waiting.values())
        if waiting_bytes > _WAITING_BYTES or (waiting and number == len(sources) - 1):
            describe_waiting()
    return [as_listed(number, photo) for number, photo in enumerate(photos)]


def thumbnail_of(picture: Picture) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(shrunk(picture.pixels, _THUMBNAIL_SIDE)).save(stream, "JPEG", quality=_THUMBNAIL_QUALITY)
    return stream.getvalue()


def describe_pictures(
    photos: Sequence[Photo], pictures: Sequence[Picture], extractor: Extractor
) -> list[tuple[Photo, Described]]:
    results = []
    for photo, picture, described in zip(photos, pictures, extractor.describe(pictures), strict=True):
        status = OK if any(map(len, described.values())) else NO_DESCRIPTORS
        known = replace(
            photo,
            status=status,
            width=picture.width,
            height=picture.height,
            digest=picture.digest,
            grey=_is_grey(picture),
            retoned=picture.retoned,
            taken=picture.taken,
        )
        results.append((known, {kind: marked(known, patches) for kind, patches in described.items()}))
    return results


def _is_grey(picture: Picture) -> bool:
    step = max(picture.pixels.shape) // 32 + 1
    return bool(np.ptp(picture.pixels[::step, ::step], axis=2).max() <= _FAINTEST_COLOUR)


def listing_digest(album: Album) -> str:
    """A digest of each photo's name, label, group, part, objects and file size. Nothing is decoded."""

    def stated(photo: Photo) -> list[object]:
        objects = [
            (each.label, each.box, each.difficult, each.mask and zlib.crc32(each.mask.packed_runs))
            for each in (*photo.objects, *photo.crowds)
        ]
        return [
            photo.path,
            photo.label,
            photo.group,
            _length(photo.location(album.folder)),
            *objects,
            *filter(None, [photo.part, photo.partial, photo.empty_places]),
        ]

    return digest_of([digest_of(stated(photo)) for photo in album.photos])


def content_digest(album: Album, rows: range) -> str:
    """A digest of the bytes of some photos' files."""
    return digest_of([file_digest(album.photos[row].location(album.folder)) for row in rows])


def report_statuses(photos: Iterable[Photo]) -> None:
    failed = [photo for photo in photos if photo.status != OK]
    for status, what in ((UNREADABLE, "could not be read"), (NO_DESCRIPTORS, "gave no descriptors")):
        if paths := [photo.path for photo in failed if photo.status == status]:
            log.warning(f"{counted(len(paths), 'photo')} {what}: {listed(paths, 3)}.")


def report_annotations(photos: Iterable[tuple[Photo, Patches]], kind: DescriptorKind) -> None:
    """Log each class's share of patches on objects, which reveals a wrong mask colour or orientation."""
    shares, small = defaultdict(list), []
    for photo, patches in photos:
        if photo.boxes and len(patches):
            for name in {each.label for each in photo.objects}:
                shares[name].append(marked(replace(photo, label=name), patches).on_object.mean())
            is_small = min(usual_sizes([photo]).values(), default=0) < patches.scale.min()
            if is_small or not patches.on_object.any():
                small.append(photo.path)
    for label, values in sorted(shares.items()):
        log.info(
            f"{label}: {counted(len(values), 'annotated photo')}, "
            f"with {np.mean(values):.{0 if np.mean(values) >= 0.01 else 2}%} of the patches on objects."
        )
    if small:
        finer = "Raise --max-side, or lower --step."
        if "max_side" not in kind.recipe and "deep_model" not in kind.recipe:
            finer = "Compute the imported descriptors on a finer grid."
        elif kind.is_tokens:
            finer = "If they matter, give their width as --object-size" + (
                "." if "patch_width" in kind.recipe else ", without --deep-patches or --max-side."
            )
        log.warning(
            "Objects are smaller than a patch, or lie between the points, in "
            f"{counted(len(small), 'photo')}: {listed(small, 3)}. {finer}"
        )


def _length(file: Path) -> int:
    with contextlib.suppress(OSError):
        return file.stat().st_size
    return 0
