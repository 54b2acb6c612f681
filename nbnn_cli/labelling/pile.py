"""The photos that are being labelled, known by their row, and their descriptors."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import NO_DESCRIPTORS, UNREADABLE, Album, Box
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import DescriptorCache
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.threads import slices, threaded_map

_SIDES = {"small": 320, "large": 1400, "whole": 10_000}
_PHOTOS_PER_TASK = 4


class Pile:
    """The photos of the model that the user starts from have the rows after the pile's own.

    They teach, but are not shown and have no row in the CSV. Several threads may use one pile.
    """

    def __init__(
        self,
        album: Album,
        names: Sequence[str],
        extractor: Extractor,
        base: TrainedModel | None,
        cache: Path,
        jobs: int | None,
    ) -> None:
        """`names` are the photos' paths in the CSV."""
        self.album, self.names, self.extractor, self.base, self.jobs = album, names, extractor, base, jobs
        self.inherited = list(base.index.photos) if base else []
        self.digests: dict[int, str] = {}
        self.problems: dict[int, str] = {}
        """Why a photo cannot be guessed."""
        self.cache_folder, self._cache = cache, DescriptorCache(cache, extractor)
        self._unsaved: dict[int, TrainingPhoto] = {}
        """Once the cache cannot be written, descriptors stay in memory: every retraining reads them."""

    @property
    def trouble(self) -> str:
        """Why descriptors could not be kept."""
        return self._cache.trouble

    def __len__(self) -> int:
        return len(self.names)

    def described(self, rows: Sequence[int]) -> list[TrainingPhoto]:
        """Those that are not in the cache are described now, and kept."""
        found = {row: self._unsaved[row] for row in rows if row in self._unsaved}
        missing = [row for row in rows if row < len(self) and row not in found]
        tasks = threaded_map(self._describe, slices(missing, _PHOTOS_PER_TASK), self.jobs)
        found |= zip(missing, itertools.chain.from_iterable(tasks), strict=True)
        if self.trouble:
            self._unsaved |= found
        for row, each in found.items():
            self.digests[row] = each.photo.digest
            if each.photo.status == NO_DESCRIPTORS:
                self.problems[row] = "It is blank or tiny."
            elif each.photo.status == UNREADABLE:
                self.problems[row] = self._why_unreadable(row)
        return [found[row] if row in found else self._inherited(row) for row in rows]

    def jpeg(self, row: int, size: str, box: Box | None = None) -> bytes:
        """The photo upright, or a part of it, in a form that any browser shows."""
        if (
            size == "small"
            and not box
            and (kept := self._cache.get(self._cache.key(self._file(row))))
            and kept.thumbnail
        ):
            return kept.thumbnail
        side, stream = _SIDES[size], io.BytesIO()
        picture = read_picture(self._file(row), _SIDES["whole"] if box else side, self.extractor.decoder)
        image = Image.fromarray(picture.pixels)
        if box:
            x0, y0, x1, y1 = (each * image.width / picture.width for each in box)
            image = image.transform(
                (side, side), Image.Transform.EXTENT, (x0, y0, x1, y1), Image.Resampling.BICUBIC
            )
        image.thumbnail((side, side))
        image.save(stream, "JPEG", quality=88)
        return stream.getvalue()

    def _file(self, row: int) -> Path:
        return self.album.photos[row].location(self.album.folder)

    def _describe(self, rows: Sequence[int]) -> list[TrainingPhoto]:
        photos = [self.album.photos[row] for row in rows]
        return describe(
            photos, [self._file(row) for row in rows], self.extractor, thumbnails=True, cache=self._cache
        )

    def _why_unreadable(self, row: int) -> str:
        try:
            read_picture(self._file(row), _SIDES["small"])
        except NbnnError as error:
            return str(error)
        return "It could not be read. It will be tried again at the next start."

    def _inherited(self, row: int) -> TrainingPhoto:
        assert self.base is not None
        index, row = self.base.index, row - len(self)
        described = {}
        for kind in index.axes.kinds:
            own = {
                number: each
                for number, each in enumerate(index.axes.channels)
                if each.descriptor == kind.name
            }
            # The cells of any one grid hold each patch once.
            grid = min((each.columns, each.rows) for each in own.values())
            cells = [number for number, each in own.items() if (each.columns, each.rows) == grid]
            described[kind.name] = Patches.joined([index.patches(row, number) for number in cells])
        return TrainingPhoto(
            index.photos[row], described, self.base.thumbnails[row] if self.base.thumbnails else b""
        )
