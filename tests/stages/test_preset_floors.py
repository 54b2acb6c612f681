"""Each preset is held to an accuracy on real photos: those of the tuning parts, with few per class."""

import numpy as np
import pytest
from PIL import Image

from nbnn_cli import NBNNClassifier
from scripts.parts import photos_by_class


def accuracy(classes, preset, known, new, read=lambda path, label, known: path):
    def part(rows, is_known):
        pairs = [
            (read(path, label, is_known), label) for label, paths in classes.items() for path in paths[rows]
        ]
        return zip(*pairs, strict=True)

    classifier = NBNNClassifier(preset).fit(*part(slice(known), True))
    return classifier.score(*part(slice(known, known + new), False))


@pytest.mark.parametrize(
    ("preset", "name", "count", "floor"),
    [
        ("fast", "scenes", 8, 0.58),
        ("balanced", "scenes", 8, 0.6),
        ("best", "flowers", 4, 0.81),
        ("deep", "scenes", 8, 0.93),
        ("deep", "graz02", 4, 0.88),
    ],
)
def test_a_preset_stays_above_its_floor(data, preset, name, count, floor):
    """A floor lies about five points below what the preset scores."""
    classes = dict(list(photos_by_class(data, name, "tune").items())[:count])
    assert accuracy(classes, preset, 5, 24 if name == "graz02" else 12) >= floor


def test_a_photo_s_size_does_not_give_its_class_away(data):
    """Two classes are taught by thumbnails and tested at full size, and two the other way round."""
    classes = photos_by_class(data, "graz02", "tune")

    def read(path, label, known):
        photo = Image.open(path)
        if (label in ("cars", "person")) == known:
            photo.thumbnail((64, 64), Image.Resampling.LANCZOS)
        return np.asarray(photo)

    assert accuracy(classes, "deep", 8, 12, read) >= 0.8
