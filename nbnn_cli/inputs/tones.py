"""Any image as 8-bit RGB that keeps what its owner sees in it: deep, transparent and CMYK ones too.

There are two readings of deep and transparent images. Reading 1 is that of format version 1, and the models
of that version keep it. It scales from the type's whole range, and lays everything on white. Reading 2 gives
the same pixels, except where that would leave little or nothing to see.
"""

import contextlib
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

NARROW = 1 / 4
"""Values that cover less than this share of their type's range are stretched."""
_TAILS = 1, 99
"""The percentiles between which the bulk of the values lies."""
_SAMPLES = 1 << 18
_NEARLY_WHITE = 224
_LEAST_CLEAR = 0.05
"""Less transparency than this is a rounded corner or a shadow, and no shape's background."""


def as_rgb(image: Image.Image, reading: int) -> Image.Image:
    if _is_deep(image):
        image = _eight_bit_grey(image, reading)
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _through_profile(image)
    if image.has_transparency_data:
        layer = image.convert("RGBA")
        backdrop = "black" if reading > 1 and _vanishes_on_white(np.asarray(layer)) else "white"
        image = Image.alpha_composite(Image.new("RGBA", image.size, backdrop), layer)
    return image if image.mode == "RGB" else image.convert("RGB")


def has_two_readings(image: Image.Image) -> bool:
    return _is_deep(image) or image.has_transparency_data


def eight_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Integers or floats of any range, as bytes. Reading 2."""
    black, white = _shown_range(values)
    finite = np.nan_to_num(values.astype(np.float64), nan=black, posinf=white, neginf=black)
    return np.rint((np.clip(finite, black, white) - black) * (255 / (white - black))).astype(np.uint8)


def _is_deep(image: Image.Image) -> bool:
    return image.mode.startswith(("I", "F"))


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


def _eight_bit_grey(image: Image.Image, reading: int) -> Image.Image:
    """Scale deep grey, which `convert` would clip to white."""
    if reading > 1:
        values = np.asarray(image)
        grey = eight_bits(values)
    else:
        values = np.nan_to_num(np.asarray(image, np.float32), posinf=0, neginf=0)
        black, white = min(values.min(), 0), max(values.max(), 1 if image.mode == "F" else 65535)
        grey = np.rint((values - black) * (255 / (white - black))).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


def _vanishes_on_white(rgba: NDArray[np.uint8]) -> bool:
    """Whether most of what is painted is white, and its outline is what there is to see."""
    alpha = rgba[:, :, 3]
    painted = alpha.sum(dtype=np.int64)
    if not painted or alpha.min() == 255:
        return False
    white = alpha[rgba[:, :, :3].min(axis=2) >= _NEARLY_WHITE].sum(dtype=np.int64) / painted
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
