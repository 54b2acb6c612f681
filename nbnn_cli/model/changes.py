"""What an update does to a model's table of photos: removing, renaming, relabelling and adding."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, class_names, clean_name
from nbnn_cli.learning.priors import class_priors
from nbnn_cli.model.index import Index
from nbnn_cli.model.object_classes import main_class, relabelled
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log


class TrainingPhoto(NamedTuple):
    photo: Photo
    described: Described
    """May be empty for a photo whose pixels the model holds."""
    thumbnail: bytes = b""


class Entry(NamedTuple):
    """A row of the new table. Its patches are the model's own from `held_row`, or else those of `given`."""

    photo: Photo
    held_row: int | None
    given: TrainingPhoto | None = None


@dataclass(frozen=True)
class Changes:
    """What an update removes, renames and relabels. Names are those from before the update."""

    remove: Sequence[str] = ()
    remove_classes: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)
    relabel: Mapping[str, str] = field(default_factory=dict)
    """The right class of some photos, by their paths."""

    def class_names(self, index: Index) -> dict[str, str]:
        """The new name of each class that is kept, by its old one."""
        removed = {_held_class(index, name, "remove") for name in self.remove_classes}
        names = {name: name for name in index.axes.classes if name not in removed}
        for old, new in self.rename.items():
            old, new = _held_class(index, old, "rename"), clean_name(new.strip())
            if not new or old in removed:
                raise NbnnError(f"The class {old!r} cannot be renamed to nothing, nor renamed and removed.")
            if index.axes.objects and BACKGROUND in (old, new):
                raise NbnnError(f"In {index.name}, {BACKGROUND!r} names all that is no object. Leave it so.")
            names[old] = new
        for old, new in names.items():
            if old != new and list(names.values()).count(new) > 1:
                raise NbnnError(
                    f"Cannot rename {old!r} to {new!r}: {index.name} would have two classes of that name. "
                    "Choose another, or to merge the two, give the photos again under one label."
                )
        return names

    def kept_photos(self, index: Index) -> dict[int, Photo]:
        """The photos that stay, under their classes' new names, by their row."""
        names, paths = self.class_names(index), {photo.path for photo in index.photos}
        by_file = {photo.file: photo.path for photo in index.photos if os.path.isabs(photo.file)}  # noqa: PTH117
        removed = {by_file.get(path) or _held_path(index, paths, path, "remove") for path in self.remove}
        corrected = {
            _held_path(index, paths, path, "relabel"): _held_class(index, name, "relabel a photo as")
            for path, name in self.relabel.items()
        }
        kept = {}
        for row, photo in enumerate(index.photos):
            if right := corrected.get(photo.path):
                photo = _relabelled(photo, right, {photo.label: right})
            # A photo of a removed class stays if it holds objects of another.
            label = names.get(photo.label) or main_class(relabelled(photo, lambda name: names.get(name, "")))
            if label and photo.path not in removed:
                kept[row] = _relabelled(photo, label, names)
        return kept


def merged(kept: Mapping[int, Photo], added: Sequence[TrainingPhoto]) -> list[Entry]:
    """The new photo table, sorted by path. Adding a photo that the model already holds only relabels it."""
    entries: dict[str, Entry] = {}
    holders = defaultdict(list)
    for row, photo in kept.items():
        named = _named(_without_folders(photo), entries)
        entries[named.path] = Entry(named, row)
        holders[photo.digest].append(named.path)
    added = [each._replace(photo=_without_folders(each.photo)) for each in added]
    given_again = {(each.photo.path, each.photo.digest) for each in added}
    for each in added:
        photo = each.photo
        if not (held := holders.get(photo.digest)) or not photo.label or photo.status != OK:
            named = _named(photo, entries)
            entries[named.path] = Entry(named, None, each)
            continue
        # If the model holds several copies, one that is given again under its own name keeps that label.
        for path in held:
            if path == photo.path or (path, photo.digest) not in given_again:
                entries[path] = _given_again(entries[path], each)
    if kept:  # Training lists its duplicates with its findings.
        _warn_of_two_labels(kept.values(), [each.photo for each in added])
    return [entries[path] for path in sorted(entries)]


def _warn_of_two_labels(kept: Iterable[Photo], given: Sequence[Photo]) -> None:
    """Warn of identical photos with different labels. Under the same file name, that is a relabelling."""
    copies = defaultdict(list)
    for photo in given:
        if photo.label and photo.digest:
            copies[photo.digest].append(photo)
    names = {(photo.digest, posixpath.basename(photo.path)) for photo in given}
    for photo in kept:
        if photo.digest in copies and (photo.digest, posixpath.basename(photo.path)) not in names:
            copies[photo.digest].append(photo)
    for photos in copies.values():
        if len(class_names(photos)) > 1:
            log.warning(
                f"{listed(f'{photo.path} ({photo.label})' for photo in photos)} have the same pixels and "
                "different labels. To be sure of one, update again with that photo alone under its label.",
                extra={"topic": "two labels"},
            )


