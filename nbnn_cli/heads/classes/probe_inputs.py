"""What the ridge probes learn from: which views of each training photo, and whether its texture too.

Turned views and texture are worth several points on leaves, cells and land from above. On everyday objects
they cost one or two, and turns ruin classes that differ by their orientation, such as arrows. So each
candidate gets one ridge regression, and the least leave-one-out error wins. A photo's views are held out
with it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import ATTENTION, CLASS_TOKEN
from nbnn_cli.core.descriptors import SUMMARY_PARTS, unit_rows
from nbnn_cli.core.distances import Measurement
from nbnn_cli.core.settings import NETWORK
from nbnn_cli.features.augmentation import AUGMENTATIONS, MOST_AUGMENTED_PHOTOS, suits_augmentation
from nbnn_cli.heads.examples import Examples
from nbnn_cli.learning.ridge import Ridge
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.folds import class_by_class

# The constants of this module were chosen on the tuning photos, with scripts/accuracy.py.
CLASS_TOKEN_SCALE = 1.15
"""The weight of the class token among a probe's inputs, beside pooled patches of weight 1."""
TEXTURE_VARIANCE = 2.0
"""The texture's total variance among a probe's inputs, as a multiple of the pooled tokens'."""
TEXTURE_PENALTY = 0.05
"""The ridge's λ with the texture, as a share of the inputs' total variance."""
_PLAIN_PENALTY = 0.3
"""The same without the texture, while the candidates are compared."""
_TEXTURE_BONUS = 0.025
"""Subtracted from the error of candidates with texture, since leave-one-out underrates them."""
_TEXTURE_CAUTION = 0.5
"""Divided by the number of photos, and added to that error. With few photos a gain may be mere noise."""
_VIEWS_DISCOUNT = 0.006
"""Each view lowers a candidate's error by this share, so that a near tie goes to more views."""
_MOST_CHANGED = 0.3
"""A view is ruled out if a probe on the unchanged photos gives more than this share of them another class."""
_VARIANCE_FLOOR = 0.1
"""This share of the mean variance is added to each texture dimension's, so that noise is not magnified."""
_INTERCEPT = 30.0
"""Added to the kernel, which fits a nearly unpenalised intercept."""
_SAMPLE_PHOTOS, _SAMPLE_PER_CLASS = 160, 5
"""The choice is made on a sample of this size. With many classes, it has five photos each of some of them."""


class Choice(NamedTuple):
    augmentation: str = "none"
    """A key of AUGMENTATIONS."""
    texture: bool = False

    @property
    def views(self) -> int:
        return AUGMENTATIONS[self.augmentation]


def with_summaries(examples: Examples, measurements: Iterable[Measurement], is_update: bool) -> Examples:
    """The examples with their photos' summaries, if all have them.

    The augmented views are dropped where `train` would not have made them, so that the stages and `train`
    give the same model. They are also left out with --regions, which says that a photo's layout matters.
    """
    summaries = [each.summaries for each in measurements if each.summaries is not None]
    if len(summaries) < len(examples.truth):
        return examples
    are_few = len(summaries) <= MOST_AUGMENTED_PHOTOS if is_update else suits_augmentation(examples.truth)
    has_regions = any(channel.is_region for channel in examples.axes.channels)
    views = min(map(len, summaries)) if are_few and not has_regions else 1
    if are_few and not (has_regions or is_update) and views == 1:
        log.info("With so few photos, the model may gain from the views that `extract --augment` stores.")
    return replace(examples, summaries=np.array([each[:views] for each in summaries]))


def candidates(examples: Examples) -> list[Choice]:
    """The choices that the examples' summaries allow, the plainest first."""
    if examples.summaries is None:
        return [Choice()]
    levels = [name for name, views in AUGMENTATIONS.items() if views <= examples.summaries.shape[1]]
    return [Choice(name, texture) for texture in (False, True) for name in levels]


def kept_choice(examples: Examples, earlier: Choice, has_new_classes: bool) -> Choice:
    """An update keeps the earlier choice, as far as the examples allow it.

    A new class may be an old one mirrored or turned, so cross-validation may then choose fewer views.
    """
    allowed = candidates(examples)
    kept = [each for each in allowed if each.texture == earlier.texture and each.views <= earlier.views]
    return best_choice(examples, kept if has_new_classes else kept[-1:]) if kept else allowed[0]


