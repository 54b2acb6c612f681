"""Data augmentation for classifiers: cropped, mirrored and turned views of each training photo.

The network describes each view, but only the view's summary is kept (`features/dinov2.py`). The views are
never searched, and new photos get none, so they cost `predict` nothing.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from nbnn_cli.core.photos import Picture

AUGMENTATIONS = {"none": 1, "crop": 2, "mirror": 3, "turns": 6}
"""How many of a photo's views each level takes, counting the photo itself. Each includes those before it."""

MOST_AUGMENTED_PHOTOS = 600
"""The views take five more passes of the network per photo, so larger training sets do without them."""
_FEW_PHOTOS = 30
"""Training sets in which every class has more photos than this get no views either."""

_CROP = 0.7
"""The share of each side that the central crop keeps."""


def suits_augmentation(labels: Iterable[object]) -> bool:
    """Whether training photos with these labels are few enough for the views to be worth their cost."""
    sizes = Counter(labels).values()
    return sum(sizes) <= MOST_AUGMENTED_PHOTOS and min(sizes, default=0) <= _FEW_PHOTOS


def augmented_views(picture: Picture) -> list[Picture]:
    """The central crop, the mirror image, a quarter turn, a half turn and the transpose, in that order."""
    pixels = picture.pixels
    top, left = (int(side * (1 - _CROP) / 2) for side in pixels.shape[:2])
    crop = pixels[top : pixels.shape[0] - top, left : pixels.shape[1] - left]
    views = crop, pixels[:, ::-1], np.rot90(pixels), np.rot90(pixels, 2), pixels.swapaxes(0, 1)
    return [replace(picture, pixels=np.ascontiguousarray(view)) for view in views]
