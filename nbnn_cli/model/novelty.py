"""From measured photos to what a model knows of strangers."""

from dataclasses import replace

import numpy as np

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.novelty import Novelty
from nbnn_cli.core.photos import OK, group_numbers
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.learning.energy import plain_weights
from nbnn_cli.learning.examples import Examples, as_if_new
from nbnn_cli.learning.novelty import fit_flaws, fit_strangers
from nbnn_cli.model.detection import without_token_sums
from nbnn_cli.model.measured import Measured
from nbnn_cli.model.teaching import Learned, learn_from


def learn_with_novelty(
    source: Measured, settings: LearnSettings, name: object, jobs: int | None = 1
) -> Learned:
    """Learn the weights, and their novelty. One class has nothing to be weighed against."""
    if not source.axes.one_class:
        learned = learn_from(source, settings, name, jobs)
        if learned.weights.detectors:
            source = replace(source, distances=without_token_sums(source.distances, source.axes))
        return replace(learned, weights=replace(learned.weights, novelty=_novelty(source, name)))
    novelty, [label] = _novelty(source, name), source.axes.classes
    digests = [
        each.digest
        for each in source.photos
        if source.axes.class_of(each.label) == label and each.status == OK
    ]
    record = {"one_class": label, "photos": len(digests), "independent_photos": novelty.independent}
    return Learned(replace(plain_weights(source.axes), novelty=novelty), settings, frozenset(digests), record)


def _novelty(source: Measured, name: object) -> Novelty:
    """A photo that is alone in its class cannot be held out, but still shows what its class looks like."""
    axes = source.axes
    labels = [axes.class_of(photo.label) if photo.status == OK else "" for photo in source.photos]
    rows = np.flatnonzero([label in axes.classes for label in labels])
    if not len(rows):
        raise NbnnError(f"{name} has no photo of its index's classes. Measure a part such as --part train.")
    groups, left_out = group_numbers(source.photos)[rows], source.left_out[rows]
    if axes.one_class:
        return fit_flaws(axes, [source.measurements[row] for row in rows[left_out < 1]], groups[left_out < 1])
    truth = np.searchsorted(axes.classes, [labels[row] for row in rows])
    distances = as_if_new(axes, source.distances[rows], truth, left_out, source.thinning)
    return fit_strangers(Examples(axes, distances, truth, groups), left_out)
