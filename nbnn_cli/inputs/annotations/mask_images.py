"""Annotations as mask images: binary masks, and masks with a number or a colour per object or class."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.masks import Mask
from nbnn_cli.inputs.annotations import mask_levels
from nbnn_cli.inputs.annotations.mask_levels import BLACK, WHITE, NotAMask, colour_of, packed, values_in
from nbnn_cli.inputs.annotations.shapes import Bitmap, Drawing, Shape, from_bitmap
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import upright_image
from nbnn_cli.runtime.progress import log

_LOSSY = ("JPEG", "MPO", "AVIF", "HEIF")
_VOC_VOID = int(packed(np.array([224, 224, 192])))
"""The colour of Pascal VOC's "void" borders around objects."""
_SMALL_NUMBERS = 50
"""If a mask has object numbers below this, 255 means "void". Among widely spaced greys, it is an object."""
_VOTERS = 32
"""The most masks that are sampled to find the background value."""
_MOST_OBJECTS = 2000


def read_mask(path: Path, background: int, mask_object: str = "auto") -> Drawing:
    """Read a mask as one shape per distinct value, except the `background` from `background_of`."""
    with _reporting_errors(path):
        values, on_clear_layer = _load(path)
    present = values_in(values)
    if on_clear_layer:
        background = BLACK
    elif mask_object == "black" and len(present) <= 2:
        background = present[-1] or WHITE
    elif background not in present and len(present) > 1:
        background = _border_shares(values).most_common(1)[0][0]
    numbers = [number for number in present if number != background]
    if background == BLACK and numbers and numbers[0] < _SMALL_NUMBERS:
        numbers = [number for number in numbers if number != WHITE]
    if len(numbers) > _MOST_OBJECTS:
        raise NbnnError(f"{path} has more than {_MOST_OBJECTS:,} values, each an object. Is it a mask?")
    if len(numbers) == 2 and _is_trimap(values, numbers, background):
        masks = [Mask.from_pixels(np.isin(values, numbers))]
    else:
        by_column = np.asfortranarray(values)
        masks = [Mask.from_pixels(by_column == number) for number in numbers]
    shapes = [from_bitmap("", Bitmap(mask)) for mask in masks]
    return Drawing(values.shape[::-1], shapes, colours=list(map(colour_of, numbers)))


def read_class_mask(path: Path, classes: Sequence[str]) -> Drawing:
    """Read a class mask as one shape per connected region. `classes` are NAME=COLOUR, from --mask-class."""
    with _reporting_errors(path), upright_image(path) as (image, format_name):
        if image.mode == "P":
            levels, colours = np.asarray(image), packed(np.asarray(image.convert("RGB")))
        else:
            levels = colours = mask_levels.sharpened(_values(image), lossy=format_name in _LOSSY)
    present, covered = values_in(colours), dict[str, NDArray[np.bool_]]()
    for name, _, colour in (each.rpartition("=") for each in classes):
        if colour.isdigit() and format_name not in _LOSSY:
            pixels = levels == int(colour)
        else:
            pixels = colours == mask_levels.value_of(colour, present)
        covered[name] = covered.get(name, False) | pixels
    drawing = Drawing(colours.shape[::-1], colours=list(map(colour_of, present)))
    for name, pixels in covered.items():
        _, regions, places, _ = cv2.connectedComponentsWithStats(pixels.astype(np.uint8))
        for number, (left, top, width, height, _) in enumerate(places[1:].tolist(), 1):
            part = regions[top : top + height, left : left + width] == number
            mask = Mask.from_part(part, left, top, *colours.shape[::-1])
            drawing.shapes.append(Shape(name, mask.box, bitmap=Bitmap(mask)))
    return drawing


@contextlib.contextmanager
def _reporting_errors(path: Path) -> Iterator[None]:
    try:
        yield
    # Raise another type, so that the photo itself is not skipped as unreadable.
    except UnreadablePhoto as error:
        raise NbnnError(f"{error} Repair or delete this mask.") from error
    except NotAMask:
        raise NbnnError(
            f"{path} has the name of a mask, but is neither black and white nor numbered. "
            "Give --annotations a folder without other pictures."
        ) from None


