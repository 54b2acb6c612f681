"""Model selection: choosing the histogram settings by leave-one-out cross-validation.

Leaving a row out only subtracts it from the counts, so each candidate costs one fit and one prediction.
Candidates are compared by the Brier score of their posteriors, which is less noisy than accuracy on a small
table.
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
"""The settings to try. The first, a smooth naive Bayes model, is kept unless another is clearly better."""

_MIN_STANDARD_ERRORS = 2.0
"""A candidate is clearly better if it lowers the summed Brier score by 1 plus this many standard errors.

With a smaller margin, the best of so many candidates often wins by chance.
"""

# A large table is subsampled to these sizes, so that model selection takes only seconds.
_MOST_FEATURES = 100
_MOST_VALUES = 1_000_000
_MOST_SCORED_ROWS = 5_000
_LEAST_SCORED_ROWS = 50

_MOST_MISSING_PATTERNS = 16
"""A joint histogram is recounted for each pattern of missing features.

With more patterns than this, that is too slow, and joint candidates are skipped.
"""

# A subset study also tries the candidates on a few features, which this coarse joint histogram preselects.
_COARSE_JOINT = HistogramSettings(bins=5)
_MOST_PRESELECTED = 4


@dataclass(frozen=True)
class _Sample:
    """The rows and features on which the candidates are compared."""

    classes: list[str]
    values: NDArray[np.float64]
    labels: NDArray[Any]
    scored: NDArray[np.intp]
    """The indices of the rows that are left out in turn and scored. All rows are used for training."""
    priors: str
    nominal: NDArray[np.bool_]
    grids: dict[tuple[float | None, ...], Grid] = field(default_factory=dict)
    """A cache of fitted grids by (bins, bin width), which several candidates share."""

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
        """Leave-one-out log likelihoods on the features `subset`, of shape (scored rows, classes)."""
        model = model.over(subset)
        return model.log_likelihoods(model.grid.cells(self.values[self.scored[:, None], subset]), self.truth)

    def weights(self, model: HistogramBayes) -> NDArray[np.float64]:
        """Sample weights of the scored rows, which make the class proportions equal to the priors."""
        return (model.priors * len(self.labels) / model.class_sizes)[self.truth]


def chosen_settings(
    classes: list[str],
    values: NDArray[np.float64],
    labels: NDArray[Any],
    settings: HistogramSettings,
    nominal: Any = False,
    exhaustive_limit: int | None = None,
) -> HistogramSettings:
    """Complete `settings` by cross-validation on these rows. Those that the user gave are kept.

    `values` has shape (rows, features). In a subset study, pass the study's `exhaustive_limit`. Candidates
    are then also scored on a small preselected subset, because useless features would hide how good a joint
    histogram can be.
    """
    if not settings.cross_validated:
        return settings
    sample = _sampled(classes, values, labels, settings.priors, np.broadcast_to(nominal, values.shape[1]))
    subsets = [tuple(range(sample.values.shape[1]))]
    if exhaustive_limit is not None and (few := _preselect_features(sample, exhaustive_limit)) not in subsets:
        subsets.append(few)

    gaps = np.isnan(sample.values[sample.scored]).astype(np.int64)
    patterns = {subset: len(distinct_cells(gaps[:, subset])[0]) for subset in subsets}
    trials: list[tuple[HistogramSettings, Subset]] = []
    losses = []
    candidates = _candidates(settings)
    for candidate in candidates:
        try:
            model = sample.fit(candidate)
        except NbnnError:  # For example, --blur spans too many of this candidate's bins.
            continue
        for subset in subsets:
            if trials and not candidate.independent and patterns[subset] > _MOST_MISSING_PATTERNS:
                continue
            trials.append((candidate, subset))
            losses.append(_brier_scores(sample, model, subset))
    if not trials:
        return candidates[-1]  # The caller's fit will raise the error again, with the column names.
    gains = losses[0] - np.array(losses)
    rows = len(sample.scored)
    is_clear = gains.sum(axis=1) > 1 + _MIN_STANDARD_ERRORS * gains.std(axis=1) * np.sqrt(rows)
    is_clear |= not trials[0][0].independent  # Among joint histograms there is no default to favour.
    best, subset = trials[int(np.argmax(gains.mean(axis=1) * is_clear))]
    if "unseen" in settings.given:
        return best
    return replace(best, unseen=_rule_for_unseen(sample, sample.fit(best), subset))


def _candidates(settings: HistogramSettings) -> list[HistogramSettings]:
    """The CANDIDATES of the requested mode (joint or independent), overridden by the user's settings."""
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


def _preselect_features(sample: _Sample, exhaustive_limit: int) -> Subset:
    """The subset of a few features on which a coarse joint histogram scores best."""
    model = sample.fit(_COARSE_JOINT)

    def score(subset: Subset) -> Scores:
        labels = model.decide(sample.left_out(model, subset)).labels
        return Scores.from_numbers(sample.classes, sample.truth, labels)

    return study_subsets(model.features, score, exhaustive_limit, _MOST_PRESELECTED).best.subset


def _brier_scores(sample: _Sample, model: HistogramBayes, subset: Subset) -> NDArray[np.float64]:
    """The weighted Brier score of each scored row: the squared error of its posteriors."""
    errors, _ = model.posteriors(sample.left_out(model, subset))
    errors[np.arange(len(errors)), sample.truth] -= 1
    return np.square(errors).sum(axis=1) * sample.weights(model)


def _rule_for_unseen(sample: _Sample, model: HistogramBayes, subset: Subset) -> str:
    """Choose the rule ("first" or "prior") that is more accurate on left-out rows in unseen cells."""
    decisions = model.decide(sample.left_out(model, subset))
    weights = sample.weights(model) * decisions.unseen
    return (
        "first" if weights @ (sample.truth == 0) > weights @ (sample.truth == decisions.labels) else "prior"
    )
