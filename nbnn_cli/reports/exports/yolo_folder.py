"""The files that let trainers and labelling tools open a folder of YOLO labels as a data set.

Ultralytics starts from the photos that `data.yaml` names, and looks for each label beside its photo, or else
under `labels/` if the photo is under `images/`. labelImg wants `classes.txt` in each folder of labels.
"""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml  # type: ignore[import-untyped]

from nbnn_cli.core.axes import Axes
from nbnn_cli.runtime.atomic import overwriting
from nbnn_cli.runtime.output_record import FOLDER_MARK
from nbnn_cli.runtime.outputs import SIGNATURE
from nbnn_cli.runtime.paths import common_folder
from nbnn_cli.runtime.progress import log

_MOST_CLASSES = 100_000
"""Class numbers from this one up are not kept, since they would fill classes.txt with unused names."""


def numbered_classes(axes: Axes) -> list[str]:
    """The name of each class number. Those from the training labels are kept, and other classes follow."""
    names = {number: name for name, number in axes.class_numbers.items() if number < _MOST_CLASSES}
    kept = [names.get(number, f"class_{number}") for number in range(max(names, default=-1) + 1)]
    return kept + [name for name in axes.objects if name not in kept]


def yolo_metadata(folder: Path, photos: Mapping[Path, Path], names: Sequence[str]) -> dict[Path, bytes]:
    """The content of data.yaml and of each classes.txt. `photos` has the photo of each label file."""
    is_found = photos and _are_found(photos)
    place = common_folder([photo.parent for photo in photos.values()]) if is_found else "."
    config = {"train": place, "val": place, "nc": len(names), "names": list(names)}
    text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
    note = f"# Exported {SIGNATURE}. For an honest score, set val to photos that are not in train.\n"
    lines = "".join(" ".join(name.splitlines()) + "\n" for name in names).encode()
    lists = {each / "classes.txt": lines for each in sorted({folder, *(label.parent for label in photos)})}
    return {folder / "data.yaml": (note + text).encode(), **lists}


def link_photos(folder: Path, photos: Mapping[Path, Path]) -> None:
    """Put a link to each photo beside its label, unless Ultralytics finds the labels from where they are."""
    if _are_found(photos):
        return
    links = {label: label.with_suffix(photo.suffix) for label, photo in photos.items()}
    # In a folder that is not marked as an output, the links could be read back as more photos.
    if not ((folder / FOLDER_MARK).exists() and _are_found(links)):
        wanted = _label_of(next(iter(photos.values()))).parent
        log.warning(f"Ultralytics will not find the labels in {folder}. It looks for them in {wanted}.")
        return
    for label, link in links.items():
        if link.is_symlink():
            link.unlink()
        if photos[label].is_file() and not link.exists():
            try:
                link.symlink_to(photos[label])
            except OSError:  # Memory cards have no links, and on Windows they take a privilege.
                with overwriting(link) as temporary:
                    shutil.copyfile(photos[label], temporary)


def _are_found(photos: Mapping[Path, Path]) -> bool:
    """Whether Ultralytics would find each label file, starting from its photo."""
    return all(_label_of(photo) == label.parent.resolve() / label.name for label, photo in photos.items())


def _label_of(photo: Path) -> Path:
    """Where Ultralytics looks for a photo's label."""
    path = (photo.parent.resolve() / photo.name).as_posix()
    return Path("/labels/".join(path.rsplit("/images/", 1))).with_suffix(".txt")
