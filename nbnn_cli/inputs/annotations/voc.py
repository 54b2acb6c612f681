"""Pascal VOC XML: one file per photo. Pixels are counted from 1, and a box includes both its edges."""

import math
from dataclasses import replace
from xml.etree.ElementTree import Element

from nbnn_cli.inputs.annotations import shapes
from nbnn_cli.inputs.annotations.shapes import Drawing, Shape, finite_numbers, is_set, polygon_of

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def is_voc(root: Element) -> bool:
    return root.tag.rpartition("}")[2] == "annotation"


def read_voc(root: Element) -> Drawing:
    drawing = Drawing()
    with drawing.recording_errors("<size>"):
        drawing.size = finite_numbers((_text(root, "size", side) or 0) for side in ("width", "height"))
    for number, element in enumerate(root.findall("{*}object"), 1):
        if not is_set(_text(element, "deleted")):
            with drawing.recording_errors(f"object {number}"):
                drawing.shapes.append(replace(_shape(element), difficult=is_set(_text(element, "difficult"))))
    return drawing


def _shape(element: Element) -> Shape:
    name = _text(element, "name")
    if element.find("{*}robndbox") is not None:  # roLabelImg's rotated box.
        parts = (_text(element, "robndbox", part) for part in ("cx", "cy", "w", "h", "angle"))
        x, y, width, height, radians = finite_numbers(parts)
        box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
        return shapes.boxed(name, box, math.degrees(radians))
    # Roboflow writes <x1><y1><x2>..., and LabelMe's web tool <pt><x><y></pt>.
    corners = [
        each.text for each in element.findall("{*}polygon//*") if each.tag.rpartition("}")[2][0] in "xy"
    ]
    if element.find("{*}bndbox") is None:
        if not corners:
            raise ValueError(f"it has no <bndbox> with {', '.join(_EDGES)}")
        return shapes.outlined(name, polygon_of(corners))
    x0, y0, x1, y1 = finite_numbers(_text(element, "bndbox", edge) for edge in _EDGES)
    box = from_inclusive(x0, y0, x1, y1)
    if corners:
        return Shape(name, box, (polygon_of(corners),))
    rotation = element.findtext("{*}attributes/{*}attribute[{*}name='rotation']/{*}value")  # CVAT's.
    return shapes.boxed(name, box, *finite_numbers([rotation or 0]))


def from_inclusive(x0: float, y0: float, x1: float, y1: float) -> tuple[float, float, float, float]:
    """Convert 1-based inclusive pixel numbers to box edges. Swapped corners stay swapped, to be reported."""
    return x0 - (x0 <= x1), y0 - (y0 <= y1), x1 - (x0 > x1), y1 - (y0 > y1)


def _text(element: Element, *tags: str) -> str:
    return element.findtext("/".join(f"{{*}}{tag}" for tag in tags), "").strip()
