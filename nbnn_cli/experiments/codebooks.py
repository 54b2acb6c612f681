"""Bags of words: k-means codebooks on the training photos' descriptors, and every photo's histogram."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, DescriptorKind
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.experiments.parts import Parts, open_parts
from nbnn_cli.runtime.atomic import overwriting
from nbnn_cli.runtime.threads import single_threaded_blas, slices, thread_count, threaded_map
from nbnn_cli.search.embedding import embedded_photos
from nbnn_cli.search.kmeans import kmeans, nearest_centres
from nbnn_cli.search.vectors import Vectors

_SAMPLE = 100_000
"""About how many training descriptors k-means is run on."""
_PHOTOS_PER_BATCH = 32


def count_words(
    features: Path,
    split: Path,
    descriptors: Sequence[str],
    sizes: Sequence[int],
    seed: int,
    output: Path,
    jobs: int | None,
) -> None:
    """Write an .npz file with the histograms for each codebook size, of shape (photos, words).

    Each kind of descriptor has its own codebook. Their histograms are concatenated, and normalised to sum to
    1.
    """
    with open_parts(features, split) as parts, single_threaded_blas():
        kinds = [kind for kind in parts.kinds(descriptors) if not kind.whole_image]
        if not kinds:
            raise NbnnError("A bag of words needs a descriptor of patches, such as sift.")
        by_kind = [_counts(parts, kind, sizes, seed, thread_count(jobs)) for kind in kinds]
    histograms = {}
    for size, blocks in zip(sizes, zip(*by_kind, strict=True), strict=True):
        counts = np.hstack(blocks, dtype=np.float32)
        histograms[str(size)] = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    with overwriting(output) as temporary, temporary.open("wb") as stream:
        np.savez_compressed(stream, allow_pickle=False, **histograms)


def _counts(
    parts: Parts, kind: DescriptorKind, sizes: Sequence[int], seed: int, jobs: int
) -> list[NDArray[np.int64]]:
    """For one kind of descriptor and each codebook size, the word counts of shape (photos, words)."""
    channel = Channel(kind.name)
    axes = Axes((), (channel,), (kind,))

    def vectors_of(number: int) -> Vectors:
        patches, photo = parts.patches(number, kind), parts.photos[number]
        return embedded_photos(axes, channel, [patches], [photo], np.zeros(1))

    random, each = np.random.default_rng(seed), math.ceil(_SAMPLE / parts.training)
    training = map(vectors_of, range(parts.training))
    sample = Vectors.joined([vectors[random.permutation(len(vectors))[:each]] for vectors in training])
    if not len(sample):
        raise NbnnError(f"The training photos have no {kind.name} descriptors. Sample them densely.")
    codebooks = [kmeans(sample, size, seed, jobs) for size in sizes]

    def counted(numbers: Sequence[int]) -> list[NDArray[np.int64]]:
        photos = [vectors_of(number) for number in numbers]
        vectors, owners = Vectors.joined(photos), np.repeat(np.arange(len(photos)), list(map(len, photos)))
        counts = [np.zeros((len(photos), len(codebook)), np.int64) for codebook in codebooks]
        for codebook, table in zip(codebooks, counts, strict=True) if len(vectors) else ():
            np.add.at(table, (owners, nearest_centres(vectors, codebook, 1)), 1)
        return counts

    batches = threaded_map(counted, slices(range(len(parts.photos)), _PHOTOS_PER_BATCH), jobs)
    return [np.vstack(tables) for tables in zip(*batches, strict=True)]
