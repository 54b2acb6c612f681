"""Choosing the histograms' settings by leave-one-out cross-validation.

Leaving a row out only takes it off the counts, so a candidate costs one fit and one prediction. Candidates
are compared by the Brier score of their posteriors, which on a small table is less noisy than accuracy.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import Grid, distinct_cells
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.scoring.folds import class_fraction
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import Subset, study_subsets

CANDIDATES = (
    *(
        HistogramSettings(independent=True, bins=bins, blur=blur, smoothing=smoothing)
        for bins, blur in ((32, 0.15), (32, 0.3), (64, 0.07), (128, 0.03), (256, 0), (8, 0))
        for smoothing in (0.03, 1.0)
    ),
    *(
        HistogramSettings(bins=bins, smoothing=smoothing)
        for bins in (2, 3, 5, 8, 12, 20, 32, 64)
        for smoothing in (0.0, 0.1)
    ),
)
"""The first is a smooth estimate that suits most small tables. It stays unless another is clearly better."""

_CLEARLY = 2.0
"""Clearly better is by the worth of one row, and by this many standard errors of the difference besides. With
less, the best of so many candidates is often only lucky."""

# A large table is sampled, so that choosing takes seconds.
_MOST_FEATURES = 100
_MOST_VALUES = 1_000_000
_MOST_SCORED_ROWS = 5_000
_LEAST_SCORED_ROWS = 50

_MOST_GAP_PATTERNS = 16
"""A joint histogram is counted again for each set of features that some row lacks, which takes too long
with more sets than this."""

_SCOUT = HistogramSettings(bins=5)
_SCOUTED_SIZE = 4


@dataclass(frozen=True)
class _Sample:
    classes: list[str]
    values: NDArray[np.float64]
    labels: NDArray[Any]
    scored: NDArray[np.intp]
    """All rows are counted, and these are also left out and scored."""
    priors: str
    nominal: NDArray[np.bool_]
    grids: dict[tuple[float | None, ...], Grid] = field(default_factory=dict)
    """By the number of bins or their width, which several candidates share."""

    @property
    def truth(self) -> NDArray[Any]:
        return self.labels[self.scored]

    def fit(self, settings: HistogramSettings) -> HistogramBayes:
        names = [""] * self.values.shape[1]
        settings = replace(settings, priors=self.priors)
        key = settings.bins, settings.bin_width
        if key not in self.grids:
            self.grids[key] = Grid.fit(self.values, settings, self.nominal)
        return HistogramBayes.fit(
            names, self.classes, self.values, self.labels, settings, grid=self.grids[key]
        )

    def left_out(self, model: HistogramBayes, subset: Subset) -> NDArray[np.float64]:
        """The log likelihoods of the scored rows, each without itself, on some of the model's features."""
        model = model.over(subset)
        return model.log_likelihoods(model.grid.cells(self.values[self.scored[:, None], subset]), self.truth)

    def weights(self, model: HistogramBayes) -> NDArray[np.float64]:
        """With these, the classes of the scored rows have the shares that the priors give them."""
        return (model.priors * len(self.labels) / model.class_sizes)[self.truth]


