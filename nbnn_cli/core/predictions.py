"""A model's prediction for one photo, and the objects that it found."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import NO_DESCRIPTORS, UNREADABLE, Box, Photo, Picture

UNKNOWN = "unknown"
UNSURE = "unsure"

UNLABELLED_FOLDERS = {UNKNOWN: "_unknown", UNSURE: "_unsure", UNREADABLE: "_unreadable"}
"""Where --sort puts the photos that get no label, by their status."""

FLAW = "flaw"
"""What a model of one class counts."""


WHOLE_PHOTO = (0.0, 0.0, 1.0, 1.0)


class Detection(NamedTuple):
    score: float
    """The background's energy minus the object's in this box (eq. 20). Higher is more confident."""
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def box(self) -> Box:
        return self.x0, self.y0, self.x1, self.y1


NO_WINDOW = Detection(0, 0, 0, 0, 0)


@dataclass(frozen=True, slots=True, eq=False)
class FoundObject:
    """A candidate for one object in a photo."""

    label: str
    score: float
    """Higher is more confident. One model's scores are comparable across photos."""
    box: Box
    counted: bool
    """Whether its score reaches the threshold. Other candidates are kept for ranking metrics, like `ap50`."""
    coverage: NDArray[np.uint8] | None = field(default=None, repr=False)
    """(rows, columns) of patches that tile `extent`: the chance, out of 255, that each lies on an object of
    this class. Its mask is made from it. None for a window, whose mask is its box."""
    extent: Box = field(default=WHOLE_PHOTO, repr=False)
    """The part of the photo that `coverage` spans, in fractions of its width and height."""


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Prediction:
    """What a model says about one photo. `pandas.DataFrame(predictions)` has a column for each field."""

    path: str = field(init=False)
    photo: Photo
    label: str
    """Empty unless the status is "ok"."""
    probability: float | None
    """The probability of the likeliest class. None unless the weights were calibrated."""
    status: str = field(init=False)
    """One of "ok", "unknown" (it resembles no class), "unsure", "unreadable" and "no-descriptors"."""
    energies: NDArray[np.float64]
    """The energy of every class, in sorted order. Zeros if the photo has no descriptors."""
    boxes: tuple[Detection, ...] = ()
    """The objects of the predicted class, best first."""
    windows: tuple[Detection, ...] = ()
    """The best window of every object class, whichever class won. A photo with no points has zeros."""
    seen_in_training: bool = False
    objects: tuple[FoundObject, ...] = ()
    """Every candidate of every class, best first. `boxes` are the first ones of the predicted class."""
    probabilities: NDArray[np.float64] | None = None
    """The probability of every class, in sorted order. None unless there is a `probability`."""

    novelty: float | None = None
    """How unusual the photo is, in standard deviations above the held-out training photos. None if it has no
    descriptors, or the model has no novelty scale."""
    novelty_map: NDArray[np.float16] | None = None
    """For a model of one class, a square of cells, stretched over the photo: the novelty of each place."""
    max_novelty: float = math.inf
    """The threshold in force. A photo whose novelty is above it has the status "unknown"."""
    counted_classes: tuple[str, ...] = ()
    """The keys of `counts`."""
    read_picture: Callable[[], Picture | None] | None = None
    """Reads the photo again, so that `mask` can follow its edges."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", self.photo.path)
        object.__setattr__(self, "status", self.photo.status)

    @property
    def measured(self) -> bool:
        """Whether the photo had descriptors, even if its label was then withheld."""
        return self.status not in (UNREADABLE, NO_DESCRIPTORS)

    @property
    def counts(self) -> dict[str, int]:
        """How many objects of each class were found. A model of one class counts "flaw"."""
        if self.novelty_map is not None:
            from nbnn_cli.core.segmentation import flaw_regions  # OpenCV is slow to import.

            return {FLAW: int(flaw_regions(self).max())}
        labels = [each.label for each in self.listed(all_objects=True)]
        return {name: labels.count(name) for name in self.counted_classes}

    def mask(self) -> NDArray[np.uint16]:
        """An array of the photo's (height, width): 0 for the background, and 1, 2, … for what is counted.

        Objects are numbered in the order of `objects`, and flaws from the strongest down.
        """
        from nbnn_cli.core.segmentation import flaw_mask, instance_mask

        if self.novelty_map is not None:
            return flaw_mask(self, self.photo.width, self.photo.height)
        objects = self.listed(all_objects=True)
        return instance_mask(
            objects, self.photo, self.read_picture() if objects and self.read_picture else None
        )

    def listed(self, all_objects: bool) -> list[FoundObject]:
        """The objects that have a row in the CSV, in its order, with or without --all-objects."""
        if all_objects:
            return [each for each in self.objects if each.counted]
        return [each for each in self.objects if each.label == self.label][: len(self.boxes)]

    def __repr__(self) -> str:
        shown = (
            f"{name}={getattr(self, name)!r}" for name in ("path", "label", "probability", "status", "boxes")
        )
        return f"Prediction({', '.join(shown)})"


def window_objects(
    label: str, boxes: Sequence[Detection], windows: Mapping[str, Detection]
) -> tuple[FoundObject, ...]:
    """The candidates that the paper's windows give: the label's boxes, and each other class's best."""
    found = [FoundObject(label, each.score, each.box, counted=True) for each in boxes]
    others = {name: each for name, each in windows.items() if label and name != label}
    found += [FoundObject(name, each.score, each.box, counted=False) for name, each in others.items()]
    return tuple(sorted(found, key=lambda each: -each.score))
