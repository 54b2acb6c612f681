"""`nbnn import`: other tools' descriptor files become a features file."""

import functools
import hashlib
import os
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches, stored_vectors, unit_rows
from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.import_settings import IMPORT_FORMATS, ImportSettings
from nbnn_cli.core.photos import NO_DESCRIPTORS, OK, Photo
from nbnn_cli.core.settings import ExtractSettings, require
from nbnn_cli.inputs.descriptor_files.catalogue import Entry, Item, Source, catalogue, split_name
from nbnn_cli.inputs.descriptor_files.formats import format_of
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.folders import is_photo, typed_path, walk
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.runtime.digests import DIGEST_LENGTH, digest_of, file_digest
from nbnn_cli.runtime.outputs import check_outputs
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.storage.container import Header, settings_of, stored_kind, writing
from nbnn_cli.storage.features import append_features, put_kinds
from nbnn_cli.storage.hloc import hloc_images, read_hloc

_MOST_ROUNDED = 1024
"""Dimensions. Longer descriptors have entries too small for bytes."""


class _NotBytes(Exception):
    """A kind that began with byte values has others further on, or one of floats is unfit for bytes."""


def import_features(
    folders: Sequence[Path],
    output: Path,
    settings: ImportSettings = ImportSettings(),
    photos: Path | None = None,
    jobs: int | None = None,
) -> Path:
    """Import the descriptor files in `folders`. Their photos lie beside them, under `photos`, or nowhere."""
    require(bool(folders), "Name at least one folder of descriptor files.")
    home, items = catalogue([_scan(folder, settings) for folder in folders], photos)
    files = list(dict.fromkeys(entry.file for item in items for entry in item.entries.values()))
    check_outputs([(output, stored_kind("features"))], [*files, *(item.picture for item in items)])
    inputs = {"descriptors": digest_of([file_digest(file) for file in files])}
    header = Header("features", settings_of(settings), inputs, str(home))
    kinds = _guess_kinds(items)
    if not kinds:
        raise NbnnError(f"No file in {listed(folders)} has any descriptor. Compute them again.")
    # Starting over in the rare case is cheaper than always parsing every file twice.
    while True:
        try:
            _write(output, header, kinds, items, jobs)
        except _NotBytes as error:
            kinds = [_widened(kind) if kind.name in error.args else kind for kind in kinds]
        else:
            return output


def _scan(source: Path, settings: ImportSettings) -> Source:
    is_file = os.path.isfile(source)  # noqa: PTH113 (Path.is_file raises without permission)
    folder = source.parent if is_file else source
    entries, ignored = [], []
    for name in [source.name] if is_file else walk(source):
        if not is_photo(name):
            found = list(_entries(folder, name, settings))
            entries += found
            ignored += [] if found else [name]
    if not entries:
        raise NbnnError(
            f"{source} holds no descriptor file ({settings.format or listed(IMPORT_FORMATS, 9)}). "
            "Check the folder. For photos, use `nbnn extract`."
        )
    if ignored:
        log.info(f"Ignored {counted(len(ignored), 'other file')} in {source}: {listed(ignored, 3)}.")
    return Source(folder, entries)


def _entries(folder: Path, name: str, settings: ImportSettings) -> Iterator[Entry]:
    file = folder / name
    layout = format_of(file)
    if layout is None or settings.format not in (None, layout.name):
        return
    photo, kind = split_name(name, settings.descriptor)
    if layout.read:
        yield Entry(file, photo, kind, functools.partial(layout.read, file))
        return
    for image in hloc_images(file):
        photo = typed_path(image)
        if posixpath.isabs(photo) or photo.startswith("../"):
            raise NbnnError(f"{file} names the image {image}, outside its folder. Use relative names.")
        # Names with folders carry their classes. Bare ones take the class of the file's own folder.
        photo = photo if "/" in photo else posixpath.join(posixpath.dirname(name), photo)
        yield Entry(file, photo, kind, functools.partial(read_hloc, file, image))


def _guess_kinds(items: Sequence[Item]) -> list[DescriptorKind]:
    """Each kind as its first descriptors show it, sorted by name."""
    kinds: dict[str, DescriptorKind] = {}
    for item in items:
        for name, entry in item.entries.items():
            if name not in kinds and len(vectors := entry.read().vectors):
                kind = DescriptorKind(name, vectors.shape[1], "uint8", recipe={"sampling": "imported"})
                kinds[name] = kind if _are_bytes(vectors) else _widened(kind)
    return [kinds[name] for name in sorted(kinds)]


