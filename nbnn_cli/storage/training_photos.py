"""Finding a model's training photos on disk, since by default it holds no pixels."""

import contextlib
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import Photo, Picture
from nbnn_cli.inputs.descriptions import thumbnail_of
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.search.sketches import sketch_of
from nbnn_cli.storage.on_demand import RowsOnDemand
from nbnn_cli.storage.places import short_file

_MOST_SUBFOLDERS = 200
"""The most subfolders searched per folder. This and _PHOTOS_TO_TRY keep the search short."""
_PHOTOS_TO_TRY = 32


class TrainingPhotos:
    """Reads a model's photos. A file counts only if its pixels have the stored digest. Thread-safe.

    A photo that is not where the model says is looked for by its name: in the working directory and the
    folders `near`, up to two levels below them, and beside them.
    """

    def __init__(self, model: TrainedModel, near: Iterable[Path]) -> None:
        self._model, self._near = model, [Path(), *near]

    def with_thumbnails(self) -> TrainedModel:
        """The model with its own thumbnails, or else ones made on demand: empty for a missing photo."""
        photos = self._model.index.photos

        @functools.lru_cache(256)
        def thumbnail(row: int) -> bytes:
            picture = self._picture(photos[row])
            return thumbnail_of(picture) if picture else b""

        return replace(self._model, thumbnails=self._model.thumbnails or RowsOnDemand(len(photos), thumbnail))

    def with_all_thumbnails(self) -> TrainedModel:
        """The model with a thumbnail of every photo, to keep."""
        thumbnails, index = list(self.with_thumbnails().thumbnails), self._model.index
        if missing := [photo.path for photo, own in zip(index.photos, thumbnails, strict=True) if not own]:
            raise NbnnError(
                f"--thumbnails needs the photos of {index.name}, and cannot find {listed(missing, 3)}. Run "
                "it in their folder, or leave it out."
            )
        return replace(self.with_sketches(None), thumbnails=thumbnails)

    def with_sketches(self, jobs: int | None) -> TrainedModel:
        """The model with a sketch of each photo that is found."""
        index = self._model.index
        return replace(self._model, index=replace(index, photos=self.sketched(index.photos, jobs)))

    def sketched(self, photos: Sequence[Photo], jobs: int | None) -> list[Photo]:
        """Some of the model's photos, with a sketch of each that is found, by which near copies are known."""
        rows = {photo.digest: row for row, photo in enumerate(self._model.index.photos)}
        thumbnails = self._model.thumbnails

        def with_sketch(photo: Photo) -> Photo:
            if not photo.sketch and (picture := self._picture(photo)):
                return replace(photo, sketch=sketch_of(picture.pixels), taken=picture.taken)
            if not photo.sketch and thumbnails:  # Format version 1 has thumbnails, but no sketches.
                return replace(
                    photo, sketch=sketch_of(read_picture(thumbnails[rows[photo.digest]], 0).pixels)
                )
            return photo

        return list(threaded_map(with_sketch, photos, jobs))

    def _picture(self, photo: Photo) -> Picture | None:
        kinds = self._model.axes.kinds
        side = max(kind.recipe.get("max_side", 0) for kind in kinds)
        for file in self._files(photo):
            with contextlib.suppress(UnreadablePhoto):
                picture = read_picture(file, side, kinds[0].decoder)
                if picture.digest == photo.digest:
                    return picture
        return None

    def _files(self, photo: Photo) -> Iterable[Path]:
        yield Path(photo.file or photo.path)
        yield from (folder / short_file(photo) for folder in self._folders)

    @functools.cached_property
    def _folders(self) -> list[Path]:
        """The nearby folders that hold at least one of a sample of the photos, going by their names."""
        starts = [each.resolve() for each in self._near]
        parents, below = [each.parent for each in starts], _subfolders(starts)
        candidates = dict.fromkeys([*starts, *below, *parents, *_subfolders(parents), *_subfolders(below)])
        photos = self._model.index.photos
        names = [short_file(photo) for photo in photos[:: len(photos) // _PHOTOS_TO_TRY + 1]]
        return [each for each in candidates if any(os.path.isfile(each / name) for name in names)]  # noqa: PTH113


def _subfolders(folders: Sequence[Path]) -> list[Path]:
    found: list[Path] = []
    for folder in dict.fromkeys(folders):
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            visible = (Path(each) for each in entries if not each.name.startswith(".") and each.is_dir())
            found += itertools.islice(visible, _MOST_SUBFOLDERS)
    return found
