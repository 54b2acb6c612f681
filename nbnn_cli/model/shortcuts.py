"""Ways to tell the classes apart that have nothing to do with what the photos show.

A model learns such a shortcut, and cross-validation does not reveal it. New photos then score much lower.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.photos import Photo

_LEAST_PHOTOS = 3
_TYPICAL_SHARE = 0.8
"""A trait is typical of a class if at least this share of its photos have it."""
_SIZE_RATIO = 1.4
_NETWORK_SIDE = 224
"""The network sees every photo at about this size. Only smaller ones differ for it, by their blur."""


def shortcuts(photos: Sequence[Photo], kinds: Sequence[DescriptorKind]) -> list[str]:
    """A warning for each shortcut in these photos that these descriptors can see."""
    by_class = defaultdict(list)
    for photo in photos:
        by_class[photo.label].append(photo)
    classes = {name: own for name, own in by_class.items() if len(own) >= _LEAST_PHOTOS}
    if len(classes) < 2:
        return []
    sees_colour = any(kind.name != "sift" for kind in kinds)
    side = max(kind.recipe.get("max_side", _NETWORK_SIDE) for kind in kinds)
    found = _by_size(classes, side), _by_colour(classes) if sees_colour else None
    return [
        f"{cause} The model may go by that, and the estimate be too good. {way_out}"
        for cause, way_out in filter(None, found)
    ]


def _by_size(classes: dict[str, list[Photo]], side: int) -> tuple[str, str] | None:
    """The cause and the advice, if classes differ in photo size. Larger photos are shrunk to `side`."""
    sizes = {name: [max(photo.width, photo.height) for photo in own] for name, own in classes.items()}
    at_most = {name: np.quantile(each, _TYPICAL_SHARE) for name, each in sizes.items()}
    at_least = {name: np.quantile(each, 1 - _TYPICAL_SHARE) for name, each in sizes.items()}
    small, large = min(at_most, key=at_most.__getitem__), max(at_least, key=at_least.__getitem__)
    if min(at_least[large], side) < _SIZE_RATIO * at_most[small]:
        return None
    return (
        f"The classes differ in photo size: about {np.median(sizes[small]):.0f} pixels for {small}, and "
        f"{np.median(sizes[large]):.0f} for {large}.",
        "Give all classes photos of the same sizes.",
    )


def _by_colour(classes: dict[str, list[Photo]]) -> tuple[str, str] | None:
    grey = {name: np.mean([photo.grey for photo in own]) for name, own in classes.items()}
    dull, bright = max(grey, key=grey.__getitem__), min(grey, key=grey.__getitem__)
    if grey[dull] < _TYPICAL_SHARE or grey[bright] > 1 - _TYPICAL_SHARE:
        return None
    return (
        f"The photos of {dull} are grey, and those of {bright} in colour.",
        "Unless new photos will be so too, make them all grey.",
    )