def _widened(kind: DescriptorKind) -> DescriptorKind:
    """The next kind to try: after bytes, floats that are searched as bytes, and then plain floats."""
    rounded = {"searched_as": "int8"} if kind.dtype == "uint8" and kind.dimensions <= _MOST_ROUNDED else {}
    return replace(kind, dtype="float16", recipe={"sampling": "imported", **rounded})


def _are_bytes(vectors: NDArray[Any]) -> bool:
    return bool(vectors.min() >= 0 and vectors.max() <= 255 and (vectors == np.rint(vectors)).all())


def _are_spread_out(unit_vectors: NDArray[Any]) -> bool:
    """Whether no two neighbouring entries hold half the length, as the kernel's fast path needs."""
    pairs = np.add.reduceat(unit_vectors**2, np.arange(0, unit_vectors.shape[1], 2), axis=1)
    return bool(pairs.max() < 0.5**2)


def _write(
    output: Path, header: Header, kinds: Sequence[DescriptorKind], items: Sequence[Item], jobs: int | None
) -> None:
    remarks: dict[str, list[str]] = {}
    with writing(output, header) as writer, progress("Importing", len(items)) as bar:
        put_kinds(writer, kinds)
        for photo, described in threaded_map(functools.partial(_convert, kinds), items, jobs):
            append_features(writer, kinds, [(photo, described)])
            for remark in _remarks(photo, described, kinds):
                remarks.setdefault(remark, []).append(photo.path)
            bar.update()
    for remark, paths in remarks.items():
        log.warning(f"{counted(len(paths), 'photo')} ({listed(paths, 3)}): {remark}")
    names = listed(f"{kind.name} ({kind.dimensions} values)" for kind in kinds)
    log.info(f"Imported {counted(len(items), 'photo')} with {names}.")


def _remarks(photo: Photo, described: Described, kinds: Sequence[DescriptorKind]) -> Iterator[str]:
    if photo.status == NO_DESCRIPTORS:
        yield "no descriptors."
        return
    yield from (f"no {kind.name} descriptors." for kind in kinds if kind.name not in described)
    if not photo.width:
        yield "no size (see --photos) or no positions, so --regions and --position are not available."
    elif any((patches.xy > (photo.width + 1, photo.height + 1)).any() for patches in described.values()):
        yield "some points lie outside the photo. Give --photos the copies that the other tool was given."


def _convert(kinds: Sequence[DescriptorKind], item: Item) -> tuple[Photo, Described]:
    read = {name: entry.read() for name, entry in item.entries.items()}
    described = {
        kind.name: _patches(kind, read[kind.name], item.entries[kind.name])
        for kind in kinds
        if kind.name in read and len(read[kind.name].vectors)
    }
    size, digest = next((each.size for each in read.values() if each.size), (0, 0)), _digest(described)
    if item.picture:
        try:
            picture = read_picture(item.picture, ExtractSettings.max_side)
            size, digest = (picture.width, picture.height), picture.digest
        except UnreadablePhoto as error:
            log.warning(f"{error} Its descriptors are imported without it.")
    if any(read[name].xy is None for name in described):  # With a size, regions would run on made-up points.
        size = (0, 0)
    status = OK if described else NO_DESCRIPTORS
    return replace(item.photo, status=status, width=size[0], height=size[1], digest=digest), described


def _patches(kind: DescriptorKind, imported: Imported, entry: Entry) -> Patches:
    count, dimensions = imported.vectors.shape
    if dimensions != kind.dimensions:
        raise NbnnError(
            f"{entry.file} has descriptors of {dimensions} values for {entry.photo}, and earlier files have "
            f"{kind.dimensions}. If it holds another kind, end its name in ___KIND before the extension."
        )
    if kind.dtype == "uint8" and not _are_bytes(imported.vectors):
        raise _NotBytes(kind.name)
    vectors = unit_rows(imported.vectors)
    if kind.searched_as == "int8" and not _are_spread_out(vectors):
        raise _NotBytes(kind.name)
    return Patches.at(
        stored_vectors(vectors, kind.dtype),
        np.zeros((count, 2)) if imported.xy is None else imported.xy,
        np.zeros(count) if imported.scale is None else imported.scale,
    )


def _digest(described: Described) -> str:
    """Stands in for that of the pixels, so that copies of a photo still form a group."""
    digest = hashlib.sha256()
    for patches in described.values():
        digest.update(patches.vectors.tobytes())
    return digest.hexdigest()[:DIGEST_LENGTH] if described else ""
