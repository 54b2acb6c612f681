"""LabelMe JSON, also written by AnyLabeling: one file per photo, with coordinates in pixels."""

import base64
import io
import math
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from nbnn_cli.core.masks import Mask
from nbnn_cli.inputs.annotations import shapes
from nbnn_cli.inputs.annotations.shapes import Bitmap, Drawing, Shape, finite_numbers, is_set

_AREALESS = ("line", "linestrip")


def is_labelme(document: object) -> bool:
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def read_labelme(document: dict[str, Any]) -> Drawing:
    drawing = Drawing()
    with drawing.recording_errors("the size"):
        drawing.size = finite_numbers(document.get(side) or 0 for side in ("imageWidth", "imageHeight"))
    for number, each in enumerate(document["shapes"], 1):
        with drawing.recording_errors(f"shape {number}"):
            if each.get("shape_type") in _AREALESS:
                drawing.arealess += 1
                continue
            group = "" if each.get("group_id") is None else str(each["group_id"])
            difficult = is_set(each.get("difficult")) or is_set((each.get("flags") or {}).get("difficult"))
            drawing.shapes += [replace(shape, group=group, difficult=difficult) for shape in _shapes(each)]
    return drawing


def _shapes(stated: dict[str, Any]) -> list[Shape]:
    name, kind = str(stated.get("label") or ""), stated.get("shape_type") or "polygon"
    points = np.array([finite_numbers((x, y)) for x, y in stated["points"]])
    if kind in ("point", "points"):
        return [shapes.pointed(name, x, y) for x, y in points.tolist()]
    if kind == "rectangle":  # Any two opposite corners, or all four.
        return [Shape(name, shapes.bounds([points]))]
    if kind == "circle":
        (x, y), on_rim = points
        radius = math.dist((x, y), on_rim)
        return [shapes.outlined(name, shapes.ellipse(x, y, radius, radius))]
    if kind == "mask":
        left, top = points.min(axis=0).astype(int).tolist()
        return [shapes.from_bitmap(name, Bitmap(_decoded(stated["mask"]), left, top))]
    if kind in ("polygon", "rotation", "oriented_rectangle", "quadrilateral"):
        return [shapes.outlined(name, shapes.polygon_of(points.ravel()))]
    raise ValueError(f"the `shape_type` {kind!r} is not known")


def _decoded(text: str) -> Mask:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text)), formats=["PNG"]) as image:
            return Mask.from_pixels(np.asarray(image.convert("L")) > 0)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError("its `mask` is not a PNG") from error
