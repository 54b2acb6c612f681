"""YOLO text: one file per photo, one object per line, in fractions of the photo's width and height."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml  # type: ignore[import-untyped]

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.inputs.annotations.shapes import Drawing, Shape, finite_numbers, outlined, polygon_of
from nbnn_cli.inputs.text import line_error, read_text

YAML_SUFFIXES = (".yaml", ".yml")

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels", "labels.txt")
_CONFIGS = ("data.yaml", "dataset.yaml", "data.yml", "dataset.yml")
_FOLDERS_ABOVE = 2  # data.yaml is two folders above labels/train.
_OVERHANG = 0.5  # Boxes may extend this far beyond the photo. More suggests pixels, not fractions.


@dataclass(frozen=True)
class Legend:
    """The class names and the line format of a folder of YOLO labels, and the files that define them."""

    names: dict[int, str]
    has_keypoints: bool
    files: list[Path]


def is_legend(name: str) -> bool:
    return name in _NAME_LISTS


def read_legend(folder: Path, config: Path | None = None) -> Legend:
    """Read the legend from `config`, or else from the nearest list of class names and data.yaml."""
    place = folder.resolve()
    near = [
        file
        for each in (place, *place.parents[:_FOLDERS_ABOVE])
        for name in (*_NAME_LISTS, *_CONFIGS, "*.names")
        for file in sorted(each.glob(name))
        if file.is_file() and not file.name.startswith(".")
    ]
    files = [config] if config else near
    if files and files[0].name not in _NAME_LISTS and files[0].suffix == ".names":
        _require_agreement([file for file in files if file.parent == files[0].parent])
    config = next((file for file in files if file.suffix in YAML_SUFFIXES), None)
    settings = _read_config(config) if config else {}
    if not files:
        names = {}
    elif files[0] == config:
        names = _names_in(config, settings)
    else:
        names = dict(enumerate(map(str.strip, read_text(files[0]).strip().splitlines())))
    return Legend(names, "kpt_shape" in settings, files[:1] + ([config] if config else []))


def _require_agreement(lists: list[Path]) -> None:
    if len({tuple(read_text(file).split()) for file in lists}) > 1:
        raise NbnnError(f"{listed(lists)} name different classes. Call the right one classes.txt.")


def read_yolo(path: Path, legend: Legend) -> Drawing:
    drawing = Drawing(in_fractions=True, numbered=not legend.names)
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if words := line.partition("#")[0].split():
            with drawing.recording_errors(f"line {number}"):
                drawing.shapes.append(_shape(words, legend))
    return drawing


def _shape(words: list[str], legend: Legend) -> Shape:
    misfit = ValueError(
        f"{' '.join(words)[:60]!r} is not a YOLO object, which is a class number, then the centre's x and y, "
        "the width and the height, as fractions such as 0.25"
    )
    try:
        kind, *values = finite_numbers(words)
    except ValueError:
        raise misfit from None
    if legend.has_keypoints or _ends_in_keypoints(values):
        del values[4:]
    elif len(values) % 2:  # A detector's confidence, or a tracker's id.
        values.pop()
    if len(values) < 4 or not kind.is_integer() or not all(-_OVERHANG <= v <= 1 + _OVERHANG for v in values):
        raise misfit
    if legend.names and int(kind) not in legend.names:
        raise ValueError(f"{legend.files[0]} has no class {int(kind)}")
    name = legend.names.get(int(kind), str(int(kind)))
    if len(values) > 4:  # A rotated box is a polygon with four corners.
        return replace(outlined(name, polygon_of(values)), class_number=int(kind))
    x, y, width, height = values
    return Shape(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), class_number=int(kind))


def _ends_in_keypoints(values: list[float]) -> bool:
    """Whether a box is followed by triples of x, y and a visibility of 0, 1 or 2."""
    visibilities = set(values[6::3])
    could_be_corners = len(values) % 2 == 0 and 2 not in visibilities
    return len(values) > 4 and len(values) % 3 == 1 and visibilities <= {0, 1, 2} and not could_be_corners


def _read_config(path: Path) -> dict[str, Any]:
    try:
        settings = yaml.load(read_text(path), yaml.BaseLoader)  # Keeps `no` and `007` as strings.
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise line_error(path, line, f"this is not valid YAML ({error.problem}). Repair it.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise NbnnError(f"{path} is not valid YAML, or is nested too deeply. Repair it.") from error
    return settings if isinstance(settings, dict) else {}


def _names_in(path: Path, settings: dict[str, Any]) -> dict[int, str]:
    names = settings.get("names")
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names or ()))
    # Never convert nested values to text: ten levels of YAML aliases would expand to gigabytes.
    if isinstance(names, list | dict) and all(
        str(number).isdecimal() and isinstance(name, str) for number, name in pairs
    ):
        return {int(number): name for number, name in pairs}
    raise NbnnError(
        f"{path} needs one plain name per class under `names`, with nothing nested: `names: [cat, dog]`."
    )
