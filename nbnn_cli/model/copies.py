"""Grouping near copies, so that they are held out together.

A held-out photo that finds its own copy among the references looks easy and familiar. The estimate would then
be too good, and the threshold of novelty too tight.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import Photo
from nbnn_cli.runtime.progress import log
from nbnn_cli.search.sketches import near_copies

_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
"""Roboflow names the augmented copies of one photo <stem>_jpg.rf.<hash>.jpg."""

_LARGEST_GROUP = 50
_SMALL_GROUP = 6
"""A larger group may hold at most half of a class."""
_STANDS_OUT = 3.0
"""Among photos that all look alike, copies are those that differ this many times less than the rest."""


@dataclass
class _Cluster:
    """A node of the single-linkage tree."""

    digests: list[str]
    gap: float = 0.0
    """1 less the likeness of the weakest link that holds it together."""
    groups: list[list[str]] = field(default_factory=list)
    """The parts of it that stand out as copies, in case it is too large to be one group."""


def group_copies(photos: Sequence[Photo], source: object = None) -> list[Photo]:
    """The photos, with `copy_of` set on those that have a near copy, which `group_numbers` then links.

    They need their digests and sketches, and may be unlabelled. Their order does not change the groups.
    `source` is the features file that they are from, if any, for a warning if it has no sketches.

    A fixed camera makes all photos alike, and a film chains each frame to the next. So a group never takes a
    whole class nor grows without bound: of such photos, only those that stand out as copies are grouped.
    """
    if source and not any(photo.sketch for photo in photos):
        log.warning(
            f"{source} was imported or has format version 1, so near copies are known by their names alone. "
            "Run `nbnn extract` again to have their pixels compared."
        )
    sizes = Counter(label for label, _ in {(photo.label, photo.digest) for photo in photos})
    labels = defaultdict(set)
    for photo in photos:
        labels[photo.digest].add(photo.label)

    def allowed(digests: Sequence[str]) -> bool:
        if len(digests) > _LARGEST_GROUP:
            return False
        taken = Counter(label for digest in digests for label in labels[digest])
        return all(
            count <= max(1, sizes[label] // 2, min(sizes[label] - 1, _SMALL_GROUP))
            for label, count in taken.items()
        )

    clusters = {digest: _Cluster([digest]) for digest in labels}
    for gap, *ends in sorted(_links(photos)):
        small, large = sorted((clusters[end] for end in ends), key=lambda cluster: len(cluster.digests))
        if small is not large:
            for part in (small, large):
                if len(part.digests) > 1 and _STANDS_OUT * part.gap < gap and allowed(part.digests):
                    part.groups = [list(part.digests)]
            large.digests += small.digests
            large.groups += small.groups
            large.gap = gap
            clusters.update(dict.fromkeys(small.digests, large))

    first: dict[str, str] = {}
    alike: set[str] = set()
    for digest, cluster in clusters.items():
        if len(cluster.digests) > 1 and digest == cluster.digests[0]:
            whole = allowed(cluster.digests)
            alike.update(() if whole else cluster.digests)
            for group in [cluster.digests] if whole else cluster.groups:
                first |= dict.fromkeys(group, min(group))
    _warn_of_alike([photo.path for photo in photos if photo.digest in alike])
    return [replace(photo, copy_of=first.get(photo.digest, "")) for photo in photos]


def duplicates(photos: Sequence[Photo]) -> list[dict[str, Any]]:
    """For the training record: the paths of each set of equal photos, and then of each set of near copies."""
    same, near = defaultdict(list), defaultdict(list)
    for photo in photos:
        same[photo.digest].append(photo.path)
        near[photo.copy_of].append(photo.path)
    return [
        {"paths": paths, "same_pixels": sets is same}
        for sets in (same, near)
        for key, paths in sets.items()
        if key and len(paths) > 1
    ]


def _links(photos: Sequence[Photo]) -> Iterator[tuple[float, str, str]]:
    """The gap between two near copies, and their digests."""
    sketches = dict(sorted((photo.digest, photo.sketch) for photo in photos if photo.sketch))
    digests = list(sketches)
    for (one, other), likeness in near_copies(list(sketches.values())).items():
        yield max(0.0, 1 - likeness), digests[one], digests[other]

    known = defaultdict(set)
    for photo in photos:
        if photo.digest and (match := _ROBOFLOW.fullmatch(photo.path)):
            known["name", match[1]].add(photo.digest)
        if photo.copy_of and not photo.sketch:  # A model without thumbnails remembers only the outcome.
            known["group", photo.copy_of].add(photo.digest)
    for members in known.values():
        yield from ((0.0, min(members), digest) for digest in members)


def _warn_of_alike(paths: Sequence[str]) -> None:
    if paths:
        log.warning(
            f"{counted(len(paths), 'photo')} look nearly the same, and are too many to hold out together: "
            f"{listed(paths, 3)}. With a fixed camera, that is fine. If they are copies or bursts, the "
            "estimates are too good: name their groups with --group-by, or add other photos."
        )
