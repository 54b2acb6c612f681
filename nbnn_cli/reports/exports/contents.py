"""The bytes of each exported file. Boxes are those of the CSV, in pixels of the upright photo."""

import io
import json
import re
from collections.abc import Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray
from PIL import Image, PngImagePlugin

from nbnn_cli.core.masks import Mask
from nbnn_cli.core.photos import Photo, Picture
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.inputs.annotations.run_lengths import coco_of_mask
from nbnn_cli.runtime.outputs import SIGNATURE

_NOTE = f"Exported {SIGNATURE}"

_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def crop_image(picture: Picture, found: FoundObject, as_jpeg: bool, exif: bytes) -> bytes:
    x0, y0, x1, y1 = _corners(found)
    image = Image.fromarray(picture.pixels[y0 : max(y1, y0 + 1), x0 : max(x1, x0 + 1)])
    if as_jpeg:
        return encoded(image, "JPEG", quality=95, subsampling=0, comment=_NOTE, exif=exif)
    return _png(image, exif)


def mask_image(numbered: NDArray[np.uint16]) -> bytes:
    return _png(Image.fromarray(numbered.astype(np.uint8) if numbered.max() < 255 else numbered))


def yolo_lines(photo: Photo, objects: Sequence[FoundObject], classes: Sequence[str]) -> bytes:
    """A YOLO label file. It has no scores, since trainers refuse a sixth number in a line."""
    lines = []
    for found in objects:
        x0, y0, x1, y1 = np.divide(_corners(found), (photo.width, photo.height) * 2)
        fractions = ((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0)
        lines.append(f"{classes.index(found.label)} {' '.join(f'{each:.6f}' for each in fractions)}\n")
    return "".join(lines).encode()


def voc_document(photo: Photo, objects: Sequence[FoundObject]) -> bytes:
    def add(parent: ElementTree.Element, tag: str, **children: object) -> ElementTree.Element:
        element = ElementTree.SubElement(parent, tag)
        for name, value in children.items():
            ElementTree.SubElement(element, name).text = _NOT_IN_XML.sub("_", str(value))
        return element

    root = ElementTree.Element("annotation")
    add(root, "source", annotation=_NOTE)
    add(root, "filename").text = _NOT_IN_XML.sub("_", photo.path.rpartition("/")[2])
    add(root, "size", width=photo.width, height=photo.height, depth=3)
    for found in objects:
        x0, y0, x1, y1 = _corners(found)
        element = add(
            root,
            "object",
            name=found.label,
            pose="Unspecified",
            truncated=0,
            difficult=0,
            score=_score(found),
        )
        add(element, "bndbox", xmin=x0 + 1, ymin=y0 + 1, xmax=x1, ymax=y1)
    ElementTree.indent(root)
    return ElementTree.tostring(root, "unicode").encode() + b"\n"


def coco_annotations(
    objects: Sequence[FoundObject], numbered: NDArray[np.uint16], classes: Sequence[str]
) -> list[dict[str, Any]]:
    """The COCO annotations of one photo. `coco_document` adds their ids."""
    annotations = []
    for number, found in enumerate(objects, 1):
        x0, y0, x1, y1 = _corners(found)
        own = numbered[y0:y1, x0:x1] == number
        mask = None if found.coverage is None else Mask.from_part(own, x0, y0, *numbered.shape[::-1])
        outline = [[x0, y0, x1, y0, x1, y1, x0, y1]]  # pycocotools fails on an empty segmentation.
        annotations.append(
            {
                "category_id": classes.index(found.label) + 1,
                "bbox": [x0, y0, x1 - x0, y1 - y0],
                "score": _score(found),
                "iscrowd": 0,
                "area": mask.area if mask and mask.area else (x1 - x0) * (y1 - y0),
                "segmentation": coco_of_mask(mask) if mask and mask.area else outline,
            }
        )
    return annotations


def coco_document(photos: Sequence[tuple[Photo, list[dict[str, Any]]]], classes: Sequence[str]) -> str:
    images, annotations = [], list[dict[str, Any]]()
    for number, (photo, own) in enumerate(photos, 1):
        images.append({"id": number, "file_name": photo.path, "width": photo.width, "height": photo.height})
        for each in own:
            annotations.append({"id": len(annotations) + 1, "image_id": number, **each})
    categories = [{"id": number, "name": name, "supercategory": ""} for number, name in enumerate(classes, 1)]
    parts = {"licenses": [], "categories": categories, "images": images, "annotations": annotations}
    return json.dumps({"info": {"description": _NOTE}, **parts}) + "\n"


def _corners(found: FoundObject) -> list[int]:
    return list(map(int, found.box))


def _score(found: FoundObject) -> float:
    return round(found.score, 6)


def _png(image: Image.Image, exif: bytes = b"") -> bytes:
    note = PngImagePlugin.PngInfo()
    note.add_text("Comment", _NOTE)
    return encoded(image, "PNG", pnginfo=note, exif=exif)


def encoded(image: Image.Image, file_format: str, **options: Any) -> bytes:
    stream = io.BytesIO()
    image.save(stream, file_format, **options)
    return stream.getvalue()
