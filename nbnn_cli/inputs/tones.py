"""Converting deep, transparent and CMYK images to 8-bit RGB without losing visible detail.

A photo is *deep* if it has more than 8 bits per value. Its *levels* are the two values that are mapped to
black and white. A model keeps using the decoder version that it was trained with:

| Version | Deep photos | Transparent photos |
|---|---|---|
| 1 | Scaled from the full range of their type | Composited on white |
| 2 | Each is stretched separately if it uses little of that range | On black instead, if they are white |
| 3 | All share the levels that were measured on the training photos | As in version 2 |
"""

import contextlib
import functools
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

NARROW = 1 / 4
"""A photo whose values span less than this fraction of their range has its contrast stretched."""
_WHITES = {"integer": (255, 4095, 65535), "float": (1, 255, 4095, 65535)}
"""The usual white levels: 8, 12 and 16 bits, and 1.0. A 10-bit photo counts as a narrow 12-bit one."""
_TAILS = 1, 99
"""The percentiles that bound the bulk of the values, for finding hot pixels."""
_SAMPLES = 1 << 18
"""Decoder version 2 estimates the range from a sample of at most this many values."""
_LARGEST_MEASURED_SIDE = 4096
"""Decoder version 3 subsamples a larger photo to this side before measuring its range."""
_NEARLY_WHITE = 224
"""A pixel whose channels all reach this value would be invisible on a white background."""
_LEAST_CLEAR = 0.05
"""A smaller transparent fraction is only rounded corners or a shadow, not the background of a shape."""


