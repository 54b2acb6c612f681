"""The photo table, which every file about photos carries."""

import itertools
import sys
from collections.abc import Iterator, Sequence

import numpy as np

from nbnn_cli.core.photos import Photo
from nbnn_cli.storage.container import Reader, Writer

_TEXT_COLUMNS = ("path", "label", "group", "file", "status", "digest")
_ROWS_AT_ONCE = 1024


def append_photos(writer: Writer, photos: Sequence[Photo]) -> None:
    for column in _TEXT_COLUMNS:
        writer.append_strings(f"photos/{column}", (getattr(photo, column) for photo in photos))
    sizes = np.array([(photo.width, photo.height) for photo in photos], np.int32)
    writer.append("photos/size", sizes.reshape(-1, 2))
    corners = np.array([box for photo in photos for box in photo.boxes], np.float32).reshape(-1, 4)
    writer.append_table("photos/boxes", [len(photo.boxes) for photo in photos], {"corners": corners})


def read_photos(reader: Reader) -> list[Photo]:
    return list(each_photo(reader))


def each_photo(reader: Reader) -> Iterator[Photo]:
    """The photos, in bounded memory."""
    for start in range(0, reader.shape("photos/path")[0], _ROWS_AT_ONCE):
        yield from _photos_in(reader, slice(start, start + _ROWS_AT_ONCE))


def _photos_in(reader: Reader, some: slice) -> list[Photo]:
    texts = [reader.strings(f"photos/{column}", some) for column in _TEXT_COLUMNS]
    offsets = reader.array("photos/boxes/offsets", slice(some.start, some.stop + 1))
    corners = [tuple(box) for box in reader.array("photos/boxes/corners", slice(*offsets[[0, -1]])).tolist()]
    spans = itertools.pairwise((offsets - offsets[0]).tolist())
    rows = zip(*texts, reader.array("photos/size", some).tolist(), spans, strict=True)
    return [
        Photo(
            path,
            sys.intern(label),
            group,
            file,
            sys.intern(status),
            width,
            height,
            digest,
            tuple(corners[start:stop]),
        )
        for path, label, group, file, status, digest, (width, height), (start, stop) in rows
    ]
