"""The head: the part of a model that turns a photo's descriptors into an answer.

A model is an index of its training photos, and one head. The head gets descriptors, and calls the
nearest-neighbour search when it needs one. It cannot tell whether that search runs now, as in `train` and
`predict`, or was run earlier by `nbnn distances`. docs/architecture.md shows how to add a head.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.descriptors import Channel, Patches
from nbnn_cli.core.distances import Measured, Measurement
from nbnn_cli.core.novelty import NoveltyScale
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings, LearnSettings
from nbnn_cli.heads.evidence import Evidence
from nbnn_cli.heads.record import Record, accuracy_sentence
from nbnn_cli.heads.stored import Stored
from nbnn_cli.learning.calibration import probabilities

Found = TypeVar("Found", covariant=True)


class Search(Protocol[Found]):
    def __call__(self, channels: tuple[int, ...] | None = None) -> Found:
        """The distances to each reference set in these channels, by default all. Results are cached."""


class Query(NamedTuple):
    """A photo to predict or explain."""

    photo: Photo
    patches: Mapping[int, Patches]
    """Its descriptors, by the channel's number. A distances file keeps only `Axes.token_channel`."""
    search: Search[Measurement]


class TrainingSet(NamedTuple):
    """The photos to learn from. In its search, no photo matches a reference from its own group."""

    name: str
    """Its name in messages."""
    axes: Axes
    photos: Sequence[Photo]
    patches: Callable[[int], Mapping[int, Patches]]
    """Gives the descriptors of the photo in a row, as in `Query`."""
    search: Search[Measured]
    jobs: int | None = 1
    earlier: "Head | None" = None
    """In an update, the model's head, whose choices the new one keeps."""
    has_new_classes: bool = False


class WeightTable(NamedTuple):
    """A head's weights, reduced to a table for the report."""

    caption: str
    row_heading: str
    rows: list[str]
    columns: list[tuple[str, Channel]]
    """Each one's heading, and its channel."""
    values: NDArray[np.float64]
    """(rows, columns), scaled so that their mean size is 1."""

    @classmethod
    def by_channel(
        cls, axes: Axes, caption: str, heading: str, rows: list[str], values: NDArray[Any]
    ) -> Self:
        caption = f"A channel is one way of describing a photo, or the marked region of it. {caption}"
        if len({each.descriptor for each in axes.channels}) > 1:
            caption += (
                " Descriptors differ in how widely their distances vary, so compare weights within one."
            )
        return cls(
            caption, heading, rows, [(each.descriptor, each) for each in axes.channels], cls.scaled(values)
        )

    @staticmethod
    def scaled(values: NDArray[np.float64]) -> NDArray[np.float64]:
        return values * values.size / (np.abs(values).sum() or 1) + 0.0  # Adding 0 turns -0 into 0.


@dataclass(frozen=True, eq=False)
class Head(ABC):
    axes: Axes
    temperature: float | None = field(default=None, kw_only=True)
    """Probabilities are the softmax of -energy / temperature. None if the head gives no probabilities."""
    novelty: NoveltyScale | None = field(default=None, kw_only=True)
    """The novelty of held-out training photos, which sets thresholds. None if the head cannot reject."""

    name: ClassVar[str]
    """Its key in `registry.HEADS`, and in files."""
    learns_from_distances: ClassVar[bool] = True
    """Whether a model keeps its photos' distances, so that an update searches only what has changed."""
    draws_evidence: ClassVar[bool] = False
    """Whether `--draw` shows the heat map of `explain` beside each photo."""

    @classmethod
    @abstractmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        """Whether this kind of head can be learned here. The first such kind in the registry is taken."""

    @classmethod
    @abstractmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        """Learn a head, and estimate on held-out photos how good it is."""

    @abstractmethod
    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        """The answer for a photo that has descriptors. The caller applies --reject and --min-probability."""

    @abstractmethod
    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        """How much each patch speaks for the prediction."""

    @abstractmethod
    def arrays(self) -> dict[str, Any]:
        """What a file stores of the head, by the names of docs/formats.md. See `Stored`."""

    @classmethod
    @abstractmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        """The inverse of `arrays`."""

    def usual_answers(self, answers: AnswerSettings) -> AnswerSettings:
        """Fill in this head's default novelty threshold, if it has one. `answers` must name none."""
        return answers

    def headline(self, record: Record) -> list[str]:
        """The sentences that tell the user what to expect of the model."""
        return [accuracy_sentence(record)]

    def clear_threshold(self) -> float:
        """The novelty above which `predict` gives no label, unless --reject says otherwise."""
        return math.inf

    def weight_table(self) -> WeightTable | None:
        return None

    @property
    def counted_classes(self) -> tuple[str, ...]:
        """The keys of `Prediction.counts`."""
        return tuple(self.axes.objects)

    @property
    def min_scores(self) -> dict[str, float | None]:
        """The classes that --min-score applies to, each with its threshold, or None if none is fixed."""
        return {}

    def lowest_energy(self, photo: Photo, energy: NDArray[np.float64], **more: Any) -> Prediction:
        """The prediction of the class with the lowest energy (eq. 12). `more` are further fields of it."""
        chances = None if self.temperature is None else probabilities(energy, self.temperature)
        probability = None if chances is None else float(chances.max())
        label = self.axes.classes[int(energy.argmin())]
        return Prediction(photo, label, probability, energy, probabilities=chances, **more)
