"""Joining features files that hold the same kinds of descriptors, of different photos."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.inputs.albums import join_albums
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.storage.container import KEYS, Header, Reader, writing
from nbnn_cli.storage.earlier import consecutive, stored_keys
from nbnn_cli.storage.features import FeaturesFile, append_features, put_kinds
from nbnn_cli.storage.photos import with_sketches


def join_photos(readers: Sequence[Reader], target: Path) -> None:
    """Write the file that one `extract` of all the photos would. A photo in several files counts once."""
    sources = [FeaturesFile(reader) for reader in readers]
    origins: dict[Path, tuple[FeaturesFile, int]] = {}
    by_folder: dict[Path, list[Photo]] = defaultdict(list)
    for source in sources:
        _require_same_recipe(sources[0], source)
        for row, photo in enumerate(with_sketches(source.reader, source.photos)):
            place = photo.location(Path(source.reader.header.folder))
            if place in origins:
                _require_same_photo(*origins[place], source, photo)
                continue
            origins[place] = source, row
            # The name stays relative to the folder that `extract` was given.
            name = (
                photo.path
                if (photo.file or photo.path).endswith(f"/{photo.path}")
                else photo.file or photo.path
            )
            by_folder[place.parents[name.count("/")]].append(replace(photo, path=name, file=""))
    album = join_albums([Album(folder, photos) for folder, photos in by_folder.items()])
    places = dict(enumerate(origins[photo.location(album.folder)] for photo in album.photos))

    headers = [reader.header for reader in readers]
    settings = functools.reduce(_shared, (header.settings for header in headers))
    inputs = functools.reduce(_shared, (header.inputs for header in headers))
    inputs["features"] = digest_of([reader.digest for reader in readers])
    keys = {source: stored_keys(source.reader) for source in sources}
    with writing(target, Header("features", settings, inputs, str(album.folder))) as writer:
        put_kinds(writer, sources[0].kinds)
        for source, rows, numbers in consecutive(places):
            photos = (album.photos[number] for number in numbers)
            append_features(writer, sources[0].kinds, list(zip(photos, source.described(rows), strict=True)))
            writer.append_strings(KEYS, keys[source][rows])


def _shared(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in ours.items() if key in theirs and theirs[key] == value}


def _require_same_recipe(first: FeaturesFile, other: FeaturesFile) -> None:
    theirs = {kind.name: kind for kind in other.kinds}
    for kind in first.kinds:
        difference = kind.difference(theirs[kind.name])
        if not difference and kind.decoder != theirs[kind.name].decoder:
            difference = "one way to show 16-bit and transparent photos", "another"
        if difference:
            raise NbnnError(
                f"{first.reader.path} has {difference[0]}, and {other.reader.path} has {difference[1]}. Make "
                f"the second again with `nbnn extract --like {first.reader.path}`."
            )


def _require_same_photo(first: FeaturesFile, row: int, other: FeaturesFile, photo: Photo) -> None:
    for field, what in (
        ("digest", "pixels"),
        ("label", "label"),
        ("group", "group"),
        ("objects", "annotation"),
    ):
        if getattr(first.photos[row], field) != getattr(photo, field):
            raise NbnnError(
                f"{first.reader.path} and {other.reader.path} differ in the {what} of {photo.path}. Run "
                "`nbnn extract` again for the one that is out of date."
            )
