"""The photo table, which every file about photos carries."""

import itertools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import SKETCH_SIDE, AnnotatedObject, Photo
from nbnn_cli.storage.container import Reader, Writer

_TEXT_COLUMNS = ("path", "label", "group", "file", "status", "digest")
_ROWS_AT_ONCE = 1024
_NO_RUNS = np.zeros(0, np.uint32)


def append_photos(writer: Writer, photos: Sequence[Photo]) -> None:
    for column in (*_TEXT_COLUMNS, "copy_of", "part"):
        writer.append_strings(f"photos/{column}", (getattr(photo, column) for photo in photos))
    for flag in ("grey", "retoned", "partial"):
        writer.append(f"photos/{flag}", np.array([getattr(photo, flag) for photo in photos], bool))
    sizes = np.array([(photo.width, photo.height) for photo in photos], np.int32)
    writer.append("photos/size", sizes.reshape(-1, 2))
    _append_objects(writer, "photos/boxes", [photo.objects for photo in photos])
    _append_objects(writer, "photos/crowds", [photo.crowds for photo in photos])
    places = [photo.empty_places for photo in photos]
    xy = np.array(list(itertools.chain.from_iterable(places)), np.float32).reshape(-1, 2)
    writer.append_table("photos/empty_places", list(map(len, places)), {"xy": xy})


def append_sketches(writer: Writer, photos: Sequence[Photo]) -> None:
    sketches = [photo.sketch for photo in photos]
    grey = np.frombuffer(b"".join(sketches), np.uint8)
    writer.append_table("photos/sketches", list(map(len, sketches)), {"grey": grey})
    writer.append("photos/sketches/taken", np.array([photo.taken for photo in photos], float))


def with_sketches(reader: Reader, photos: Sequence[Photo]) -> list[Photo]:
    """The file's photos with their sketches, which few commands need, if it has any."""
    if not reader.has("photos/sketches"):
        return list(photos)
    grey, offsets = (reader.array(f"photos/sketches/{name}") for name in ("grey", "offsets"))
    if len(offsets) != len(photos) + 1 or not np.isin(np.diff(offsets), (0, SKETCH_SIDE**2)).all():
        raise reader.damaged()
    sketches = np.split(grey, offsets[1:-1]) if photos else []
    times = (
        reader.array("photos/sketches/taken").tolist()
        if reader.has("photos/sketches/taken")
        else [0.0] * len(photos)
    )
    return [
        replace(photo, sketch=own.tobytes(), taken=taken)
        for photo, own, taken in zip(photos, sketches, times, strict=True)
    ]


def read_photos(reader: Reader) -> list[Photo]:
    return list(each_photo(reader))


def each_photo(reader: Reader) -> Iterator[Photo]:
    """The photos, in bounded memory."""
    for start in range(0, reader.shape("photos/path")[0], _ROWS_AT_ONCE):
        yield from _photos_in(reader, slice(start, start + _ROWS_AT_ONCE))


def _append_objects(writer: Writer, group: str, by_photo: Sequence[Sequence[AnnotatedObject]]) -> None:
    objects = list(itertools.chain.from_iterable(by_photo))
    columns = {
        "corners": np.array([each.box for each in objects], np.float32).reshape(-1, 4),
        "difficult": np.array([each.difficult for each in objects], bool),
        "class_number": np.array([each.class_number for each in objects], np.int64),
        "point": np.array([each.point for each in objects], bool),
    }
    writer.append_table(group, list(map(len, by_photo)), columns)
    writer.append_strings(f"{group}/label", (each.label for each in objects))
    runs = [each.mask.runs if each.mask else _NO_RUNS for each in objects]
    writer.append_table(f"{group}/masks", list(map(len, runs)), {"runs": np.concatenate([_NO_RUNS, *runs])})


