"""The two long steps of `train` and `update`, describing and searching, saved so that they can be resumed."""

import functools
from collections.abc import Container, Generator, Sequence
from dataclasses import asdict
from pathlib import Path

from nbnn_cli.core.distances import MeasuredPhoto
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import open_cache
from nbnn_cli.inputs.descriptions import (
    PHOTOS_PER_BATCH,
    content_digest,
    describe,
    listing_digest,
    report_annotations,
    report_statuses,
)
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.index import Index
from nbnn_cli.model.trained import Batches
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.memory import MEGABYTE, usable_memory
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.runtime.threads import fair_slices, threaded_map
from nbnn_cli.storage.chunks import Job, remove_chunks, run_in_memory
from nbnn_cli.storage.container import Header, Reader, Writer, settings_of
from nbnn_cli.storage.distances import DistancesFile, append_distances, begin_distances
from nbnn_cli.storage.features import FeaturesFile, append_features, put_kinds
from nbnn_cli.storage.photos import with_sketches
from nbnn_cli.storage.thumbnails import append_thumbnails, read_thumbnails

_COPIES_IN_MEMORY = 3
"""Training holds each descriptor three times: with its photo, as a reference, and packed for the search."""
_PHOTOS_FOR_MEMORY_ESTIMATE = 32


class Checkpoints:
    def __init__(
        self, model: Path, inputs: dict[str, str], jobs: int | None, cache: AnyPath | None = None
    ) -> None:
        """The chunks lie beside `model`, the output. `inputs` are digests of what else is read."""
        self.inputs = dict(inputs)
        self._model, self._jobs, self._cache = model, jobs, cache
        self._folders: list[Path] = []

    def describe(
        self,
        album: Album,
        extractor: Extractor,
        strict: bool,
        thumbnails: bool,
        held: Container[str] = (),
    ) -> list[TrainingPhoto]:
        """Decode and describe each photo once. `held` are the digests of those that need no describing."""
        kinds, rows = extractor.kinds, range(len(album.photos))
        self.inputs |= {"photos": listing_digest(album), "kinds": digest_of([asdict(kind) for kind in kinds])}
        cache = open_cache(self._cache, extractor)

        def describe_some(some: Sequence[int]) -> list[TrainingPhoto]:
            photos = [album.photos[row] for row in some]
            files = [photo.location(album.folder) for photo in photos]
            return describe(photos, files, extractor, strict, thumbnails, held, cache=cache)

        def batches(some: range) -> Generator[list[TrainingPhoto], None, None]:
            done = taken = 0
            for batch in threaded_map(
                describe_some, fair_slices(some, PHOTOS_PER_BATCH, self._jobs), self._jobs
            ):
                done += len(batch)
                taken += sum(patches.vectors.nbytes for each in batch for patches in each.described.values())
                if done >= min(_PHOTOS_FOR_MEMORY_ESTIMATE, len(some)):
                    require_memory(taken / done * len(rows), album)
                yield batch

        def append(writer: Writer, batch: Sequence[TrainingPhoto]) -> None:
            append_features(writer, kinds, [each[:2] for each in batch])
            append_thumbnails(writer, [each.thumbnail for each in batch])

        header = Header("features", {"strict": strict, "thumbnails": thumbnails}, dict(self.inputs))
        begin = functools.partial(put_kinds, kinds=kinds)
        job = Job("Describing", header, rows, batches, begin, append, content_digest(album, rows))
        described, folder = run_in_memory(job, self._model, _read_described)
        self._folders.append(folder)
        report_statuses(each.photo for each in described)
        for kind in [kind for kind in kinds if not kind.whole_image][:1]:
            report_annotations(
                ((each.photo, each.described[kind.name]) for each in described if each.described), kind
            )
        return described

    def search(self, index: Index, batches: Batches) -> list[MeasuredPhoto]:
        """Run the leave-one-out search with checkpoints. This is the `Runner` that fitting a model takes."""
        header = Header("distances", settings_of(index.settings), dict(self.inputs))
        begin = functools.partial(begin_distances, axes=index.axes, thinning=index.thinning())
        content = digest_of(
            [(photo.path, photo.label, photo.group, photo.copy_of, photo.digest) for photo in index.photos]
        )

        def append(writer: Writer, batch: Sequence[MeasuredPhoto]) -> None:
            append_distances(writer, index.axes, batch)

        job = Job("Searching", header, range(len(index.photos)), batches, begin, append, content)
        rows, folder = run_in_memory(job, self._model, lambda chunk: DistancesFile(chunk).measured().rows())
        self._folders.append(folder)
        return rows

    def remove(self) -> None:
        """Call this once the model is written."""
        remove_chunks(self._folders, self._model)


def require_memory(size: float, album: Album) -> None:
    if _COPIES_IN_MEMORY * size > usable_memory():
        raise NbnnError(
            f"A model of the {len(album.photos):,} photos in {album.folder} would take about "
            f"{_COPIES_IN_MEMORY * size / MEGABYTE:,.0f} MB of memory, and there are "
            f"{usable_memory() / MEGABYTE:,.0f}. Give fewer photos, or run the stages, which work from "
            "files: `nbnn extract --preset` starts them, and `nbnn merge` ends them in a model."
        )


def _read_described(chunk: Reader) -> list[TrainingPhoto]:
    source = FeaturesFile(chunk)
    return [
        TrainingPhoto(photo, source.of_photo(row, source.kinds), thumbnail)
        for row, (photo, thumbnail) in enumerate(
            zip(with_sketches(chunk, source.photos), read_thumbnails(chunk), strict=True)
        )
    ]
