"""Where exported files go. They stay inside their folder, and replace nothing but earlier exports."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album
from nbnn_cli.inputs.annotations.names import export_stems
from nbnn_cli.runtime.folder_names import folder_names
from nbnn_cli.runtime.outputs import AnyPath, check_folder, is_signed, is_stream, require_own

SUFFIXES = {"masks": ".png", "yolo": ".txt", "voc": ".xml"}
"""The file suffix of each export that has one file per photo."""


@dataclass(frozen=True)
class Exports:
    """What to write, by the name of its option. `coco` is a file, and the others are folders."""

    crop: Path | None = None
    masks: Path | None = None
    coco: Path | None = None
    yolo: Path | None = None
    voc: Path | None = None

    @classmethod
    def of(cls, **paths: AnyPath | None) -> Self:
        return cls(**{option: None if path is None else Path(path) for option, path in paths.items()})

    @property
    def wanted(self) -> dict[str, Path]:
        return {each.name: path for each in fields(self) if (path := getattr(self, each.name))}


def check_exports(
    exports: Exports, album: Album, axes: Axes, annotations: Sequence[Path], model: object
) -> None:
    """Refuse, before any work, exports that would replace or mingle with photos or annotations."""
    if not exports.wanted:
        return
    classes = axes.objects
    if not classes and (idle := [name for name in exports.wanted if name != "masks" or not axes.one_class]):
        raise NbnnError(no_objects_message(f"--{idle[0]}", model))
    stems = export_stems(album.photos)
    photo_folders = _folders(photo.location(album.folder) for photo in album.photos)
    annotation_folders = _folders(annotations)
    for option, place in exports.wanted.items():
        if option == "coco":
            if not is_stream(place) and place.is_file() and place.stat().st_size:
                require_own(place.resolve().parent, [place.resolve()], "--coco")
            continue
        check_folder(place, f"--{option}")
        if option == "crop":
            subfolders = {Path(stem).parent for stem in stems}
            targets = [
                place / name / each / "crop" for name in folder_names(classes).values() for each in subfolders
            ]
        else:
            targets = [place / f"{stem}{SUFFIXES[option]}" for stem in stems]
        for kind, taken in (("photos", photo_folders), ("annotations", annotation_folders)):
            # Labelling tools expect their text files beside the photos.
            if (kind == "annotations" or option in ("crop", "masks")) and taken & _folders(targets):
                raise NbnnError(
                    f"--{option} {place} would write among the {kind}. Give it a folder of its own."
                )
        if option == "yolo":  # Label files cannot say that nbnn wrote them, so data.yaml says it for all.
            signed = is_signed(place / "data.yaml")
            targets = [] if signed else [*targets, *(place / name for name in ("data.yaml", "classes.txt"))]
        require_own(place, targets, f"--{option}")


def no_objects_message(option: str, model: object) -> str:
    return (
        f"{model} has no objects, so there is nothing for {option}. Train with --object CLASS or "
        "--annotations."
    )


def _folders(files: Iterable[Path]) -> set[Path]:
    return {folder.resolve() for folder in {file.parent for file in files}}
