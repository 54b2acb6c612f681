import json

import numpy as np
import pytest

from nbnn_cli.bayes.subset_likelihoods import _Independent


def noise(saved, rows, columns, classes=2):
    values = np.random.default_rng(0).integers(0, 9, (rows, columns)).tolist()
    lines = [",".join(map(str, [*row, f"c{number % classes}"])) for number, row in enumerate(values)]
    return saved("table.csv", "\n".join(lines))


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((40, 30), ["--exhaustive-limit", 40], "limit of 100,000 subsets. Set --exhaustive-limit below 30"),
        ((4, 4000), [], "A greedy search of 4,000 would pass"),
        ((2000, 8, 1000), [], "limit of 20 subsets"),
        ((12_000, 1), ["--folds", 10**9], "12,000 folds is past the limit"),
        ((15_000, 1, 5000), [], "15,000 rows in 5,000 classes"),
        ((60_000, 1, 30_000), [], "30,000 distinct values, and the limit is 5,000"),
        ((40, 2), ["--priors", "c0=1e308,c1=1e-308"], "times apart"),
        ((40, 2), ["--independent", "--blur", 0.5, "--bin-width", 1e-6], "more than 100 bins"),
    ],
)
def test_too_much_work_is_refused(nbnn, saved, shape, options, cause):
    assert cause in nbnn("bayes", "subsets", noise(saved, *shape), *options, code=1).stderr


@pytest.mark.parametrize(
    ("large", "same"),
    [
        (["--exhaustive-limit", 40], []),
        (["--priors", "c0=1e308,c1=1e308"], ["--priors", "equal"]),
        (["--folds", 10**9], ["--folds", 40]),
        (["--max-size", 10**9], []),
    ],
)
def test_a_large_value_that_makes_little_work_is_harmless(nbnn, saved, large, same):
    first, second = (
        nbnn("bayes", "subsets", noise(saved, 40, 3), *options).stdout for options in (large, same)
    )
    assert first.splitlines()[1:] == second.splitlines()[1:]


def test_a_subset_costs_about_one_feature_whatever_its_size(nbnn, saved, tmp_path, monkeypatch):
    added, add = [], _Independent._add_feature
    monkeypatch.setattr(_Independent, "_add_feature", lambda *arguments: added.append(1) or add(*arguments))
    options = ("--independent", "--train-first", 0.5, "--holdout", 0.2, "--json", tmp_path / "study.json")
    nbnn("bayes", "subsets", noise(saved, 40, 30), *options)
    subsets = len(json.loads((tmp_path / "study.json").read_text())["subsets"])
    assert subsets == 465 and subsets <= len(added) < 1.5 * subsets
