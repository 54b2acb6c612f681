"""The head of the paper's detector (eq. 18 to 20).

An object class's energy is that of the whole photo as the object's surroundings, minus the evidence of the
best window.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import OBJECT, SURROUNDINGS, WHOLE_PHOTOS, Axes
from nbnn_cli.core.distances import Distances, Measurement
from nbnn_cli.core.photos import BACKGROUND, Box, Photo
from nbnn_cli.core.predictions import NO_WINDOW, Detection, Prediction, window_objects
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.heads.base import Head, Query, TrainingSet, WeightTable
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.evidence import Evidence, shown_object
from nbnn_cli.heads.examples import Examples, require_windows, rows_with_own_distance
from nbnn_cli.heads.record import PLAIN_NBNN, Record, object_sentences, optimal_nbnn
from nbnn_cli.heads.stored import Stored, arrays_of
from nbnn_cli.heads.strangers import Strangers, photo_tokens
from nbnn_cli.heads.window.boxes import WindowWeights, best_boxes
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import object_rates

_MOST_WINDOWS = 20
"""The most boxes per photo with --all-objects."""


@dataclass(frozen=True, eq=False)
class WindowDetector(Head):
    """Labels a photo and boxes its object by subwindow search on the nearest-neighbour distances."""

    weights: Weights
    """The weights of each class's energy without a window: E₂ of eq. 18."""
    window: WindowWeights
    novelty: Strangers | None = field(default=None, kw_only=True)

    name = "window"
    draws_evidence = True

    @classmethod
    def plain(cls, axes: Axes) -> Self:
        """The detector of plain NBNN, which needs no training."""
        return cls._from_set_weights(axes, Weights.plain(axes))

    @classmethod
    def _from_set_weights(cls, axes: Axes, by_set: Weights) -> Self:
        """Build the detector from weights that treat each reference set as a class, as the paper's do."""
        alpha, beta, ones = by_set.alpha, by_set.beta, np.ones(len(axes.objects))
        outside = [
            axes.set_number(name, SURROUNDINGS if name in axes.objects else WHOLE_PHOTOS)
            for name in axes.classes
        ]
        on, around = (
            [axes.set_number(name, part) for name in axes.objects] for part in (OBJECT, SURROUNDINGS)
        )
        window = WindowWeights(
            alpha[around] - alpha[on], (beta[around] - beta[on])[:, None], ones[:, None], ones
        )
        return cls(axes, Weights(alpha[outside], beta[outside], np.zeros(len(outside))), window)

    @classmethod
    def _from_learned(
        cls, axes: Axes, arrays: Mapping[str, NDArray[np.float64]], temperature: float | None = None
    ) -> Self:
        """Build the detector from the arrays that `fit_shrunk` has learned."""
        window = WindowWeights(*(arrays[f"window/{each.name}"] for each in fields(WindowWeights)))
        return cls(axes, Weights.mixed(axes, arrays), window, temperature=temperature)

    @classmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        return bool(training.axes.objects)

    @classmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        # Imported only to learn, since GLPK would delay every `predict`.
        from nbnn_cli.heads.classes.fit import as_in_paper, can_learn, held_out_findings, losses
        from nbnn_cli.heads.classes.shrunk import fit_shrunk
        from nbnn_cli.heads.window.fit import window_terms
        from nbnn_cli.learning.paper import as_parts

        axes, measured = training.axes, training.search()
        if measured.indexed.any():
            require_windows(measured.photos, axes.objects, training.name)
        rows = rows_with_own_distance(measured, training.name)
        examples, novelty = Examples.of(measured, rows), Strangers.of_search(measured, training.name)
        photos, found = [measured.photos[row] for row in rows], [measured.measurements[row] for row in rows]
        if not can_learn(examples, measured, training.name):
            return replace(cls.plain(axes), novelty=novelty), Record.of(PLAIN_NBNN, photos)

        def photo_losses(head: WindowDetector) -> dict[str, Any]:
            before, after = (
                [each.energies for each in map(one._decide, photos, found)] for one in (cls.plain(axes), head)
            )
            return losses(axes.classes, examples.truth, np.array(before), np.array(after))

        if settings.method == "paper":
            parts = as_parts(axes, zip((axes.class_of(photo.label) for photo in photos), found, strict=True))
            by_set, findings = as_in_paper(axes, *parts, settings)
            head = cls._from_set_weights(axes, by_set)
            # The loss is that of the objects and surroundings on which the weights were fitted. The accuracy
            # is reported for whole photos instead, since that is what a user sees.
            for when, loss in photo_losses(head).items():
                findings[when]["accuracy"] = loss["accuracy"]
        else:
            corrected = list(zip(photos, map(_scaled_to, found, examples.distances.sums), strict=True))
            fit = fit_shrunk(examples, settings, functools.partial(window_terms, axes, corrected))
            head = cls._from_learned(axes, fit.arrays, fit.temperature)
            findings = held_out_findings(fit, examples, photos) | photo_losses(head)
            folds = (cls._from_learned(axes, arrays) for arrays in fit.by_row)
            boxes = Evaluation.of(list(map(cls._decide, folds, photos, found)), axes).as_json()
            findings["estimate"] |= {key: boxes[key] for key in (*object_rates([]), "per_object")}
        record = Record.of(f"{optimal_nbnn(settings)}, with windows", photos, **findings)
        return replace(head, novelty=novelty), record

    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        distances = Distances.of([query.search()])
        novelty = self.novelty.of(distances, photo_tokens(self.axes, distances)) if self.novelty else None
        return replace(self._decide(query.photo, query.search(), settings), novelty=novelty)

    def _decide(
        self, photo: Photo, found: Measurement, settings: DetectSettings = DetectSettings()
    ) -> Prediction:
        """The label (eq. 19) and the boxes (eq. 20)."""
        if settings.all_objects and settings.max_objects == 1:
            settings = replace(settings, max_objects=_MOST_WINDOWS)
        axes, window, energy = self.axes, self.window, self.weights.energies(Distances.of([found]))[0]
        with_box: dict[str, Sequence[tuple[float, Box]]] = {}
        for number, name in enumerate(axes.objects):
            own = axes.classes.index(name)
            evidence = window.evidence(found, axes, number, self.weights.normalised)
            with_box[name] = [
                (energy[own] - window.gain[number] @ window.strength(number, totals), box)
                for totals, box in best_boxes(evidence, photo, settings)
            ]
            energy[own] = with_box[name][0][0] if with_box[name] else energy[own]

        # A box's score is the background's energy minus its own. Without a background class, the mean energy
        # of the classes takes its place.
        absent = energy[axes.classes.index(BACKGROUND)] if BACKGROUND in axes.classes else energy.mean()
        scored = {
            name: tuple(Detection(float(absent - value), *box) for value, box in boxes)
            for name, boxes in with_box.items()
        }
        label = axes.classes[int(energy.argmin())]
        best = {name: (*each, NO_WINDOW)[0] for name, each in scored.items()}
        boxes = scored.get(label, ())
        objects = window_objects(label, boxes, best)
        return self.lowest_energy(photo, energy, boxes=boxes, windows=tuple(best.values()), objects=objects)

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        axes, number = self.axes, shown_object(prediction, self.axes)
        scores = self.window.evidence(query.search(), axes, number, self.weights.normalised)[0]
        name, others = axes.objects[number], [at for at, each in enumerate(axes.sets) if each.part != OBJECT]
        own = [axes.set_number(name, OBJECT)]
        return Evidence(name, BACKGROUND, scores, axes.patch_channels, own, others)

    def arrays(self) -> dict[str, Any]:
        novelty = self.novelty.arrays() if self.novelty else {}
        return self.weights.arrays(self.temperature) | arrays_of(self.window, "weights/window") | novelty

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        parts = Weights.from_arrays(axes, stored), WindowWeights.from_arrays(axes, stored)
        novelty = Strangers.from_arrays(axes, stored, axes.pooled_shape[1])
        return cls(axes, *parts, temperature=stored.temperature, novelty=novelty)

    def headline(self, record: Record) -> list[str]:
        return object_sentences(record)

    def weight_table(self) -> WeightTable:
        caption = (
            "A weight says how much a patch speaks for an object (positive) or against it (negative) by "
            "resembling each set of training patches. The weights act together: a patch that resembles every "
            "set equally gets their sum."
        )
        rows = [f"{name}: like {each}" for name in self.axes.objects for each in self.axes.sets]
        values = -self.window.alpha.reshape(len(rows), -1)
        return WeightTable.by_channel(self.axes, caption, "Patch", rows, values)


def _scaled_to(found: Measurement, sums: NDArray[np.float64]) -> Measurement:
    """Scale each point's distances so that they add up to `sums`, which are corrected for leave-one-out.

    Without that, a photo's own class would look further than it is, and the windows would learn from the
    bias.
    """
    factors = np.divide(sums, found.sums, out=np.ones_like(sums), where=found.sums > 0).astype(np.float32)
    points = [
        replace(each, distances=each.distances * row)
        for each, row in zip(found.points, factors.T, strict=True)
    ]
    return replace(found, sums=sums, points=points)
