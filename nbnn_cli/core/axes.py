"""The reference sets and channels that label the axes of distances and weights. An index defines them."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nbnn_cli.core.descriptors import Channel, DescriptorKind
from nbnn_cli.core.errors import listed
from nbnn_cli.core.photos import BACKGROUND

WHOLE_PHOTOS = "whole"
OBJECT = "object"
SURROUNDINGS = "surroundings"

CLASS_TOKEN = "class token"
MEAN = "mean patch"
ATTENTION = "attention pooling"


class ReferenceSet(NamedTuple):
    """The training descriptors of a class, or for detection (§3) those on or around its object.

    An object's photos that have no annotation form a third set, of whole photos.
    """

    label: str
    part: str = WHOLE_PHOTOS

    def __str__(self) -> str:
        return self.label if self.part == WHOLE_PHOTOS else f"{self.label} ({self.part})"


class Pooling(NamedTuple):
    """One way to pool a network's tokens in a channel into a single vector per photo."""

    channel: int
    method: str
    """CLASS_TOKEN, MEAN or ATTENTION."""


@dataclass(frozen=True)
class Axes:
    sets: tuple[ReferenceSet, ...]
    channels: tuple[Channel, ...]
    kinds: tuple[DescriptorKind, ...]
    position: float = 0.0
    local: int = 0
    class_means: bool = False
    peaks: bool = False
    class_numbers: Mapping[str, int] = field(default_factory=dict, compare=False)
    """The number of each class that was learned from YOLO labels, so that exports use the same numbers."""

    @functools.cached_property
    def classes(self) -> list[str]:
        return sorted({each.label for each in self.sets})

    @functools.cached_property
    def objects(self) -> list[str]:
        """The classes that can be located. Empty unless the index was built for detection."""
        return [each.label for each in self.sets if each.part == OBJECT]

    @functools.cached_property
    def poolings(self) -> list[Pooling]:
        """Empty unless some descriptors come from a network."""
        return [
            Pooling(number, method)
            for number, kind in enumerate(map(self.kind_of, self.channels))
            if kind.is_tokens
            for method in ([CLASS_TOKEN] if kind.whole_image else [MEAN, ATTENTION])
        ]

    @property
    def pooled_shape(self) -> tuple[int, int]:
        """(poolings, dimensions) of one photo's pooled vectors. Shorter ones are padded with zeros."""
        kinds = (self.kind_of(self.channels[pooling.channel]) for pooling in self.poolings)
        return len(self.poolings), max((kind.dimensions for kind in kinds), default=0)

    @property
    def summary(self) -> DescriptorKind | None:
        """The kind of the per-photo summary that linear probes learn from, if any. It has no channel."""
        return next((kind for kind in self.kinds if kind.is_summary), None)

    @property
    def one_class(self) -> bool:
        """Whether there is only one class, so that the model detects anomalies and does not classify."""
        return len(self.sets) == 1

    @property
    def map_side(self) -> int:
        """The side of a novelty map, in cells. Photos that are described in tiles need a finer map."""
        return 256 if self.is_tiled else 64

    @property
    def keeps_points(self) -> bool:
        """Whether prediction needs each patch's distances, and not only their sums."""
        return bool(self.objects) or self.one_class

    @functools.cached_property
    def token_channel(self) -> int | None:
        """In an index with objects, the channel that detectors work on: a network's patches of whole photos.

        With None, objects are found by the paper's windows.
        """
        grids = (
            number
            for number, channel in enumerate(self.channels)
            if self.objects and self.kind_of(channel).is_grid and not channel.is_region
        )
        return next(grids, None)

    @property
    def is_tiled(self) -> bool:
        """Whether photos are described in tiles, because their objects or flaws are small."""
        return any("patch_width" in kind.recipe for kind in self.kinds)

    @property
    def patch_channels(self) -> list[int]:
        """The numbers of the channels of local descriptors, as opposed to whole-photo ones."""
        return [number for number, each in enumerate(self.channels) if not self.kind_of(each).whole_image]

    def in_channels(self, numbers: Sequence[int]) -> "Axes":
        return replace(self, channels=tuple(self.channels[number] for number in numbers))

    @property
    def channel_names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    def kind_of(self, channel: Channel) -> DescriptorKind:
        return next(kind for kind in self.kinds if kind.name == channel.descriptor)

    def by_mean(self, channel: Channel) -> bool:
        return self.class_means and self.kind_of(channel).whole_image

    def is_merged(self, channel: Channel) -> bool:
        """Whether all classes share one search in this channel, as set 0."""
        return self.local > 0 and not self.by_mean(channel)

    def set_number(self, label: str, part: str = WHOLE_PHOTOS) -> int:
        return self.sets.index(ReferenceSet(label, part))

    def class_of(self, label: str) -> str:
        """The model's class for a true label. In detection, all labels but the objects' are background.

        To a model of one class, "good" is that class, as in the folders of MVTec AD.
        """
        if self.one_class and label.casefold() == "good":
            return self.classes[0]
        return BACKGROUND if label and self.objects and label not in self.objects else label

    def difference(self, other: "Axes") -> tuple[str, str] | None:
        """The first difference from `other`, as a pair of phrases (ours, theirs) for a message."""
        if self.sets != other.sets:
            return _contrasted("the classes", list(map(str, self.sets)), list(map(str, other.sets)))
        if self.channels != other.channels:
            return _contrasted("the channels", self.channel_names, other.channel_names)
        for option in ("position", "local"):
            if getattr(self, option) != getattr(other, option):
                return f"--{option} {getattr(self, option):g}", f"--{option} {getattr(other, option):g}"
        for switch in ("class_means", "peaks"):
            if getattr(self, switch) != getattr(other, switch):
                flags = [f"--{prefix}{switch.replace('_', '-')}" for prefix in ("no-", "")]
                return flags[getattr(self, switch)], flags[getattr(other, switch)]
        return next(filter(None, map(DescriptorKind.difference, self.kinds, other.kinds)), None)


def _contrasted(title: str, ours: list[str], theirs: list[str]) -> tuple[str, str]:
    """Two lists as phrases. The names that differ come first, because a long list is truncated."""
    first, second = sorted(ours, key=theirs.__contains__), sorted(theirs, key=ours.__contains__)
    return f"{title} [{listed(first)}]", f"[{listed(second)}]"
