"""The heads of classifiers: NBNN with a weight per channel, and probes on a network's tokens.

The learners are imported only to learn, since GLPK would delay every `predict`.
"""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.heads.base import Head, Query, TrainingSet, WeightTable
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.classes.probe_inputs import (
    Choice,
    best_choice,
    candidates,
    kept_choice,
    texture_of,
    with_summaries,
)
from nbnn_cli.heads.evidence import Evidence, PatchScores, linear_scores
from nbnn_cli.heads.examples import Examples, labelled_rows, rows_with_own_distance
from nbnn_cli.heads.record import PLAIN_NBNN, Record, optimal_nbnn
from nbnn_cli.heads.stored import Stored, arrays_of
from nbnn_cli.heads.strangers import Strangers, photo_tokens
from nbnn_cli.search.peaks import peak_shares
from nbnn_cli.search.pooling import weighted_tokens

PROBES = "ridge probes"


@dataclass(frozen=True, eq=False)
class NbnnClassifier(Head):
    """Decides by the energy of eq. 10: a weighted sum of a photo's distances to the classes."""

    weights: Weights
    novelty: Strangers | None = field(default=None, kw_only=True)

    name = "nbnn"

    @classmethod
    def plain(cls, axes: Axes) -> Self:
        return cls(axes, Weights.plain(axes))

    @classmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        return True

    @classmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        from nbnn_cli.heads.classes.fit import as_in_paper, can_learn, held_out_findings, losses
        from nbnn_cli.heads.classes.shrunk import fit_shrunk

        axes, measured = training.axes, training.search()
        rows = rows_with_own_distance(measured, training.name)
        examples = Examples.of(measured, rows, corrected=settings.method != "paper")
        photos, head = [measured.photos[row] for row in rows], cls.plain(axes)
        if not can_learn(examples, measured, training.name):
            record = Record.of(PLAIN_NBNN, photos)
        elif settings.method == "paper":
            weights, findings = as_in_paper(axes, examples.distances, examples.truth, settings)
            head, record = cls(axes, weights), Record.of(optimal_nbnn(settings), photos, **findings)
        else:
            fit = fit_shrunk(examples, settings)
            before = head.energies(examples.distances)
            head = cls(axes, Weights.mixed(axes, fit.arrays), temperature=fit.temperature)
            findings = losses(axes.classes, examples.truth, before, head.energies(examples.distances))
            record = Record.of(
                optimal_nbnn(settings), photos, **findings, **held_out_findings(fit, examples, photos)
            )
        return replace(head, novelty=Strangers.of_search(measured, training.name)), record

    def energies(self, distances: Distances, summaries: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """(photos, classes). `summaries` has each photo's own summary, which only a probe's texture needs."""
        return self.weights.energies(distances)

    def predict(self, query: Query, settings: DetectSettings) -> Prediction:
        found = query.search()
        distances = Distances.of([found])
        novelty = self.novelty.of(distances, photo_tokens(self.axes, distances)) if self.novelty else None
        [energy] = self.energies(distances, None if found.summaries is None else found.summaries[:1])
        return self.lowest_energy(query.photo, energy, novelty=novelty)

    def clear_threshold(self) -> float:
        return self.novelty.clear_threshold() if self.novelty else super().clear_threshold()

    def explain(self, query: Query, prediction: Prediction) -> Evidence:
        """The rival is the true class if that is known and lost, or else the runner-up."""
        axes = self.axes
        ranked = [axes.classes[number] for number in np.argsort(prediction.energies, kind="stable")]
        names = ranked[0], next(name for name in (prediction.photo.label, *ranked) if name in ranked[1:])
        winner, rival = map(axes.classes.index, names)
        lead = float(prediction.energies[rival] - prediction.energies[winner])
        return Evidence(
            *names, self._shares(query, winner, rival), axes.patch_channels, [winner], [rival], lead=lead
        )

    def _shares(self, query: Query, winner: int, rival: int) -> PatchScores:
        """Each patch's share of the winner's lead. Biases and whole-photo descriptors make up the rest."""
        found, weights, channels = query.search(), self.weights, self.axes.patch_channels
        alpha, beta = (each[rival] - each[winner] for each in (weights.alpha, weights.beta))
        scores = linear_scores(found, self.axes, alpha, beta, weights.normalised)
        if weights.peaks is None:
            return scores
        gains = weights.peaks[rival] - weights.peaks[winner]
        return scores.plus(peak_shares(found.points[each].distances) @ gains[:, each] for each in channels)

    def arrays(self) -> dict[str, Any]:
        return self.weights.arrays(self.temperature) | (self.novelty.arrays() if self.novelty else {})

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        novelty = Strangers.from_arrays(axes, stored, axes.pooled_shape[1])
        return cls(axes, Weights.from_arrays(axes, stored), temperature=stored.temperature, novelty=novelty)

    def weight_table(self) -> WeightTable:
        caption = (
            "A weight says how much a photo gains by resembling a class's training photos in that channel. "
            "1 is the average, and plain NBNN, which learns nothing, has 1 everywhere."
        )
        count, alpha = len(self.axes.classes), self.weights.alpha
        own = alpha[np.arange(count), np.arange(count)]
        # Only energy differences matter, so subtract the other classes' mean weight on the same distance.
        values = own - (alpha.sum(axis=0) - own) / max(count - 1, 1)
        return WeightTable.by_channel(self.axes, caption, "Class", self.axes.classes, values)


@dataclass(frozen=True, eq=False)
class ProbeClassifier(NbnnClassifier):
    """Decides by linear probes on a network's pooled tokens. NBNN's distances weigh the patches for pooling.

    α and β are 0, except in the channels of other descriptors, such as SIFT.
    """

    probe: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    """(classes, poolings, dimensions)."""
    texture: NDArray[np.float64] | None = None
    """(classes, dimensions): the coefficients of a photo's texture, if that is used."""
    choice: Choice | None = None
    """The inputs that cross-validation chose, which an update keeps. None if no photo could be held out."""

    name = "probes"

    @classmethod
    def suits(cls, training: TrainingSet, settings: LearnSettings) -> bool:
        if settings.method == "paper":
            return False
        measured = training.search()
        return Examples.of(measured, labelled_rows(measured, training.name), corrected=False).suit_probes

    @classmethod
    def fit(cls, training: TrainingSet, settings: LearnSettings) -> tuple[Self, Record]:
        from nbnn_cli.heads.classes.fit import held_out_findings, losses
        from nbnn_cli.heads.classes.probes import fit_probes

        axes, measured = training.axes, training.search()
        rows = labelled_rows(measured, training.name)
        examples, photos = Examples.of(measured, rows), [measured.photos[row] for row in rows]
        earlier = training.earlier.choice if isinstance(training.earlier, cls) else None
        if axes.summary:
            examples = with_summaries(examples, (measured.measurements[row] for row in rows), bool(earlier))
        choices = candidates(examples)
        choice = best_choice(examples, choices)
        if earlier and (kept := kept_choice(examples, earlier, training.has_new_classes)) != choice:
            choice, choices = kept, []
        fit = fit_probes(examples, settings, training.jobs, choice, choices)
        head = cls(
            axes,
            Weights.mixed(axes, fit.arrays),
            fit.arrays["probe"],
            fit.arrays.get("texture"),
            choice if axes.summary and (earlier or examples.scorable.any()) else None,
            temperature=fit.temperature,
            novelty=Strangers.of_search(measured, training.name),
        )
        findings = held_out_findings(fit, examples, photos)
        if examples.summaries is not None:
            findings["details"] |= choice._asdict() | {"views": examples.summaries.shape[1]}
        if len(fit.rows):
            scored = examples[fit.rows]
            before = Weights.plain(axes).energies(scored.distances)
            after = head.energies(
                scored.distances, None if scored.summaries is None else scored.summaries[:, 0]
            )
            findings |= losses(axes.classes, scored.truth, before, after)
        return head, Record.of(PROBES, photos, **findings)

    def energies(self, distances: Distances, summaries: NDArray[Any] | None = None) -> NDArray[np.float64]:
        energies = super().energies(distances) + probe_energies(self.probe, distances)
        if self.texture is None:
            return energies
        if summaries is None:
            raise NbnnError(
                "These weights need each photo's texture, which the distances lack. Extract the photos "
                "with `--like` and the weights' index, and run `nbnn distances` again."
            )
        return energies + texture_of(summaries) @ self.texture.T

    def _shares(self, query: Query, winner: int, rival: int) -> PatchScores:
        """A pooled vector is a weighted sum of tokens, so its score is the same sum of their scores."""
        shares = {channel: np.zeros(len(query.patches[channel])) for channel in self.axes.patch_channels}
        for pooling, slopes in zip(self.axes.poolings, self.probe[rival] - self.probe[winner], strict=True):
            if pooling.channel in shares:
                distances = query.search().points[pooling.channel].distances
                tokens, token_weights = weighted_tokens(
                    self.axes, pooling, query.patches[pooling.channel], distances
                )
                shares[pooling.channel] += token_weights * (tokens @ slopes[: tokens.shape[1]])
        return super()._shares(query, winner, rival).plus(shares.values())

    def arrays(self) -> dict[str, Any]:
        return (
            super().arrays()
            | arrays_of(self, "weights")
            | ({"weights@choice": self.choice._asdict()} if self.choice else {})
        )

    @classmethod
    def from_arrays(cls, axes: Axes, stored: Stored) -> Self:
        probe = stored.array("weights/probe", len(axes.classes), *axes.pooled_shape)
        choice = Choice(**stored.value("weights@choice")) if "weights@choice" in stored else None
        texture = None
        if choice and choice.texture and axes.summary:
            texture = stored.array("weights/texture", len(axes.classes), axes.summary.dimensions // 2)
        return replace(super().from_arrays(axes, stored), probe=probe, texture=texture, choice=choice)

    def weight_table(self) -> WeightTable:
        """A column per pooling, with the norm of each class's coefficients, and then the other channels."""
        axes, table = self.axes, super().weight_table()
        others = np.setdiff1d(range(len(axes.channels)), [pooling.channel for pooling in axes.poolings])
        caption = (
            "The network sums up a photo in three ways: a class token for the whole of it, the mean of its "
            "patches, and an attention pooling, which favours the patches that one class explains far better "
            "than the others. A weight says how much a class relies on each. 1 is the average."
        )
        if self.texture is not None:
            caption += " The model also uses the photo's fine texture, which this table leaves out."
        if len(others):
            caption += " The other descriptors are on a scale of their own."
        pooled = [(pooling.method, axes.channels[pooling.channel]) for pooling in axes.poolings]
        lengths = np.linalg.norm(self.probe - self.probe.mean(axis=0), axis=2)
        values = np.hstack([WeightTable.scaled(lengths), WeightTable.scaled(table.values[:, others])])
        return table._replace(
            caption=caption, columns=pooled + [table.columns[each] for each in others], values=values
        )


def probe_energies(probe: NDArray[np.float64], distances: Distances) -> NDArray[np.float64]:
    if distances.pooled is None:
        raise NbnnError(
            "These weights need pooled tokens, which the distances lack. Run `nbnn distances` again."
        )
    return np.tensordot(distances.pooled, probe, axes=((1, 2), (1, 2)))
