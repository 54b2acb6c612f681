"""Stratified train/tune/test splits that keep each group of photos within one part.

The photos are ordered by a hash of the seed and their name. The test part is taken from the start of that
order, then the tune part, and the train part from the end. As a result:

- the test photos do not depend on the size of the train part;
- a smaller train part is a subset of a larger one;
- adding a photo displaces at most one other photo, or group, in each part.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.settings import SplitSettings
from nbnn_cli.runtime.digests import digest_of

Sizes = dict[str, dict[str, int]]
"""Numbers of photos, indexed as `sizes[label][part]`."""


class TooFew(Exception):
    """Raised when a class has too few photos, or groups, for the requested parts."""

    def __init__(self, label: str, available: int, wanted: Mapping[str, int]) -> None:
        self.label, self.available, self.wanted = label, available, wanted


def part_sizes(settings: SplitSettings, available: Mapping[str, int]) -> Sizes:
    """The number of photos of each class in each part that `settings` asks for.

    A size below 1 is a fraction of the class. `available` is the number of photos of each class.
    """
    asked = {part: size for part in ("train", "tune", "test") if (size := getattr(settings, part))}
    total, sizes = round(math.fsum(asked.values()), 9), {}
    for label, count in available.items():
        own = {part: int(size) if size >= 1 else max(1, round(size * count)) for part, size in asked.items()}
        if 0 < asked.get("train", 0) < 1 and total <= 1:  # The train part absorbs the rounding of fractions.
            left = max(1, count - sum(own.values()) + own["train"])
            own["train"] = left if total == 1 else min(own["train"], left)
        sizes[label] = own
    if settings.rest_ratio:
        (chosen,) = set(sizes) - {BACKGROUND}
        sizes[BACKGROUND] = {part: settings.rest_ratio * size for part, size in sizes[chosen].items()}
    return sizes


def split_parts(
    names: Sequence[str],
    labels: Sequence[str],
    groups: Sequence[int],
    settings: SplitSettings,
    rest: str = "",
) -> list[str]:
    """Return the part of each photo, or "" if it is in none. Leftover groups go to the part `rest`.

    The test and tune parts take whole groups: first those that fit, and then one more if they are still
    short. A train part of N photos stops at exactly N, and the remaining photos of its last group are in no
    part.
    """
    available = Counter(labels)
    wanted = part_sizes(settings, available)
    for label in sorted(wanted):
        if sum(wanted[label].values()) > available[label]:
            raise TooFew(label, available[label], wanted[label])
    members = defaultdict(list)
    for row in sorted(range(len(names)), key=names.__getitem__):
        members[groups[row]].append(row)
    keys = [digest_of([settings.seed, name]) for name in names]
    free = {rows[0]: sorted(rows, key=keys.__getitem__) for rows in members.values()}
    order = sorted(free, key=keys.__getitem__)
    free_groups = Counter(label for rows in free.values() for label in {labels[row] for row in rows})

    parts = [rest] * len(names)
    drawn = [part for part in ("test", "tune", "train") if getattr(settings, part)]
    for number, part in enumerate(drawn, 1):
        room = {label: sizes[part] for label, sizes in wanted.items()}
        later = len(drawn) - number + bool(rest)
        exact = part == "train" and (settings.train or 0) >= 1
        for first, must_fit in _draw_order(order, part):
            counts = Counter(labels[row] for row in free.get(first, ()))
            if not any(room[label] > 0 for label in counts):
                continue
            # Reserve a group of each class for every later part, unless this part has none of the class.
            is_reserved = any(
                free_groups[label] <= later and room[label] < wanted[label][part] for label in counts
            )
            if (must_fit or is_reserved) and any(count > room[label] for label, count in counts.items()):
                continue
            free_groups.subtract(counts.keys())
            for row in free.pop(first):
                parts[row] = "" if exact and room[labels[row]] <= 0 else part
                room[labels[row]] -= 1
        for label in sorted(room):
            if room[label] == wanted[label][part]:
                raise TooFew(label, available[label], wanted[label])
    return parts


def _draw_order(order: Sequence[int], part: str) -> list[tuple[int, bool]]:
    """The groups in the order in which a part considers them, each with whether it must fit entirely."""
    if part == "train":  # Skipping a group would stop smaller train parts being subsets of larger ones.
        return [(group, False) for group in reversed(order)]
    return [(group, must_fit) for must_fit in (True, False) for group in order]
