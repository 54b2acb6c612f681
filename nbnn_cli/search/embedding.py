"""From patches to the integer vectors of a channel, with the position term of Boiman et al."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, DescriptorKind, Patches, stored_vectors
from nbnn_cli.core.photos import Photo
from nbnn_cli.search.vectors import Vectors


def channels_of(kinds: Sequence[DescriptorKind], grids: Sequence[tuple[int, int]]) -> tuple[Channel, ...]:
    """Every kind in every cell of every grid. A kind that describes the whole photo has no regions."""
    return tuple(
        Channel(kind.name, columns, rows, cell)
        for kind in kinds
        if not kind.is_summary
        for columns, rows in ([(1, 1)] if kind.whole_image else grids)
        for cell in range(columns * rows)
    )


def in_region(patches: Patches, photo: Photo, channel: Channel) -> Patches:
    if not (channel.is_region and len(patches)):
        return patches
    return patches[channel.holds(patches.xy / (photo.width, photo.height))]


def photo_sizes(photos: Sequence[Photo]) -> NDArray[np.int64]:
    return np.array([(photo.width, photo.height) for photo in photos], np.int64).reshape(-1, 2)


def embedded(
    axes: Axes,
    channel: Channel,
    stored: NDArray[Any],
    xy: NDArray[Any],
    sizes: NDArray[Any],
    groups: NDArray[Any],
) -> Vectors:
    """Stored descriptors as a search takes them. `sizes` and `groups` are those of each one's photo."""
    kind = axes.kind_of(channel)
    values = stored
    if kind.searched_as == "float16":
        values = (stored.astype(np.float32) * kind.unit).astype(np.int16)
    elif kind.dtype == "float16":
        values = stored_vectors(stored.astype(np.float32), kind.searched_as)
    places = None
    if axes.position and kind.is_placed:
        from_centre = np.clip(xy / sizes, 0, 1) - 0.5
        places = np.rint(from_centre * (axes.position * kind.unit)).astype(np.int16)
    return Vectors(values, groups.astype(np.int32), places)


def embedded_photos(
    axes: Axes, channel: Channel, parts: Sequence[Patches], photos: Sequence[Photo], groups: NDArray[Any]
) -> Vectors:
    """The patches of several photos in a row."""
    joined = Patches.joined([Patches.none(axes.kind_of(channel)), *parts])
    owners = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return embedded(axes, channel, joined.vectors, joined.xy, photo_sizes(photos)[owners], groups[owners])
