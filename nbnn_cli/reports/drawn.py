"""What was found in a photo, as one picture with a caption."""

from collections.abc import Sequence

from PIL import Image, ImageChops, ImageDraw, ImageFilter

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import Picture
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.segmentation import flaw_mask
from nbnn_cli.heads.evidence import PatchScores, shown_object
from nbnn_cli.reports.heat import AGAINST, FOR, flaw_layer, heat_layer
from nbnn_cli.reports.outlines import FOUND, PLAIN, TRUTH, class_pens, outlines, true_overlap
from nbnn_cli.reports.painting import draw_box, font, painted_objects, scaled_photo
from nbnn_cli.scoring.localisation import is_known, true_class

PANEL_SIDE = 640
SHEET_SIDE = 960
"""The longer side of a photo that is drawn beside its heat map, and of one that is drawn alone."""

_MARGIN = 10
_LINE = 24
_SWATCH = 14
_PAPER, _INK = "#1c2430", "#ffffff"


def drawn_objects(
    picture: Picture | None, prediction: Prediction, axes: Axes, plain: Prediction | None
) -> Image.Image:
    """The photo, or grey if it is missing, with every counted object, even those not in the CSV."""
    objects = prediction.listed(all_objects=True)
    others = [each for each in outlines(prediction, axes, plain) if each.pen in (TRUTH, PLAIN)]
    pens, counts = class_pens(axes), prediction.counts
    verdict = _verdict(prediction, axes)
    if prediction.label:
        true = {
            name: len(prediction.photo.objects_of(name)) for name in pens if is_known(prediction.photo, name)
        }
        verdict = [
            f"{counts[name]} × {name}" + (f" (true: {true[name]})" if name in true else "")
            for name in pens
            if counts[name] or true.get(name)
        ] or ["No objects"]
    panel = painted_objects(picture, prediction.photo, objects, pens, others, sheet_side(axes))
    keys = [*(pens[each.label] for each in objects), *(each.pen for each in others)]
    return _sheet([panel], _title(picture, prediction), verdict, [*dict.fromkeys(keys)])


def sheet_side(axes: Axes) -> int:
    """The longer side of a drawing. Photos that were described in tiles are drawn larger."""
    return SHEET_SIDE * (2 if axes.is_tiled else 1)


def drawn_window(
    picture: Picture | None,
    prediction: Prediction,
    axes: Axes,
    evidence: PatchScores,
    plain: Prediction | None,
) -> Image.Image:
    """The photo beside its evidence, with the boxes on both. Without a picture, they are drawn on grey."""
    photo = prediction.photo
    left = scaled_photo(picture, photo, PANEL_SIDE)
    heat = heat_layer(evidence, photo.width, photo.height).convert("RGBA")
    heat = heat.resize(left.size, Image.Resampling.BILINEAR)
    right = Image.alpha_composite(left.convert("L").convert("RGBA"), heat).convert("RGB")

    boxes = outlines(prediction, axes, plain)
    for panel in (left, right):
        for box, pen, _ in boxes:
            draw_box(ImageDraw.Draw(panel), box, PANEL_SIDE / max(photo.width, photo.height), pen.colour)
    name = axes.objects[shown_object(prediction, axes)]
    keys = [*dict.fromkeys(each.pen for each in boxes), (f"for {name}", FOR), ("against", AGAINST)]
    scores = [f"score {each.score:.3g}" for each in prediction.boxes[:1]]
    return _sheet([left, right], _title(picture, prediction), [*_verdict(prediction, axes), *scores], keys)


def drawn_flaws(picture: Picture | None, prediction: Prediction, axes: Axes) -> Image.Image:
    """For one class: the photo with its odd regions outlined, beside the novelty of each place."""
    left = scaled_photo(picture, prediction.photo, PANEL_SIDE)
    right, verdict = left.convert("L").convert("RGBA"), _verdict(prediction, axes)
    if prediction.novelty_map is not None:
        threshold = prediction.max_novelty
        heat = flaw_layer(prediction.novelty_map, threshold).convert("RGBA")
        right.alpha_composite(heat.resize(left.size, Image.Resampling.BILINEAR))
        verdict.append(f"novelty {prediction.novelty:.1f} (threshold {threshold:.1f})")
    odd = Image.fromarray(flaw_mask(prediction, *left.size) > 0).convert("L")
    left.paste(FOUND.colour, mask=ImageChops.subtract(odd.filter(ImageFilter.MaxFilter(5)), odd))
    keys = [("odd region", FOUND.colour), (f"unlike {axes.classes[0]}", FOR)]
    return _sheet([left, right.convert("RGB")], _title(picture, prediction), verdict, keys)


def _title(picture: Picture | None, prediction: Prediction) -> str:
    return prediction.path + ("" if picture else " (photo not found)")


def _verdict(prediction: Prediction, axes: Axes) -> list[str]:
    parts = [f"Predicted: {prediction.label or f'nothing ({prediction.status})'}"]
    if axes.one_class and prediction.novelty is not None:
        parts = ["Passed" if prediction.label else "Flagged"]
    if prediction.probability is not None:
        parts.append(f"probability {prediction.probability:.0%}")
    if prediction.photo.label:
        parts.append(f"true class: {true_class(prediction, axes)}")
    if (overlap := true_overlap(prediction, axes)) is not None:
        parts.append(f"IoU {overlap:.2f}")
    return parts


def _sheet(
    panels: Sequence[Image.Image], title: str, verdict: Sequence[str], keys: Sequence[tuple[str, str]]
) -> Image.Image:
    """The panels side by side, above two lines of text and a line with the meaning of each colour."""
    width, height = panels[0].size
    size = max(len(panels) * (width + _MARGIN) - _MARGIN, SHEET_SIDE), height + 3 * _LINE + _MARGIN * 3 // 2
    sheet = Image.new("RGB", size, _PAPER)
    for number, panel in enumerate(panels):
        sheet.paste(panel, (number * (width + _MARGIN), 0))
    draw, top = ImageDraw.Draw(sheet), height + _MARGIN

    def write(left: float, row: int, text: str) -> float:
        line = " ".join(text.split())
        draw.text((left, top + row * _LINE), line, _INK, font())
        return left + draw.textlength(line, font())

    write(_MARGIN, 0, title)
    write(_MARGIN, 1, "  ·  ".join(verdict))
    left, y = float(_MARGIN), top + 2 * _LINE + 2
    for meaning, colour in keys:
        draw.rectangle((left, y, left + _SWATCH, y + _SWATCH), colour)
        left = write(left + _SWATCH + 6, 2, meaning) + 2 * _MARGIN
    return sheet
