"""Floors for novelty on the tuning photos, below what docs/measurements.md reports."""

import numpy as np

import nbnn_cli as api
from nbnn_cli.scoring.novelty_metrics import novelty_scores
from scripts.defects import described_set
from scripts.novelty import Trials, means_of


def test_strangers_among_flowers_and_scenes(data):
    deep = Trials(api.Preset.named("deep"))
    flowers, scenes = deep.data_set(data, "flowers", "tune", 14), deep.data_set(data, "scenes", "tune", 14)
    found = means_of([deep.withheld(flowers, [scenes], seed) for seed in range(10)])
    assert found["Novelty"] >= max(0.98, found["Probe"], found["Nearest token"])
    assert 0.02 < found["Known lost"] < 0.08 and found["Other sets rejected"] >= 0.98

    # Scenes are so varied that no photo reaches a novelty of 4, and four flowers so alike that known ones do.
    varied = means_of([deep.withheld(scenes, [flowers], seed) for seed in range(3)])
    four_kinds = [each for each in flowers if each.photo.label < flowers[4 * 14].photo.label]
    few = means_of([deep.withheld(four_kinds, [], seed, size=2) for seed in range(20)])
    assert min(found["Other sets by default"], varied["Other sets by default"]) > 0.7
    assert max(each["Known lost by default"] for each in (found, varied, few)) < 0.02


def test_the_rate_holds_with_sift(data):
    fast = Trials(api.Preset.named("fast", step=24))
    scenes = fast.data_set(data, "scenes", "tune", 20)
    assert 0.02 < np.mean([fast.withheld(scenes, [], seed)["Known lost"] for seed in range(10)]) < 0.08


def test_flaws_in_tiles(data):
    trials = Trials(api.Preset.named("deep", one_class=True))
    model, predictions = trials.decided(*described_set(trials, data / "tiles/tune", every=4))
    found = novelty_scores(predictions, model.axes, rejecting=True)
    assert found["novelty_auroc"] > 0.88 and found["pixel_auroc"] > 0.8 and found["false_reject_rate"] < 0.15
