"""The learner "ridge probes", for a network's tokens: a learned mix of linear probes on pooled vectors.

    E(i, c) = -Σ_k w_k · probe_k(i, c)

Each probe is a ridge regression from some of a photo's pooled vectors (`search/pooling.py`) to the classes.
Its leave-one-out scores have a closed form, so the linear program (`learning/mix.py`) sees how each probe
does on held-out photos. It starts from a mix that suits most data sets, and moves weight to the probes that
do better on this one. Descriptors of other kinds, such as SIFT, join as the shared terms of `directions.py`.

`probe_inputs.py` chooses whether the probes also learn from augmented views of each photo, and from its
texture. With the texture, one probe takes the place of the four.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import ATTENTION, CLASS_TOKEN, MEAN
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.classes.directions import DistanceDirections
from nbnn_cli.heads.classes.energy import Weights
from nbnn_cli.heads.classes.head import probe_energies
from nbnn_cli.heads.classes.probe_inputs import (
    CLASS_TOKEN_SCALE,
    TEXTURE_PENALTY,
    TEXTURE_VARIANCE,
    Choice,
    Texture,
    best_choice,
    pooled_inputs,
    texture_of,
)
from nbnn_cli.heads.classes.shrunk import Fit
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning.calibration import fitted_temperature
from nbnn_cli.learning.mix import Arrays, Direction, best_mix, sampled_rows
from nbnn_cli.learning.ridge import Ridge
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.scoring.folds import stratified_folds


class _Probe(NamedTuple):
    scales: dict[str, float]
    """The scale of each pooling method among its inputs."""
    share: float
    """Its weight in the mix from which the linear program starts."""


# The constants of this module were chosen on the tuning photos, with scripts/accuracy.py.
_PROBES = (
    _Probe({CLASS_TOKEN: CLASS_TOKEN_SCALE, ATTENTION: 1.0}, 0.85),
    _Probe({CLASS_TOKEN: CLASS_TOKEN_SCALE, MEAN: 1.0}, 0.15),  # The usual linear probe.
    _Probe({CLASS_TOKEN: 1.0}, 0.0),
    _Probe({ATTENTION: 1.0}, 0.0),
)
# As `Direction` defines them, but in units of a probe's score: about 1 for the right class and 0 for others.
_FLOOR = 5.0
_MIX_FREEDOM = 1.0
"""Small, so that the folds and the model have energies of one scale, and can share a temperature."""
_PROBE_FREEDOM = 4.0
_OTHER_KINDS_FREEDOM = 0.5

_RIDGE_PENALTY = 0.5
"""λ, as a share of the inputs' total variance."""

_MOST_ROWS_IN_FLOAT64 = 1000
"""With more, the probes take most of the time of an update, and are fitted in float32."""

_SMALL = 50_000
"""Up to this many photos times classes, the folds are learned side by side. More would take much memory."""

_DEFAULT_TEMPERATURE = 0.4
_ERRORS_FOR_EQUAL_TRUST = 6
"""The fitted temperature and the default weigh the same once so many held-out photos are wrong."""


def fit_probes(
    examples: Examples,
    settings: LearnSettings,
    jobs: int | None = 1,
    choice: Choice = Choice(),
    choices: Sequence[Choice] = (),
) -> Fit:
    """Only `scorable` examples get held-out energies. If there are none, nothing is calibrated.

    If `choice` was the best of some `choices`, each fold chooses again, to keep the estimate unbiased.
    """
    rows, scored = np.arange(len(examples.truth)), np.flatnonzero(examples.scorable)
    held_out = np.empty((len(rows), len(examples.axes.classes)))
    # With more folds than a class has photos, a fold would take from some classes only, and favour the rest.
    folds = int(np.clip(np.bincount(examples.truth).max(), 2, settings.folds))
    fold_of = stratified_folds(examples.truth[scored], examples.groups[scored], folds, settings.seed)
    folds_left_out = [scored[fold_of == fold] for fold in np.unique(fold_of)]

    def learned_without(left_out: NDArray[Any]) -> Arrays:
        rest = examples[np.setdiff1d(rows, left_out)]
        arrays = _solved(rest, settings, best_choice(rest, choices) if choices and len(left_out) else choice)
        distances, weights = examples.distances[left_out], Weights.mixed(examples.axes, arrays)
        held_out[left_out] = weights.energies(distances) + probe_energies(arrays["probe"], distances)
        if "texture" in arrays and examples.summaries is not None:
            held_out[left_out] += texture_of(examples.summaries[left_out, 0]) @ arrays["texture"].T
        return arrays

    # Only the last weights are kept, since with many classes each is large.
    [on_all] = deque(
        threaded_map(learned_without, [*folds_left_out, rows[:0]], jobs if held_out.size <= _SMALL else 1), 1
    )
    if not len(scored):
        return Fit(on_all, None, scored, held_out[scored])
    fit = Fit(on_all, _temperature(held_out[scored], examples[scored]), scored, held_out[scored])
    return fit.with_priors(settings.priors, examples[scored])


