"""COCO JSON: one file for many photos, with boxes as x, y, width and height in pixels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.masks import Mask
from nbnn_cli.inputs.annotations.run_lengths import mask_of_coco
from nbnn_cli.inputs.annotations.shapes import (
    MALFORMED,
    Bitmap,
    Drawing,
    Shape,
    bounds,
    boxed,
    cause_of,
    finite_numbers,
    from_bitmap,
    is_set,
    polygon_of,
)
from nbnn_cli.runtime.progress import log


def is_coco(document: object) -> bool:
    return isinstance(document, dict) and "images" in document


def read_coco(path: Path, document: dict[str, Any]) -> tuple[list[tuple[str, Drawing]], list[str]]:
    """Parse a COCO file. Returns each photo's name and drawing, and messages about orphaned annotations."""
    images: dict[str, tuple[str, Drawing]] = {}
    where = "`categories`"
    try:
        names = {
            str(each["id"]): str(each["name"] if each["name"] is not None else "")
            for each in document.get("categories") or ()
        }
        where = "`images`"
        for each in document["images"]:
            if str(each["id"]) in images:
                raise ValueError(f"two have the id {each['id']}")
            size = finite_numbers(each.get(side) or 0 for side in ("width", "height"))
            images[str(each["id"])] = str(each["file_name"]), Drawing(size, numbered=not names)
        where = "`annotations`"
        annotations = [dict(each) for each in document.get("annotations") or ()]
    except MALFORMED as error:
        raise NbnnError(f"{path} is not valid COCO: in {where}, {cause_of(error)}. Repair it.") from error

    only_crowds = all(is_set(each.get("iscrowd")) for each in annotations)
    brushed, strays = 0, []
    for position, each in enumerate(annotations):
        where, image = f"`annotations[{position}]`", str(each.get("image_id"))
        if image not in images:
            strays.append(f"{where}: no image has the id {image}")
            continue
        drawing = images[image][1]
        with drawing.recording_errors(where):
            category = str(each.get("category_id", ""))
            if names and category not in names:
                raise ValueError(f"no category has the id {category}")
            shape = _shape(each, names.get(category, category))
            if shape.bitmap:
                _require_size(shape.bitmap.mask, drawing)
            # CVAT sets `iscrowd` on every brush mask. Its exports are recognised by their `attributes`.
            if shape.crowd and shape.bitmap and (only_crowds or "attributes" in each):
                shape, brushed = replace(shape, crowd=False), brushed + 1
            drawing.shapes.append(shape)
    if brushed:
        log.info(f"In {path}, masks with `iscrowd` are read as single objects, as CVAT writes them.")
    boxes = [shape.box for _, drawing in images.values() for shape in drawing.shapes]
    # Coordinates that are all this small must be fractions of the photo's size.
    if boxes and max(map(max, boxes)) < 1.5:
        for _, drawing in images.values():
            drawing.in_fractions = True
    return list(images.values()), strays


def _shape(annotation: dict[str, Any], name: str) -> Shape:
    outline, stated = annotation.get("segmentation") or [], annotation.get("bbox")
    attributes = annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else {}
    if isinstance(outline, dict):
        shape = from_bitmap(name, Bitmap(mask_of_coco(outline)))
    elif polygons := tuple(polygon_of(part) for part in outline if isinstance(part, list) and len(part) >= 6):
        shape = Shape(name, bounds(polygons), polygons)
    else:
        shape = boxed(name, _box(stated), *finite_numbers([attributes.get("rotation") or 0]))
        stated = None
    return replace(
        shape,
        box=_box(stated) if stated and any(stated) else shape.box,
        crowd=is_set(annotation.get("iscrowd")),
        difficult=is_set(annotation.get("ignore")) or is_set(attributes.get("difficult")),
    )


def _require_size(mask: Mask, drawing: Drawing) -> None:
    """Check that a run-length mask has the image's size. If the image states none, take the mask's."""
    if not all(drawing.size):
        drawing.size = [mask.width, mask.height]
    if list(drawing.size) != [mask.width, mask.height]:
        raise ValueError(f"its mask is {mask.width}x{mask.height}, which is not the size of its image")


def _box(stated: object) -> tuple[float, float, float, float]:
    if not isinstance(stated, list) or len(stated) != 4:
        raise ValueError("`bbox` is not [x, y, width, height]")
    x, y, width, height = finite_numbers(stated)
    return x, y, x + width, y + height
