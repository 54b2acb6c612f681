"""`nbnn distances`: each photo's distance to each reference set (eq. 11)."""

import contextlib
import functools
from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

from nbnn_cli.core.descriptors import Decoder
from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import Photo, joint_groups
from nbnn_cli.core.settings import WHOLE, Shard
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.inputs.splits import chosen_part
from nbnn_cli.model.index import Index, require_sizes
from nbnn_cli.model.measured import MeasuredPhoto, Overlap
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import slices, threaded_map
from nbnn_cli.storage.chunks import Job, run_job
from nbnn_cli.storage.container import Header, Reader, Writer, stored_kind
from nbnn_cli.storage.distances import append_distances, begin_distances
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import read_index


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
        source.choose_objects(axes.objects, quiet=True)
        references.require_kinds(source.kinds, features, f"Run `nbnn extract` with --like {index}.")
        if split is not None:
            features_file.require_whole()
        chosen, inputs = chosen_part(source.photos, split, part)
        copies = {photo.digest: photo.copy_of for photo in references.photos if photo.copy_of}
        chosen = [(row, replace(photo, copy_of=copies.get(photo.digest, ""))) for row, photo in chosen]
        require_sizes([photo for _, photo in chosen], axes, features)

        _require_same_decoder(source, [photo for _, photo in chosen], references)

        index_groups, groups = joint_groups(references.photos, source.photos)
        _warn_of_shared_groups([photo for _, photo in chosen], references.photos, index)
        searches, overlap = (
            Searches(references, index_memory, jobs, index_groups),
            Overlap(references, index_groups),
        )

        def measure(numbers: Sequence[int]) -> list[MeasuredPhoto]:
            rows, photos = (
                [chosen[number][0] for number in numbers],
                [chosen[number][1] for number in numbers],
            )
            described = [{kind.name: source.patches(row, kind.name) for kind in axes.kinds} for row in rows]
            found = searches.measure(list(zip(photos, described, strict=True)), groups[rows])
            return list(map(overlap.row, photos, found, groups[rows]))

        def batches(numbers: range) -> Generator[list[MeasuredPhoto], None, None]:
            yield from threaded_map(measure, slices(numbers, searches.photos_per_batch), jobs)

        def append(writer: Writer, batch: Sequence[MeasuredPhoto]) -> None:
            append_distances(writer, axes, batch)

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
        return run_job(Job("Searching", header, shard.of(len(chosen)), batches, begin, append), Path(output))


def _require_same_decoder(source: FeaturesFile, photos: Sequence[Photo], index: Index) -> None:
    """Refuse the deep or transparent photos that were turned into RGB otherwise than the index's would be."""
    decoders = {kind.name: kind.decoder for kind in source.kinds}
    if all(decoders[kind.name] == kind.decoder for kind in index.axes.kinds):
        return
    folder = Path(source.reader.header.folder)
    is_older = any(decoder.version < Decoder.version for decoder in decoders.values())
    if affected := [
        photo.path for photo in photos if photo.retoned or (is_older and _is_retoned(photo.location(folder)))
    ]:
        raise NbnnError(
            f"{source.reader.path} and {index.name} differ in how 16-bit and transparent photos were read, "
            f"which affects {listed(affected, 3)}. Run `nbnn extract` with --like {index.name}."
        )


def _is_retoned(file: Path) -> bool:
    """An older decoder could not tell which photos later ones would change, so the photo is read again."""
    with contextlib.suppress(UnreadablePhoto):
        return file.suffix.lower() not in (".jpg", ".jpeg") and read_picture(file, 0).retoned
    return False


def _warn_of_shared_groups(photos: Sequence[Photo], indexed: Sequence[Photo], index: AnyPath) -> None:
    """Two lists that each number their bursts from 1 would otherwise lose references in silence."""
    digests, names = {photo.digest for photo in indexed}, {photo.group for photo in indexed} - {""}
    if shared := [photo.group for photo in photos if photo.group in names and photo.digest not in digests]:
        log.warning(
            f"{counted(len(shared), 'new photo')} share a group with photos in {index}, and cannot match "
            f"those: {listed(sorted(set(shared)), 3)}. If they are unrelated, name the groups differently."
        )
