"""Training examples: labelled distances, corrected for the bias of leave-one-out.

Leaving a photo out removes references from its own class alone, which makes that class look further than it
would for a new photo. With five photos per class this can outweigh all that the photo shows, and a learner
would learn to prefer the furthest class. So the index measures γ, `thinning`: when the share `left_out` of a
set is removed, distances to it grow on average by the factor 1 + γ · left_out.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances, Measured
from nbnn_cli.core.errors import NbnnError, counted, damaged, listed
from nbnn_cli.core.photos import OK, Photo, class_names, group_numbers
from nbnn_cli.runtime.progress import log

_TYPICAL_THINNING = 0.8
"""The share of γ that is corrected for. γ is a mean that a few unusual photos dominate. This share was chosen
so that photos with random labels go to their own class as often as to any other."""


class Thinning(NamedTuple):
    left_out: NDArray[np.float64]
    """(photos,): the share of its class's references that was left out with each photo."""
    gamma: NDArray[np.float64]
    """(sets, channels)."""


@dataclass(frozen=True)
class Examples:
    axes: Axes
    distances: Distances
    truth: NDArray[Any]
    """Positions in `axes.classes`."""
    groups: NDArray[Any]
    thinning: Thinning | None = None
    """The leave-one-out bias for which the distances were corrected, or None."""
    summaries: NDArray[np.float16] | None = None
    """(photos, views, dimensions), for the ridge probes: see `Measurement.summaries`."""

    @classmethod
    def of(cls, measured: Measured, rows: Sequence[int], corrected: bool = True) -> Self:
        """The examples in some rows of `measured`, whose photos must be of the index's classes."""
        axes, chosen = measured.axes, np.array(rows, int)
        truth = np.array([axes.classes.index(axes.class_of(measured.photos[row].label)) for row in rows], int)
        examples = cls(axes, measured.distances[chosen], truth, group_numbers(measured.photos)[chosen])
        if not corrected:
            return examples
        thinning = Thinning(measured.left_out[chosen], measured.thinning)
        return replace(examples, thinning=thinning)._own_sets_scaled(_unbiased_factor)

    def __getitem__(self, rows: NDArray[Any]) -> "Examples":
        thinning = self.thinning and self.thinning._replace(left_out=self.thinning.left_out[rows])
        summaries = None if self.summaries is None else self.summaries[rows]
        return Examples(
            self.axes, self.distances[rows], self.truth[rows], self.groups[rows], thinning, summaries
        )

    @property
    def balance(self) -> NDArray[np.float64]:
        """A weight per photo, 1 on average, under which all classes count alike."""
        sizes = np.bincount(self.truth)
        return len(self.truth) / np.count_nonzero(sizes) / sizes[self.truth]

    @property
    def scorable(self) -> NDArray[np.bool_]:
        """Whether each photo's class has examples outside the photo's group, so that it can be held out."""
        classes_of_groups = np.unique([self.truth, self.groups], axis=1)[0]
        return np.bincount(classes_of_groups)[self.truth] > 1

    @property
    def suit_probes(self) -> bool:
        """Whether probes can be learned: they need pooled tokens, and examples of every class."""
        return self.distances.pooled is not None and len(set(self.truth)) == len(self.axes.classes)

    def in_channels(self, channels: tuple[int, ...]) -> "Examples":
        thinning = self.thinning and self.thinning._replace(gamma=self.thinning.gamma[:, list(channels)])
        distances = self.distances.in_channels(self.axes, channels)
        return Examples(self.axes.in_channels(channels), distances, self.truth, self.groups, thinning)

    def fully_corrected(self) -> Self:
        """With a stronger correction, which suits true labels and is used for learning.

        Photos of a class are alike, so leaving one out raises its distances by more than γ predicts. This
        correction would lift even random labels above chance, so the accuracy estimate does not use it.
        """
        return self._own_sets_scaled(
            lambda left_out, gamma: (1 - left_out) ** gamma / _unbiased_factor(left_out, gamma)
        )

    def _own_sets_scaled(self, factor: Any) -> Self:
        """Multiply each photo's distances to the sets of its own class by `factor(left_out, gamma)`.

        Peaks are left as they are. Correcting them too improved neither accuracy nor calibration.
        """
        if self.thinning is None:
            return self
        owners = np.array([self.axes.classes.index(each.label) for each in self.axes.sets])
        photos, sets = np.nonzero(owners == self.truth[:, None])
        sums = self.distances.sums.copy()
        sums[photos, sets] *= factor(self.thinning.left_out[photos, None], self.thinning.gamma[sets])
        return replace(self, distances=replace(self.distances, sums=sums))


