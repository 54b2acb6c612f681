"""Photos and patches as a page embeds them. Coordinates are in pixels of the full-size photo."""

import io
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.photos import Photo, Picture
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.heads.evidence import PatchScores
from nbnn_cli.model.explanations import Explanation, Match
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.reports.exports.contents import encoded
from nbnn_cli.reports.heat import heat_layer
from nbnn_cli.reports.outlines import TRUTH, Outline, Pen
from nbnn_cli.reports.page import image_uri
from nbnn_cli.reports.painting import painted_objects

PICTURE_SIDE = 320
MOST_LARGE = 200
"""How many pictures on a page get PICTURE_SIDE. The others get half, which still fills a tile."""
MOST_PICTURES = 2000
"""The most pictures of photos that need review. With that many, a page takes about 25 MB."""

_EXAMPLES_PER_CLASS = 3
_PAINTED_SIDE = 400
_CROP_SIDE = 96
_CONTEXT = 2
"""A patch is shown within a square this many times as wide, since alone it is hard to recognise."""
_LEAST_VIEW = 1 / 5
"""The least width of that square, as a share of the photo's longer side."""


class Square(NamedTuple):
    x: float
    y: float
    side: float


class Patch(NamedTuple):
    """The square that was described, and the larger square in which it is shown."""

    outline: Square
    view: Square

    @classmethod
    def at(cls, xy: NDArray[Any], scale: float, photo: Photo) -> Self:
        size = np.array([photo.width, photo.height])
        side = max(scale, min(max(_CONTEXT * scale, _LEAST_VIEW * size.max()), size.min()))
        room = size - side
        corner = np.where(room >= 0, np.clip(xy - side / 2, 0, room), room / 2)
        outline, view = np.round([[*(xy - scale / 2), scale], [*corner, side]], 1).tolist()
        return cls(Square(*outline), Square(*view))


class Pair(NamedTuple):
    """A patch, and the training patch that it matched."""

    query: Patch
    reference: Patch
    source: str
    """The training photo's path."""
    crop: str | None
    """A picture of the reference's `view`. None if the training photo was not found."""


@dataclass(frozen=True)
class ShownExplanation:
    """An explanation as pictures: a heat map, and the strongest patches beside their matches."""

    heat: str | None
    """None if no channel has points."""
    sides: list[tuple[str, list[Pair]]]
    """The matches for the class that positive evidence favours, and then for its rival."""
    share: float | None = None
    """The share of a classifier's margin over the rival that comes from the patches in the heat map."""

    @classmethod
    def of(cls, explanation: Explanation, model: TrainedModel) -> Self:
        photo = explanation.prediction.photo
        sides = [
            (name, [_pair(match, photo, model) for match in explanation.matches if match.label == name])
            for name in (explanation.label, explanation.rival)
        ]
        scores = PatchScores(explanation.xy, explanation.scale, explanation.evidence)
        heat = layer_uri(heat_layer(scores, photo.width, photo.height)) if len(scores.values) else None
        return cls(heat, sides, explanation.evidence.sum() / explanation.lead if explanation.lead else None)


def _pair(match: Match, photo: Photo, model: TrainedModel) -> Pair:
    row = [each.path for each in model.index.photos].index(match.training_photo)
    source = model.index.photos[row]
    reference = Patch.at(np.array(match.training_xy), match.training_scale, source)
    thumbnail = model.thumbnails[row] if model.thumbnails else b""
    crop = _crop_uri(thumbnail, source, reference.view) if thumbnail else None
    return Pair(Patch.at(np.array(match.xy), match.scale, photo), reference, source.path, crop)


@dataclass(frozen=True)
class Exhibit:
    """A photo's picture on a page, with its explanation if it has one."""

    width: int
    height: int
    uri: str | None
    """None if the photo was not found."""
    explanation: ShownExplanation | None = None
    side: int = PICTURE_SIDE
    """The longer side of the picture at most. `width` and `height` are those of the full-size photo."""

    @classmethod
    def of(
        cls,
        photo: Photo,
        picture: Picture | None,
        explanation: ShownExplanation | None = None,
        side: int = PICTURE_SIDE,
    ) -> Self:
        if picture is None:
            return cls(photo.width or PICTURE_SIDE, photo.height or PICTURE_SIDE, None)
        return cls(
            picture.width, picture.height, _jpeg(Image.fromarray(picture.pixels), side), explanation, side
        )

    @classmethod
    def of_training_photo(cls, model: TrainedModel, row: int, side: int) -> Self:
        photo, thumbnail = model.index.photos[row], model.thumbnails[row] if model.thumbnails else b""
        return cls.of(photo, _picture_of(thumbnail, photo) if thumbnail else None, side=side)


def picture_side_at(rank: int, zoom: int = 1) -> int:
    """The longer side of a page's picture, by its rank in importance. A `zoom` enlarges it."""
    return zoom * (PICTURE_SIDE if rank < MOST_LARGE // zoom else PICTURE_SIDE // 2)


def class_examples(model: TrainedModel, classes: Iterable[str]) -> dict[str, dict[int, Exhibit]]:
    """A few training photos of each class, by their row. Those whose label is in doubt are passed over."""
    record, photos = model.learned.record, model.index.photos
    doubtful = {each["path"] for each in (*record.suspects, *(record.other_mistakes or ()))}
    doubtful |= {path for each in record.duplicates for path in each["paths"][1:]}
    examples = {}
    for name in classes:
        rows = (row for row, photo in enumerate(photos) if photo.label == name and photo.path not in doubtful)
        chosen = itertools.islice(rows, _EXAMPLES_PER_CLASS)
        exhibits = {row: Exhibit.of_training_photo(model, row, PICTURE_SIDE // 2) for row in chosen}
        examples[name] = {row: each for row, each in exhibits.items() if each.uri}
    return examples


def layer_uri(layer: Image.Image) -> str:
    return image_uri(encoded(layer, "PNG"), "image/png")


def painted_uri(thumbnail: bytes, prediction: Prediction, pen: Pen) -> str:
    """A training photo with the objects of one class that were found in it, or else the best guess."""
    photo, name = prediction.photo, pen.meaning
    own = [each for each in prediction.objects if each.label == name]
    picture = _picture_of(thumbnail, photo)
    true = [Outline(each.box, TRUTH) for each in photo.objects_of(name)]
    found = [each for each in own if each.counted] or own[:1]
    return _jpeg(painted_objects(picture, photo, found, {name: pen}, true, _PAINTED_SIDE), _PAINTED_SIDE)


def _picture_of(thumbnail: bytes, photo: Photo) -> Picture:
    with Image.open(io.BytesIO(thumbnail), formats=["JPEG"]) as image:
        return Picture(np.asarray(image.convert("RGB")), photo.width, photo.height, photo.digest)


def _crop_uri(thumbnail: bytes, photo: Photo, view: Square) -> str:
    with Image.open(io.BytesIO(thumbnail), formats=["JPEG"]) as image:
        x, y, side = (round(length * max(image.size) / max(photo.width, photo.height)) for length in view)
        return _jpeg(image.crop((x, y, x + max(side, 1), y + max(side, 1))), _CROP_SIDE)


def _jpeg(image: Image.Image, max_side: int) -> str:
    image.thumbnail((max_side, max_side))
    return image_uri(encoded(image, "JPEG", quality=78, optimize=True))
