"""Choosing the zoom at which the network sees photos, so that each object is a few patches wide.

By default a photo is resized to a fixed number of patches and described in *one pass*. If its objects would
then be too small, it is described in overlapping *tiles* instead. The zoom is expressed as `patch_width`: the
width of one patch in the photo's own pixels.
"""

import contextlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nbnn_cli.core.errors import counted
from nbnn_cli.core.photos import Album, Photo, area_of
from nbnn_cli.core.settings import NETWORK, ExtractSettings, require
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.features.tiles import require_few_tiles, tiles_of, zoomed_grid
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import photo_size
from nbnn_cli.model.object_classes import usual_sizes
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.progress import log

_OBJECT_PATCHES = 2.5
"""In tiles, the median object of the smallest class is made about this many patches wide."""
_ZOOM_STEP = math.sqrt(2)
"""A patch width derived from boxes is rounded to a power of this.

So adding a box rarely changes it, and cached descriptors stay valid.
"""
_LEAST_OBJECT_PATCHES = 1.8
"""Tiles are not needed if one pass makes the objects at least this many patches wide."""
_FLAW_SHARE = 0.6
"""Defects only need to be noticed, not boxed, so they get this fraction of the zoom that objects get."""
_LEAST_PATCH_WIDTH = 3.5
"""The smallest patch width in pixels. It enlarges a photo four times, and more would add no detail."""
_TILE_COST = 0.8
"""The time per patch in a tile, relative to that in a single pass of 900 patches."""
_MOST_PATCHES_WITH_ZOOMS = 50_000
"""The most training patches (about twelve 1080p photos) for which two more zoom levels are added.

They triple the training time and the model's size.
"""
_PHOTOS_MEASURED = 48
"""The most unannotated photos whose size is read to estimate the sizes of all."""


def zoomed(settings: ExtractSettings, album: Album, object_size: float | None) -> ExtractSettings:
    """Return the settings, switched to tiles if the objects are too small for one pass."""
    size = object_size or min(usual_sizes(album.photos).values(), default=0)
    if NETWORK not in settings.descriptors or not size or not (photos := _photos_with_sizes(album)):
        return settings
    share = _FLAW_SHARE if settings.deep_flaws else 1
    if _width_in_patches(photos, settings.network_patches or 1, object_size) >= share * _LEAST_OBJECT_PATCHES:
        return settings
    width = size / _OBJECT_PATCHES / share
    width = width if object_size else _ZOOM_STEP ** round(math.log(width, _ZOOM_STEP))
    patch_width = max(round(width, 1), _LEAST_PATCH_WIDTH)
    largest = max(photos, key=lambda photo: photo.width * photo.height)
    require_few_tiles(largest.width, largest.height, patch_width, largest.path)
    return replace(settings, patch_width=patch_width, deep_texture=True)


def at_scale(settings: ExtractSettings, album: Album, object_size: float | None) -> ExtractSettings:
    """Like `zoomed`, but also log the choice and its cost."""
    sizes, chosen = usual_sizes(album.photos), zoomed(settings, album, object_size)
    if NETWORK not in settings.descriptors or not (object_size or sizes):
        return chosen
    size, name = (
        (object_size, "the flaws" if settings.deep_flaws else "the objects")
        if object_size
        else min((sizes[each], each) for each in sizes)
    )
    said, patches = f"Scale: about {size:.0f} pixels for {name}", settings.network_patches or 1
    if not (patch_width := chosen.patch_width):
        log.info(f"{said}, so each photo is described in one pass.")
        return chosen
    largest = max(_photos_with_sizes(album), key=lambda photo: photo.width * photo.height)
    tiles = tiles_of(*zoomed_grid(largest.width, largest.height, patch_width))
    seen = sum(math.prod(span.seen.stop - span.seen.start for span in tile) for tile in tiles)
    log.info(
        f"{said}, too small for one pass. A photo of {largest.width}x{largest.height} is described in "
        f"{counted(len(tiles), 'tile')}, which takes about {_TILE_COST * seen / patches:.1f} times as long."
    )
    return chosen


def takes_zooms(settings: ExtractSettings, album: Album) -> bool:
    """Whether the tiled photos are few enough to be described at three zoom levels for training."""
    if not settings.patch_width:
        return False
    pixels = len(album.photos) * np.mean([photo.width * photo.height for photo in _photos_with_sizes(album)])
    if takes := bool(pixels / settings.patch_width**2 <= _MOST_PATCHES_WITH_ZOOMS):
        log.info("To learn how sizes vary, each training photo is also described zoomed in and out.")
    return takes


def rescaled(extractor: Extractor, model: TrainedModel, object_size: float) -> Extractor:
    """Adjust a model's extractor so that objects of `object_size` pixels look as large as in training."""
    axes, patches = model.axes, _OBJECT_PATCHES
    recipe = {} if axes.token_channel is None else axes.kind_of(axes.channels[axes.token_channel]).recipe
    if axes.one_class:
        recipe, patches = axes.kinds[0].recipe, patches * _FLAW_SHARE
        require(
            "patch_width" in recipe,
            f"{model.index.name} sees each photo in one pass, at any size, so leave out --object-size. To "
            "find smaller flaws, give it to `nbnn train`.",
        )
    known = model.origin.get("object_size")
    if "patch_width" in recipe:
        if size := known or min(usual_sizes(model.index.photos).values(), default=0):
            patches = size / recipe["patch_width"]
    else:
        require(
            recipe.get("deep_pool") == 1 and bool(known or usual_sizes(model.index.photos)),
            f"{model.index.name} does not know how large its objects are, so leave out --object-size. It is "
            "for detectors of the preset deep that were trained with annotations, or with that option.",
        )
        patches = _width_in_patches(model.index.photos, recipe["deep_patches"], known)
    return extractor.with_settings(patch_width=max(round(object_size / patches, 1), _LEAST_PATCH_WIDTH))


def _width_in_patches(photos: Sequence[Photo], patches: int, object_size: float | None) -> float:
    """The median width in patches of the smallest class's objects, in one pass of `patches` patches."""
    shares = defaultdict(list)
    for photo in photos:
        areas = [(one.label, area_of(one.box)) for one in photo.objects]
        for name, area in [("", object_size**2)] if object_size else areas:
            shares[name].append(area / (photo.width * photo.height))
    return math.sqrt(patches * min(map(np.median, shares.values())))


def _photos_with_sizes(album: Album) -> list[Photo]:
    """The photos whose size is already known, and an evenly spaced sample of the others with theirs read."""
    photos, others = ([each for each in album.photos if bool(each.width) == known] for known in (True, False))
    for photo in others[:: len(others) // _PHOTOS_MEASURED + 1]:
        with contextlib.suppress(UnreadablePhoto):
            width, height = photo_size(photo.location(album.folder))
            photos.append(replace(photo, width=width, height=height))
    return photos
