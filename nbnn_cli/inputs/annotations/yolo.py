"""YOLO text: one file per photo, one object per line, in fractions of the photo's width and height."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import yaml  # type: ignore[import-untyped]

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.annotations.shapes import Annotation, Shape, bounds, finite_numbers, from_shapes
from nbnn_cli.inputs.columns import line_error
from nbnn_cli.inputs.text import read_text

_NAME_FILES = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml")
_FOLDERS_ABOVE = 2  # data.yaml lies two above labels/train.
_OVERHANG = 0.5  # Boxes may stick out of the photo. Far more than this means that they are in pixels.


def find_class_list(folder: Path) -> Path | None:
    """The nearest file that names the class numbers of the labels in a folder."""
    place = folder.resolve()
    candidates = (each / name for each in (place, *place.parents[:_FOLDERS_ABOVE]) for name in _NAME_FILES)
    return next(filter(Path.is_file, candidates), None)


def read_class_list(path: Path) -> dict[int, str]:
    text = read_text(path)
    if path.suffix != ".yaml":
        return dict(enumerate(map(str.strip, text.strip().splitlines())))
    try:
        names = yaml.load(text, yaml.BaseLoader)["names"]  # All strings, so that `no` and `007` stay names.
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        return {int(number): str(name) for number, name in pairs}
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise line_error(path, line, f"this is not valid YAML ({error.problem}). Repair it.") from error
    except (yaml.YAMLError, KeyError, TypeError, ValueError, AttributeError, RecursionError) as error:
        raise NbnnError(f"{path} is not YAML with the classes listed under `names`. Repair it.") from error


def read_yolo(path: Path, names: Mapping[int, str], photo: Photo) -> Annotation | None:
    shapes = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.partition("#")[0].split():
            try:
                shapes.append(_shape(words, names, photo))
            except ValueError as error:
                raise line_error(
                    path,
                    number,
                    f"{line.strip()[:60]!r} is not a YOLO object. Write a class number, then the centre's x "
                    "and y, the width and the height, as fractions such as 0.25.",
                ) from error
    return from_shapes(shapes, photo, path)


def _shape(words: list[str], names: Mapping[int, str], photo: Photo) -> Shape:
    kind, *values = finite_numbers(words)
    if len(values) == 5:  # A detector's confidence.
        values.pop()
    if len(values) < 4 or not kind.is_integer() or not all(-_OVERHANG <= v <= 1 + _OVERHANG for v in values):
        raise ValueError
    name = names.get(int(kind), "")
    pairs = np.reshape(values, (-1, 2)) * (photo.width, photo.height)
    if len(pairs) > 2:
        return Shape(name, bounds([pairs]), (pairs,))
    (x, y), (width, height) = pairs.tolist()
    return Shape(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