def _temperature(held_out: NDArray[np.float64], examples: Examples) -> float:
    """With few errors the fitted temperature is noisy, so shrink it towards the default."""
    fitted = fitted_temperature(held_out, examples.truth, examples.balance)
    errors = np.count_nonzero(held_out.argmin(axis=1) != examples.truth) + 0.5
    trust = errors / (errors + _ERRORS_FOR_EQUAL_TRUST)
    return float(fitted**trust * _DEFAULT_TEMPERATURE ** (1 - trust))


def _solved(examples: Examples, settings: LearnSettings, choice: Choice) -> Arrays:
    rows = sampled_rows(examples.truth, len(examples.axes.classes), settings.seed)
    sample, scorable = examples[rows], examples.scorable[rows]
    probes = [
        probe
        for probe in _PROBES
        if any(pooling.method in probe.scales for pooling in examples.axes.poolings)
    ]
    probes, pooled = probes[:1] if choice.texture else probes, pooled_inputs(examples, choice.views)
    texture = Texture.of(examples, choice.views) if choice.texture else None
    fitted, scores = zip(*(_fitted(examples, pooled, texture, probe, rows) for probe in probes), strict=True)
    start = np.array([probe.share for probe in probes]) / sum(probe.share for probe in probes)

    def direction(mixes: NDArray[np.float64], freedom: float, **options: Any) -> Direction:
        """A term for each row of `mixes`, which holds a weight per probe."""
        return Direction(
            -np.stack(scores, axis=2) @ mixes.T,
            lambda w: {
                name: -np.tensordot(w[0] @ mixes, [each[name] for each in fitted], 1) for name in fitted[0]
            },
            freedom,
            least_spread=1,
            **options,
        )

    directions = [
        direction(start[None], _MIX_FREEDOM, non_negative=True, start=_FLOOR),
        direction(np.eye(len(probes)) - start, _PROBE_FREEDOM),
        *_other_kinds(sample, scorable),
    ]
    return best_mix(directions, sample.truth, sample.balance * scorable, settings.time_limit)


def _fitted(
    examples: Examples,
    pooled: NDArray[np.float32],
    texture: Texture | None,
    probe: _Probe,
    rows: NDArray[Any],
) -> tuple[Arrays, NDArray[Any]]:
    """One probe's coefficients, named as in `ProbeClassifier`, and the leave-one-out scores of some rows.

    `pooled` is as `pooled_inputs` gives it. A photo's augmented views share its weight and its group.
    """
    axes, (photos, views, *shape) = examples.axes, pooled.shape
    methods = np.array([pooling.method for pooling in axes.poolings])
    # The regions of a photo share their pooling's scale, by their sizes.
    sizes = examples.distances.counts.mean(axis=0)[[pooling.channel for pooling in axes.poolings]]
    shares = sizes / np.maximum((methods[:, None] == methods) @ sizes, 1)
    scales = np.array([probe.scales.get(method, 0) for method in methods]) * np.sqrt(shares)
    used = np.flatnonzero(np.isin(methods, list(probe.scales)))
    if photos * views > _MOST_ROWS_IN_FLOAT64:
        scales = scales.astype(np.float32)
    inputs = (pooled[:, :, used] * scales[used, None]).reshape(photos * views, -1)
    width, variance = inputs.shape[1], max(float(inputs.var(axis=0).sum()), 1e-6)
    penalty = _RIDGE_PENALTY * variance
    texture_scale = (TEXTURE_VARIANCE * variance) ** 0.5
    if texture:
        inputs = np.hstack([inputs, texture.standardised * texture_scale])
        penalty = TEXTURE_PENALTY * (1 + TEXTURE_VARIANCE) * variance

    classes = len(axes.classes)
    targets = np.eye(classes)[examples.truth.repeat(views)] - 1 / classes
    ridge = Ridge.linear(inputs, targets, penalty, examples.balance.repeat(views) / views)
    scores = ridge.held_out(examples.groups.repeat(views))[::views]
    # A new photo resembles a few examples of its class less than it would many, so small classes get a gain.
    gains = 1 + 1 / np.maximum(np.bincount(examples.truth, minlength=classes), 1)
    gains /= gains.mean()
    found = (ridge.coefficients * gains).T
    arrays = {"probe": np.zeros((classes, *shape))}
    arrays["probe"][:, used] = found[:, :width].reshape(classes, len(used), -1) * scales[used, None]
    if texture:
        arrays["texture"] = found[:, width:] * texture.gains * texture_scale
        arrays["bias"] = -arrays["texture"] @ texture.centre
    return arrays, scores[rows] * gains


def _other_kinds(examples: Examples, scorable: NDArray[np.bool_]) -> list[Direction]:
    """The distances in channels that have no pooled vectors. They get no weight until they prove useful."""
    others = ~np.isin(
        range(len(examples.axes.channels)), [pooling.channel for pooling in examples.axes.poolings]
    )
    if not others.any():
        return []
    # Set the sums and counts of excluded channels and photos to 0, so that they add nothing to any energy.
    kept = others & scorable[:, None]
    distances = Distances(examples.distances.sums * kept[:, None], examples.distances.counts * kept)
    shared = DistanceDirections(replace(examples, distances=distances)).shared()
    return [
        direction._replace(start=0.0, freedom=min(direction.freedom, _OTHER_KINDS_FREEDOM))
        for direction in shared
    ]