def private_names(photos: Sequence[Photo]) -> list[Photo]:
    """The photos in order, under unique names that reveal no local folders, as `merged` names them."""
    named: dict[str, Photo] = {}
    for photo in photos:
        photo = _named(_without_folders(photo), named)
        named[photo.path] = photo
    return list(named.values())


def with_all_patches(entries: Sequence[Entry], added: Sequence[TrainingPhoto], name: str) -> list[Entry]:
    """For a model of one class that gains a second: its photos take their patches from `added`.

    A model of one class keeps only its photos' least typical patches, and a classifier would learn to tell
    the classes apart by that selection.
    """
    given = {each.photo.digest: each for each in added if each.described}
    if missing := [each.photo.path for each in entries if not each.given and each.photo.digest not in given]:
        raise NbnnError(
            f"{name} has one class, and kept only some of its photos' patches. To gain a second class, it "
            f"needs those photos again, and lacks {counted(len(missing), 'photo')}: {listed(missing, 3)}. "
            "Give them too, in their class's folder, or train a new model. If the new photos show defects, "
            "give them with --bad instead."
        )
    return [Entry(each.photo, None, each.given or given[each.photo.digest]) for each in entries]


def kept_priors(priors: str, classes: Sequence[str], names: Mapping[str, str], after: Collection[str]) -> str:
    """The --priors text after an update, with its classes renamed and the removed ones dropped."""
    if "=" not in priors:
        return priors
    shares = zip(classes, class_priors(priors, classes, np.ones(len(classes))), strict=True)
    return ",".join(f"{names[name]}={share:.17g}" for name, share in shares if names.get(name) in after)


def _given_again(entry: Entry, given: TrainingPhoto) -> Entry:
    held, photo = entry.photo, given.photo
    held = _relabelled(held, photo.label, {held.label: photo.label})
    held = replace(held, group=photo.group or held.group, file=photo.file or held.file)
    marked = replace(
        held,
        objects=photo.objects,
        crowds=photo.crowds,
        partial=photo.partial,
        empty_places=photo.empty_places,
    )
    return Entry(marked, None, given) if photo.objects and marked != held else entry._replace(photo=held)


def _relabelled(photo: Photo, label: str, names: Mapping[str, str]) -> Photo:
    objects, crowds = (
        tuple(replace(each, label=names.get(each.label, each.label)) for each in marked)
        for marked in (photo.objects, photo.crowds)
    )
    return replace(photo, label=label, objects=objects, crowds=crowds)


def _without_folders(photo: Photo) -> Photo:
    """The photo with a name and a group that reveal no local folders.

    A path that is absolute or contains ".." is cut to the file's name, under its class's folder if any.
    """
    if _leads_out(photo.path):
        *_, folder, name = ["", *photo.path.replace(os.sep, "/").split("/")]
        photo = replace(photo, path=f"{folder}/{name}" if folder == photo.label else name)
    return replace(photo, group=digest_of(photo.group)) if _leads_out(photo.group) else photo


def _leads_out(path: str) -> bool:
    return os.path.isabs(path) or ".." in path.replace(os.sep, "/").split("/")  # noqa: PTH117


def _named(photo: Photo, taken: Collection[str]) -> Photo:
    """The photo under its own name, or else the first of a~2.jpg, a~3.jpg and so on that is free."""
    path, (stem, extension) = photo.path, posixpath.splitext(photo.path)
    copy = 1
    while path in taken:
        copy += 1
        path = f"{stem}~{copy}{extension}"
    return photo if copy == 1 else replace(photo, path=path, file=photo.file or photo.path)


def _held_class(index: Index, name: str, action: str) -> str:
    if (cleaned := clean_name(name)) not in index.axes.classes:
        raise NbnnError(
            f"{index.name} has no class {name!r} to {action}. {suggestion(name, index.axes.classes)}"
        )
    return cleaned


def _held_path(index: Index, paths: Collection[str], path: str, action: str) -> str:
    for spelling in (path, clean_name(posixpath.normpath(path.replace("\\", "/")))):
        if spelling in paths:
            return spelling
    raise NbnnError(
        f"{index.name} holds no photo {path!r} to {action}. Give the name that it is stored under, as "
        f"`nbnn info --json` lists them. {suggestion(path, sorted(paths))}"
    )
