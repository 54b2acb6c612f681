"""The pile: the photos that are being labelled, with their descriptors and pictures."""

import io
import itertools
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageTransform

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
"""The longer side in pixels of each size of picture that the page can ask for."""
_PHOTOS_PER_TASK = 4


class Pile:
    """Describes photos on demand, and caches their descriptors. Thread-safe.

    Photos are identified by their row. The starting model's photos, `inherited`, have the rows from len(pile)
    on. They are trained on, but are not shown as cards and have no row in the CSV.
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
        """By row: why a photo has no descriptors."""
        self.cache_folder, self._cache = cache, DescriptorCache(cache, extractor)
        self._unsaved: dict[int, TrainingPhoto] = {}
        """The descriptors that are kept in memory because the cache cannot be written."""

    @property
    def trouble(self) -> str:
        """Why the cache cannot be written, or "" if it can."""
        return self._cache.trouble

    def __len__(self) -> int:
        return len(self.names)

    def described(self, rows: Sequence[int]) -> list[TrainingPhoto]:
        """The photos in these rows with their descriptors, from the cache or else computed now."""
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

    def for_training(self, augmented: bool) -> "Pile":
        """The same pile, whose photos are described with or without their augmented views."""
        if (extractor := self.extractor.augmented(augmented)).kinds == self.extractor.kinds:
            return self
        return Pile(self.album, self.names, extractor, self.base, self.cache_folder, self.jobs)

    def jpeg(self, row: int, size: str, box: Box | None = None) -> bytes:
        """The upright photo as a JPEG, in one of the sizes of _SIDES. With `box`, only that square crop."""
        if size == "small" and not box:
            cached = self._cache.get(self._cache.key(self._file(row)))
            if cached and cached.thumbnail:
                return cached.thumbnail
        side, stream = _SIDES[size], io.BytesIO()
        picture = read_picture(self._file(row), _SIDES["whole"] if box else side, self.extractor.decoder)
        image = Image.fromarray(picture.pixels)
        if box:
            x0, y0, x1, y1 = (each * image.width / picture.width for each in box)
            extent = ImageTransform.ExtentTransform((x0, y0, x1, y1))
            image = image.transform((side, side), extent, resample=Image.Resampling.BICUBIC)
        image.thumbnail((side, side))
        image.save(stream, "JPEG", quality=88)
        return stream.getvalue()

    def _file(self, row: int) -> Path:
        return self.album.photos[row].location(self.album.folder)

    def _describe(self, rows: Sequence[int]) -> list[TrainingPhoto]:
        photos, files = [self.album.photos[row] for row in rows], list(map(self._file, rows))
        return describe(photos, files, self.extractor, thumbnails=True, cache=self._cache)

    def _why_unreadable(self, row: int) -> str:
        try:
            read_picture(self._file(row), _SIDES["small"])
        except NbnnError as error:
            return str(error)
        return "It could not be read. It will be tried again at the next start."

    def _inherited(self, row: int) -> TrainingPhoto:
        """A photo of the starting model, with its descriptors from that model's index."""
        assert self.base is not None
        index, row = self.base.index, row - len(self)
        described = {}
        for kind in (kind for kind in index.axes.kinds if not kind.is_summary):
            own = {at: each for at, each in enumerate(index.axes.channels) if each.descriptor == kind.name}
            # The index may split a kind into the cells of several grids. Each grid holds every patch once.
            grid = min((each.columns, each.rows) for each in own.values())
            cells = [number for number, each in own.items() if (each.columns, each.rows) == grid]
            described[kind.name] = Patches.joined([index.patches(row, number) for number in cells])
        thumbnail = self.base.thumbnails[row] if self.base.thumbnails else b""
        return TrainingPhoto(index.photos[row], described, thumbnail)
