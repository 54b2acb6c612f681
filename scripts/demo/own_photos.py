"""The demo on a user's folder of classes: the paper's stages, then the default model on the same split."""

import random
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo, class_names
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.runtime.csv_files import write_csv
from scripts.demo.jobs import by_label, run_stages
from scripts.demo.page import Panel, Section, Tile
from scripts.demo.shell import heading, nbnn, quoted, read_rows

_MOST_PHOTOS = 200
_LEAST_PER_CLASS = 4
_SHOWN_LABELS, _SHOWN_PER_LABEL = 5, 4


def on_own_photos(data: Path, preset: str) -> list[Section]:
    source = _sampled(data, Path("yours/photos.csv"))
    stages = run_stages(source, "yours/stages", describing="", position=0.7)
    album = find_photos([source], PhotoSettings())
    parts = {row["path"]: row["part"] for row in read_rows("yours/stages/split.csv")}
    for part in ("train", "test"):
        chosen = [photo for photo in album.photos if parts.get(photo.path) == part]
        _write_list(Path(f"yours/{part}.csv"), album.folder, chosen)
    return [_label_photos(data, preset), stages]


def _label_photos(data: Path, preset: str) -> Section:
    title = heading("Label your photos")
    commands = [
        nbnn(f"train yours/train.csv {preset}-o yours/model.h5"),
        nbnn("predict yours/model.h5 yours/test.csv --csv yours/labels.csv --report yours/report.html"),
    ]
    album = find_photos([Path("yours/test.csv")], PhotoSettings())
    given = {row["path"]: row["label"] for row in read_rows("yours/labels.csv")}
    right = sum(given[photo.path] == photo.label for photo in album.photos)
    labels = [(photo.location(album.folder), given[photo.path]) for photo in album.photos]
    random.Random(0).shuffle(labels)
    groups = list(by_label(dict(labels)).items())[:_SHOWN_LABELS]
    shown = {name: tiles[:_SHOWN_PER_LABEL] for name, tiles in groups}
    pile = [Tile(file) for file, _ in labels if any(Tile(file) in tiles for tiles in shown.values())]
    return Section(
        "label",
        title,
        task=f"The model learns from {len(read_rows('yours/train.csv'))} photos of {data}, and labels "
        f"{len(labels)} others, without seeing their folders.",
        result=f"{right} of the {len(labels)} photos got the label of their folder.",
        commands=commands,
        links={"Report": Path("yours/report.html"), "Labels": Path("yours/labels.csv")},
        panels=[Panel("Some of the test photos", {"": pile}), Panel("The labels that nbnn gave", shown)],
        try_next=(
            "To train on all of your photos:",
            f"nbnn train {quoted(data)} {preset}-o yours/my-model.h5",
        ),
    )


def _sampled(data: Path, listing: Path) -> Path:
    """The folder itself, or if it is large a list of some of its photos."""
    album = find_photos([data], PhotoSettings())
    labelled, classes = [photo for photo in album.photos if photo.label], class_names(album.photos)
    if len(classes) < 2:
        raise NbnnError(
            f"The demo needs a subfolder of photos for each of two or more classes, and {data} has "
            f"{len(classes)}. To sort a pile in the browser: nbnn label {quoted(data)} --csv labels.csv"
        )
    if len(labelled) <= _MOST_PHOTOS:
        return data
    each = max(_LEAST_PER_CLASS, _MOST_PHOTOS // len(classes))
    print(f"To be quick, the demo takes at most {each} photos per class. `nbnn train` takes them all.")
    random.Random(0).shuffle(labelled)
    chosen = [photo for name in classes for photo in [p for p in labelled if p.label == name][:each]]
    return _write_list(listing, album.folder, chosen)


def _write_list(listing: Path, folder: Path, photos: list[Photo]) -> Path:
    rows = [(str(photo.location(folder)), photo.label) for photo in photos]
    return write_csv(listing, ["path", "label"], rows)
