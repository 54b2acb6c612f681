"""Any image as 8-bit RGB that keeps what its owner sees in it: deep, transparent and CMYK ones too.

A photo is *deep* if it has more than 8 bits per value. A model keeps the decoder that it was trained with:

| Version | Deep photos | Transparent photos |
|---|---|---|
| 1 | Scaled from the type's whole range | Laid on white |
| 2 | Each is stretched on its own, if it covers little of that range | Laid on black, if they are white |
| 3 | All are scaled alike, by levels that the training photos chose | As in version 2 |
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
"""Values that cover less than this share of a range are stretched."""
_WHITES = {"integer": (255, 4095, 65535), "float": (1, 255, 4095, 65535)}
"""The usual largest values. Under 12 bits, the range of a 10-bit photo is narrow, and so is stretched."""
_TAILS = 1, 99
"""The percentiles between which the bulk of the values lies."""
_SAMPLES = 1 << 18
_LARGEST_MEASURED_SIDE = 4096
_NEARLY_WHITE = 224
_LEAST_CLEAR = 0.05
"""Less transparency than this is a rounded corner or a shadow, and no shape's background."""


class DeepPixels(NamedTuple):
    """A photo's values as its file holds them."""

    values: NDArray[Any]
    """Integers or floats, of shape (rows, columns) or (rows, columns, 3)."""
    alpha: NDArray[Any] | None = None
    """Opaque at its type's largest value, or at 1 for floats."""
    premultiplied: bool = False

    @property
    def number_type(self) -> str:
        return "float" if self.values.dtype.kind == "f" else "integer"

    def as_bytes(self) -> NDArray[np.uint8] | None:
        """The values, if they are 8-bit data, perhaps saved in 16 bits."""
        values = self.values
        if values.dtype == np.uint8:
            return values
        is_16_bits = self.number_type == "integer" and 0 <= values.min() <= values.max() <= 65535
        return (
            (values // 257).astype(np.uint8)
            if is_16_bits and not np.mod(values, np.int32(257)).any()
            else None
        )

    def scaled(self, levels: dict[str, list[float]]) -> Image.Image:
        """In 8 bits. A photo that exceeds the levels widens them, and with no levels it has its own."""
        if (pixels := self.as_bytes()) is None:
            low, high = _value_range(self.values)
            black, white = levels.get(self.number_type) or _levels_for(low, high, self.number_type)
            pixels = _between(self.values, *_with_contrast(low, high, min(black, low), max(white, high)))
        image = Image.fromarray(pixels)
        if self.alpha is None or self.alpha.min() == self.alpha.max() > 0:
            return image
        opaque = 1 if self.alpha.dtype.kind in "fb" else np.iinfo(self.alpha.dtype).max
        bands = [*image.convert("RGB").split(), Image.fromarray(_between(self.alpha, 0, opaque))]
        return Image.merge("RGBa" if self.premultiplied else "RGBA", bands).convert("RGBA")


def shared_levels(photos: Iterable[DeepPixels]) -> dict[str, list[float]]:
    """The black and the white between which all of these photos lie, so that a dim one stays dim."""
    ends: dict[str, list[float]] = {}
    for photo in photos:
        if photo.as_bytes() is None:
            ends.setdefault(photo.number_type, []).extend(_value_range(photo.values))
    return {name: _levels_for(min(values), max(values), name) for name, values in sorted(ends.items())}


def _levels_for(low: float, high: float, number_type: str) -> list[float]:
    """A usual range, such as that of 12 bits, if the values cover enough of it. Otherwise their own."""
    for white in _WHITES[number_type]:
        if low >= 0 and high <= white and (high - low >= NARROW * white or low == high):
            return [0, white]
    return [low, high if high > low else low + abs(low) + 1]


def _with_contrast(low: float, high: float, black: float, white: float) -> tuple[float, float]:
    """Closer levels for a photo that would be nearly flat. It keeps its place between black and white.

    The share of the grey scale that it gets grows with the cube root of the share that it had. So of two
    photos, the one with more contrast keeps more.
    """
    span, whole = high - low, white - black
    if not 0 < span < NARROW * whole:
        return black, white
    closer = span / (NARROW**2 * span / whole) ** (1 / 3)
    black = low - (low - black) / (whole - span) * (closer - span)
    return black, black + closer


def _value_range(values: NDArray[Any]) -> tuple[float, float]:
    """The darkest and the brightest value, less hot pixels and marks for "no data" or "saturated"."""
    step = max(values.shape) // _LARGEST_MEASURED_SIDE + 1
    raw = values[::step, ::step].astype(np.float32)
    if not (finite := np.isfinite(raw)).any():
        return 0, 0
    raw[~finite] = raw[finite].min()
    # At the edge, the filter would count a hot pixel twice.
    smooth = cv2.medianBlur(raw, 3)[1:-1, 1:-1] if min(raw.shape[:2]) > 2 else raw
    low, high = float(smooth.min()), float(smooth.max())
    # Marks are round numbers at the ends of the scale. But zero in most of the photo is its background.
    marks = [low] * bool(low < 0 or (low == 0 and np.mean(smooth == 0) < 0.5)) + [high] * (high >= 65535)
    if (inner := smooth[~np.isin(smooth, marks)]).size and inner.max() > inner.min():
        low, high = float(inner.min()), float(inner.max())
    if high > low:  # The median filter also took the tips off real detail.
        raw = raw[(raw >= np.float64(2 * low - high)) & (raw <= np.float64(2 * high - low))]
    return float(raw.min()), float(raw.max())


def _between(values: NDArray[Any], black: float, white: float) -> NDArray[np.uint8]:
    shown = np.nan_to_num(values.astype(np.float64), copy=False, nan=black, posinf=white, neginf=black)
    np.clip(shown, black, white, out=shown)
    shown -= black
    shown *= 255 / (white - black)
    return np.rint(shown, out=shown).astype(np.uint8)


def flattened(image: Image.Image, version: int) -> tuple[Image.Image, bool]:
    """An 8-bit image with no inks and no transparency left, and whether it would vanish on white."""
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _through_profile(image), False
    if not image.has_transparency_data:
        return image, False
    layer = image if image.mode == "RGBA" else image.convert("RGBA")
    if layer.getchannel("A").getextrema()[0] == 255:
        return layer, False
    vanishes = _vanishes_on_white(layer)
    backdrop = Image.new("RGBA", image.size, "black" if vanishes and version > 1 else "white")
    return Image.alpha_composite(backdrop, layer), vanishes


def stretched(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Integers or floats of any range as bytes, by the decoder of version 2."""
    return _between(values, *_shown_range(values))


def _shown_range(values: NDArray[Any]) -> tuple[float, float]:
    """The values that become black and white: the type's if the photo fills that range, or else its own."""
    whites = (1, 255, 65535) if values.dtype.kind == "f" else (255, 65535)
    sample = values.ravel()[:: values.size // _SAMPLES * 6 + 1]  # The step is prime to 2, 3 and 4 colours.
    sample = sample[np.isfinite(sample)].astype(np.float64)
    if not len(sample) or (0 <= sample.min() <= sample.max() <= 65535 and not (sample % 257).any()):
        return 0, whites[-1]  # 8-bit data, saved in 16 bits.
    # The two extremes may be marks for "no data" or "saturated", however many pixels have them.
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    low, high = np.percentile(inner, _TAILS) if len(inner) else (0, 0)
    if high > low:  # Hot pixels lie further from the bulk than that is wide.
        sample = sample[(sample >= 2 * low - high) & (sample <= 2 * high - low)]
    low, high = sample.min(), sample.max()
    for white in whites:
        if low >= 0 and high <= white and (high - low >= NARROW * white or low == high):
            return 0, white
    return low, high if high > low else low + abs(low) + 1


def old_eight_bit_grey(image: Image.Image, version: int) -> Image.Image:
    """Deep grey in 8 bits, by the decoders of versions 1 and 2."""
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
    """Whether most of what is painted is white, and its outline is what there is to see."""
    alpha = np.asarray(layer.getchannel("A"))
    painted = alpha.sum(dtype=np.int64)
    if not painted:
        return False
    darkest = functools.reduce(np.minimum, (np.asarray(layer.getchannel(colour)) for colour in "RGB"))
    white = alpha[darkest >= _NEARLY_WHITE].sum(dtype=np.int64) / painted
    return bool(white > (0.5 if alpha.mean() < 255 * (1 - _LEAST_CLEAR) else 0.999))


def _through_profile(image: Image.Image) -> Image.Image:
    """Inks as their profile says they print. The plain formula makes them garish."""
    from PIL import ImageCms

    with contextlib.suppress(ImageCms.PyCMSError):
        inks = io.BytesIO(image.info["icc_profile"])
        image = (
            ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB") or image
        )
    return image.convert("RGB")