class DeepPixels(NamedTuple):
    """A photo's raw values, before conversion to 8 bits."""

    values: NDArray[Any]
    """Integers or floats, of shape (rows, columns) or (rows, columns, 3)."""
    alpha: NDArray[Any] | None = None
    """Shape (rows, columns). Fully opaque is the type's largest value, or 1 for floats."""
    premultiplied: bool = False

    @property
    def number_type(self) -> str:
        return "float" if self.values.dtype.kind == "f" else "integer"

    def as_bytes(self) -> NDArray[np.uint8] | None:
        """The values as `uint8` if they are really 8-bit data, perhaps saved in 16 bits. Otherwise None."""
        values = self.values
        if values.dtype == np.uint8:
            return values
        is_16_bits = self.number_type == "integer" and 0 <= values.min() <= values.max() <= 65535
        if is_16_bits and not np.mod(values, np.int32(257)).any():  # 257 × 255 = 65535
            return (values // 257).astype(np.uint8)
        return None

    def scaled(self, levels: dict[str, list[float]]) -> Image.Image:
        """Convert to 8 bits, using the [black, white] that `levels` gives for this `number_type`.

        The levels are widened if the photo exceeds them. If there are none, the photo's own range is used.
        """
        if (pixels := self.as_bytes()) is None:
            low, high = _value_range(self.values)
            black, white = levels.get(self.number_type) or _levels_for(low, high, self.number_type)
            pixels = _to_bytes(self.values, *_with_contrast(low, high, min(black, low), max(white, high)))
        image = Image.fromarray(pixels)
        if self.alpha is None or self.alpha.min() == self.alpha.max() > 0:
            return image
        opaque = 1 if self.alpha.dtype.kind in "fb" else np.iinfo(self.alpha.dtype).max
        bands = [*image.convert("RGB").split(), Image.fromarray(_to_bytes(self.alpha, 0, opaque))]
        return Image.merge("RGBa" if self.premultiplied else "RGBA", bands).convert("RGBA")


def shared_levels(photos: Iterable[DeepPixels]) -> dict[str, list[float]]:
    """The [black, white] levels that cover all the photos, for each number type.

    Sharing levels keeps a dim photo dimmer than a bright one.
    """
    ends: dict[str, list[float]] = {}
    for photo in photos:
        if photo.as_bytes() is None:
            ends.setdefault(photo.number_type, []).extend(_value_range(photo.values))
    return {name: _levels_for(min(values), max(values), name) for name, values in sorted(ends.items())}


def _levels_for(low: float, high: float, number_type: str) -> list[float]:
    """The levels for values from `low` to `high`: a standard range if they fill enough of it, or their
    own."""
    for white in _WHITES[number_type]:
        if low >= 0 and high <= white and (high - low >= NARROW * white or low == high):
            return [0, white]
    return [low, high if high > low else low + abs(low) + 1]


def _with_contrast(low: float, high: float, black: float, white: float) -> tuple[float, float]:
    """Narrow the levels for a photo that would look nearly flat, keeping its relative brightness.

    The fraction of the grey scale that it gets is proportional to the cube root of the fraction that it had,
    so a photo with more contrast than another still has more.
    """
    span, whole = high - low, white - black
    if not 0 < span < NARROW * whole:
        return black, white
    closer = span / (NARROW**2 * span / whole) ** (1 / 3)
    black = low - (low - black) / (whole - span) * (closer - span)
    return black, black + closer


def _value_range(values: NDArray[Any]) -> tuple[float, float]:
    """The lowest and the highest value, ignoring hot pixels and codes for "no data" or "saturated"."""
    step = max(values.shape) // _LARGEST_MEASURED_SIDE + 1
    raw = values[::step, ::step].astype(np.float32)
    if not (finite := np.isfinite(raw)).any():
        return 0, 0
    raw[~finite] = raw[finite].min()
    # Drop the border, where the median filter would count a hot pixel twice.
    smooth = cv2.medianBlur(raw, 3)[1:-1, 1:-1] if min(raw.shape[:2]) > 2 else raw
    low, high = float(smooth.min()), float(smooth.max())
    # Such codes are at the ends of the scale. But if most of the photo is zero, that is its background.
    marks = [low] * bool(low < 0 or (low == 0 and np.mean(smooth == 0) < 0.5)) + [high] * (high >= 65535)
    if (inner := smooth[~np.isin(smooth, marks)]).size and inner.max() > inner.min():
        low, high = float(inner.min()), float(inner.max())
    if high > low:  # The median filter also flattens real peaks, so keep raw values near its range.
        raw = raw[(raw >= np.float64(2 * low - high)) & (raw <= np.float64(2 * high - low))]
    return float(raw.min()), float(raw.max())


def _to_bytes(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    """Map the range from `black` to `white` linearly to 0-255, clipping the values outside it."""
    shown = np.nan_to_num(values.astype(np.float64), copy=False, nan=black, posinf=white, neginf=black)
    np.clip(shown, black, white, out=shown)
    shown -= black
    shown *= 255 / (white - black)
    return np.rint(shown, out=shown).astype(np.uint8)


def flattened(image: Image.Image, version: int) -> tuple[Image.Image, bool]:
    """Remove transparency from an 8-bit image, and apply the colour profile of a CMYK one.

    Also returns whether its content would be invisible on white.
    """
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _cmyk_to_rgb(image), False
    if not image.has_transparency_data:
        return image, False
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    if layer.getchannel("A").getextrema()[0] == 255:
        return layer, False
    vanishes = _vanishes_on_white(layer)
    backdrop = Image.new("RGBA", image.size, "black" if vanishes and version > 1 else "white")
    return Image.alpha_composite(backdrop, layer), vanishes


def stretched(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Convert integers or floats of any range to 8 bits, as decoder version 2 does."""
    return _to_bytes(values, *_version_2_levels(values))


def _version_2_levels(values: NDArray[Any]) -> tuple[float, float]:
    """The black and white levels: the type's range if the photo fills enough of it, or else its own."""
    whites = (1, 255, 65535) if values.dtype.kind == "f" else (255, 65535)
    sample = values.ravel()[:: values.size // _SAMPLES * 6 + 1]  # This step visits every channel.
    sample = sample[np.isfinite(sample)].astype(np.float64)
    if not len(sample) or (0 <= sample.min() <= sample.max() <= 65535 and not (sample % 257).any()):
        return 0, whites[-1]  # 8-bit data, saved in 16 bits.
    # Ignore the two extremes, which may be codes for "no data" or "saturated" in many pixels.
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.percentile(inner, _TAILS) if len(inner) else (0, 0)
    if high > low:  # Drop hot pixels: values that are further from the bulk than the bulk is wide.
        sample = sample[(sample >= 2 * low - high) & (sample <= 2 * high - low)]
    low, high = sample.min(), sample.max()
    for white in whites:
        if low >= 0 and high <= white and (high - low >= NARROW * white or low == high):
            return 0, white
    return low, high if high > low else low + abs(low) + 1


def old_eight_bit_grey(image: Image.Image, version: int) -> Image.Image:
    """Convert a deep grey image to 8 bits, as decoder versions 1 and 2 do."""
    if version > 1:
        values = np.asarray(image)
        grey = stretched(values)
    else:
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        black, white = min(values.min(), 0), max(values.max(), 1 if image.mode == "F" else 65535)
        grey = np.rint((values - black) * (255 / (white - black))).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _vanishes_on_white(layer: Image.Image) -> bool:
    """Whether the image is mostly a white shape on a transparent background."""
    alpha = np.asarray(layer.getchannel("A"))
    painted = alpha.sum(dtype=np.int64)
    if not painted:
        return False
    darkest = functools.reduce(np.minimum, (np.asarray(layer.getchannel(colour)) for colour in "RGB"))
    white = alpha[darkest >= _NEARLY_WHITE].sum(dtype=np.int64) / painted
    return bool(white > (0.5 if alpha.mean() < 255 * (1 - _LEAST_CLEAR) else 0.999))


def _cmyk_to_rgb(image: Image.Image) -> Image.Image:
    """Convert CMYK to RGB with its ICC profile. Pillow's plain formula gives oversaturated colours."""
    from PIL import ImageCms

    with contextlib.suppress(ImageCms.PyCMSError):
        inks = io.BytesIO(image.info["icc_profile"])
        image = (
            ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        )
    return image.convert("RGB")