def background_of(family: str, paths: Sequence[Path], mask_object: str) -> int:
    """Find the background value of a family of masks: the commonest value along their borders.

    A single mask is not enough, because a close-up object may fill the whole border. Masks of one colour are
    ignored. `family` is the masks' name pattern, for messages.
    """
    if mask_object != "auto":
        return BLACK
    votes: Counter[int] = Counter()
    voters, seen = 0, set()
    for path in paths[:: -(-len(paths) // _VOTERS)]:
        with contextlib.suppress(UnreadablePhoto, NotAMask):  # Reported later, if a photo uses this mask.
            values, on_clear_layer = _load(path)
            if not on_clear_layer and len(present := values_in(values)) > 1:
                votes.update(_border_shares(values))
                voters += 1
                seen.update(present)
    if not voters:
        return BLACK
    value, share = votes.most_common(1)[0]
    # The background is nearly always 0, so another value needs a clear majority.
    if BLACK in seen and share / voters <= (0.5 if value == WHITE else 0.75):
        value = BLACK
    if seen == {BLACK, WHITE}:
        colour = "black" if value == WHITE else "white"
        log.info(f"In the masks {family}, the object is assumed to be {colour}. If not, set --mask-object.")
    elif value != BLACK:
        log.info(
            f"In the masks {family}, the background is assumed to be {colour_of(value)}, as at the borders."
        )
    return value


def _load(path: Path) -> tuple[NDArray[Any], bool]:
    """Load a mask as sharp values of shape (rows, columns), and say whether it came from an alpha channel."""
    with upright_image(path) as (image, format_name):
        if image.has_transparency_data and image.mode != "P":
            opaque = np.asarray(image.convert("RGBA").getchannel("A")) >= 128
            if not opaque.all():
                return opaque.astype(np.uint8), True
        values = _values(image)
    return mask_levels.sharpened(values, lossy=format_name in _LOSSY), False


def _values(image: Image.Image) -> NDArray[Any]:
    """Convert a mask image to `packed` values. Instance numbers of 16 bits are kept."""
    if image.mode.startswith(("L", "I", "F")) and len(image.getbands()) == 1:
        values = np.nan_to_num(np.asarray(image))
        # Tell a soft-edged 16-bit mask, with hundreds of values, from a few instance numbers and 65535 for
        # "void".
        if values.max() == 65535 and len(values_in(values)) > _SMALL_NUMBERS:
            return (values // 257).astype(np.uint8)
        if image.mode == "F" and values.max() <= 1:
            return np.rint(values.clip(0) * WHITE).astype(np.uint8)
        return values if image.mode == "L" else np.where(values == 65535, WHITE, values).astype(np.int32)
    values = packed(np.asarray(image.convert("RGB")))
    values[values == _VOC_VOID] = BLACK
    if image.mode == "P" and not np.isin(values, (BLACK, WHITE)).any():  # The palette is only for display.
        return np.asarray(image)
    return values


def _border_shares(values: NDArray[Any]) -> Counter[int]:
    """The fraction of the mask's border that each value covers."""
    border = np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])
    numbers, counts = np.unique(border, return_counts=True)
    return Counter(dict(zip(numbers.tolist(), (counts / len(border)).tolist(), strict=True)))


def _is_trimap(values: NDArray[Any], numbers: Sequence[int], background: int) -> bool:
    """Whether one of the two `numbers` is only a narrow band around the other, as in Oxford-IIIT Pet."""

    def contact(one: int, other: int) -> int:
        here, there = values == one, values == other
        across = (here[:, 1:] & there[:, :-1]) | (here[:, :-1] & there[:, 1:])
        return int(across.sum() + ((here[1:] & there[:-1]) | (here[:-1] & there[1:])).sum())

    shared = contact(*numbers)
    return shared > 0 and any(
        contact(core, background) < shared / 4
        and (values == band).sum() / shared < np.sqrt((values == core).sum()) / 2
        for core, band in (numbers, numbers[::-1])
    )
