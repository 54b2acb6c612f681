"""Photos and patches as a page embeds them. Places are in pixels of the full-size photo, as SVG gets them."""

import io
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
from nbnn_cli.reports.heat import heat_layer
from nbnn_cli.reports.outlines import TRUTH, Outline, Pen
from nbnn_cli.reports.page import image_uri
from nbnn_cli.reports.painting import painted_objects

PICTURE_SIDE = 320

_PAINTED_SIDE = 400
_CROP_SIDE = 96
_CONTEXT = 2
"""A patch is shown within a square this many times as wide, since alone it is hard to recognise."""
_LEAST_VIEW = 1 / 5
"""Of the photo's longer side."""


class Square(NamedTuple):
    x: float
    y: float
    side: float


class Patch(NamedTuple):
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
    """The reference's view. None if the training photo was not found."""


@dataclass(frozen=True)
class ShownExplanation:
    heat: str | None
    """None if no channel has points."""
    sides: list[tuple[str, list[Pair]]]
    """The class that positive evidence speaks for, and then its rival."""
    share: float | None = None
    """Of a classifier's lead over the rival, the part that the heat map shows."""

    @classmethod
    def of(cls, explanation: Explanation, model: TrainedModel) -> Self:
        photo = explanation.prediction.photo
        sides = [
            (name, [_pair(match, photo, model) for match in explanation.matches if match.label == name])
            for name in (explanation.label, explanation.rival)
        ]
        heat = heat_uri(PatchScores(explanation.xy, explanation.scale, explanation.evidence), photo)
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
    width: int
    height: int
    uri: str | None
    """None if the photo was not found."""
    explanation: ShownExplanation | None = None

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
        return cls(picture.width, picture.height, _jpeg(Image.fromarray(picture.pixels), side), explanation)


def heat_uri(evidence: PatchScores, photo: Photo) -> str | None:
    return layer_uri(heat_layer(evidence, photo.width, photo.height)) if len(evidence.values) else None


def layer_uri(layer: Image.Image) -> str:
    stream = io.BytesIO()
    layer.save(stream, "PNG")
    return image_uri(stream.getvalue(), "image/png")


def painted_uri(thumbnail: bytes, prediction: Prediction, pen: Pen) -> str:
    """A training photo with the objects of one class that were found in it, or else the best guess."""
    photo, name = prediction.photo, pen.meaning
    own = [each for each in prediction.objects if each.label == name]
    with Image.open(io.BytesIO(thumbnail), formats=["JPEG"]) as image:
        picture = Picture(np.asarray(image.convert("RGB")), photo.width, photo.height, photo.digest)
    true = [Outline(each.box, TRUTH) for each in photo.objects_of(name)]
    found = [each for each in own if each.counted] or own[:1]
    return _jpeg(painted_objects(picture, photo, found, {name: pen}, true, _PAINTED_SIDE), _PAINTED_SIDE)


def _crop_uri(thumbnail: bytes, photo: Photo, view: Square) -> str:
    with Image.open(io.BytesIO(thumbnail), formats=["JPEG"]) as image:
        x, y, side = (round(length * max(image.size) / max(photo.width, photo.height)) for length in view)
        return _jpeg(image.crop((x, y, x + max(side, 1), y + max(side, 1))), _CROP_SIDE)


def _jpeg(image: Image.Image, max_side: int) -> str:
    image.thumbnail((max_side, max_side))
    stream = io.BytesIO()
    image.save(stream, "JPEG", quality=78, optimize=True)
    return image_uri(stream.getvalue())
