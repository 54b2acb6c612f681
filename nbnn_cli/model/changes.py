"""What an update does to a model's table of photos: removing, renaming, relabelling and adding."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.errors import NbnnError, suggestion
from nbnn_cli.core.photos import BACKGROUND, OK, Photo, clean_name
from nbnn_cli.learning.priors import class_priors
from nbnn_cli.model.index import Index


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
    """Names are those that the model has before the update."""

    remove: Sequence[str] = ()
    remove_classes: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)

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
        removed = {_held_path(index, paths, path) for path in self.remove}
        return {
            row: _relabelled(photo, names[photo.label], names)
            for row, photo in enumerate(index.photos)
            if photo.label in names and photo.path not in removed
        }


def merged(kept: Mapping[int, Photo], added: Sequence[TrainingPhoto]) -> list[Entry]:
    """The new table, sorted by path. A photo whose pixels are held gives them its label, and is not added."""
    entries = {photo.path: Entry(photo, row) for row, photo in kept.items()}
    holders = defaultdict(list)
    for photo in kept.values():
        holders[photo.digest].append(photo.path)
    given_again = {(each.photo.path, each.photo.digest) for each in added}
    for each in added:
        photo = each.photo
        if not (held := holders.get(photo.digest)) or not photo.label or photo.status != OK:
            path = _distinct(photo.path, entries)
            named = photo if path == photo.path else replace(photo, path=path, file=photo.file or photo.path)
            entries[path] = Entry(named, None, each)
            continue
        # Of several held copies, one that is given under its own name takes the label given there.
        for path in held:
            if path == photo.path or (path, photo.digest) not in given_again:
                entries[path] = _given_again(entries[path], each)
    return [entries[path] for path in sorted(entries)]


def kept_priors(priors: str, classes: Sequence[str], names: Mapping[str, str], after: Collection[str]) -> str:
    """Priors that name classes, with the names that they have after an update."""
    if "=" not in priors:
        return priors
    shares = zip(classes, class_priors(priors, classes, np.ones(len(classes))), strict=True)
    return ",".join(f"{names[name]}={share:.17g}" for name, share in shares if names.get(name) in after)


def _given_again(entry: Entry, given: TrainingPhoto) -> Entry:
    held, photo = entry.photo, given.photo
    held = replace(_relabelled(held, photo.label, {held.label: photo.label}), group=photo.group or held.group)
    if not photo.objects or (photo.objects, photo.crowds) == (held.objects, held.crowds):
        return entry._replace(photo=held)
    return Entry(replace(held, objects=photo.objects, crowds=photo.crowds), None, given)


def _relabelled(photo: Photo, label: str, names: Mapping[str, str]) -> Photo:
    objects, crowds = (
        tuple(replace(each, label=names.get(each.label, each.label)) for each in marked)
        for marked in (photo.objects, photo.crowds)
    )
    return replace(photo, label=label, objects=objects, crowds=crowds)


def _distinct(path: str, taken: Collection[str]) -> str:
    """The path, or else the first of a~2.jpg, a~3.jpg and so on that is free."""
    stem, extension = posixpath.splitext(path)
    copy = 1
    while path in taken:
        copy += 1
        path = f"{stem}~{copy}{extension}"
    return path


def _held_class(index: Index, name: str, action: str) -> str:
    if (cleaned := clean_name(name)) not in index.axes.classes:
        raise NbnnError(
            f"{index.name} has no class {name!r} to {action}. {suggestion(name, index.axes.classes)}"
        )
    return cleaned


def _held_path(index: Index, paths: Collection[str], path: str) -> str:
    for spelling in (path, clean_name(posixpath.normpath(path.replace("\\", "/")))):
        if spelling in paths:
            return spelling
    raise NbnnError(
        f"{index.name} holds no photo {path!r} to remove. Give the name that it is stored under, as "
        f"`nbnn info --json` lists them. {suggestion(path, sorted(paths))}"
    )
