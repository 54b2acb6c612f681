"""The demo's photos. All are cut from files inside scikit-image's wheel, so nothing is downloaded."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw

from nbnn_cli.core.errors import missing_extra
from nbnn_cli.runtime.outputs import replacing

Box = tuple[int, int, int, int]


@dataclass(frozen=True)
class Source:
    """A photo of scikit-image's, with the credit that its documentation gives."""

    function: str  # In skimage.data. Many others there download their files.
    title: str
    author: str
    licence: str


_NO_RESTRICTIONS = "No known copyright restrictions"
SOURCES = {
    "coins": Source("coins", "Greek coins from Pompeii", "Brooklyn Museum", _NO_RESTRICTIONS),
    "brick": Source("brick", "Brick wall", "CC0Textures", "CC0"),
    "cat": Source("chelsea", "Chelsea the cat", "Stefan van der Walt", "CC0"),
    "galaxies": Source("hubble_deep_field", "Hubble eXtreme Deep Field", "NASA", "Public domain"),
    "retina": Source("retina", "Human retina", "Mikael Häggström", "CC0"),
    "tissue": Source(
        "immunohistochemistry",
        "Stained colonic glands",
        "Center for Microscopy and Molecular Imaging",
        _NO_RESTRICTIONS,
    ),
    "coffee": Source("coffee", "Coffee cup", "Rachel Michetti, courtesy of Pikolo Espresso Bar", "CC0"),
    "rocket": Source("rocket", "Launch of DSCOVR on Falcon 9", "SpaceX", "Public domain"),
}
CLASSES = ("cat", "galaxies", "retina", "tissue")
STRANGERS = ("coffee", "rocket")

COINS_PER_HALF = 12
COIN_WIDTH = 45
CLICKS = [(44, 54), (206, 125), (335, 44)]
"""The centres of three coins in the upper half. They are model-labelled."""

GOOD_PARTS = 20

_SIDE = 224
"""All crops get one size, which would otherwise give their class away."""


def load(name: str) -> Image.Image:
    try:
        import skimage.data
    except ImportError:
        raise missing_extra("The demo without --data", "demo") from None
    return Image.fromarray(getattr(skimage.data, SOURCES[name].function)()).convert("RGB")


def crop_boxes(width: int, height: int, count: int) -> list[Box]:
    """A centred grid of `count` by `count` squares, of which no two share a pixel."""
    side = min(width, height) // count
    left, top = (width - count * side) // 2, (height - count * side) // 2
    corners = itertools.product(range(top, top + count * side, side), range(left, left + count * side, side))
    return [(x, y, x + side, y + side) for y, x in corners]


def crops(name: str, count: int) -> list[Image.Image]:
    """The photo cut into `count` by `count` squares, row by row."""
    image = load(name)
    return [image.crop(box) for box in crop_boxes(*image.size, count)]


def save(image: Image.Image, target: Path) -> Path:
    """Write a PNG by nbnn's rule for outputs, which keeps a copy of any file of the user's in that place."""
    with replacing(target) as temporary:
        image.save(temporary, "PNG")
    return target


def save_crop(image: Image.Image, target: Path) -> Path:
    return save(image.resize((_SIDE, _SIDE), Image.Resampling.LANCZOS), target)


def write_coins(marked: Path, new: Path) -> list[Path]:
    """The photo of coins, cut in two between its rows. Returns the upper and the lower half."""
    image = load("coins")
    upper, lower = (
        image.crop((0, top, image.width, top + image.height // 2)) for top in (0, image.height // 2)
    )
    return [save(upper, marked / "upper.png"), save(lower, new / "lower.png")]


def write_classes(examples: Path, pile: Path) -> dict[Path, str]:
    """Five crops of each class in its subfolder of `examples`, and four others in `pile`, among strangers.

    Names in the pile tell nothing. Returns the true class of each file there, or "" for a stranger.
    """
    unsorted = [(crops(name, 1)[0], "") for name in STRANGERS]
    for name in CLASSES:
        squares = crops(name, 3)
        for number, square in enumerate(squares[::2], 1):
            save_crop(square, examples / name / f"{number}.png")
        unsorted += [(square, name) for square in squares[1::2]]
    random.Random(0).shuffle(unsorted)
    return {
        save_crop(square, pile / f"IMG_{number:02}.png"): name
        for number, (square, name) in enumerate(unsorted, 1)
    }


def write_parts(good: Path, new: Path) -> dict[Path, bool]:
    """Crops of the brick wall: good ones to train on, and others to inspect, two of them with a drawn flaw.

    Returns whether each file in `new` has a flaw.
    """
    squares = crops("brick", 5)
    random.Random(0).shuffle(squares)
    for number, square in enumerate(squares[:GOOD_PARTS], 1):
        save_crop(square, good / f"{number:02}.png")
    others = squares[GOOD_PARTS:]
    # Drawn before the crops are enlarged, so that a flaw is no sharper than the wall.
    scratched, stained = others[1], others[3]
    ImageDraw.Draw(scratched).line([(24, 66), (41, 57), (52, 44), (76, 35)], "#383838", width=2)
    ImageDraw.Draw(stained).ellipse((52, 54, 68, 67), "#444444")
    return {
        save_crop(square, new / f"part_{number}.png"): square in (scratched, stained)
        for number, square in enumerate(others, 1)
    }
