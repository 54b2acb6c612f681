"""Collections whose items are read from an open file each time they are asked for."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


class RowsOnDemand(Sequence[Item]):
    def __init__(self, length: int, read: Callable[[int], Item]) -> None:
        self._rows, self._read = range(length), read

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, row: Any) -> Any:
        return self._read(self._rows[row])


class MappingOnDemand(Mapping[Key, Item]):
    def __init__(self, keys: Collection[Key], read: Callable[[Key], Item]) -> None:
        self._keys, self._read = keys, read

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __getitem__(self, key: Key) -> Item:
        return self._read(key)
