"""The user's marks: as rows of a CSV file, and as the annotations that `train --partial` reads from it."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import BACKGROUND, Album, Photo, clean_name
from nbnn_cli.inputs.annotations.placing import is_background, place
from nbnn_cli.inputs.annotations.shapes import Drawing, Shape, finite_numbers, pointed
from nbnn_cli.inputs.columns import Row, has_columns, read_columns
from nbnn_cli.inputs.text import line_error
from nbnn_cli.labelling.shared_csv import SharedCsv
from nbnn_cli.model.object_classes import main_class
from nbnn_cli.runtime.paths import path_from

_POINT, _BOX = ("x", "y"), ("x0", "y0", "x1", "y1")
_COLUMNS = ("path", "label", *_POINT, *_BOX)


class Mark(NamedTuple):
    """One annotation by the user, which is one row of the CSV."""

    path: str
    label: str
    """A class, or BACKGROUND for a place with no object."""
    place: Sequence[float]
    """A point (x, y) or a box (x0, y0, x1, y1) in pixels. If empty, the mark says that its photo is
    checked."""
    others: Sequence[tuple[str, str]] = ()
    """The row's cells in the user's own columns, as (column, text)."""

    @property
    def key(self) -> str:
        return f"{self.path} {self.label} {[float(each) for each in self.place]}"


def by_key(marks: Iterable[Mark]) -> dict[str, Mark]:
    return {mark.key: mark for mark in marks}


class MarkFile(SharedCsv):
    """The CSV with a row per mark. The user's own columns, and rows about other photos, are preserved."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        """`names` are the pile's photos, as the CSV spells them."""
        super().__init__(path)
        self._by_ending = defaultdict(list)
        for name in names:
            for start in range(name.count("/") + 1):
                self._by_ending[name.split("/", start)[-1]].append(name)

    def read(self) -> list[Mark]:
        seen, marks = self.signature(), []
        if self.exists():
            if not any(has_columns(self.path, ["path", "label", *each]) for each in (_POINT, _BOX)):
                raise NbnnError(
                    f"{self.path} lacks the columns {','.join(_COLUMNS)}. To start from other annotations, "
                    "give them as --annotations, and a new file as --csv."
                )
            marks = list(map(self._mark, read_columns(self.path, _COLUMNS[:2], _COLUMNS[2:])))
        self._seen = seen
        return marks

    def write(self, marks: Sequence[Mark]) -> None:
        columns = list(dict.fromkeys(column for mark in marks for column, _ in mark.others))

        def cells_of(mark: Mark) -> list[object]:
            numbers = dict(zip(_BOX if len(mark.place) == 4 else _POINT, mark.place, strict=False))
            place = (f"{numbers[name]:.10g}" if name in numbers else "" for name in _COLUMNS[2:])
            return [mark.path, mark.label, *place, *(dict(mark.others).get(column) for column in columns)]

        self.replace([*_COLUMNS, *columns], map(cells_of, marks))

    def _name_of(self, path: str) -> str:
        """The name of the photo that a row means.

        It may give an absolute path, or any unique end of the name.
        """
        plain = (
            path_from(self.path.parent, Path(path)) if Path(path).is_absolute() else path.replace("\\", "/")
        )
        fitting = self._by_ending.get(posixpath.normpath(plain), [])
        return fitting[0] if len(fitting) == 1 else path

    def _mark(self, row: Row) -> Mark:
        columns = next((each for each in (_BOX, _POINT) if any(row[name] for name in each)), ())
        if columns == _POINT and {"w", "width"} & {name.strip().casefold() for name in row.header}:
            raise line_error(self.path, row.line, "x and y belong to a box. Give this file as --annotations.")
        try:
            numbers = finite_numbers(row[name].replace(",", ".") for name in columns)
        except ValueError as error:
            raise line_error(self.path, row.line, f"{error}. Fix or delete the row.") from None
        if numbers and not row["label"]:
            raise line_error(self.path, row.line, f"the label is missing. Give a class, or {BACKGROUND}.")
        others = [
            (name or f"column {at + 1}", row.at(at))
            for at, name in enumerate(row.header)
            if at not in row.columns.values()
        ]
        path = row.exact("path")
        label = BACKGROUND if is_background(row["label"]) else clean_name(row["label"])
        return Mark(self._name_of(path), label if numbers else "", numbers, others)


def annotated(photo: Photo, marks: Sequence[Mark]) -> Photo:
    """The photo with its marks as annotations. Its size must be known. Points do not have a size yet."""
    shapes = [
        pointed(label, *at) if len(at) == 2 else Shape(label, (at[0], at[1], at[2], at[3]))
        for _, label, at, _ in marks
        if at
    ]
    placed = place(Drawing(shapes=shapes), (photo.width, photo.height), 1, "upright")
    photo = replace(photo, objects=tuple(placed.objects), empty_places=tuple(placed.empty_places))
    return replace(photo, label=main_class(photo) or BACKGROUND, partial=all(mark.place for mark in marks))


def marks_of(album: Album, names: Sequence[str]) -> list[Mark]:
    """The marks that correspond to an album's annotations. An outline becomes its box."""
    marks = []
    for name, photo in zip(names, album.photos, strict=True):
        for each in photo.objects:
            x0, y0, x1, y1 = (round(edge, 1) for edge in each.box)
            at = [(x0 + x1) / 2, (y0 + y1) / 2] if each.point else [x0, y0, x1, y1]
            marks.append(Mark(name, each.label, at))
        marks += [Mark(name, BACKGROUND, list(point)) for point in photo.empty_places]
    return marks
