"""The record of a head's learning: its learner, what to expect of it, and which labels look wrong."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.errors import listed
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.scoring.metrics import wilson_interval

PLAIN_NBNN = "plain NBNN"

_SUSPECT_ODDS = 10.0
"""A photo looks mislabelled when, held out, another class is this many times as likely as its own."""


class Suspect(TypedDict):
    """A training photo whose label looks wrong."""

    path: str
    label: str
    looks_like: str
    probability: float


class Duplicates(TypedDict):
    """Training photos that are copies of each other."""

    paths: list[str]
    same_pixels: bool


class Loss(TypedDict):
    """How well some weights fit the training photos."""

    hinge_loss: float
    accuracy: float


@dataclass(frozen=True)
class Record:
    """How training went, as `nbnn info --json` prints it under `training`. No prediction depends on it."""

    learner: str
    """The learner's name, as it is shown to the user."""
    photos: int
    digests: frozenset[str]
    """The digests of the training photos."""
    estimate: Mapping[str, Any] | None = None
    """The scores of the held-out photos, with the keys of `evaluate --json`."""
    suspects: Sequence[Suspect] = ()
    other_mistakes: Sequence[Suspect] | None = None
    """The rest of the held-out photos that got another class. None if they were not recorded."""
    before: Loss | None = None
    after: Loss | None = None
    """The training loss with plain NBNN's weights (`before`) and with the learned ones (`after`)."""
    duplicates: Sequence[Duplicates] = ()
    copies_grouped: bool = False
    """Whether near copies were held out together."""
    thinned: bool = False
    """Whether the index keeps only some of its photos' patches."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further figures, as JSON values. Their keys depend on the learner."""
    program: Callable[[], Iterable[str]] | None = field(default=None, compare=False)
    """Gives the lines of the linear program, if the weights are the optimum of one. No file stores it."""

    @classmethod
    def of(cls, learner: str, photos: Sequence[Photo], **findings: Any) -> Self:
        return cls(learner, len(photos), frozenset(photo.digest for photo in photos), **findings)

    def as_json(self) -> dict[str, Any]:
        """Everything but the digests and the program."""
        known = {name: value for name, value in vars(self).items() if value is not None and name != "program"}
        del known["digests"], known["details"]
        return known | {"suspects": list(self.suspects), "duplicates": list(self.duplicates), **self.details}

    @classmethod
    def from_json(cls, values: Mapping[str, Any], digests: frozenset[str]) -> Self:
        names = {each.name for each in fields(cls)}
        details = {name: value for name, value in values.items() if name not in names}
        return cls(**{name: values[name] for name in names & set(values)}, digests=digests, details=details)


def optimal_nbnn(settings: LearnSettings) -> str:
    """The name of the learner that solves the linear program on distances."""
    return f"Optimal NBNN ({settings.method})"


def doubtful_labels(
    photos: Sequence[Photo], classes: Sequence[str], truth: NDArray[Any], chances: NDArray[np.float64]
) -> dict[str, list[Suspect]]:
    """A record's `suspects` and `other_mistakes`, from each photo's held-out class probabilities.

    Together they are all held-out mistakes. Each list has the least likely label first.

    The learners give all classes the same prior, so a small class wins many photos of a large one, whose
    labels are right. Hence the odds of a smaller class are cut by the ratio of the sizes. And a class can
    accuse a photo only if most of the other photos that it wins are its own.
    """
    rows = np.arange(len(photos))
    sizes = np.bincount(truth, minlength=len(classes))
    winners = chances.argmax(axis=1)
    won, rightly = (np.bincount(each, minlength=len(classes)) for each in (winners, truth[winners == truth]))
    unweighted, chances = (
        chances[rows, winners],
        chances * np.minimum(np.maximum(sizes, 1) / sizes[truth, None], 1),
    )
    chances /= chances.sum(axis=1, keepdims=True)
    own, other = chances[rows, truth], chances[rows, winners]
    accused = (other > np.maximum(0.5, _SUSPECT_ODDS * own)) & (2 * rightly > won - 1)[winners]
    findings: dict[str, list[Suspect]] = {"suspects": [], "other_mistakes": []}
    for row in np.argsort(own, kind="stable"):
        if winners[row] != truth[row]:
            findings["suspects" if accused[row] else "other_mistakes"].append(
                Suspect(
                    path=photos[row].path,
                    label=classes[truth[row]],
                    looks_like=classes[winners[row]],
                    probability=float((other if accused[row] else unweighted)[row]),
                )
            )
    return findings


def accuracy_sentence(record: Record) -> str:
    """The accuracy to expect, in plain words, or why there is no such figure."""
    if (estimate := record.estimate) is None:
        if record.after:
            return "--method paper gives no estimate. Score the model on photos kept aside."
        return (
            "Too few independent photos to hold any out, so there is no estimate and no probabilities. "
            "A group, such as of copies, counts as one."
        )
    low, high = estimate["accuracy_interval"]
    sentence = (
        f"Expect about {estimate['accuracy']:.0%} of new photos like these to get the right label "
        f"(likely between {low:.0%} and {high:.0%})"
    )
    if missing := [name for name in estimate["classes"] if name not in estimate["per_class"]]:
        sentence += f", leaving out {listed(missing)} (too few photos), which will score lower"
    return f"{sentence}."


def object_sentences(record: Record) -> list[str]:
    """What to expect of a detector's counts and boxes. A photo's right label says nothing of those."""
    estimate = record.estimate or {}
    lines = count_sentences(estimate, "Expect counts on new photos like these to be")
    if (corloc := estimate.get("corloc")) is not None:
        photos = estimate["annotated_photos"]
        low, high = wilson_interval(round(corloc * photos), photos)
        lines.append(
            f"Expect the best box of a class to fit an object in {corloc:.0%} of the photos that hold one "
            f"(likely between {low:.0%} and {high:.0%})."
        )
    return lines or [
        "Nothing is known of how good the counts and boxes are. That takes photos to hold out: at least two "
        "that are annotated in full."
    ]


def count_sentences(scores: Mapping[str, Any], opening: str) -> list[str]:
    """The count's error and the average precision, if the scores of `evaluate` have them."""
    if (error := scores.get("relative_count_error")) is None:
        return []
    low, high = scores["relative_count_error_interval"]
    by_boxes = "" if scores["ap50"] is None else f", and {scores['ap50']:.2f} by the boxes' overlap (AP50)"
    return [
        f"{opening} off by about {error:.0%} (likely between {low:.0%} and {high:.0%}).",
        f"Average precision: {scores['ap_centre']:.2f} by the objects' centres{by_boxes}.",
    ]
