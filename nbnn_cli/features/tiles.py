"""How a photo is divided for the network: into a grid of patches, and a large grid into overlapping tiles."""

import itertools
import math
from typing import NamedTuple

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.limits import MAX_TILES

# In patches. Attention's time grows with the square of a tile's patches, and the overlap's with the number of
# tiles. Blending the overlap did no better on the tuning photos than cutting it in the middle.
_TILE_SIDE, _OVERLAP = 20, 2
_MOST_IN_ONE_TILE = 1200


class Span(NamedTuple):
    """The patches of a tile along one axis of the grid."""

    seen: slice
    kept: slice
    """Those whose tokens come from this tile. Every patch is kept by exactly one."""

    @property
    def kept_in_tile(self) -> slice:
        return slice(self.kept.start - self.seen.start, self.kept.stop - self.seen.start)


def grid_of(width: int, height: int, patches: int) -> tuple[int, int]:
    """The columns and rows of about that many patches, in about the photo's proportions."""
    short, long = sorted((width, height))
    few = max(1, round(math.sqrt(patches * short / long)))
    many = few if short == long else max(few, round(patches / few))
    return (many, few) if width >= height else (few, many)


def zoomed_grid(width: int, height: int, patch_width: float) -> tuple[int, int]:
    """The columns and rows of patches that are about that many pixels wide."""
    return max(1, round(width / patch_width)), max(1, round(height / patch_width))


def tiles_of(columns: int, rows: int) -> list[tuple[Span, Span]]:
    """Each tile's columns and rows."""
    side = max(columns, rows, _TILE_SIDE) if columns * rows <= _MOST_IN_ONE_TILE else _TILE_SIDE
    return list(itertools.product(_spans(columns, side), _spans(rows, side)))


def require_few_tiles(width: int, height: int, patch_width: float, name: str) -> None:
    columns, rows = zoomed_grid(width, height, patch_width)
    if (count := len(_spans(columns, _TILE_SIDE)) * len(_spans(rows, _TILE_SIDE))) > MAX_TILES:
        raise NbnnError(
            f"{name} has {width}x{height} pixels, which for objects this small would take {count:,} tiles, "
            f"and the limit is {MAX_TILES:,}. Give a larger --object-size, or cut the photo into parts."
        )


def _spans(length: int, side: int) -> list[Span]:
    """As few as will do, and of nearly equal lengths."""
    count, margin = max(1, math.ceil((length - _OVERLAP) / (side - _OVERLAP))), _OVERLAP // 2
    cuts = [margin + round(number * (length - _OVERLAP) / count) for number in range(1, count)]
    return [
        Span(slice(max(start - margin, 0), min(stop + margin, length)), slice(start, stop))
        for start, stop in itertools.pairwise([0, *cuts, length])
    ]
