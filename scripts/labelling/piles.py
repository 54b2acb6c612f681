"""Piles with unequal classes from the public data sets, and a simulated user who knows every true label."""

import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import DescriptorKind
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.presets import Preset
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.labelling.advice import Advice, Snapshot
from nbnn_cli.labelling.embedding import Embedding
from nbnn_cli.labelling.questions import PER_SCREEN
from nbnn_cli.labelling.vocabulary import SAMPLE_PHOTOS, Vocabulary
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.network.loading import load_network
from scripts.accuracy import Recorder
from scripts.parts import photos_by_class

SETS = {
    "graz02": "Graz-02",
    "flowers": "Flowers",
    "scenes": "Scenes",
    "caltech101": "Caltech",
    "symptoms": "Symptoms",
    "land-use": "Land use",
}
LABEL_COUNTS = (20, 30, 40, 50, 70, 100)
"""At which the estimate is compared with the truth."""

_SMALLEST_SHARE = 0.25


@dataclass(frozen=True)
class KnownPile:
    kinds: list[DescriptorKind]
    photos: list[TrainingPhoto]
    tokens: NDArray[np.float32]
    """(photos, values): the class token and the mean patch, for the linear probe. With SIFT, no values."""

    @classmethod
    def whole(cls, data: Path, name: str, part: str, preset: str, out: Path, per_class: int = 100) -> Self:
        """One part of a data set. It is kept in `out`, which must be emptied when the descriptors change."""
        kept = out / f"{name}-{part}-{preset}.pickle"
        if not kept.exists():
            files = photos_by_class(data, name, part)
            listed = [Photo(str(file), label) for label in files for file in files[label][:per_class]]
            settings, network = Preset.named(preset).extract, None
            if preset == "deep":
                network = load_network(settings.deep_model)
                network = replace(network, runner=Recorder(network.runner))
            extractor = Extractor(settings, network=network)
            photos = describe(listed, [Path(each.path) for each in listed], extractor, strict=True)
            tokens = np.array(network.runner.rows) if network else np.zeros((len(photos), 0), np.float32)
            out.mkdir(parents=True, exist_ok=True)
            kept.write_bytes(pickle.dumps((extractor.kinds, photos, tokens)))
        return cls(*pickle.loads(kept.read_bytes()))

    @property
    def truth(self) -> NDArray[np.str_]:
        return np.array([each.photo.label for each in self.photos])

    def drawn(self, seed: int) -> Self:
        """A shuffled pile, in which the classes keep from all down to a quarter of their photos."""
        random, truth = np.random.default_rng(seed), self.truth
        members = [random.permutation(np.flatnonzero(truth == label)) for label in np.unique(truth)]
        shares = random.permutation(np.geomspace(1, _SMALLEST_SHARE, len(members)))
        kept = [rows[: round(share * len(rows))] for rows, share in zip(members, shares, strict=True)]
        rows = random.permutation(np.concatenate(kept))
        return replace(self, photos=[self.photos[row] for row in rows], tokens=self.tokens[rows])

    def snapshot(self) -> Snapshot:
        described = [each.described for each in self.photos]
        profiles = Vocabulary(self.kinds, described[:SAMPLE_PHOTOS]).profiles(described)
        return Snapshot(np.arange(len(described)), Embedding.of(profiles))


@dataclass(frozen=True)
class Round:
    """Where a pile stands after some answers."""

    advice: Advice
    rest: list[int]
    """The photos that have no label."""
    right: NDArray[np.bool_]
    """For each of those, whether its guess is right."""

    @property
    def pile_right(self) -> float:
        return 1 - np.count_nonzero(~self.right) / len(self.advice.rows)


def rounds(
    snapshot: Snapshot, truth: NDArray[np.str_], at_random: bool = False, confirmed: int = 0
) -> Iterator[Round]:
    """Answer screen after screen of questions, and with each, confirm the surest `confirmed` guesses.

    The pile is shuffled already, so its own order is that of the random questions.
    """
    labels, rest = {}, list(range(len(truth)))
    advice = Advice(snapshot, labels, rest)
    while len(rest) > PER_SCREEN + confirmed:
        asked = rest[:PER_SCREEN] if at_random else list(advice.questions(rest, PER_SCREEN))
        surest = sorted(rest, key=lambda row: -advice.guesses[row].chance) if advice.guesses else []
        labels |= {row: str(truth[row]) for row in asked + surest[:confirmed]}
        advice, rest = Advice(snapshot, labels, advice.shuffled), [row for row in rest if row not in labels]
        if advice.guesses:
            yield Round(advice, rest, np.array([advice.guesses[row].label for row in rest]) == truth[rest])