def chosen_settings(
    classes: list[str],
    values: NDArray[np.float64],
    labels: NDArray[Any],
    settings: HistogramSettings,
    nominal: Any = False,
    exhaustive_limit: int | None = None,
) -> HistogramSettings:
    """The settings that were given, with the others as cross-validation on these rows chooses them.

    For a study, give its `exhaustive_limit`. A candidate may then also win on a few of the features, since
    useless ones would hide what a joint histogram can do.
    """
    if not settings.cross_validated:
        return settings
    sample = _sampled(classes, values, labels, settings.priors, np.broadcast_to(nominal, values.shape[1]))
    subsets = [tuple(range(sample.values.shape[1]))]
    if exhaustive_limit is not None and (few := _scouted(sample, exhaustive_limit)) not in subsets:
        subsets.append(few)

    gaps = np.isnan(sample.values[sample.scored]).astype(np.int64)
    patterns = {subset: len(distinct_cells(gaps[:, subset])[0]) for subset in subsets}
    trials: list[tuple[HistogramSettings, Subset]] = []
    losses = []
    candidates = _candidates(settings)
    for candidate in candidates:
        try:
            model = sample.fit(candidate)
        except NbnnError:  # Such as a --blur that reaches over too many of this candidate's bins.
            continue
        for subset in subsets:
            if trials and not candidate.independent and patterns[subset] > _MOST_GAP_PATTERNS:
                continue
            trials.append((candidate, subset))
            losses.append(_brier_scores(sample, model, subset))
    if not trials:
        return candidates[-1]  # Fitting it gives the error, with the columns' names.
    gains = losses[0] - np.array(losses)
    rows = len(sample.scored)
    is_clear = gains.sum(axis=1) > 1 + _CLEARLY * gains.std(axis=1) * np.sqrt(rows)
    is_clear |= not trials[0][0].independent  # No joint histogram suits most tables.
    best, subset = trials[int(np.argmax(gains.mean(axis=1) * is_clear))]
    if "unseen" in settings.given:
        return best
    return replace(best, unseen=_rule_for_unseen(sample, sample.fit(best), subset))


def _candidates(settings: HistogramSettings) -> list[HistogramSettings]:
    """CANDIDATES of the mode that was asked for, each with the given settings in place of its own."""
    kept = {name: getattr(settings, name) for name in (*settings.given, "priors", "cross_validated", "given")}
    suited = (each for each in CANDIDATES if each.independent == kept.get("independent", each.independent))
    return list(dict.fromkeys(replace(each, **kept) for each in suited))


def _sampled(
    classes: list[str],
    values: NDArray[np.float64],
    labels: NDArray[Any],
    priors: str,
    nominal: NDArray[np.bool_],
) -> _Sample:
    random = np.random.default_rng(0)
    if values.shape[1] > _MOST_FEATURES:
        columns = random.choice(values.shape[1], _MOST_FEATURES, replace=False)
        values, nominal = values[:, columns], nominal[columns]
    if values.size > _MOST_VALUES:
        kept = class_fraction(labels, _MOST_VALUES / values.size, seed=0) | (np.bincount(labels) == 1)[labels]
        values, labels = values[kept], labels[kept]
    affordable = _MOST_VALUES // (len(classes) * values.shape[1])
    scored = random.permutation(len(labels))[: np.clip(affordable, _LEAST_SCORED_ROWS, _MOST_SCORED_ROWS)]
    return _Sample(classes, values, labels, scored, priors, nominal)


def _scouted(sample: _Sample, exhaustive_limit: int) -> Subset:
    """The few features on which a coarse joint histogram does best."""
    model = sample.fit(_SCOUT)

    def score(subset: Subset) -> Scores:
        labels = model.decide(sample.left_out(model, subset)).labels
        return Scores.from_numbers(sample.classes, sample.truth, labels)

    return study_subsets(model.features, score, exhaustive_limit, _SCOUTED_SIZE).best.subset


def _brier_scores(sample: _Sample, model: HistogramBayes, subset: Subset) -> NDArray[np.float64]:
    """Each scored row's squared distance between its posteriors and the truth, weighted."""
    errors, _ = model.posteriors(sample.left_out(model, subset))
    errors[np.arange(len(errors)), sample.truth] -= 1
    return np.square(errors).sum(axis=1) * sample.weights(model)


def _rule_for_unseen(sample: _Sample, model: HistogramBayes, subset: Subset) -> str:
    """The rule that labels more of the rows rightly that are alone in their cells."""
    decisions = model.decide(sample.left_out(model, subset))
    weights = sample.weights(model) * decisions.unseen
    return (
        "first" if weights @ (sample.truth == 0) > weights @ (sample.truth == decisions.labels) else "prior"
    )