def _unbiased_factor(left_out: NDArray[Any], gamma: NDArray[Any]) -> NDArray[np.float64]:
    return 1 / (1 + _TYPICAL_THINNING * gamma * left_out)


def labelled_rows(measured: Measured, name: object) -> list[int]:
    """The photos that have descriptors, and are of one of the index's classes."""
    axes = measured.axes
    labels = {row: axes.class_of(each.label) for row, each in enumerate(measured.photos) if each.status == OK}
    if not any(labels.values()):
        raise NbnnError(f"{name} has no labelled photo. Measure a labelled part, such as --part train.")
    if not (rows := [row for row, label in labels.items() if label in axes.classes]):
        foreign = sorted(set(labels.values()) - {""})
        raise NbnnError(
            f"{name} has only classes that its index lacks: {listed(foreign)}. Use the right index."
        )
    if not np.isfinite(measured.distances.sums[rows]).all():
        raise damaged(name)
    return rows


def rows_with_own_distance(measured: Measured, name: object) -> list[int]:
    """The labelled photos whose class has references outside their group. Object photos need annotations."""
    axes, photos, rows = measured.axes, measured.photos, labelled_rows(measured, name)
    present = {axes.class_of(photos[row].label) for row in rows}
    bare = {row for row in rows if photos[row].label in axes.objects and not photos[row].boxes}
    if bare and not measured.indexed.any():  # Otherwise `index` has already named them.
        paths = listed((photos[row].path for row in sorted(bare)), 3)
        log.warning(f"Left out {counted(len(bare), 'object photo')} with no annotation: {paths}.")
    rows = [row for row in rows if measured.left_out[row] < 1 and row not in bare]
    lacking = set(axes.classes) - {axes.class_of(photos[row].label) for row in rows}
    alone = "it takes two photos that are not in one group, as --group-by or equal pixels make them"
    for names, cause in ((lacking & present, alone), (lacking - present, f"{name} has no photo of it")):
        if names:
            log.warning(
                f"Nothing can be learned about {listed(sorted(names))}: {cause}. It may be predicted poorly."
            )
    return rows


def too_few_classes(name: object) -> NbnnError:
    return NbnnError(f"{name} has too few classes to learn from. Measure two photos or more of every class.")


def require_windows(photos: Sequence[Photo], objects: Collection[str], source: object) -> None:
    """Refuse training photos that the paper's window detector cannot learn from."""
    way_out = "use --preset deep, or extract with --descriptor dinov2, and the default --method"
    if lacking := sorted(set(objects) - {photo.label for photo in photos if photo.objects}):
        if any(photo.objects_of(lacking[0]) for photo in photos):
            raise NbnnError(
                f"The paper's windows need a photo for each class. Add more to {source}, or {way_out}."
            )
        raise NbnnError(
            f"No training photo of {listed(lacking)} in {source} has an annotated object, which the paper's "
            "windows need. Give --annotations, and if its masks count as empty, set --mask-object. To find "
            f"objects from their labels alone, {way_out}."
        )
    if any(photo.partial for photo in photos):
        raise NbnnError(
            f"The paper's windows take all that is unmarked for background. For --partial, {way_out}."
        )
    if objects and len(class_names(photos)) < 2:
        raise NbnnError(
            f"{source} has only photos of {listed(objects)}, and the paper's windows need some without it. "
            f"Add such photos, or {way_out}."
        )
