"""Features files: the photo table, and one table of patches per descriptor kind."""

import itertools
from collections.abc import Sequence
from dataclasses import fields

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches
from nbnn_cli.core.photos import Photo
from nbnn_cli.model.object_classes import for_objects, marked, shared_out
from nbnn_cli.storage.container import Reader, Writer
from nbnn_cli.storage.photos import append_photos, append_sketches, read_photos

_COLUMNS = tuple(column.name for column in fields(Patches))


def put_kinds(writer: Writer, kinds: Sequence[DescriptorKind]) -> None:
    writer.put_json("descriptors", "kinds", [kind.as_json() for kind in kinds])


def read_kinds(reader: Reader) -> list[DescriptorKind]:
    """The descriptor kinds of a features, index or model file."""
    return [DescriptorKind.from_json(kind) for kind in reader.json("descriptors", "kinds")]


def append_features(
    writer: Writer, kinds: Sequence[DescriptorKind], batch: Sequence[tuple[Photo, Described]]
) -> None:
    """Append some photos. A kind that a photo lacks counts as having no patches."""
    append_photos(writer, [photo for photo, _ in batch])
    append_sketches(writer, [photo for photo, _ in batch])
    for number, kind in enumerate(kinds):
        none = Patches.none(kind)
        parts = [described.get(kind.name, none) for _, described in batch]
        joined = Patches.joined([none, *parts])
        columns = {column: getattr(joined, column) for column in _COLUMNS}
        writer.append_table(f"descriptors/{number}", [len(part) for part in parts], columns)


class FeaturesFile:
    """Reads a features file a few photos at a time."""

    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.photos = read_photos(reader)
        self.kinds = read_kinds(reader)
        self._groups = {kind.name: f"descriptors/{number}" for number, kind in enumerate(self.kinds)}
        self._offsets = {name: reader.array(f"{group}/offsets") for name, group in self._groups.items()}
        self._relabelled: set[int] = set()

    def choose_objects(self, objects: Sequence[str], quiet: bool = False) -> None:
        """From now on, see the annotations as `train` does when it is given these object classes."""
        if objects:
            chosen = shared_out(for_objects(self.photos, objects, quiet), objects)
            self._relabelled = {row for row, photo in enumerate(chosen) if photo != self.photos[row]}
            self.photos = chosen

    def patches(self, row: int, kind: str) -> Patches:
        rows = slice(*self._offsets[kind][row : row + 2])
        stored = Patches(*(self.reader.array(f"{self._groups[kind]}/{column}", rows) for column in _COLUMNS))
        return marked(self.photos[row], stored) if row in self._relabelled else stored

    def described(self, rows: slice) -> list[Described]:
        """Every kind's patches, as they are stored, of consecutive photos. One read serves them all."""
        by_kind = []
        for name, group in self._groups.items():
            offsets = self._offsets[name][rows.start : rows.stop + 1]
            span = slice(offsets[0], offsets[-1])
            joined = Patches(*(self.reader.array(f"{group}/{column}", span) for column in _COLUMNS))
            by_kind.append([joined[start:stop] for start, stop in itertools.pairwise(offsets - offsets[0])])
        return [dict(zip(self._groups, parts, strict=True)) for parts in zip(*by_kind, strict=True)]

    def count(self, kind: str) -> int:
        """How many descriptors of a kind all photos have together."""
        return int(self._offsets[kind][-1])
