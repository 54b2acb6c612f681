"""`nbnn distances`: each photo's distance to each reference set (eq. 11)."""

import functools
from collections import Counter
from collections.abc import Generator, Sequence
from pathlib import Path

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.photos import Photo, joint_groups
from nbnn_cli.core.settings import WHOLE, Shard
from nbnn_cli.inputs.splits import chosen_part
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import slices, threaded_map
from nbnn_cli.stages.index import require_sizes
from nbnn_cli.stages.searching import OpenIndex, require_same_kinds
from nbnn_cli.storage.chunks import Job, run_job
from nbnn_cli.storage.container import Header, Reader, Writer
from nbnn_cli.storage.distances import MeasuredPhoto, append_distances, begin_distances
from nbnn_cli.storage.features import FeaturesFile
from nbnn_cli.storage.index import IndexFile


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
    """Measure one part of a split, or every photo. No photo matches the references of its own group.

    At most `index_memory` megabytes of the index stay in memory: by default, half of what there is.
    """
    check_outputs([output], [features, index, split])
    with (
        Reader(Path(features), "features") as features_file,
        Reader(Path(index), "index", "model") as index_file,
    ):
        source, references = FeaturesFile(features_file), IndexFile(index_file)
        axes = references.axes
        require_same_kinds(references, source.kinds, features, f"Run `nbnn extract` with --like {index}.")
        if split is not None:
            features_file.require_whole()
        chosen, inputs = chosen_part(source.photos, split, part)
        require_sizes([photo for _, photo in chosen], axes, features)

        index_groups, groups = joint_groups(references.photos, source.photos)
        labels = [photo.label for photo in references.photos]
        in_class, in_group = Counter(labels), Counter(zip(labels, index_groups.tolist(), strict=True))
        indexed = {photo.digest for photo in references.photos}
        _warn_of_shared_groups([photo for _, photo in chosen], references.photos, index)
        opened = OpenIndex(references, index_groups, index_memory, jobs)

        def left_out(label: str, group: int) -> float:
            name = axes.class_of(label)
            return in_group[name, group] / in_class[name] if in_class[name] else 1.0

        def measure(numbers: Sequence[int]) -> list[MeasuredPhoto]:
            rows, photos = (
                [chosen[number][0] for number in numbers],
                [chosen[number][1] for number in numbers],
            )
            described = [{kind.name: source.patches(row, kind.name) for kind in axes.kinds} for row in rows]
            found = opened.search.measure(
                list(zip(photos, described, strict=True)), groups[rows], bool(axes.objects)
            )
            return [
                MeasuredPhoto(photo, measurement, photo.digest in indexed, left_out(photo.label, group))
                for photo, measurement, group in zip(photos, found, groups[rows], strict=True)
            ]

        def batches(numbers: range) -> Generator[list[MeasuredPhoto], None, None]:
            yield from threaded_map(measure, slices(numbers, opened.photos_per_batch), jobs)

        def append(writer: Writer, batch: Sequence[MeasuredPhoto]) -> None:
            append_distances(writer, axes, batch)

        inputs |= {"features": features_file.digest, "index": index_file.digest}
        header = Header(
            "distances", {"part": part and part.lower()}, inputs, features_file.header.folder, shard
        )
        begin = functools.partial(begin_distances, axes=axes, thinning=references.thinning())
        return run_job(Job("Searching", header, shard.of(len(chosen)), batches, begin, append), Path(output))


def _warn_of_shared_groups(photos: Sequence[Photo], indexed: Sequence[Photo], index: AnyPath) -> None:
    """Two lists that each number their bursts from 1 would otherwise lose references in silence."""
    digests, names = {photo.digest for photo in indexed}, {photo.group for photo in indexed} - {""}
    if shared := [photo.group for photo in photos if photo.group in names and photo.digest not in digests]:
        log.warning(
            f"{counted(len(shared), 'new photo')} share a group with photos in {index}, and cannot match "
            f"those: {listed(sorted(set(shared)), 3)}. If they are unrelated, name the groups differently."
        )
