"""Training photos that are copies of each other, found from their leave-one-out distances."""

from collections import defaultdict
from typing import Any

import numpy as np

from nbnn_cli.core.photos import OK, joint_groups
from nbnn_cli.locating.evidence import patch_channels
from nbnn_cli.stages.searching import OpenIndex
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import IndexFile

_TOO_NEAR = 0.5
"""A photo is looked into when one set is this much nearer, relative to the others, than is usual."""
_MOST_MATCHES = 0.75
"""It is a copy when this share of its patches match one and the same photo."""
_MOST_LOOKED_INTO = 200


def find_duplicates(
    features: FeaturesFile, index: IndexFile, distances: DistancesFile, jobs: int | None
) -> list[dict[str, Any]]:
    """Sets of paths, each with whether their pixels are the same. All three files hold the same photos."""
    by_digest = defaultdict(list)
    for photo in index.photos:
        by_digest[photo.digest].append(photo.path)
    same = [{"paths": paths, "same_pixels": True} for paths in by_digest.values() if len(paths) > 1]
    near = sorted(_near_copies(features, index, distances, jobs))
    return same + [{"paths": list(pair), "same_pixels": False} for pair in near]


def _near_copies(
    features: FeaturesFile, index: IndexFile, distances: DistancesFile, jobs: int | None
) -> set[tuple[str, ...]]:
    axes = index.axes
    rows = np.flatnonzero([photo.status == OK for photo in distances.photos])
    if not patch_channels(axes):
        return set()
    channel = patch_channels(axes)[0]
    sums = distances.distances().sums[rows, :, channel]
    nearest, second = np.sort(sums, axis=1)[:, :2].T
    ratios = (nearest + 1e-9) / (second + 1e-9)
    # In a burst, most photos have a copy. So what is usual is taken from those with the highest ratios.
    suspicious = np.flatnonzero(ratios < _TOO_NEAR * np.quantile(ratios, 0.9))
    suspicious = suspicious[np.argsort(ratios[suspicious], kind="stable")[:_MOST_LOOKED_INTO]]
    if not len(suspicious):
        return set()

    index_groups, groups = joint_groups(index.photos, features.photos)
    search = OpenIndex(index, index_groups, jobs=jobs).search
    pairs = set()
    for row, nearest_set in zip(rows[suspicious], sums[suspicious].argmin(axis=1), strict=True):
        described = {kind.name: features.patches(row, kind.name) for kind in axes.kinds}
        [found] = search.measure([(features.photos[row], described)], groups[[row]], keep_matches=True)
        textured = described[axes.channels[channel].descriptor].vectors.any(axis=1).sum()
        matches = found.matches[channel][:, nearest_set]
        owners = index.column((0 if axes.local else nearest_set, channel), "photo")[matches[matches >= 0]]
        votes = np.bincount(owners, minlength=1)
        if votes.max() > _MOST_MATCHES * min(textured, len(matches)):
            pairs.add(tuple(sorted((features.photos[row].path, index.photos[votes.argmax()].path))))
    return pairs
