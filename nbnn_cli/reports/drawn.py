"""A detection as one picture: the photo beside its evidence, with the boxes on both and a caption."""

import functools
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFont

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import Picture
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.locating.evidence import Evidence
from nbnn_cli.reports.heat import AGAINST, FOR, heat_layer
from nbnn_cli.reports.outlines import Outline, outlines, shown_object, true_overlap

PANEL_SIDE = 640

_MARGIN = 10
_LINE = 24
_SWATCH = 14
_PAPER, _INK, _PLACEHOLDER = "#1c2430", "#ffffff", "#8a93a1"


def drawn_detection(
    picture: Picture | None, prediction: Prediction, axes: Axes, evidence: Evidence, plain: Prediction | None
) -> Image.Image:
    """Without a picture, the boxes and the evidence are drawn on grey."""
    photo = prediction.photo
    zoom = PANEL_SIDE / max(photo.width, photo.height)
    size = max(1, round(photo.width * zoom)), max(1, round(photo.height * zoom))
    left = Image.fromarray(picture.pixels).resize(size) if picture else Image.new("RGB", size, _PLACEHOLDER)
    heat = (
        heat_layer(evidence, photo.width, photo.height)
        .convert("RGBA")
        .resize(size, Image.Resampling.BILINEAR)
    )
    right = Image.alpha_composite(left.convert("L").convert("RGBA"), heat).convert("RGB")

    boxes = outlines(prediction, axes, plain)
    name = axes.objects[shown_object(prediction, axes)]
    keys = [*dict.fromkeys(each.pen for each in boxes), (f"for {name}", FOR), ("against", AGAINST)]
    lines = [photo.path + ("" if picture else " (photo not found)"), _verdict(prediction, axes)]
    width = max(2 * size[0] + _MARGIN, PANEL_SIDE * 3 // 2)
    sheet = Image.new("RGB", (width, size[1] + 3 * _LINE + _MARGIN * 3 // 2), _PAPER)
    for number, panel in enumerate((left, right)):
        _draw_boxes(panel, boxes, zoom)
        sheet.paste(panel, (number * (size[0] + _MARGIN), 0))
    _draw_caption(sheet, size[1] + _MARGIN, lines, keys)
    return sheet


def _verdict(prediction: Prediction, axes: Axes) -> str:
    parts = [f"Predicted: {prediction.label or f'nothing ({prediction.status})'}"]
    if prediction.probability is not None:
        parts.append(f"probability {prediction.probability:.0%}")
    if prediction.boxes:
        parts.append(f"score {prediction.boxes[0].score:.3g}")
    if prediction.photo.label:
        parts.append(f"true class: {axes.class_of(prediction.photo.label)}")
    if (overlap := true_overlap(prediction, axes)) is not None:
        parts.append(f"IoU {overlap:.2f}")
    return "  ·  ".join(parts)


def _draw_boxes(panel: Image.Image, boxes: Sequence[Outline], zoom: float) -> None:
    draw = ImageDraw.Draw(panel)
    for box, pen in boxes:
        x0, y0, x1, y1 = (round(edge * zoom) for edge in box)
        x1, y1 = max(x1 - 1, x0 + 2), max(y1 - 1, y0 + 2)
        draw.rectangle((x0 - 1, y0 - 1, x1 + 1, y1 + 1), outline="black", width=5)  # Visible on any photo.
        draw.rectangle((x0, y0, x1, y1), outline=pen.colour, width=3)


def _draw_caption(
    sheet: Image.Image, top: int, lines: Sequence[str], keys: Sequence[tuple[str, str]]
) -> None:
    draw = ImageDraw.Draw(sheet)

    def write(left: float, row: int, text: str) -> float:
        line = " ".join(text.split())
        draw.text((left, top + row * _LINE), line, _INK, _font())
        return left + draw.textlength(line, _font())

    for row, line in enumerate(lines):
        write(_MARGIN, row, line)
    left, y = float(_MARGIN), top + len(lines) * _LINE + 2
    for meaning, colour in keys:
        draw.rectangle((left, y, left + _SWATCH, y + _SWATCH), colour)
        left = write(left + _SWATCH + 6, len(lines), meaning) + 2 * _MARGIN


@functools.cache
def _font() -> ImageFont.FreeTypeFont:
    """Matplotlib's, since Pillow's own has few letters beyond ASCII."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"), 16)
