"""Found objects painted on their photo: each one's mask, box, class and score."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFilter, ImageFont

from nbnn_cli.core.photos import Box, Photo, Picture
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.reports.outlines import FOUND, Outline

COLOURS = (FOUND.colour, "#19c8ff", "#ffb300", "#b58cff", "#ff6a3d", "#7d9bff", "#ffa8d9")
"""Of the objects in a photo, in turn. None is green, which marks the truth."""

_PLACEHOLDER = "#8a93a1"
_TINT = 0.35


def scaled_photo(picture: Picture | None, photo: Photo, side: int) -> Image.Image:
    """With that longer side. Without a picture, it is grey."""
    zoom = side / max(photo.width, photo.height)
    size = max(1, round(photo.width * zoom)), max(1, round(photo.height * zoom))
    return Image.fromarray(picture.pixels).resize(size) if picture else Image.new("RGB", size, _PLACEHOLDER)


def painted_objects(
    picture: Picture | None,
    photo: Photo,
    objects: Sequence[FoundObject],
    others: Sequence[Outline],
    side: int,
) -> Image.Image:
    """`others` are further boxes, such as the true ones, which go beneath."""
    from nbnn_cli.core.segmentation import instance_mask  # OpenCV is slow to import.

    image = scaled_photo(picture, photo, side)
    zoom = side / max(photo.width, photo.height)
    small = [replace(each, box=_zoomed(each.box, zoom)) for each in objects]
    numbered = instance_mask(small, replace(photo, width=image.width, height=image.height), picture)
    colours = list(itertools.islice(itertools.cycle(COLOURS), len(objects)))
    for number, (found, colour) in enumerate(zip(objects, colours, strict=True), 1):
        if found.coverage is not None:
            inside = Image.fromarray((numbered == number).astype(np.uint8) * 255)
            core = np.asarray(inside.filter(ImageFilter.MinFilter(3))) > 0
            opacity = np.where(core, round(255 * _TINT), np.asarray(inside)).astype(np.uint8)
            image.paste(ImageColor.getrgb(colour), mask=Image.fromarray(opacity))

    draw = ImageDraw.Draw(image)
    for box, pen in others:
        draw_box(draw, box, zoom, pen.colour)
    for found, colour in zip(objects, colours, strict=True):
        draw_box(draw, found.box, zoom, colour)
    for found, colour in reversed(list(zip(small, colours, strict=True))):
        text = f"{' '.join(found.label.split())} {found.score:.2f}"
        _, _, width, height = draw.textbbox((0, 0), text, font())
        left, top = max(0, min(found.box[0], image.width - width - 6)), max(0, found.box[1] - height - 4)
        draw.rectangle((left, top, left + width + 6, top + height + 3), colour)
        draw.text((left + 3, top), text, "black", font())
    return image


def draw_box(draw: ImageDraw.ImageDraw, box: Box, zoom: float, colour: str) -> None:
    x0, y0, x1, y1 = _zoomed(box, zoom)
    x1, y1 = max(x1 - 1, x0 + 2), max(y1 - 1, y0 + 2)
    draw.rectangle((x0 - 1, y0 - 1, x1 + 1, y1 + 1), outline="black", width=5)  # Visible on any photo.
    draw.rectangle((x0, y0, x1, y1), outline=colour, width=3)


@functools.cache
def font() -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own has few letters beyond ASCII. Finding it is faster than importing."""
    package = find_spec("matplotlib")
    assert package is not None and package.origin is not None
    return ImageFont.truetype(Path(package.origin).parent / "mpl-data/fonts/ttf/DejaVuSans.ttf", 16)


def _zoomed(box: Box, zoom: float) -> Box:
    x0, y0, x1, y1 = (round(edge * zoom) for edge in box)
    return x0, y0, x1, y1
