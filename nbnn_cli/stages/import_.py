"""`nbnn import`: other tools' descriptor files become a features file."""

import functools
import hashlib
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches, stored_vectors
from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.import_settings import IMPORT_FORMATS, ImportSettings
from nbnn_cli.core.photos import NO_DESCRIPTORS, OK, Album, Photo
from nbnn_cli.core.settings import ExtractSettings, PhotoSettings, require
from nbnn_cli.inputs.annotations.collection import annotate
from nbnn_cli.inputs.descriptions import report_annotations
from nbnn_cli.inputs.descriptor_files.catalogue import (
    Entry,
    Item,
    Source,
    catalogue,
    refuse_matrix,
    split_name,
)
from nbnn_cli.inputs.descriptor_files.formats import UNREAD_FORMATS, format_of
from nbnn_cli.inputs.descriptor_files.imported import Imported
from nbnn_cli.inputs.descriptor_files.token_sequences import with_token_grids
from nbnn_cli.inputs.descriptor_files.traits import Traits, placed
from nbnn_cli.inputs.folders import is_photo, suffix_of, typed_path, walk
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.object_classes import marked
from nbnn_cli.runtime.digests import DIGEST_LENGTH, digest_of, file_digest
from nbnn_cli.runtime.outputs import check_outputs
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.sketches import sketch_of
from nbnn_cli.storage.container import Header, settings_of, stored_kind, writing
from nbnn_cli.storage.features import append_features, put_kinds
from nbnn_cli.storage.hloc import hloc_images, read_hloc

_OTHER_COPIES = "Give --photos the copies that the other tool was given."
_SWAPPED = (
    "x and y seem swapped: --format lowe has y first, and --format colmap x. Or the tool ignored the "
    "photo's EXIF orientation."
)


class _TraitsChanged(Exception):
    """A photo's descriptors contradict the traits inferred from earlier files. Holds the corrected traits."""


class _Read(NamedTuple):
    photo: Photo
    by_kind: dict[str, Imported]
    """Only the kinds of which the photo has descriptors."""
    remarks: list[str]


def import_features(
    folders: Sequence[Path],
    output: Path,
    settings: ImportSettings = ImportSettings(),
    photo_settings: PhotoSettings = PhotoSettings(),
    *,
    photos: Path | None = None,
    annotations: Sequence[Path] = (),
    jobs: int | None = None,
) -> Path:
    """Import the descriptor files in `folders`. Their photos lie beside them, under `photos`, or nowhere."""
    require(bool(folders), "Name at least one folder of descriptor files.")
    sources = [_scan(folder, settings) for folder in folders]
    home, items = catalogue(sources, photos)
    refuse_matrix(items[0], sources, photos)
    if annotations and not any(item.picture for item in items):
        raise NbnnError(f"--annotations need the photos, and {listed(folders)} has none. Give --photos.")
    album = Album(home, [item.photo for item in items])
    album, annotation_files, inputs = annotate(album, annotations, photo_settings, jobs)
    items = [replace(item, photo=photo) for item, photo in zip(items, album.photos, strict=True)]
    files = list(dict.fromkeys(entry.file for item in items for entry in item.entries.values()))
    pictures = [item.picture for item in items]
    check_outputs([(output, stored_kind("features"))], [*files, *pictures, *annotation_files])
    inputs |= {"descriptors": digest_of([file_digest(file) for file in files])}
    header = Header("features", settings_of(settings) | settings_of(photo_settings), inputs, str(home))
    read = functools.partial(_read, strict=photo_settings.strict)

    traits: dict[str, Traits] = {}
    for item in items:
        if item.entries.keys() - traits.keys():
            traits = {name: Traits.of(each) for name, each in read(item).by_kind.items()} | traits
    if not traits:
        raise NbnnError(f"No file in {listed(folders)} has any descriptor. Compute them again.")
    # Starting over in the rare case is cheaper than always parsing every file twice.
    while True:
        try:
            _write(output, header, dict(sorted(traits.items())), read, items, jobs)
            break
        except _TraitsChanged as error:
            traits |= error.args[0]
    formats = sorted({entry.format for source in sources for entry in source.entries})
    kinds = "; ".join(f"{name!r} as {traits[name]}" for name in sorted(traits))
    log.info(f"Imported {counted(len(items), 'photo')} from {listed(formats)} files, and took {kinds}.")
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
    unread = sorted(
        {UNREAD_FORMATS.get(suffix_of(name), "") for name in ignored if not settings.format} - {""}
    )
    advice = f" nbnn reads no {listed(unread)}: save each photo's array with `numpy.save`." if unread else ""
    if not entries:
        raise NbnnError(
            f"{source} holds no descriptor file ({settings.format or listed(IMPORT_FORMATS, 9)})."
            + f" It has {listed(ignored, 3)}." * bool(ignored)
            + (
                advice
                or " Give each photo a file, as `numpy.save` writes it. For photos, use `nbnn extract`."
            )
        )
    if ignored:
        log.info(f"Ignored {counted(len(ignored), 'other file')} in {source}: {listed(ignored, 3)}.{advice}")
    return Source(folder, with_token_grids(entries), ignored)


def _entries(folder: Path, name: str, settings: ImportSettings) -> Iterator[Entry]:
    file = folder / name
    layout = format_of(file, settings.format)
    if layout is None or settings.format not in (None, layout.name):
        return
    photo, kind = split_name(name, settings.descriptor)
    for ending, reader in layout.readers.items():
        yield Entry(file, layout.name, photo, kind + ending, functools.partial(reader, file))
    for image, ending in hloc_images(file) if layout.name == "hloc" else ():
        photo = typed_path(image)
        if posixpath.isabs(photo) or photo.startswith("../"):
            raise NbnnError(f"{file} names the image {image}, outside its folder. Use relative names.")
        # Names with folders carry their classes. Bare ones take the class of the file's own folder.
        photo = photo if "/" in photo else posixpath.join(posixpath.dirname(name), photo)
        yield Entry(
            file, layout.name, photo, kind + ending, functools.partial(read_hloc, file, image, ending)
        )


