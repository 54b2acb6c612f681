"""The train and test parts of a features file, as the baselines read them."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from nbnn_cli.core.descriptors import DescriptorKind, Patches
from nbnn_cli.core.errors import NbnnError, suggestion
from nbnn_cli.core.photos import OK, class_names
from nbnn_cli.inputs.splits import chosen_part
from nbnn_cli.model.classes import require_classes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.features import FeaturesFile


class Parts:
    """The photos of a split and their descriptors.

    `photos` lists the train part, which has `training` photos, and then the test part. Training photos
    without descriptors are left out.
    """

    def __init__(self, source: FeaturesFile, split: Path) -> None:
        train, test = (chosen_part(source.photos, split, part)[0] for part in ("train", "test"))
        train = [(row, photo) for row, photo in train if photo.status == OK]
        self._source = source
        self._rows = [row for row, _ in train + test]
        self.photos = [photo for _, photo in train + test]
        self.training = len(train)
        self.classes = class_names(self.photos[: self.training])
        require_classes(self.classes, split)

    def kinds(self, names: Sequence[str]) -> list[DescriptorKind]:
        """The kinds of descriptor with these names, or all kinds if no name is given."""
        held = [kind.name for kind in self._source.kinds if not kind.is_summary]
        for name in names:
            if name not in held:
                raise NbnnError(f"No {name!r} descriptors were extracted. {suggestion(name, held)}")
        return [kind for kind in self._source.kinds if kind.name in (names or held)]

    def patches(self, number: int, kind: DescriptorKind) -> Patches:
        """One kind of descriptors of `photos[number]`."""
        return self._source.patches(self._rows[number], kind.name)


@contextlib.contextmanager
def open_parts(features: Path, split: Path) -> Iterator[Parts]:
    with Reader(features, "features") as reader:
        yield Parts(FeaturesFile(reader), split)
