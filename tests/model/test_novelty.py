"""The closed forms of novelty, against plain ones."""

import numpy as np
import pytest

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind, unit_rows
from nbnn_cli.core.distances import Distances
from nbnn_cli.core.novelty import NoveltyScale
from nbnn_cli.heads import strangers
from nbnn_cli.heads.examples import Examples


@pytest.mark.parametrize(("most", "left_out"), [(1000, (0, 5, 11)), (12, (6, 11))])
def test_leaving_a_group_out_is_fitting_without_it(monkeypatch, most, left_out):
    kinds = tuple(
        DescriptorKind(name, 16, "float16", whole_image=name == "whole", recipe={"deep_model": "any"})
        for name in ("patches", "whole")
    )
    axes = Axes(tuple(map(ReferenceSet, "abc")), tuple(Channel(kind.name) for kind in kinds), kinds)
    random, truth, groups = np.random.default_rng(0), np.arange(24) // 2 % 3, np.arange(24) // 2
    pooled = unit_rows(random.normal(size=(3, 3, 16))[truth] + random.normal(size=(24, 3, 16)))
    examples = Examples(axes, Distances(np.zeros((24, 3, 2)), np.ones((24, 2), int), pooled), truth, groups)
    monkeypatch.setattr(strangers, "_MOST_PHOTOS", most)
    tokens = strangers.photo_tokens(axes, examples.distances)
    held_out = strangers.TokenSignals.fit(examples, tokens)[1]
    for group in left_out:
        own = groups == group
        model = strangers.TokenSignals.fit(examples[~own], tokens[:, ~own])[0]
        plain = model.of(tokens[:, own]) * strangers.mean_correction(np.array(1 / 4))
        np.testing.assert_allclose(held_out[own], plain, atol=2e-3)


@pytest.mark.parametrize(("groups", "copies"), [(8, 1), (19, 1), (80, 1), (12, 6), (30, 6)])
def test_the_threshold_loses_the_promised_share(groups, copies):
    random, lost = np.random.default_rng(0), []
    for _ in range(500):
        held_out = np.sort(random.normal(size=groups).repeat(copies))
        threshold = NoveltyScale(held_out, groups).threshold(0.05)
        lost.append(np.mean(random.normal(size=200) > threshold))
    assert np.mean(lost) == pytest.approx(0.05, abs=0.006 if groups >= 19 else 0.015)