def _photos_in(reader: Reader, some: slice) -> list[Photo]:
    texts = [reader.strings(f"photos/{column}", some) for column in _TEXT_COLUMNS]
    has_copies = reader.has("photos/copy_of")
    texts.append(reader.strings("photos/copy_of", some) if has_copies else [""] * len(texts[0]))
    rows = zip(*texts, reader.array("photos/size", some).tolist(), strict=True)
    photos = [
        Photo(
            path, sys.intern(label), group, file, sys.intern(status), width, height, digest, copy_of=copy_of
        )
        for path, label, group, file, status, digest, copy_of, (width, height) in rows
    ]
    if reader.has("photos/grey"):
        flags = (reader.array(f"photos/{flag}", some).tolist() for flag in ("grey", "retoned"))
        photos = [
            replace(photo, grey=grey, retoned=retoned) if grey or retoned else photo
            for photo, grey, retoned in zip(photos, *flags, strict=True)
        ]
    if reader.has("photos/part"):
        parts = zip(photos, reader.strings("photos/part", some), strict=True)
        photos = [replace(photo, part=part) if part else photo for photo, part in parts]
    if reader.has("photos/partial"):
        marked, spans = _table_rows(reader, "photos/empty_places", some)
        places = list(map(tuple, reader.array("photos/empty_places/xy", marked).tolist()))
        photos = [
            replace(photo, partial=partial, empty_places=tuple(places[span.start : span.stop]))
            if partial or span
            else photo
            for photo, partial, span in zip(
                photos, reader.array("photos/partial", some).tolist(), spans, strict=True
            )
        ]
    if reader.has("photos/crowds"):
        objects = _read_objects(reader, "photos/boxes", some, photos)
        crowds = _read_objects(reader, "photos/crowds", some, photos)
    else:
        objects, crowds = _read_version_1_objects(reader, some, photos), [()] * len(photos)
    return [
        replace(photo, objects=own, crowds=crowded) if own or crowded else photo
        for photo, own, crowded in zip(photos, objects, crowds, strict=True)
    ]


def _read_objects(
    reader: Reader, group: str, some: slice, photos: Sequence[Photo]
) -> list[tuple[AnnotatedObject, ...]]:
    rows, spans = _table_rows(reader, group, some)
    labels = reader.strings(f"{group}/label", rows)
    corners, difficult = (reader.array(f"{group}/{name}", rows).tolist() for name in ("corners", "difficult"))
    numbers = f"{group}/class_number"
    class_numbers = reader.array(numbers, rows).tolist() if reader.has(numbers) else [-1] * len(labels)
    has_points = reader.has(f"{group}/point")
    points = reader.array(f"{group}/point", rows).tolist() if has_points else [False] * len(labels)
    run_rows, run_spans = _table_rows(reader, f"{group}/masks", rows)
    runs = reader.array(f"{group}/masks/runs", run_rows)

    def annotated(row: int, photo: Photo) -> AnnotatedObject:
        own = runs[run_spans[row].start : run_spans[row].stop]
        if len(own) and own.sum() != photo.width * photo.height:
            raise reader.damaged()
        mask = Mask.from_runs(own, photo.width, photo.height) if len(own) else None
        return AnnotatedObject(
            sys.intern(labels[row]),
            tuple(corners[row]),
            mask,
            difficult[row],
            class_numbers[row],
            points[row],
        )

    return [tuple(annotated(row, photo) for row in span) for photo, span in zip(photos, spans, strict=True)]


def _read_version_1_objects(
    reader: Reader, some: slice, photos: Sequence[Photo]
) -> list[tuple[AnnotatedObject, ...]]:
    """That version has only boxes, which are of their photo's class."""
    rows, spans = _table_rows(reader, "photos/boxes", some)
    corners = reader.array("photos/boxes/corners", rows).tolist()
    return [
        tuple(AnnotatedObject(photo.label, tuple(corners[row])) for row in span)
        for photo, span in zip(photos, spans, strict=True)
    ]


def _table_rows(reader: Reader, group: str, owners: slice) -> tuple[slice, list[range]]:
    """The rows of a table that belong to some owners, and each owner's positions within those rows."""
    offsets = reader.array(f"{group}/offsets", slice(owners.start, owners.stop + 1)).tolist()
    spans = [range(start - offsets[0], stop - offsets[0]) for start, stop in itertools.pairwise(offsets)]
    return slice(offsets[0], offsets[-1]), spans
