"""COCO JSON: one file for many photos, with boxes as x, y, width and height in pixels."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.annotations.shapes import (
    Annotation,
    Shape,
    bounds,
    check_size,
    finite_numbers,
    from_shapes,
)
from nbnn_cli.inputs.folders import typed_path
from nbnn_cli.inputs.text import read_text


@dataclass(frozen=True)
class CocoImage:
    """What a COCO file says about one photo."""

    source: Path
    name: str
    size: list[float]
    shapes: list[Shape] = field(default_factory=list)

    def annotation(self, photo: Photo) -> Annotation | None:
        origin = f"The entry for {self.name} in {self.source}"
        if all(self.size):
            check_size(origin, self.size[0], self.size[1], photo)
        return from_shapes(self.shapes, photo, origin)


def read_coco(path: Path) -> list[CocoImage]:
    """The file's images. JSON of another kind has none."""
    try:
        document = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise NbnnError(f"{path} is not valid JSON: {error}. Repair it, or export it again.") from error
    if not (isinstance(document, dict) and "images" in document):
        return []
    where = "`categories`"
    try:
        names = {str(each["id"]): str(each["name"]) for each in document.get("categories") or ()}
        images: dict[str, CocoImage] = {}
        where = "`images`"
        for each in document["images"]:
            size = finite_numbers(each.get(side) or 0 for side in ("width", "height"))
            if str(each["id"]) in images:
                raise ValueError(f"two have the id {each['id']}")
            images[str(each["id"])] = CocoImage(path, typed_path(each["file_name"]), size)
        where = "`annotations`"
        for position, each in enumerate(document.get("annotations") or ()):
            where = f"`annotations[{position}]`"
            if str(each["image_id"]) not in images:
                raise ValueError(f"no image has the id {each['image_id']}")
            if each.get("iscrowd") != 1:  # A crowd's box is no object's box.
                name = names.get(str(each.get("category_id")), "")
                images[str(each["image_id"])].shapes.append(_shape(each, name))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise NbnnError(f"{path} is not valid COCO: in {where}, {cause}. Repair it.") from error
    return list(images.values())


def _shape(entry: dict[str, Any], name: str) -> Shape:
    outlines = entry.get("segmentation")
    polygons = tuple(
        np.reshape(finite_numbers(outline), (-1, 2))
        for outline in (outlines if isinstance(outlines, list) else ())  # Otherwise run lengths.
        if isinstance(outline, list) and len(outline) >= 6
    )
    if polygons and not entry.get("bbox"):
        return Shape(name, bounds(polygons), polygons)
    if not isinstance(entry["bbox"], list) or len(entry["bbox"]) != 4:
        raise ValueError("`bbox` is not [x, y, width, height]")
    x, y, width, height = finite_numbers(entry["bbox"])
    return Shape(name, (x, y, x + width, y + height), polygons)
