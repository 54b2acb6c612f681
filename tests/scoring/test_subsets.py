import numpy as np
import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.scoring.subsets import study_subsets


def study(correct, **options):
    """`correct` gives, by the names of a subset, how many of ten rows are right."""

    def score(subset):
        right = correct.get("".join("abc"[position] for position in subset), 1)
        return Scores(["x"], np.array([[right]]), np.array([10]))

    return study_subsets("abc", score, **options)


def test_every_subset_is_scored_and_the_smaller_wins_a_tie():
    result = study({"bc": 9, "abc": 9}, exhaustive_limit=3)
    assert (len(result.trials), result.best.features) == (7, ["b", "c"])


def test_the_greedy_search_goes_on_after_a_loss():
    result = study({"b": 5, "bc": 4, "abc": 9}, exhaustive_limit=2)
    assert ["".join(trial.features) for trial in result.trials] == ["a", "b", "c", "ab", "bc", "abc"]
    assert (result.as_json()["search"], result.best.subset) == ("greedy", (0, 1, 2))


def test_max_size():
    assert list(study({}, exhaustive_limit=3, max_size=2).best_by_size) == [1, 2]


@pytest.mark.parametrize(("best", "max_size", "largest"), [(3, None, 32), (36, None, 44), (3, 50, 50)])
def test_a_wide_greedy_search_ends_once_it_gains_nothing(best, max_size, largest):
    def score(subset):
        return Scores(["x"], np.array([[min(len(subset), best)]]), np.array([100]))

    result = study_subsets(["f"] * 60, score, 8, max_size)
    assert (len(result.best.subset), max(result.best_by_size)) == (best, largest)


def test_the_limit_is_on_the_subsets_that_would_be_scored():
    assert len(study({}, exhaustive_limit=40, max_size=2, most=6).trials) == 6
    with pytest.raises(NbnnError, match="limit of 6 subsets"):
        study({}, exhaustive_limit=40, most=6)
