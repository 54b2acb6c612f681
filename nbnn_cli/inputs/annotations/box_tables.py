"""Annotations in a CSV file with one row per box or point. The column names determine the box format."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Box
from nbnn_cli.inputs.annotations.shapes import Drawing, Shape, finite_numbers, is_set, pointed
from nbnn_cli.inputs.annotations.voc import from_inclusive
from nbnn_cli.inputs.columns import Row, has_columns, read_columns


def _from_edges(x0: float, y0: float, x1: float, y1: float) -> Box:
    return x0, y0, x1, y1


def _from_corner(x: float, y: float, width: float, height: float) -> Box:
    return x, y, x + width, y + height


def _from_centre(x: float, y: float, width: float, height: float) -> Box:
    return _from_corner(x - width / 2, y - height / 2, width, height)


# The recognised sets of box columns, in order of preference, each with its conversion to (x0, y0, x1, y1).
_LAYOUTS: dict[str, Callable[..., Box]] = {
    "xmin ymin xmax ymax": from_inclusive,
    "x0 y0 x1 y1": _from_edges,
    "x1 y1 x2 y2": _from_edges,
    "x_min y_min x_max y_max": _from_edges,
    "left top right bottom": _from_edges,
    "bbox_x bbox_y bbox_width bbox_height": _from_corner,
    "x y w h": _from_corner,
    "x y width height": _from_corner,
    "left top width height": _from_corner,
    "x_center y_center width height": _from_centre,
    "cx cy w h": _from_centre,
    "bbox": _from_corner,
}
_POINT = ["x", "y"]
_PHOTO = (
    *("path", "filename", "file_name", "file", "image_path", "image_name", "image", "image_id", "imageid"),
    "frame",
)
_CLASS = ("class", "label", "class_name", "label_name", "labelname", "category", "name", "class_id")
_SIZES = (("image_width", "image_height"), ("width", "height"))
_CROWD = ("iscrowd", "isgroupof")


def holds_true_boxes(path: Path) -> bool:
    """Whether the file is a table of ground-truth boxes or points, and not an output of `predict --csv`."""
    return _layout_of(path) is not None and not has_columns(path, ("status", "score"))


def read_box_table(path: Path) -> list[tuple[str, Drawing]]:
    """Read each photo's name and drawing. A row without coordinates marks its photo as fully annotated."""
    layout = _layout_of(path)
    if layout is None:
        raise NbnnError(
            f"{path} has no header row that names the columns of a box or a point. Add one, such as "
            "filename,class,xmin,ymin,xmax,ymax or path,label,x,y."
        )
    box_columns = layout.split()
    optional = [*_PHOTO, *_CLASS, *_CROWD, "difficult", *(name for pair in _SIZES for name in pair)]
    rows = read_columns(path, box_columns, optional + _POINT * ("x" not in box_columns))
    held = set(rows[0].columns) - set(box_columns) if rows else set(_PHOTO)
    photo, label = (next((name for name in names if name in held), "") for names in (_PHOTO, _CLASS))
    if not photo:
        raise NbnnError(f"{path} has no column for the photo. Name one {listed(_PHOTO[:3])} or image_id.")
    size_columns = next((pair for pair in _SIZES if held.issuperset(pair)), ())

    drawings: dict[str, Drawing] = defaultdict(Drawing)
    stated = []
    for row in rows:
        drawing = drawings[row[photo]]
        with drawing.recording_errors(f"line {row.line}"):
            columns = next((each for each in (box_columns, _POINT) if any(row[name] for name in each)), None)
            if columns is None:
                drawing.complete = True
                continue
            stated.append((drawing, row, _box_numbers(row, columns)))
            if size_columns:
                drawing.size = finite_numbers(_number(row[name]) or 0 for name in size_columns)
    # Coordinates that are all this small must be fractions of the photo's size.
    in_fractions = all(max(numbers) < 1.5 for _, _, numbers in stated)
    to_box = _LAYOUTS.get(layout, _from_edges)
    to_box = _from_edges if in_fractions and to_box is from_inclusive else to_box
    for drawing, row, numbers in stated:
        crowd = any(is_set(row[name]) for name in _CROWD)
        drawing.in_fractions = in_fractions
        drawing.numbered = label == "class_id"
        shape = pointed(row[label], *numbers) if len(numbers) == 2 else Shape(row[label], to_box(*numbers))
        drawing.shapes.append(replace(shape, difficult=is_set(row["difficult"]), crowd=crowd))
    return list(drawings.items())


def _layout_of(path: Path) -> str | None:
    """The table's box columns, separated by spaces, or "x y" if it has only points, or None."""
    for layout in _LAYOUTS:
        if has_columns(path, layout.split()):
            return layout
    return "x y" if any(has_columns(path, [name, *_POINT]) for name in _PHOTO) else None


def _box_numbers(row: Row, columns: Sequence[str]) -> list[float]:
    if len(columns) > 1:
        return finite_numbers(_number(row[name]) for name in columns)
    numbers = finite_numbers(re.split(r"[,\s]+", row[columns[0]].strip("[]() ")))
    if len(numbers) != 4:
        raise ValueError("`bbox` is not [x, y, width, height]")
    return numbers


def _number(cell: str) -> str:
    """Replace a decimal comma with a point. Raises ValueError if the comma could separate thousands."""
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell):
        raise ValueError(f"the comma in {cell!r} may mark decimals or thousands")
    return cell.replace(",", ".")
