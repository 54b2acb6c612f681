"""Grouping near copies and bursts, so that they are held out together.

A held-out photo that finds its own copy among the references looks easy and familiar. The estimate would then
be too good, and the threshold of novelty too tight.
"""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import DescriptorKind, Patches, unit_rows
from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import OK, Photo, class_names
from nbnn_cli.heads.record import Duplicates
from nbnn_cli.runtime.progress import log
from nbnn_cli.search.sketches import near_copies

_ROBOFLOW = re.compile(r"(.+)\.rf\.[0-9a-zA-Z]+\.\w+")
"""Roboflow names the augmented copies of one photo <stem>_jpg.rf.<hash>.jpg."""

_LARGEST_GROUP = 50
_SMALL_GROUP = 6
"""A larger group may hold at most half of a class."""
_GAP_RATIO = 3.0
"""Among photos that all look alike, copies are those that differ this many times less than the rest."""
_SAME_PATCHES = {True: 0.85, False: 0.95}
"""The least mean cosine of a photo's patches with their best matches in a near copy: for a network's tokens,
and for other descriptors."""
_SAME_PATCHES_ONE_CLASS = 0.985
"""The same within a model of one class, whose photos may all be alike. No two tuning solar cells reach it."""
_MOST_PATCHES = 64
_MOST_CANDIDATES = 3
_NEIGHBOURS = 32
"""An update looks for a new photo's copies among so many photos, chosen by their mean descriptors."""
_BURST_SECONDS = 10.0
"""The longest pause within a burst."""
_BURST_LIKENESS = 0.4
"""The least cosine of two frames' centred mean descriptors. Unrelated photos have about 0."""
_BURST_NEIGHBOURS = 8
"""A frame is compared with so many of the next in time, since several cameras may have been shooting."""
_BURST_GAP_PER_SECOND = 0.01
"""Puts pauses on the scale of the gaps between near copies, which reach 0.18."""

Vectors = Callable[[int], NDArray[np.float32]]
"""Gives the descriptors of the photo in a row, at norm 1."""
Means = Callable[[], NDArray[np.float32]]
"""Gives every photo's mean descriptor, at norm 1."""
Sketcher = Callable[[Sequence[Photo]], list[Photo]]
"""Restores the sketches and capture times of a model's photos, if their files can be found."""
Link = tuple[float, str, str]
"""The gap between two near copies, which is 1 minus their similarity, and their digests."""


@dataclass
class _Cluster:
    """A node of the single-linkage tree."""

    digests: list[str]
    gap: float = 0.0
    """The largest gap among its links."""
    groups: list[list[str]] = field(default_factory=list)
    """Its tight subclusters, which become the groups if it is too large to be one."""


def group_copies(
    photos: Sequence[Photo],
    kinds: Sequence[DescriptorKind],
    patches: Callable[[int, str], Patches],
    new: Sequence[int] | None = None,
    sketched: Sketcher = list,
) -> list[Photo]:
    """The photos, with `copy_of` set on those that have a near copy, which `group_numbers` then links.

    They need their digests, and may be unlabelled. Their order does not change the groups. `patches` gives a
    row's descriptors of a kind. `new` are the rows that have not been grouped before, by default all. The
    others keep their groups, and only those that resemble a new photo are `sketched` and compared again.
    """
    kind = min(kinds, key=lambda each: (each.whole_image, not each.is_tokens))
    rows = range(len(photos))
    new = rows if new is None else new

    def vectors(row: int) -> NDArray[np.float32]:
        return unit_rows(patches(row, kind.name).vectors)

    @functools.cache
    def means() -> NDArray[np.float32]:
        sums = [patches(row, kind.name).vectors.sum(axis=0, dtype=np.float32) for row in rows]
        return unit_rows(np.array(sums))

    near = set(rows)
    # The mean of other descriptors, such as SIFT, changes too much when a copy is mirrored or turned.
    if kind.is_tokens and len(new) < len(rows):
        near = {other for row in new for other in np.argsort(-means() @ means()[row])[:_NEIGHBOURS].tolist()}
    held = sorted(near.difference(new))
    compared = {row: photos[row] for row in new}
    compared |= zip(held, sketched([photos[row] for row in held]), strict=True)
    by_pixels, is_one_class = dict(_links_by_pixels(compared.values())), len(class_names(photos)) == 1
    least = _SAME_PATCHES_ONE_CLASS if is_one_class else _SAME_PATCHES[kind.is_tokens]
    links = [
        *_known_links(photos, {photo.digest for photo in compared.values() if photo.sketch}),
        *_links_by_descriptors(compared, new, vectors, means, least),
    ]
    # In a model of one class, photos of different workpieces look alike and are taken seconds apart.
    if len(class_names(photos)) > 1:
        links += _links_by_time(compared, means)
    grouped, alike = _grouped(photos, [*links, *by_pixels])
    if alike or is_one_class:  # Workpieces look alike, so also require the same fine grain.
        grouped, alike = _grouped(photos, [*links, *(link for link, same in by_pixels.items() if same)])
    _warn_of_alike(alike)
    return grouped


