"""From measured photos to weights: which photos can teach, and what was learned from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.errors import NbnnError, counted, damaged, listed
from nbnn_cli.core.photos import OK, group_numbers
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.learning.energy import plain_weights
from nbnn_cli.learning.examples import Examples, Thinned, as_if_new
from nbnn_cli.model.classes import require_windows
from nbnn_cli.model.detection import grid_of
from nbnn_cli.model.measured import Measured
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True)
class Learned:
    weights: Weights
    settings: LearnSettings
    digests: frozenset[str]
    """Of the photos that taught the weights."""
    record: dict[str, Any]
    """How the learning went, as JSON values: the estimate, the suspect labels and so on."""


def learn_from(source: Measured, settings: LearnSettings, name: object, jobs: int | None) -> Learned:
    """Learn from leave-one-out distances, or from those of photos that were not indexed."""
    from nbnn_cli.model.methods import learned_weights  # Slow to import, and `predict` does without.

    if learns_detectors(source.axes, settings) and not source.released:
        return _with_detectors(source, settings, name)
    if source.axes.token_channel is not None and source.indexed.any():  # Or `index` has already checked.
        require_windows(source.photos, source.axes.objects, name)

    axes, rows = source.axes, learnable_rows(source, name, also_alone=settings.method != "paper")
    photos = [source.photos[row] for row in rows]
    examples = examples_of(source, rows, corrected=settings.method != "paper")
    if not np.isfinite(examples.distances.sums).all():
        raise damaged(name)

    taught = {axes.classes[number] for number in examples.truth}
    if len(taught) >= 2 and taught >= set(axes.objects):
        measurements = [source.measurements[row] for row in rows if axes.objects]
        weights, record = learned_weights(examples, photos, measurements, settings, jobs)
    elif source.indexed.any():
        weights, record = plain_weights(axes), {}
    else:
        raise too_few_classes(name)
    if weights.temperature is None and settings.priors != LearnSettings.priors:
        log.warning("--priors is ignored, since nothing could be calibrated.")
    record |= {"method": settings.method, "photos": len(photos)}
    return Learned(weights, settings, frozenset(photo.digest for photo in photos), record)


def learns_detectors(axes: Axes, settings: LearnSettings) -> bool:
    return axes.token_channel is not None and settings.method != "paper"


def _with_detectors(source: Measured, settings: LearnSettings, name: object) -> Learned:
    from nbnn_cli.model.detector_teaching import learned_detectors  # `predict` does without.

    grids = [
        grid_of(photo, source.measurements[row], source.axes)
        for row, photo in enumerate(source.photos)
        if photo.status == OK and source.axes.class_of(photo.label) in source.axes.classes
    ]
    weights, record = learned_detectors(grids, source.axes, settings, name)
    record |= {"method": settings.method, "photos": len(grids)}
    return Learned(weights, settings, frozenset(grid.photo.digest for grid in grids), record)


def learnable_rows(source: Measured, name: object, also_alone: bool = False) -> list[int]:
    """Those with descriptors and a label whose class the index holds beyond the photo's own group.

    A photo that is alone in its class has no distance to it, but can teach a probe, if `also_alone`.
    """
    axes, photos = source.axes, source.photos
    rows = [row for row, photo in enumerate(photos) if photo.label and photo.status == OK]
    if not rows:
        raise NbnnError(f"{name} has no labelled photo. Measure a labelled part, such as --part train.")
    if foreign := sorted({axes.class_of(photos[row].label) for row in rows} - set(axes.classes)):
        if not any(axes.class_of(photos[row].label) in axes.classes for row in rows):
            raise NbnnError(
                f"{name} has only classes that its index lacks: {listed(foreign)}. Use the right index."
            )
        log.warning(f"Left out the photos of {listed(foreign)}, which the index lacks.")
    rows = [row for row in rows if axes.class_of(photos[row].label) in axes.classes]
    bare = {row for row in rows if photos[row].label in axes.objects and not photos[row].boxes}
    if bare and not source.indexed.any():  # Or `index` has already named them.
        paths = listed((photos[row].path for row in sorted(bare)), 3)
        log.warning(f"Left out {counted(len(bare), 'object photo')} with no annotation: {paths}.")
    if (
        also_alone
        and source.distances.pooled is not None
        and not axes.objects
        and {photos[row].label for row in rows} == set(axes.classes)
    ):
        return rows
    rows = [row for row in rows if source.left_out[row] < 1 and row not in bare]
    measured = {axes.class_of(photo.label) for photo in photos if photo.status == OK}
    untaught = set(axes.classes) - {axes.class_of(photos[row].label) for row in rows}
    for names, cause in (
        (
            untaught & measured,
            "it takes two photos that are not in one group, as --group-by or equal pixels make them",
        ),
        (untaught - measured, f"{name} has no photo of it"),
    ):
        if names:
            log.warning(
                f"Nothing can be learned about {listed(sorted(names))}: {cause}. It will be predicted poorly."
            )
    return rows


def too_few_classes(name: object) -> NbnnError:
    return NbnnError(f"{name} has too few classes to learn from. Measure two photos or more of every class.")


def examples_of(source: Measured, rows: Sequence[int], corrected: bool = True) -> Examples:
    """`corrected` undoes the thinning of each photo's own class that leaving it out has caused."""
    axes, chosen = source.axes, np.array(rows, int)
    truth = np.array([axes.classes.index(axes.class_of(source.photos[row].label)) for row in rows], int)
    distances, thinned = source.distances[chosen], None
    if corrected:
        thinned = Thinned(source.left_out[chosen], source.thinning)
        distances = as_if_new(axes, distances, truth, *thinned, source.released)
    groups = group_numbers(source.photos)[chosen]
    return Examples(axes, distances, truth, groups, released=source.released, thinned=thinned)
