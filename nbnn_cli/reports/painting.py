"""Found objects painted on their photo: each one's mask and box, and unless they are many, its score."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from nbnn_cli.core.photos import Box, Photo, Picture
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.reports.outlines import CROWD, Outline, Pen

_PLACEHOLDER = "#8a93a1"
_TINT = 0.35
_SMALL_BOX = 20
"""Boxes narrower than this many pixels of the drawing get thin lines, since thick ones would fill them."""


def scaled_photo(picture: Picture | None, photo: Photo, side: int) -> Image.Image:
    """The photo, scaled so that its longer side is `side`. Without a picture, a grey rectangle."""
    zoom = side / max(photo.width, photo.height)
    size = max(1, round(photo.width * zoom)), max(1, round(photo.height * zoom))
    return Image.fromarray(picture.pixels).resize(size) if picture else Image.new("RGB", size, _PLACEHOLDER)


def painted_objects(
    picture: Picture | None,
    photo: Photo,
    objects: Sequence[FoundObject],
    pens: Mapping[str, Pen],
    others: Sequence[Outline],
    side: int,
) -> Image.Image:
    """The photo with its objects in their classes' `pens`, over `others`, such as the true boxes."""
    from nbnn_cli.core.segmentation import instance_mask  # OpenCV is slow to import.

    image = scaled_photo(picture, photo, side)
    zoom = side / max(photo.width, photo.height)
    small = [replace(each, box=_zoomed(each.box, zoom)) for each in objects]
    numbered = instance_mask(small, replace(photo, width=image.width, height=image.height), picture)
    colours = [pens[each.label].colour for each in objects]
    tints = np.array([(0, 0, 0), *map(ImageColor.getrgb, colours)], np.uint8)[numbered]
    inside = np.array([False, *(each.coverage is not None for each in objects)])[numbered]
    image.paste(Image.fromarray(tints), mask=Image.fromarray(inside * np.uint8(255 * _TINT)))

    draw, is_crowded = ImageDraw.Draw(image), max(len(objects), len(others)) > CROWD
    for box, colour in [(each.box, each.pen.colour) for each in others] + [
        (each.box, pens[each.label].colour) for each in objects
    ]:
        draw_box(draw, box, zoom, colour, thin=is_crowded)
    for found, colour in () if is_crowded else reversed(list(zip(small, colours, strict=True))):
        text = f"{' '.join(found.label.split())} {found.score:.2f}"
        _, _, width, height = draw.textbbox((0, 0), text, font())
        left, top = max(0, min(found.box[0], image.width - width - 6)), max(0, found.box[1] - height - 4)
        draw.rectangle((left, top, left + width + 6, top + height + 3), colour)
        draw.text((left + 3, top), text, "black", font())
    return image


def draw_box(draw: ImageDraw.ImageDraw, box: Box, zoom: float, colour: str, thin: bool = False) -> None:
    x0, y0, x1, y1 = _zoomed(box, zoom)
    x1, y1 = max(x1 - 1, x0 + 2), max(y1 - 1, y0 + 2)
    width = 1 if min(x1 - x0, y1 - y0) < _SMALL_BOX else 2 if thin else 3
    # The black edge shows on any photo.
    draw.rectangle((x0 - 1, y0 - 1, x1 + 1, y1 + 1), outline="black", width=2 * width - 1)
    draw.rectangle((x0, y0, x1, y1), outline=colour, width=width)


@functools.cache
def font() -> ImageFont.FreeTypeFont:
    """Matplotlib's font, since Pillow's has few letters beyond ASCII."""
    package = find_spec("matplotlib")  # Importing it would be slow.
    assert package is not None and package.origin is not None
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", 16)


def _zoomed(box: Box, zoom: float) -> Box:
    x0, y0, x1, y1 = (round(edge * zoom) for edge in box)
    return x0, y0, x1, y1
