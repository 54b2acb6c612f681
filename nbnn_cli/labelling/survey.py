"""Describing the whole pile, with a layout now and then of the photos that are done."""

import itertools
import time
from collections.abc import Collection, Iterator

import numpy as np

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.photos import OK
from nbnn_cli.labelling.advice import Survey
from nbnn_cli.labelling.layout import Layout
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.labelling.vocabulary import SAMPLE_PHOTOS, Profiles, Vocabulary
from nbnn_cli.runtime.threads import slices

_PHOTOS_AT_ONCE = 32
_FIRST_SECONDS = 2.0
_DESCRIBING_PER_LAYOUT = 6
"""This many times as long is spent on describing as on the layouts on the way."""


def surveys(pile: Pile, labelled: Collection[int], on_the_way: bool) -> Iterator[tuple[int, Survey | None]]:
    """After each batch, how many photos are done, and perhaps a new survey. The last one has all photos."""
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
        done, started, survey = done + len(some), time.monotonic(), None
        if rows and (done == len(order) or (on_the_way and started > due)):
            so_far = profiles or [Vocabulary(pile.extractor.kinds, sample).profiles(sample)]
            survey = Survey(np.array(rows), Layout.of(Profiles.joined(so_far)))
            due = time.monotonic() + max(
                _FIRST_SECONDS, _DESCRIBING_PER_LAYOUT * (time.monotonic() - started)
            )
        yield done, survey


def _order(pile: Pile, labelled: Collection[int]) -> list[int]:
    """Shuffled, so that the first photos stand for all. Every other one is labelled, while there are any."""
    shuffled = np.random.default_rng(0).permutation(len(pile) + len(pile.inherited)).tolist()
    turns = itertools.zip_longest(
        (row for row in shuffled if row not in labelled), (row for row in shuffled if row in labelled)
    )
    return [row for row in itertools.chain.from_iterable(turns) if row is not None]
