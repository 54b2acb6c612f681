"""What is said about one photo."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Box, Photo


class Detection(NamedTuple):
    score: float
    """The energy of the background less that of the object in this box (eq. 20). Higher is surer."""
    x0: float
    y0: float
    x1: float
    y1: float

    @property
    def box(self) -> Box:
        return self.x0, self.y0, self.x1, self.y1


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Prediction:
    photo: Photo
    label: str
    """Empty unless the status is "ok"."""
    probability: float | None
    """Of the label. None unless the weights were calibrated."""
    energies: NDArray[np.float64]
    """Of every class, in sorted order. Zeros if there is no label."""
    boxes: tuple[Detection, ...] = ()
    """The objects of the predicted class, best first."""
    windows: tuple[Detection, ...] = ()
    """The best window of every object class, whichever class won. A photo with no points has zeros."""
    seen_in_training: bool = False

    def __repr__(self) -> str:
        shown = (
            f"{name}={getattr(self, name)!r}" for name in ("path", "label", "probability", "status", "boxes")
        )
        return f"Prediction({', '.join(shown)})"

    @property
    def path(self) -> str:
        return self.photo.path

    @property
    def status(self) -> str:
        """One of "ok", "unreadable" and "no-descriptors"."""
        return self.photo.status