def _read(item: Item, strict: bool) -> _Read:
    """Read a photo's size and digest, if its file is there, and its descriptors with their positions."""
    found = {name: entry.read() for name, entry in item.entries.items()}
    photo, size, remarks = item.photo, next((each.size for each in found.values() if each.size), None), []
    if item.picture:
        try:
            picture = read_picture(item.picture, ExtractSettings.max_side)
            photo = replace(photo, digest=picture.digest, sketch=sketch_of(picture.pixels))
            size = picture.width, picture.height
        except UnreadablePhoto as error:
            if strict:
                raise
            remarks.append(f"{error} Its descriptors are imported without it.")
    if size is None and (grid := next((each.grid for each in found.values() if each.grid), None)):
        size = grid[::-1]
        remarks.append("no size (see --photos), so positions and boxes are counted in patches.")
    by_kind = {name: placed(each, size) for name, each in found.items() if len(each.vectors)}
    width, height = size or (0, 0)
    return _Read(replace(photo, width=width, height=height), by_kind, remarks)


def _write(
    output: Path,
    header: Header,
    traits: dict[str, Traits],
    read: Callable[[Item], _Read],
    items: Sequence[Item],
    jobs: int | None,
) -> None:
    def convert(item: Item) -> tuple[_Read, Described]:
        found = read(item)
        described = {
            name: _patches(traits[name], found.by_kind[name], item.entries[name], found.photo)
            for name in traits
            if name in found.by_kind
        }
        return _checked(found, described, item, kinds), described

    kinds = [each.kind(name) for name, each in traits.items()]
    photos_by_remark, unused, annotated = defaultdict(list), set[str](), []
    with writing(output, header) as writer, progress("Importing", len(items)) as bar:
        put_kinds(writer, kinds)
        for found, described in threaded_map(convert, items, jobs):
            append_features(writer, kinds, [(found.photo, described)])
            unused.update(*(each.unused for each in found.by_kind.values()))
            if found.photo.boxes and described:
                patches = max(described.values(), key=len)
                annotated.append((found.photo, replace(patches, vectors=np.empty((len(patches), 0)))))
            for remark in found.remarks:
                photos_by_remark[remark].append(found.photo.path)
            bar.update()
    for remark, paths in photos_by_remark.items():
        log.warning(f"{counted(len(paths), 'photo')} ({listed(paths, 3)}): {remark}")
    report_annotations(annotated, kinds[0])
    if unused:
        log.info(f"The files also hold what nbnn does not use: {listed(sorted(unused), 12)}.")


def _patches(traits: Traits, imported: Imported, entry: Entry, photo: Photo) -> Patches:
    count, dimensions = imported.vectors.shape
    if dimensions != traits.dimensions:
        raise NbnnError(
            f"{entry.file} has descriptors of {dimensions} values for {entry.photo}, and earlier files have "
            f"{traits.dimensions}. If each is a column, save the arrays transposed. If it holds another "
            "kind, end its name in ___KIND before the extension."
        )
    kind, shared = traits.kind(entry.kind), traits.shared_with(Traits.of(imported))
    if shared.kind(entry.kind) != kind:
        raise _TraitsChanged({entry.kind: shared})
    size = np.array([photo.width, photo.height]) * kind.whole_image
    patches = Patches.at(
        stored_vectors(traits.unit_vectors(imported.vectors), kind.dtype),
        np.tile(size / 2, (count, 1)) if imported.xy is None else imported.xy,
        np.full(count, size.max()) if imported.scale is None else imported.scale,
    )
    return marked(photo, patches)


def _checked(found: _Read, described: Described, item: Item, kinds: Sequence[DescriptorKind]) -> _Read:
    """With the photo's status and digest, and with remarks on what it lacks."""
    photo = replace(found.photo, status=OK, digest=found.photo.digest or _digest(described))
    if not described:
        return found._replace(photo=replace(photo, status=NO_DESCRIPTORS), remarks=["no descriptors."])
    remarks = found.remarks + [f"no {kind.name} descriptors." for kind in kinds if kind.name not in described]
    local = [kind.name for kind in kinds if kind.name in described and not kind.whole_image]
    if unplaced := [name for name in local if found.by_kind[name].xy is None]:
        if photo.objects or photo.crowds:
            raise NbnnError(
                f"{item.entries[unplaced[0]].file} has no positions, which --annotations need. Save tokens "
                "with the shape (rows, columns, dimensions), or other descriptors in an .npz file with `xy`."
            )
        photo = replace(photo, width=0, height=0)  # With a size, regions would run on made-up points.
    if local and not photo.width:
        remarks.append(
            "no size (see --photos) or no positions, so --regions and --position are not available."
        )
    elif local:
        reach = np.max([described[name].xy.max(axis=0) for name in local], axis=0) - 1
        if (reach > (photo.width, photo.height)).any():
            swapped = (reach <= (photo.height, photo.width)).all()
            remarks.append(f"some points lie outside the photo. {_SWAPPED if swapped else _OTHER_COPIES}")
    return found._replace(photo=photo, remarks=remarks)


def _digest(described: Described) -> str:
    """A digest of the descriptors, used in place of the pixels', so that copies still form a group."""
    digest = hashlib.sha256()
    for patches in described.values():
        digest.update(patches.vectors.tobytes())
    return digest.hexdigest()[:DIGEST_LENGTH] if described else ""
