"""The photos that are being labelled, known by their row, and their descriptors."""

import contextlib
import io
import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import NO_DESCRIPTORS, UNREADABLE, Album
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import slices, threaded_map
from nbnn_cli.storage.descriptor_cache import DescriptorCache

_SMALL_SIDE, _LARGE_SIDE = 320, 1400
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
        self.trouble = ""
        """Why descriptors could not be kept."""
        self._cache = DescriptorCache(cache, extractor.kinds)
        self._cache.scan()

    def __len__(self) -> int:
        return len(self.names)

    def described(self, rows: Sequence[int]) -> list[TrainingPhoto]:
        """Those that are not in the cache are described now, and kept."""
        keys = {row: self._key(row) for row in rows if row < len(self)}
        found = {row: each for row, key in keys.items() if (each := self._cache.get(key))}
        missing = [row for row in keys if row not in found]
        tasks = threaded_map(self._describe, slices(missing, _PHOTOS_PER_TASK), self.jobs)
        found |= zip(missing, itertools.chain.from_iterable(tasks), strict=True)
        self._keep({keys[row]: found[row] for row in missing if found[row].photo.status != UNREADABLE})
        for row, each in found.items():
            self.digests[row] = each.photo.digest
            if each.photo.status == NO_DESCRIPTORS:
                self.problems[row] = "It is blank or tiny."
            elif each.photo.status == UNREADABLE:
                self.problems[row] = self._why_unreadable(row)
        return [self._as_listed(row, found[row]) if row in found else self._inherited(row) for row in rows]

    def jpeg(self, row: int, large: bool) -> bytes:
        """The photo upright, in a form that any browser shows."""
        if not large and (thumbnail := self._cache.thumbnail(self._key(row))):
            return thumbnail
        side, stream = _LARGE_SIDE if large else _SMALL_SIDE, io.BytesIO()
        image = Image.fromarray(read_picture(self._file(row), side).pixels)
        image.thumbnail((side, side))
        image.save(stream, "JPEG", quality=88)
        return stream.getvalue()

    def _file(self, row: int) -> Path:
        return self.album.photos[row].location(self.album.folder)

    def _key(self, row: int) -> str:
        with contextlib.suppress(OSError):
            status = self._file(row).stat()
            return digest_of([self.names[row], status.st_size, status.st_mtime_ns])
        return ""

    def _describe(self, rows: Sequence[int]) -> list[TrainingPhoto]:
        photos = [self.album.photos[row] for row in rows]
        return describe(photos, [self._file(row) for row in rows], self.extractor, thumbnails=True)

    def _keep(self, photos: dict[str, TrainingPhoto]) -> None:
        try:
            if photos:
                self._cache.put(photos)
        except NbnnError as error:
            if not self.trouble:
                self.trouble = f"Some photos will have to be described again at the next start. {error}"
                log.warning(self.trouble)

    def _why_unreadable(self, row: int) -> str:
        try:
            read_picture(self._file(row), _SMALL_SIDE)
        except NbnnError as error:
            return str(error)
        return "It could not be read. It will be tried again at the next start."

    def _as_listed(self, row: int, kept: TrainingPhoto) -> TrainingPhoto:
        """A photo may have been kept by a run that was given its folder in another way."""
        listed = self.album.photos[row]
        return kept._replace(
            photo=replace(kept.photo, path=listed.path, file=listed.file, group=listed.group)
        )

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
