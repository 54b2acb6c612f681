"""Pascal VOC XML: one file per photo, with pixels counted from 1 and both edges included."""

from pathlib import Path
from xml.etree import ElementTree

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.annotations.shapes import Annotation, Shape, check_size, finite_numbers, from_shapes
from nbnn_cli.inputs.text import read_text

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read_voc(path: Path, photo: Photo) -> Annotation | None:
    try:
        root = ElementTree.fromstring(read_text(path).lstrip())
    except ElementTree.ParseError as error:
        raise NbnnError(f"{path} is not valid XML: {error}. Repair it, or export it again.") from error
    if root.tag.rpartition("}")[2] != "annotation":
        raise NbnnError(f"{path} is not Pascal VOC XML: it has no <annotation>. Export it in that format.")
    try:
        size = finite_numbers(root.findtext(f"{{*}}size/{{*}}{side}") or 0 for side in ("width", "height"))
    except ValueError as error:
        raise NbnnError(f"{path}: <size> needs a number in <width> and <height>. Correct it.") from error
    if all(size):  # Some tools write zeros.
        check_size(path, size[0], size[1], photo)
    shapes = [_shape(path, number, each) for number, each in enumerate(root.findall("{*}object"), 1)]
    return from_shapes(shapes, photo, path)


def _shape(path: Path, number: int, element: ElementTree.Element) -> Shape:
    try:
        x0, y0, x1, y1 = finite_numbers(element.findtext(f"{{*}}bndbox/{{*}}{edge}") for edge in _EDGES)
    except ValueError as error:
        raise NbnnError(
            f"{path}: object {number} needs a <bndbox> with a number in each of {', '.join(_EDGES)}. "
            "Correct or delete it."
        ) from error
    return Shape(element.findtext("{*}name", ""), (x0 - 1, y0 - 1, x1, y1))
