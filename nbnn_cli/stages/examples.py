"""Which photos of a distances file can be learned from."""

from collections.abc import Sequence

import numpy as np

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.photos import OK, group_numbers
from nbnn_cli.learning.examples import Examples, as_if_new
from nbnn_cli.runtime.progress import log
from nbnn_cli.storage.distances import DistancesFile


def learnable_rows(source: DistancesFile) -> list[int]:
    """Those with descriptors and a label whose class the index holds beyond the photo's own group."""
    source.reader.require_whole()
    axes, photos = source.axes, source.photos
    rows = [row for row, photo in enumerate(photos) if photo.label and photo.status == OK]
    if not rows:
        raise NbnnError(
            f"{source.reader.path} has no labelled photo. Measure a labelled part, such as --part train."
        )
    if foreign := sorted({axes.class_of(photos[row].label) for row in rows} - set(axes.classes)):
        if not any(axes.class_of(photos[row].label) in axes.classes for row in rows):
            raise NbnnError(
                f"{source.reader.path} has only classes that its index lacks: {listed(foreign)}. "
                "Use the right index."
            )
        log.warning(f"Left out the photos of {listed(foreign)}, which the index lacks.")
    rows = [row for row in rows if axes.class_of(photos[row].label) in axes.classes]
    bare = {row for row in rows if photos[row].label in axes.objects and not photos[row].boxes}
    if bare and not source.indexed.any():  # Or `index` has already named them.
        paths = listed((photos[row].path for row in sorted(bare)), 3)
        log.warning(f"Left out {counted(len(bare), 'object photo')} with no annotation: {paths}.")
    rows = [row for row in rows if source.left_out[row] < 1 and row not in bare]
    measured = {axes.class_of(photo.label) for photo in photos if photo.status == OK}
    untaught = set(axes.classes) - {axes.class_of(photos[row].label) for row in rows}
    for names, cause in (
        (
            untaught & measured,
            "it takes two photos that are not in one group, as --group-by or equal pixels make them",
        ),
        (untaught - measured, f"{source.reader.path} has no photo of it"),
    ):
        if names:
            log.warning(
                f"Nothing can be learned about {listed(sorted(names))}: {cause}. It will be predicted poorly."
            )
    return rows


def too_few_classes(source: DistancesFile) -> NbnnError:
    return NbnnError(
        f"{source.reader.path} has too few classes to learn from. Measure two photos or more of every class."
    )


def examples_of(source: DistancesFile, rows: Sequence[int], corrected: bool = True) -> Examples:
    """`corrected` undoes the thinning of each photo's own class that leaving it out has caused."""
    axes, chosen = source.axes, np.array(rows, int)
    truth = np.array([axes.classes.index(axes.class_of(source.photos[row].label)) for row in rows], int)
    distances = source.distances()[chosen]
    if corrected:
        distances = as_if_new(axes, distances, truth, source.left_out[chosen], source.thinning)
    return Examples(axes, distances, truth, group_numbers(source.photos)[chosen])
