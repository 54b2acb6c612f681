"""What is known about a photo, from its name in a folder to its pixels."""

import functools
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.masks import Mask

OK = "ok"
UNREADABLE = "unreadable"
NO_DESCRIPTORS = "no-descriptors"

BACKGROUND = "background"
"""The label under which every class that is not an object is pooled."""

SKETCH_SIDE = 48

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1 in pixels of the upright, full-size photo. The far edges are excluded."""


@dataclass(frozen=True, slots=True)
class AnnotatedObject:
    """One object in a photo, as its annotation states it."""

    label: str
    box: Box
    mask: Mask | None = None
    """At the size of the upright, full-size photo. None if only a box was drawn."""
    difficult: bool = False
    """Pascal VOC's mark for an object that counts neither as found nor as missed."""
    class_number: int = field(default=-1, compare=False)
    """The number of its class in YOLO labels, or -1 for other annotations."""
    point: bool = False
    """Whether only its centre was marked. Its box is then a square of its class's usual size, which may
    reach beyond the photo, or has no area while that size is not known."""

    def covers(self, xy: NDArray[Any]) -> NDArray[np.bool_]:
        """Which of the points, of shape (points, 2), lie on the mask, or in the box if there is no mask."""
        if self.mask:
            return self.mask.covers(xy)
        return np.all((xy >= self.box[:2]) & (xy < self.box[2:]), axis=1)


@dataclass(frozen=True, slots=True)
class Photo:
    """One row of the photo table that every file carries. Empty strings and zeros mean "not known"."""

    path: str
    """The photo's name everywhere: relative, with forward slashes, in NFC, and unique."""
    label: str = ""
    group: str = ""
    file: str = ""
    """Where it lies under the album's folder, as the file system spells it. Empty if that is `path`."""
    status: str = OK
    width: int = 0
    height: int = 0
    digest: str = ""
    """A hash of the decoded pixels."""
    objects: tuple[AnnotatedObject, ...] = ()
    """They may be of several classes, of which `label` is one."""
    crowds: tuple[AnnotatedObject, ...] = ()
    """Areas with many objects that were not drawn one by one. They are neither an object nor background."""
    sketch: bytes = field(default=b"", repr=False, compare=False)
    """A tiny grey picture, by which near copies are found. Only features and models keep it."""
    taken: float = field(default=0.0, repr=False, compare=False)
    """When it was taken, in seconds by its camera's clock. It is kept wherever the sketch is."""
    copy_of: str = ""
    """Shared by near copies once they have been grouped: the smallest of their digests."""
    grey: bool = False
    """Whether it has no colour."""
    retoned: bool = False
    """Whether its pixels depend on the decoder, as those of 16-bit photos and some transparent ones do."""
    part: str = ""
    """Its part in a data set's own split, such as "test", as a list or a folder names it."""
    partial: bool = False
    """Whether it may hold objects that were not annotated. Otherwise all that is unmarked is background."""
    empty_places: tuple[tuple[float, float], ...] = ()
    """Points that were marked as background."""

    @property
    def boxes(self) -> tuple[Box, ...]:
        """The boxes of the annotated objects of every class."""
        return tuple(each.box for each in self.objects)

    def objects_of(self, label: str) -> list[AnnotatedObject]:
        return [each for each in self.objects if each.label == label]

    def true_pixels(self, label: str | None = None) -> NDArray[np.bool_] | None:
        """What the objects of a class, or of all classes, cover together, of shape (height, width).

        None unless there is such an object, and each has a mask.
        """
        masks = [each.mask for each in self.objects if label in (None, each.label)]
        if not masks or not all(masks):
            return None
        return functools.reduce(np.logical_or, (mask.pixels() for mask in masks if mask))

    def location(self, folder: Path) -> Path:
        return folder / (self.file or self.path)


@dataclass(frozen=True)
class Album:
    """Photos sorted by path, and the absolute folder in which they lie."""

    folder: Path
    photos: list[Photo]


@dataclass(frozen=True)
class Picture:
    """A decoded, upright photo."""

    pixels: NDArray[np.uint8]
    """RGB of shape (rows, columns, 3). A large photo may be decoded below its full size."""
    width: int
    height: int
    """The full size, in which points and boxes are stated."""
    digest: str
    retoned: bool = False
    taken: float = 0.0


def area_of(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def class_names(photos: Iterable[Photo]) -> list[str]:
    """The labels that occur, sorted."""
    return sorted({photo.label for photo in photos} - {""})


def joint_groups(first: Sequence[Photo], second: Sequence[Photo]) -> list[NDArray[np.int32]]:
    """The group numbers of two lists of photos, equal where a group spans both."""
    return np.split(group_numbers([*first, *second]), [len(first)])


def group_numbers(photos: Sequence[Photo]) -> NDArray[np.int32]:
    """A number per photo, shared by those linked through a group name, equal pixels or `copy_of`.

    The number is the position of the group's first photo.
    """
    parent = list(range(len(photos)))

    def root(member: int) -> int:
        while parent[member] != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    for link in ("digest", "group", "copy_of"):
        first_with: dict[str, int] = {}
        for position, photo in enumerate(photos):
            if key := getattr(photo, link):
                low, high = sorted((root(position), root(first_with.setdefault(key, position))))
                parent[high] = low
    return np.array([root(position) for position in range(len(photos))], dtype=np.int32)


def clean_name(name: str) -> str:
    """A name as valid text in NFC. A byte that is not UTF-8 is spelt as in a URL."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", valid_text(name))


def valid_text(name: str) -> str:
    """Bytes that the locale left undecoded are read as UTF-8, or else spelt as in a URL."""
    name = re.sub(
        "[\udc80-\udcff]+",
        lambda run: run[0].encode(errors="surrogateescape").decode(errors="surrogateescape"),
        name,
    )
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) - 0xDC00:02X}", name)
