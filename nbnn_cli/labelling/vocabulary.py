"""A fixed-length vector for each photo, its profile, computed from its patches without labels.

The pile's patches are clustered into visual words. A profile holds each word's cosine with the photo's
nearest patch. This is NBNN's search with the roles swapped, and it shares NBNN's strength: a small object in
a cluttered photo counts in full, whereas a mean over the patches would drown it out.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, DescriptorKind, unit_rows

SAMPLE_PHOTOS = 512
"""The words are learned from about this many photos. More do not improve them."""

_WORDS = 512
_SAMPLE_PATCHES = 16_000
_ROUNDS = 3
"""The iterations of k-means."""
_POOLING_SHARPNESS = 5.0
"""In the pooling, a token's weight is exp(-_POOLING_SHARPNESS × its cosine with the photo's mean token). The
model's probes pool similarly, but also use the distances to the classes (`search/pooling.py`)."""


class Profiles(NamedTuple):
    """The profiles of some photos.

    Each list has an array of shape (photos, values) per kind of descriptor.
    """

    nearness: list[NDArray[np.float32]]
    """For kinds that describe patches: each word's cosine with its nearest patch."""
    whole: list[NDArray[np.float32]]
    """For kinds that describe the whole photo: the descriptor itself."""
    pooled: list[NDArray[np.float32]]
    """For a network's patch tokens: a weighted mean that favours those unlike the rest of the photo."""

    @classmethod
    def joined(cls, parts: Sequence["Profiles"]) -> "Profiles":
        fields = zip(*parts, strict=True)
        return cls(*([np.concatenate(kind) for kind in zip(*field, strict=True)] for field in fields))


class Vocabulary:
    """The visual words of each kind of patch descriptor, learned from a sample of photos."""

    def __init__(self, kinds: Sequence[DescriptorKind], sample: Sequence[Described]) -> None:
        self._whole = [kind for kind in kinds if kind.whole_image and not kind.is_summary]
        self._words = [(kind, _words_of(kind, sample)) for kind in kinds if not kind.whole_image]

    def profiles(self, photos: Sequence[Described]) -> Profiles:
        """The profiles of one or more photos."""
        nearness = [
            np.array([(_vectors(kind, photo) @ words.T).max(axis=0, initial=0) for photo in photos])
            for kind, words in self._words
        ]
        whole = [np.array([_vectors(kind, photo).sum(axis=0) for photo in photos]) for kind in self._whole]
        tokens = [kind for kind, _ in self._words if kind.is_tokens]
        pooled = [np.array([_pooled(_vectors(kind, photo)) for photo in photos]) for kind in tokens]
        return Profiles(nearness, whole, pooled)


def _pooled(tokens: NDArray[np.float32]) -> NDArray[np.float32]:
    return unit_rows(np.exp(-_POOLING_SHARPNESS * (tokens @ unit_rows(tokens.sum(axis=0)))) @ tokens)


def _vectors(kind: DescriptorKind, photo: Described) -> NDArray[np.float32]:
    return kind.unit_vectors(photo[kind.name].vectors)


def _words_of(kind: DescriptorKind, sample: Sequence[Described]) -> NDArray[np.float32]:
    """The words, of shape (words, dimensions) and norm 1, by spherical k-means.

    The k-means of `search/` does not suit: it rounds the centres to integers, and does not normalise them.
    """
    random, each = np.random.default_rng(0), -(-_SAMPLE_PATCHES // len(sample))
    patches = np.concatenate([random.permutation(_vectors(kind, photo))[:each] for photo in sample])
    if not len(patches):
        return np.zeros((1, kind.dimensions), np.float32)
    words = random.permutation(patches)[:_WORDS]
    for _ in range(_ROUNDS):
        nearest = (patches @ words.T).argmax(axis=1)
        members = scipy.sparse.csr_array((np.ones(len(patches)), (nearest, np.arange(len(patches)))))
        words = unit_rows(members @ patches)
    return words
