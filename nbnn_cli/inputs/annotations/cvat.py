"""CVAT's XML for images and for video: one file for many photos, with coordinates in pixels."""

import re
from collections import defaultdict
from dataclasses import replace
from xml.etree.ElementTree import Element

from nbnn_cli.core.masks import Mask
from nbnn_cli.inputs.annotations import shapes
from nbnn_cli.inputs.annotations.run_lengths import mask_of_runs
from nbnn_cli.inputs.annotations.shapes import Bitmap, Drawing, Shape, finite_numbers, is_set

_SHAPES = ("points", "box", "polygon", "ellipse", "mask")


def is_cvat(root: Element) -> bool:
    return root.tag == "annotations"


def read_cvat(root: Element) -> list[tuple[str, Drawing]]:
    """Parse a CVAT file into each photo's name and drawing. Video frames are named `frame_000000`."""
    photos = []
    for image in root.findall("image"):
        drawing = Drawing()
        with drawing.recording_errors("the size"):
            drawing.size = finite_numbers(image.get(side) or 0 for side in ("width", "height"))
        for element in image:
            _add(drawing, element, element.attrib)
        photos.append((image.get("name", ""), drawing))
    frames: dict[str, Drawing] = defaultdict(Drawing)
    for track in root.findall("track"):
        for element in track.findall("*[@frame]"):
            if not is_set(element.get("outside")):  # The object has left the picture.
                _add(frames[f"frame_{element.get('frame'):0>6}"], element, track.attrib | element.attrib)
    return photos + list(frames.items())


def _add(drawing: Drawing, element: Element, stated: dict[str, str]) -> None:
    if element.tag not in _SHAPES:
        drawing.arealess += element.tag != "tag"
        return
    with drawing.recording_errors(f"a <{element.tag}>"):
        difficult = is_set(element.findtext("attribute[@name='difficult']"))
        group = stated.get("group_id", "").lstrip("0")
        found = _points(stated) if element.tag == "points" else [_shape(element.tag, stated)]
        drawing.shapes += [replace(shape, group=group, difficult=difficult) for shape in found]


def _points(stated: dict[str, str]) -> list[Shape]:
    pairs = (finite_numbers(pair.split(",")) for pair in stated["points"].split(";"))
    return [shapes.pointed(stated.get("label", ""), x, y) for x, y in pairs]


def _shape(kind: str, stated: dict[str, str]) -> Shape:
    def numbers(*keys: str) -> list[float]:
        return finite_numbers(stated[key] for key in keys)

    name, (degrees,) = stated.get("label", ""), finite_numbers([stated.get("rotation") or 0])
    if kind == "box":
        x0, y0, x1, y1 = numbers("xtl", "ytl", "xbr", "ybr")
        return shapes.boxed(name, (x0, y0, x1, y1), degrees)
    if kind == "ellipse":
        return shapes.outlined(name, shapes.turned(shapes.ellipse(*numbers("cx", "cy", "rx", "ry")), degrees))
    if kind == "polygon":
        return shapes.outlined(name, shapes.polygon_of(re.split("[,;]", stated["points"])))
    left, top, width, height = map(int, numbers("left", "top", "width", "height"))
    # CVAT's runs go along the rows, whereas COCO's go down the columns.
    transposed = mask_of_runs(finite_numbers(stated["rle"].split(",")), height, width)
    return shapes.from_bitmap(name, Bitmap(Mask.from_pixels(transposed.pixels().T), left, top))
