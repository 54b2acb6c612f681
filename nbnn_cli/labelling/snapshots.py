"""Describing the whole pile in batches, with an embedding now and then of the photos described so far."""

import itertools
import time
from collections.abc import Collection, Iterator

import numpy as np

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.photos import OK
from nbnn_cli.labelling.advice import Snapshot
from nbnn_cli.labelling.embedding import Embedding
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.vocabulary import SAMPLE_PHOTOS, Profiles, Vocabulary
from nbnn_cli.runtime.threads import slices

_PHOTOS_AT_ONCE = 32
_FIRST_SECONDS = 2.0
"""The time until the first interim snapshot, and the least time between two."""
_DESCRIBING_PER_EMBEDDING = 6
"""Interim snapshots are spaced so that describing gets this many times as much time as they do."""


def snapshots(pile: Pile, labelled: Collection[int], interim: bool) -> Iterator[tuple[int, Snapshot | None]]:
    """After each batch, yield how many photos are done, and a new snapshot or None.

    The last batch gives a snapshot of all photos that have descriptors. Earlier ones give one only with
    `interim`.
    """
    order, rows, sample = _order(pile, labelled), list[int](), list[Described]()
    vocabulary, profiles = None, list[Profiles]()
    done, due = 0, time.monotonic() + _FIRST_SECONDS
    for some in slices(order, _PHOTOS_AT_ONCE):
        usable = {
            row: each.described
            for row, each in zip(some, pile.described(some), strict=True)
            if each.photo.status == OK
        }
        rows += usable
        if vocabulary is None:
            sample += usable.values()
            if len(sample) >= SAMPLE_PHOTOS:
                vocabulary = Vocabulary(pile.extractor.kinds, sample)
                profiles, sample = [vocabulary.profiles(sample)], []
        elif usable:
            profiles.append(vocabulary.profiles(list(usable.values())))
        done, started, snapshot = done + len(some), time.monotonic(), None
        if rows and (done == len(order) or (interim and started > due)):
            so_far = profiles or [Vocabulary(pile.extractor.kinds, sample).profiles(sample)]
            snapshot = Snapshot(np.array(rows), Embedding.of(Profiles.joined(so_far)))
            now = time.monotonic()
            due = now + max(_FIRST_SECONDS, _DESCRIBING_PER_EMBEDDING * (now - started))
        yield done, snapshot


def _order(pile: Pile, labelled: Collection[int]) -> list[int]:
    """The order in which to describe the rows.

    It is shuffled, so that the first photos are representative. Labelled photos alternate with the others, so
    that guessing can start early.
    """
    shuffled = np.random.default_rng(0).permutation(len(pile) + len(pile.inherited)).tolist()
    turns = itertools.zip_longest(
        (row for row in shuffled if row not in labelled), (row for row in shuffled if row in labelled)
    )
    return [row for row in itertools.chain.from_iterable(turns) if row is not None]
