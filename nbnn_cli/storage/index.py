"""Index files: the indexed photos, and per reference set and channel the references and their search."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.search.reference_sets import BuiltSearch, References
from nbnn_cli.search.tuning import Quality
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.photos import read_photos

_COLUMNS = tuple(column.name for column in fields(References))

Slot = tuple[int, int]
"""The numbers of a reference set and of a channel."""


@dataclass(frozen=True)
class SlotSummary:
    backend: str
    references: int
    bytes: int
    quality: Quality
    thinning: float


def put_slot(writer: Writer, slot: Slot, references: References, search: BuiltSearch) -> None:
    arrays = {column: getattr(references, column) for column in _COLUMNS}
    arrays |= {f"state/{name}": array for name, array in search.state.items()}
    for name, array in arrays.items():
        writer.put(f"{_group(slot)}/{name}", array)
    size = sum(array.nbytes for array in arrays.values())
    summary = SlotSummary(search.backend, len(references.vectors), size, search.quality, search.thinning)
    writer.put_json(_group(slot), "search", asdict(summary) | {"state": sorted(search.state)})


class IndexFile:
    """Reads an index or model file one slot at a time."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.axes = read_axes(reader)
        self.photos = read_photos(reader)
        sets, channels = range(len(self.axes.sets)), range(len(self.axes.channels))
        self.slots: list[Slot] = [(s, n) for s in sets for n in channels if reader.has(_group((s, n)))]
        """Those that the file holds: a shard has some of the sets, and a local index only set 0."""

    def summary(self, slot: Slot) -> SlotSummary:
        stored = self.reader.json(_group(slot), "search")
        del stored["state"]
        return SlotSummary(**stored | {"quality": Quality(**stored["quality"])})

    def thinning(self) -> NDArray[np.float64]:
        """(sets, channels)."""
        exponents = np.zeros((len(self.axes.sets), len(self.axes.channels)))
        for slot in self.slots:
            exponents[slot] = self.summary(slot).thinning
        return exponents

    def column(self, slot: Slot, name: str) -> NDArray[Any]:
        """One field of the slot's References."""
        return self.reader.array(f"{_group(slot)}/{name}")

    def references(self, slot: Slot) -> References:
        return References(*(self.column(slot, name) for name in _COLUMNS))

    def search(self, slot: Slot) -> BuiltSearch:
        summary, names = self.summary(slot), self.reader.json(_group(slot), "search")["state"]
        state = {name: self.column(slot, f"state/{name}") for name in names}
        return BuiltSearch(summary.backend, state, summary.quality, summary.thinning)


def _group(slot: Slot) -> str:
    return f"index/{slot[0]}/{slot[1]}"
