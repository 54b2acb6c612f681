"""Training photos that are copies of each other, found from their leave-one-out distances."""

from collections import defaultdict
from typing import Any

import numpy as np

from nbnn_cli.locating.evidence import patch_channels
from nbnn_cli.model.measured import Measured
from nbnn_cli.model.searches import Searches
from nbnn_cli.search.image_to_class import measure

_TOO_NEAR = 0.5
"""A photo is looked into when one set is this much nearer, relative to the others, than is usual."""
_MOST_MATCHES = 0.75
"""It is a copy when this share of its patches match one and the same photo."""
_MOST_LOOKED_INTO = 200


def find_duplicates(searches: Searches, measured: Measured) -> list[dict[str, Any]]:
    """Sets of paths, each with whether their pixels are the same."""
    by_digest = defaultdict(list)
    for photo in measured.photos:
        by_digest[photo.digest].append(photo.path)
    same = [{"paths": paths, "same_pixels": True} for paths in by_digest.values() if len(paths) > 1]
    return same + [{"paths": list(pair), "same_pixels": False} for pair in sorted(_near(searches, measured))]


def _near(searches: Searches, measured: Measured) -> set[tuple[str, ...]]:
    index, axes = searches.index, measured.axes
    if not patch_channels(axes):
        return set()
    channel = patch_channels(axes)[0]
    sums = measured.distances.sums[:, :, channel]
    nearest, second = np.sort(sums, axis=1)[:, :2].T
    ratios = (nearest + 1e-9) / (second + 1e-9)
    # In a burst, most photos have a copy. So what is usual is taken from those with the highest ratios.
    suspicious = np.flatnonzero(ratios < _TOO_NEAR * np.quantile(ratios, 0.9))
    pairs = set()
    for row in suspicious[np.argsort(ratios[suspicious], kind="stable")[:_MOST_LOOKED_INTO]]:
        photo, nearest_set = index.photos[row], sums[row].argmin()
        patches = [index.patches(row, number) for number in range(len(axes.channels))]
        [found] = measure(axes, searches.nearest, [photo], [patches], searches.groups[[row]], True)
        matches = found.matches[channel][:, nearest_set]
        votes = np.bincount(searches.opened(nearest_set, channel).photo[matches[matches >= 0]], minlength=1)
        if votes.max() > _MOST_MATCHES * patches[channel].vectors.any(axis=1).sum():
            pairs.add(tuple(sorted((photo.path, index.photos[int(votes.argmax())].path))))
    return pairs
