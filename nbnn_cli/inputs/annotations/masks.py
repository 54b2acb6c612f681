"""Mask images: plain ones in black and white, and those that number their objects."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Box, Photo
from nbnn_cli.inputs.annotations.shapes import Annotation, check_size
from nbnn_cli.inputs.pictures import UnreadablePhoto, upright_image

_WHITE = 255
_LOSSY = ("JPEG", "MPO", "AVIF", "HEIF")
_VOC_VOID = (224, 224, 192)
# Beside numbers below this, 255 is VOC's "void". Beside greys spread out to be seen, it is one more.
_SMALL_NUMBERS = 50
_MOST_MID_TONES = 0.4
_VOTERS = 32


@dataclass(frozen=True)
class _Mask:
    values: NDArray[Any]
    """Per pixel. If plain, whether it is white. If numbered, its object's number, or 0."""
    plain: bool
    is_photo: bool = False


def read_mask(path: Path, photo: Photo, object_colour: str) -> Annotation | None:
    """`object_colour` is "black" or "white", and applies to plain masks."""
    try:
        mask = _load(path)
    except UnreadablePhoto as error:  # The photo is fine, so this must not pass for a reason to skip it.
        raise NbnnError(f"{error} Repair or delete this mask.") from error
    if mask.is_photo:
        raise NbnnError(
            f"{path} has the name of a mask for {photo.path}, but is neither black and white nor numbered. "
            "Give --annotations a folder without other pictures."
        )
    check_size(path, mask.values.shape[1], mask.values.shape[0], photo)
    if mask.plain:
        covered = mask.values if object_colour == "white" else ~mask.values
        boxes = [_box_around(covered)] if covered.any() else []
    else:
        covered = mask.values != 0
        boxes = [_box_around(mask.values == number) for number in np.unique(mask.values[covered])]
    return Annotation(tuple(boxes), mask=covered) if boxes else None


def vote_on_colour(paths: Sequence[Path]) -> str | None:
    """The object's colour in masks that were made alike: the rarer one along their borders.

    One mask cannot tell, since a close-up fills its own border. A mask of one colour has no vote. None
    if no mask has one.
    """
    white_shares = []
    for path in paths[:: -(-len(paths) // _VOTERS)]:
        with contextlib.suppress(UnreadablePhoto):  # Reported if a photo needs it.
            if (mask := _load(path)).plain and not mask.is_photo and 0 < mask.values.mean() < 1:
                white = mask.values
                white_shares.append(np.concatenate([white[0], white[-1], white[:, 0], white[:, -1]]).mean())
    if not white_shares:
        return None
    return "black" if np.mean(white_shares) > 0.5 else "white"


def _load(path: Path) -> _Mask:
    with upright_image(path) as (image, format_name):
        if format_name in _LOSSY:  # Compression noise stays far from mid-grey.
            channels = np.asarray(image if image.mode == "L" else image.convert("RGB"))
            return _thresholded(np.atleast_3d(channels).max(axis=2))
        if image.has_transparency_data:
            opaque = np.asarray(image.convert("RGBA").getchannel("A")) >= 128
            if not opaque.all() and image.mode != "P":  # Painted on a clear layer, in whatever colour.
                return _Mask(opaque, plain=False)
        return _interpret(_values(image))


def _values(image: Image.Image) -> NDArray[Any]:
    """One number per pixel: 0 for black and 255 for white."""
    if image.mode.startswith(("L", "I", "F")) and len(image.getbands()) == 1:
        values = np.asarray(image)
        return np.where(values == 65535, _WHITE, values) if values.itemsize > 1 else values
    red, green, blue = np.moveaxis(np.asarray(image.convert("RGB")), 2, 0)
    grey = (red == green) & (green == blue)
    values = np.where(grey, red, 1 << 24 | red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)
    values[(red == _VOC_VOID[0]) & (green == _VOC_VOID[1]) & (blue == _VOC_VOID[2])] = 0
    if image.mode == "P" and not np.isin(values, (0, _WHITE)).any():  # The palette is only for show.
        return np.asarray(image)
    return values


def _interpret(values: NDArray[Any]) -> _Mask:
    between = (values != 0) & (values != _WHITE)
    if not between.any():
        return _Mask(values != 0, plain=True)
    # An object's number fills an area. The greys of soft edges and of noise change from pixel to pixel.
    corner = values[:-1, :-1]
    solid = between[:-1, :-1] & (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    if values.max() >= 128 and solid.sum() < between.sum() / 2:
        return _thresholded(_brightest(values))
    if values[between].min() < _SMALL_NUMBERS or values.all():  # White is void, or the background.
        values = np.where(between, values, 0)
    return _Mask(values, plain=False)


def _thresholded(brightness: NDArray[Any]) -> _Mask:
    mid_tones = (brightness > 32) & (brightness < 224)
    return _Mask(brightness >= 128, plain=True, is_photo=bool(mid_tones.mean() > _MOST_MID_TONES))


def _brightest(values: NDArray[Any]) -> NDArray[Any]:
    """The brightest channel of the colours that `_values` packed."""
    packed = values.astype(np.int32)
    return np.where(packed >> 24, np.max([packed >> shift & 255 for shift in (0, 8, 16)], axis=0), packed)


def _box_around(covered: NDArray[np.bool_]) -> Box:
    columns, rows = np.flatnonzero(covered.any(axis=0)), np.flatnonzero(covered.any(axis=1))
    return float(columns[0]), float(rows[0]), float(columns[-1] + 1), float(rows[-1] + 1)
