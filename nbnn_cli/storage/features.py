"""Features files: the photo table, and one table of patches per descriptor kind."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.descriptors import Decoder, Described, DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import IndexSettings, PhotoSettings
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.index import Index, require_sizes
from nbnn_cli.model.object_classes import for_objects, marked, shared_out
from nbnn_cli.storage.container import Reader, Writer, settings_of
from nbnn_cli.storage.photos import append_photos, append_sketches, read_photos
from nbnn_cli.storage.places import found_network, home_of

_COLUMNS = tuple(column.name for column in fields(Patches))


def put_kinds(writer: Writer, kinds: Sequence[DescriptorKind]) -> None:
    writer.put_json("descriptors", "kinds", [kind.as_json() for kind in kinds])


def read_kinds(reader: Reader) -> list[DescriptorKind]:
    """The descriptor kinds of a features, index or model file."""
    kinds = [DescriptorKind.from_json(kind) for kind in reader.json("descriptors", "kinds")]
    if reader.header.kind == "model":
        return [replace(kind, recipe=found_network(kind.recipe, home_of(reader.path))) for kind in kinds]
    return kinds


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


def is_features(sources: Sequence[Path]) -> bool:
    """Whether a command was given a features file in place of photos."""
    stored = [path for path in sources if path.suffix.lower() in (".h5", ".hdf5") and not path.is_dir()]
    if stored and len(sources) > 1:
        raise NbnnError(
            f"{stored[0]} cannot be given beside other inputs. Give photos, or one features file: `nbnn "
            "merge` joins several."
        )
    return bool(stored)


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

    def of_photo(self, row: int, kinds: Sequence[DescriptorKind]) -> Described:
        return {kind.name: self.patches(row, kind.name) for kind in kinds}

    @property
    def origin(self) -> dict[str, Any]:
        """The settings by which the photos were chosen and described, as a model keeps them."""
        stored = self.reader.header.settings
        return settings_of(PhotoSettings()) | {key: value for key, value in stored.items() if key != "index"}

    @property
    def index_settings(self) -> IndexSettings:
        """The defaults for an index of these features: those of `extract --preset` and `--object`."""
        return IndexSettings(**self.reader.header.settings.get("index", {}))

    def require_fit(self, index: Index, photos: Sequence[Photo]) -> None:
        """Raise an error unless these photos of the file were described in the same way as the index's."""
        name, header = self.reader.path, self.reader.header
        imported = any(kind.is_imported for kind in index.axes.kinds)
        advice = (
            "Run `nbnn import` as for its photos."
            if imported
            else f"Run `nbnn extract` with --like {index.name}."
        )
        index.require_kinds(self.kinds, name, advice)
        require_sizes(photos, index.axes, name)
        decoders = {kind.name: kind.decoder for kind in self.kinds}
        if all(decoders[kind.name] == kind.decoder for kind in index.axes.kinds):
            return
        folder, is_older = (
            Path(header.folder),
            any(each.version < Decoder.version for each in decoders.values()),
        )
        if affected := [
            photo.path
            for photo in photos
            if photo.retoned or (is_older and _is_retoned(photo.location(folder)))
        ]:
            raise NbnnError(
                f"{name} and {index.name} differ in how 16-bit and transparent photos were read, which "
                f"affects {listed(affected, 3)}. {advice}"
            )

    def count(self, kind: str) -> int:
        """How many descriptors of a kind all photos have together."""
        return int(self._offsets[kind][-1])


def _is_retoned(file: Path) -> bool:
    """Whether a photo's pixels depend on the decoder. Older files do not record it, so it is read again."""
    with contextlib.suppress(UnreadablePhoto):
        return file.suffix.lower() not in (".jpg", ".jpeg") and read_picture(file, 0).retoned
    return False
