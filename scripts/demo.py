"""Run the paper's stages on real photographs, and then `train` and `predict` with their defaults."""

import argparse
import csv
import itertools
import random
import shlex
import sys
from pathlib import Path

from PIL import Image

from nbnn_cli.cli.main import cli
from nbnn_cli.core.errors import NbnnError, UnusableNetwork, missing_extra
from nbnn_cli.core.photos import Photo, class_names
from nbnn_cli.core.settings import ExtractSettings, PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.network.checkpoint import read_checkpoint
from nbnn_cli.runtime.atomic import overwriting
from nbnn_cli.runtime.csv_files import unescaped, write_csv

# Class: the photograph in scikit-image's wheel, and the credit that its documentation gives.
SAMPLES = {
    "astronaut": ("astronaut", "NASA, public domain"),
    "brick": ("brick", "CC0Textures, CC0"),
    "cat": ("chelsea", "Stefan van der Walt, CC0"),
    "coffee": ("coffee", "Rachel Michetti, CC0"),
    "galaxies": ("hubble_deep_field", "NASA, public domain"),
    "grass": ("grass", "linolafett, CC0"),
    "gravel": ("gravel", "CC0Textures, CC0"),
    "rocket": ("rocket", "SpaceX, public domain"),
}

_CROPS_ACROSS = 4
_CROP_SIDE = 192
"""All crops get one size, which would otherwise give their class away."""
_MOST_PHOTOS = 200
_LEAST_PER_CLASS = 4
_LEFT_OUT = (
    "Left out: the default model, on DINOv2, which is much more accurate than the SIFT one shown here. "
    "For that, run `nbnn download` with a connection, and then the demo again."
)


def crop_boxes(width: int, height: int) -> list[tuple[int, int, int, int]]:
    """A grid of squares. No two share a pixel, so no split can put one part of a photo on both sides."""
    side = min(max(width, height) // _CROPS_ACROSS, min(width, height) // (_CROPS_ACROSS - 1))
    corners = itertools.product(range(0, height - side + 1, side), range(0, width - side + 1, side))
    return [(x, y, x + side, y + side) for y, x in corners]


def cut_samples(folder: Path) -> Path:
    try:
        import skimage.data
    except ImportError:
        raise missing_extra("The demo without --data", "demo") from None
    print("Each class is one of scikit-image's photographs, cut into crops that do not overlap:")
    for label, (name, credit) in SAMPLES.items():
        print(f"  {label:10} {credit}")
        image = Image.fromarray(getattr(skimage.data, name)())
        for number, box in enumerate(crop_boxes(*image.size)):
            with overwriting(folder / label / f"{number:02}.png") as temporary:
                image.crop(box).resize((_CROP_SIDE, _CROP_SIDE)).save(temporary, "PNG")
    return folder


def sampled(data: Path, listing: Path) -> Path:
    """The folder itself, or if it is large a list of some of its photos."""
    album = find_photos([data], PhotoSettings())
    labelled, classes = [photo for photo in album.photos if photo.label], class_names(album.photos)
    if len(labelled) <= _MOST_PHOTOS:
        return data
    each = max(_LEAST_PER_CLASS, _MOST_PHOTOS // len(classes))
    print(f"To be quick, the demo takes at most {each} photos per class. `nbnn train` takes them all.")
    random.Random(0).shuffle(labelled)
    chosen = [photo for name in classes for photo in [p for p in labelled if p.label == name][:each]]
    return write_list(listing, album.folder, chosen)


def part_list(source: Path, split: Path, part: str) -> Path:
    """One part of a split as a list of photos, which `train` and `predict` take."""
    album = find_photos([source], PhotoSettings())
    with split.open(encoding="utf-8-sig", newline="") as file:
        paths = {unescaped(row["path"]) for row in csv.DictReader(file) if row["part"] == part}
    chosen = [photo for photo in album.photos if photo.path in paths]
    return write_list(split.with_name(f"{part}.csv"), album.folder, chosen)


def write_list(listing: Path, folder: Path, photos: list[Photo]) -> Path:
    rows = [(str(photo.location(folder)), photo.label) for photo in photos]
    return write_csv(listing, ["path", "label"], rows)


def nbnn(*arguments: object) -> None:
    """Print a command and run it. A failure ends the demo, with the command's own message."""
    words = [str(argument) for argument in arguments]
    print(f"\n$ nbnn {shlex.join(words)}", flush=True)
    try:
        cli.main(words, "nbnn")
    except SystemExit as ended:
        if ended.code:
            raise


def demo(data: Path | None, out: Path) -> Path:
    source = sampled(data, out / "photos.csv") if data else cut_samples(out / "photos")
    # Colour helps with the crops, whereas a patch's place in a crop means nothing.
    describing = [] if data else ["--descriptor", "sift", "--descriptor", "color-histogram", "--step", 12]
    placing = ["--position", 0.7 if data else 0]
    features, index, weights, predictions, model = (
        out / f"{name}.h5" for name in ("features", "index", "weights", "predictions", "model")
    )
    split, report = out / "split.csv", out / "report.html"

    print("\nFirst the paper's method on SIFT, one stage at a time:")
    nbnn("extract", source, *describing, "-o", features)
    nbnn("split", features, "--train", 0.5, "-o", split)
    nbnn("index", features, "--split", split, "--part", "train", *placing, "-o", index)
    for part in ("train", "test"):
        nbnn(
            "distances",
            features,
            "--index",
            index,
            "--split",
            split,
            "--part",
            part,
            "-o",
            out / f"{part}.h5",
        )
    nbnn("learn", out / "train.h5", "-o", weights)
    nbnn("classify", out / "test.h5", "--weights", weights, "-o", predictions)
    nbnn("evaluate", predictions, "--json", out / "scores.json")

    print("\nNow two commands on the same photos, and a report that explains the labels:")
    preset = []
    try:
        read_checkpoint(ExtractSettings.deep_model)
    except UnusableNetwork as error:
        print(error)
        preset = ["--preset", "balanced"]
    nbnn("train", part_list(source, split, "train"), *preset, "-o", model)
    nbnn("predict", model, part_list(source, split, "test"), "--csv", out / "labels.csv", "--report", report)
    if preset:
        print(f"\n{_LEFT_OUT}")
    return report


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, metavar="FOLDER", help="your photos, in a subfolder per class")
    parser.add_argument("--out", type=Path, default=Path("out/demo"), metavar="FOLDER", help="for the files")
    options = parser.parse_args(arguments)
    try:
        report = demo(options.data, options.out)
    except NbnnError as error:
        sys.exit(f"Error: {error}")
    print(f"\nOpen the report in a browser: {report}")


if __name__ == "__main__":
    main()