def best_choice(examples: Examples, choices: Sequence[Choice]) -> Choice:
    """The choice with the least leave-one-out squared error.

    If no photo can be held out, it is the crop alone, which no orientation can make wrong.
    """
    if len(choices) == 1:
        return choices[0]
    sample = examples[_sampled_rows(examples)]
    scored = sample.scorable
    if not scored.any():
        return next((each for each in choices if each.augmentation == "crop"), choices[0])

    views = max(each.views for each in choices)
    scales = {CLASS_TOKEN: CLASS_TOKEN_SCALE, ATTENTION: 1.0}
    weights = np.array([scales.get(pooling.method, 0) for pooling in sample.axes.poolings], np.float32)
    pooled = (pooled_inputs(sample, views) * weights[:, None])[:, :, weights > 0]
    plain = _unit_kernel(pooled.reshape(len(pooled) * views, -1))
    texture = _unit_kernel(Texture.of(sample, views).standardised)
    with_texture = (plain + TEXTURE_VARIANCE * texture) / (1 + TEXTURE_VARIANCE)
    targets = np.eye(len(sample.axes.classes))[sample.truth]

    def fitted(choice: Choice, predicted: int) -> Ridge:
        """A ridge fitted on the choice's views, which predicts each photo's first `predicted` views."""
        rows = np.flatnonzero(np.arange(len(plain)) % views < predicted)
        training = np.flatnonzero(rows % views < choice.views)
        kernel, penalty = (with_texture, TEXTURE_PENALTY) if choice.texture else (plain, _PLAIN_PENALTY)
        kernel = kernel[np.ix_(rows, rows[training])] + _INTERCEPT
        return Ridge.kernel(kernel, targets[rows // views], penalty * choice.views, training)

    def error(choice: Choice) -> float:
        held_out = fitted(choice, choice.views).held_out(sample.groups.repeat(choice.views))[:: choice.views]
        mean = np.average(np.square(held_out - targets).sum(axis=1), weights=sample.balance * scored)
        handicap = (_TEXTURE_CAUTION / scored.sum() - _TEXTURE_BONUS) * choice.texture
        return mean * (1 - _VIEWS_DISCOUNT * choice.views) + handicap

    # With a handful of photos the errors are noisy, so rule out the views that plainly change the class.
    upright = fitted(Choice("none", texture=True), views)
    labels = (upright.design @ upright.coefficients).argmax(axis=1).reshape(-1, views)
    changed = np.average(labels != labels[:, :1], axis=0, weights=sample.balance)
    safe = [each for each in choices if changed[: each.views].max() <= _MOST_CHANGED]
    return min(safe or choices[:1], key=error)


def pooled_inputs(examples: Examples, views: int) -> NDArray[np.float32]:
    """The pooled tokens of each photo's first views, of shape (photos, views, poolings, dimensions).

    Attention pooling needs a search, and the views are not searched. So a view's vector is approximated as
    its photo's, plus the difference between their mean patch tokens.
    """
    assert examples.distances.pooled is not None
    pooled = np.repeat(examples.distances.pooled[:, None], views, axis=1)
    if views == 1:
        return pooled
    assert examples.summaries is not None
    class_tokens, means, *_ = np.split(
        examples.summaries[:, :views].astype(np.float32), SUMMARY_PARTS, axis=2
    )
    for number, pooling in enumerate(examples.axes.poolings):
        if examples.axes.kind_of(examples.axes.channels[pooling.channel]).describer == NETWORK:
            own = pooled[:, 1:, number, : means.shape[2]]
            is_whole = pooling.method == CLASS_TOKEN
            own[:] = class_tokens[:, 1:] if is_whole else unit_rows(own + means[:, 1:] - means[:, :1])
    return pooled


def texture_of(summaries: NDArray[Any]) -> NDArray[np.float32]:
    """The second half of each summary: the mean and the standard deviation of the middle layers' tokens."""
    return summaries[..., summaries.shape[-1] // 2 :].astype(np.float32)


class Texture(NamedTuple):
    """The texture of some photos' views, standardised to a total variance of 1."""

    standardised: NDArray[np.float32]
    """(photos × views, dimensions), which is (texture - centre) × gains."""
    centre: NDArray[np.float32]
    gains: NDArray[np.float32]

    @classmethod
    def of(cls, examples: Examples, views: int) -> "Texture":
        assert examples.summaries is not None
        values = texture_of(examples.summaries[:, :views]).reshape(len(examples.truth) * views, -1)
        centre, variances = values.mean(axis=0), values.var(axis=0) + np.float32(1e-12)
        # The mean and the deviation differ in scale, so each is scaled to half of the total variance.
        halves = variances.reshape(2, -1)
        shrunk = halves + _VARIANCE_FLOOR * halves.mean(axis=1, keepdims=True)
        gains = ((2 * shrunk * (halves / shrunk).sum(axis=1, keepdims=True)) ** -0.5).ravel()
        return cls((values - centre) * gains, centre, gains)


def _unit_kernel(inputs: NDArray[Any]) -> NDArray[np.float64]:
    """The dot products of the centred rows, scaled so that the diagonal has a mean of 1."""
    centred = inputs - inputs.mean(axis=0)
    kernel = (centred @ centred.T).astype(np.float64)
    return kernel / max(kernel.diagonal().mean(), 1e-12)


def _sampled_rows(examples: Examples) -> NDArray[np.intp]:
    """A seeded sample with about as many photos of each class that it holds."""
    shuffled = np.random.default_rng(0).permutation(len(examples.truth))
    classes = list(dict.fromkeys(examples.truth[shuffled]))
    if len(shuffled) > _SAMPLE_PHOTOS:
        shuffled = shuffled[np.isin(examples.truth[shuffled], classes[: _SAMPLE_PHOTOS // _SAMPLE_PER_CLASS])]
    return np.sort(shuffled[class_by_class(examples.truth[shuffled])[:_SAMPLE_PHOTOS]])