def _grouped(photos: Sequence[Photo], links: Sequence[Link]) -> tuple[list[Photo], list[str]]:
    """Single-linkage clustering with a size limit. Also returns the paths of photos in oversized clusters.

    A fixed camera makes all photos alike, and a film chains each frame to the next. So a group never takes a
    whole class nor grows without bound: of such photos, only those that stand out as copies are grouped.
    """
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
    for gap, *ends in sorted(links):
        small, large = sorted((clusters[end] for end in ends), key=lambda cluster: len(cluster.digests))
        if small is not large:
            for part in (small, large):
                if len(part.digests) > 1 and _GAP_RATIO * part.gap < gap and allowed(part.digests):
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
    grouped = [replace(photo, copy_of=first.get(photo.digest, "")) for photo in photos]
    return grouped, [photo.path for photo in photos if photo.digest in alike]


def duplicates(photos: Sequence[Photo]) -> list[Duplicates]:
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


def _links_by_descriptors(
    photos: Mapping[int, Photo], new: Sequence[int], vectors: Vectors, means: Means, least: float
) -> Iterator[Link]:
    """The near copies that the rows `new` have among the photos with no sketch, whose pixels are not at hand.

    The mean descriptors choose a few candidates. A copy has a close match for most of a candidate's patches.
    """
    if not (unsketched := [row for row, photo in photos.items() if not photo.sketch and photo.status == OK]):
        return
    candidates = means()[unsketched]
    for row in new:
        own = vectors(row)
        for other in np.take(unsketched, np.argsort(-candidates @ means()[row])[: _MOST_CANDIDATES + 1]):
            theirs = vectors(other)
            cosines = theirs[:: len(theirs) // _MOST_PATCHES + 1] @ own.T
            if other != row and cosines.size and (likeness := cosines.max(axis=1).mean()) >= least:
                yield max(0.0, 1 - float(likeness)), photos[row].digest, photos[other].digest


def _links_by_time(photos: Mapping[int, Photo], means: Means) -> Iterator[Link]:
    """The frames of bursts: photos that are alike, and were taken seconds apart."""
    timed = sorted((photo.taken, photo.digest, row) for row, photo in photos.items() if photo.taken)
    pairs = [
        (first, second)
        for first, (taken, *_) in enumerate(timed)
        for second in range(first + 1, min(first + 1 + _BURST_NEIGHBOURS, len(timed)))
        if timed[second][0] - taken <= _BURST_SECONDS
    ]
    if not pairs:
        return
    centred = unit_rows(means()[[row for *_, row in timed]] - means().mean(axis=0))
    for first, second in pairs:
        if centred[first] @ centred[second] >= _BURST_LIKENESS:
            # Clocks count whole seconds, so frames of the same second are as far apart as those of the next.
            pause = max(1, timed[second][0] - timed[first][0])
            yield _BURST_GAP_PER_SECOND * pause, timed[first][1], timed[second][1]


def _links_by_pixels(photos: Iterable[Photo]) -> Iterator[tuple[Link, bool]]:
    """The near copies by their sketches, and whether they have the same grain."""
    sketches = dict(sorted((photo.digest, photo.sketch) for photo in photos if photo.sketch))
    digests = list(sketches)
    for (one, other), likeness in near_copies(list(sketches.values())).items():
        yield (max(0.0, 1 - likeness.correlation), digests[one], digests[other]), likeness.same_grain


def _known_links(photos: Sequence[Photo], compared: Container[str]) -> Iterator[Link]:
    """The near copies by Roboflow's names, and the earlier groups that are not wholly `compared` again."""
    kept = {photo.copy_of for photo in photos if photo.digest not in compared} - {""}
    known = defaultdict(set)
    for photo in photos:
        if photo.digest and (match := _ROBOFLOW.fullmatch(photo.path)):
            known["name", match[1]].add(photo.digest)
        if photo.copy_of in kept:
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
