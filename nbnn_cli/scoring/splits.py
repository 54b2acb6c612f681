"""Dividing each class into parts of given sizes, with every group in one part."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.settings import SplitSettings

_ATTEMPTS = 20


class TooFew(Exception):
    """A class cannot fill a part."""

    def __init__(self, label: str, available: int, wanted: Mapping[str, int]) -> None:
        self.label, self.available, self.wanted = label, available, wanted


def part_sizes(settings: SplitSettings, available: int) -> dict[str, int]:
    """Photos per part for a class. Without a size for the test part, that is left out here."""
    asked = {"train": settings.train, "tune": settings.tune, "test": settings.test or 0}
    sizes, before = {}, 0.0
    for part, size in asked.items():
        if size >= 1:
            sizes[part] = int(size)
        elif size:  # Rounding the running total keeps fractions that add up to 1 within the class.
            sizes[part] = max(1, round((before + size) * available) - round(before * available))
            before += size
    return sizes


def split_parts(labels: Sequence[str], groups: NDArray[Any], settings: SplitSettings) -> list[str]:
    """The part of each photo, or "" for none.

    Groups go, in a seeded order, to the first part that has room for them. Where that leaves a part short,
    one more group overfills it.
    """
    available = Counter(labels)
    wanted = {label: part_sizes(settings, count) for label, count in available.items()}
    if settings.rest_ratio:
        (chosen,) = set(wanted) - {BACKGROUND}
        wanted[BACKGROUND] = {part: settings.rest_ratio * size for part, size in wanted[chosen].items()}
    for label in sorted(wanted):
        if sum(wanted[label].values()) > available[label]:
            raise TooFew(label, available[label], wanted[label])
    members: dict[int, Counter[str]] = defaultdict(Counter)
    for label, group in zip(labels, groups.tolist(), strict=True):
        members[group][label] += 1

    random = np.random.default_rng(settings.seed)
    best: tuple[tuple[int, int], dict[int, str], str] | None = None
    for _ in range(_ATTEMPTS):
        room = {(label, part): size for label, sizes in wanted.items() for part, size in sizes.items()}
        part_of = _dealt(
            {group: members[group] for group in random.permutation(sorted(members)).tolist()}, room
        )
        empty = sorted(label for (label, part), left in room.items() if left == wanted[label][part])
        misfit = len(empty), sum(map(abs, room.values()))
        if best is None or misfit < best[0]:
            best = misfit, part_of, empty[0] if empty else ""
        if misfit == (0, 0):
            break
    assert best is not None
    _, part_of, starved = best
    if starved:
        raise TooFew(starved, available[starved], wanted[starved])
    return [part_of.get(group, "test" if settings.test is None else "") for group in groups.tolist()]


def _dealt(members: Mapping[int, Counter[str]], room: dict[tuple[str, str], int]) -> dict[int, str]:
    parts = dict.fromkeys(part for _, part in room)
    part_of: dict[int, str] = {}
    for overfill in (False, True):
        for group, counts in members.items():
            for part in parts if group not in part_of else ():
                fits = all(room[label, part] >= count for label, count in counts.items())
                if fits or (overfill and any(room[label, part] > 0 for label in counts)):
                    part_of[group] = part
                    for label, count in counts.items():
                        room[label, part] -= count
                    break
    return part_of
