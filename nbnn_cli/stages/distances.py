"""`nbnn distances`: each photo's distance to each reference set (eq. 11)."""

import contextlib
import functools
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.distances import MeasuredPhoto
from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import Photo, joint_groups
from nbnn_cli.core.settings import WHOLE, Shard
from nbnn_cli.inputs.splits import chosen_part
from nbnn_cli.model.measuring import Measurer
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.search.image_to_class import by_channel, summaries_of
from nbnn_cli.storage.chunks import Job, run_job
from nbnn_cli.storage.container import Header, Reader, Writer, stored_kind
from nbnn_cli.storage.distances import append_distances, begin_distances
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import read_index

_Row = tuple[MeasuredPhoto, Patches | None]


def distances(
    features: AnyPath,
    index: AnyPath,
    output: AnyPath,
    *,
    split: AnyPath | None = None,
    part: str | None = None,
    index_memory: float | None = None,
    shard: Shard = WHOLE,
    jobs: int | None = None,
) -> Path:
    """Sum each photo's nearest-neighbour distances to each reference set, as `nbnn distances` does.

    No photo matches the references of its own group, so indexed photos get leave-one-out distances.

    Args:
        features: A file from `extract`.
        index: A file from `index`, or a model.
        output: The distances file to write.
        split: A CSV file from `split`. Without it, every photo is measured.
        part: The part of the split to measure.
        index_memory: The megabytes of the index that may stay in memory. By default, half of what there is.
        shard: The part of the photos to do. `merge` joins the parts.
        jobs: Threads. By default, one per CPU.

    Returns:
        The path of `output`.

    Example:
        >>> distances("features.h5", "index.h5", "test.h5", split="split.csv", part="test")
    """
    check_outputs([(output, stored_kind("distances"))], [features, index, split])
    with (
        Reader(Path(features), "features") as features_file,
        Reader(Path(index), "index", "model") as index_file,
    ):
        index_file.require_whole()
        source, references = FeaturesFile(features_file), read_index(index_file)
        axes = references.axes
        if split is not None:
            features_file.require_whole()
        source.choose_objects(axes.objects, quiet=True)
        chosen, inputs = chosen_part(source.photos, split, part)
        copies = {photo.digest: photo.copy_of for photo in references.photos}
        rows = [row for row, _ in chosen]
        photos = [replace(photo, copy_of=copies.get(photo.digest, "")) for _, photo in chosen]
        source.require_fit(references, photos)
        _warn_of_shared_groups(photos, references.photos, index)

        def patches(number: int) -> list[Patches]:
            return by_channel(axes, photos[number], source.of_photo(rows[number], axes.kinds))

        def summaries(number: int) -> NDArray[np.float16] | None:
            return summaries_of(axes, source.of_photo(rows[number], [axes.summary] if axes.summary else []))

        index_groups, groups = joint_groups(references.photos, source.photos)
        searches = Searches(references, index_memory, jobs, index_groups)
        measurer = Measurer(searches, photos, patches, groups[rows], summaries, axes.keeps_points)

        def batches(numbers: range) -> Generator[list[_Row], None, None]:
            grids = (_grid(source, axes, row) for row in rows[numbers.start :])
            with contextlib.closing(measurer.batches(numbers, jobs)) as measured:
                yield from (list(zip(batch, grids, strict=False)) for batch in measured)

        def append(writer: Writer, batch: Sequence[_Row]) -> None:
            grids = [grid for _, grid in batch if grid is not None]
            append_distances(writer, axes, [measured for measured, _ in batch], grids)

        inputs |= {"features": features_file.digest, "index": index_file.digest}
        header = Header(
            "distances",
            {"part": part and part.lower()},
            inputs,
            features_file.header.folder,
            shard,
            earlier=index_file.header.history,
        )
        begin = functools.partial(begin_distances, axes=axes, thinning=references.thinning())
        return run_job(Job("Searching", header, shard.of(len(rows)), batches, begin, append), Path(output))


def _grid(source: FeaturesFile, axes: Axes, row: int) -> Patches | None:
    """The tokens that a detector works on, which the distances file passes on to `learn` and `detect`."""
    return (
        None
        if axes.token_channel is None
        else source.patches(row, axes.channels[axes.token_channel].descriptor)
    )


def _warn_of_shared_groups(photos: Sequence[Photo], indexed: Sequence[Photo], index: AnyPath) -> None:
    """Warn if new photos share a group name with indexed ones, as when two lists number bursts from 1."""
    digests, names = {photo.digest for photo in indexed}, {photo.group for photo in indexed} - {""}
    if shared := [photo.group for photo in photos if photo.group in names and photo.digest not in digests]:
        log.warning(
            f"{counted(len(shared), 'new photo')} share a group with photos in {index}, and cannot match "
            f"those: {listed(sorted(set(shared)), 3)}. If they are unrelated, name the groups differently."
        )
