import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import WINDOW_SEARCHES, DetectSettings
from nbnn_cli.heads.evidence import PatchScores
from nbnn_cli.heads.window import search as windows
from nbnn_cli.heads.window.boxes import best_boxes
from nbnn_cli.heads.window.search import best_window
from tests.learning.plain import best_window_total


@pytest.mark.parametrize("search", WINDOW_SEARCHES)
@given(
    st.integers(0, 10**6),
    st.integers(1, 30),
    st.integers(1, 9),
    st.sampled_from([-9, -0.5, 0, 0.5, 9]),
    st.booleans(),
)
def test_the_search_equals_exhaustive_search(search, seed, points, places, offset, ties):
    random = np.random.default_rng(seed)
    xy = random.integers(0, (places, 7), (points, 2)).astype(np.float32)
    evidence = random.normal(offset, 1, points).round(0 if ties else 12)
    window = best_window(xy, evidence, search)
    assert window.evidence == pytest.approx(best_window_total(xy, evidence))
    assert window.evidence == pytest.approx(evidence[window.holds(xy)].sum())


@pytest.mark.parametrize("search", WINDOW_SEARCHES)
def test_no_points_give_no_window(search):
    assert best_window(np.empty((0, 2)), np.empty(0), search) is None


@pytest.mark.parametrize("offset", [-0.5, 0, 0.3])
def test_both_searches_agree_on_many_scattered_points(offset):
    random = np.random.default_rng(0)
    xy, evidence = random.random((250, 2)), random.normal(offset, 1, 250)
    assert best_window(xy, evidence, "subarray") == best_window(xy, evidence, "branch-and-bound")


def grid_with(*boxes):
    xy = np.stack(np.meshgrid(np.arange(5, 200, 10), np.arange(5, 100, 10)), -1).reshape(-1, 2)
    values = np.full(len(xy), -1.0)
    for box in boxes:
        values[((xy > box[:2]) & (xy < box[2:])).all(axis=1)] = 1
    return PatchScores(xy.astype(np.float32), np.full(len(xy), 16, np.float32), values)


@pytest.mark.parametrize("channels", [1, 5])
@pytest.mark.parametrize(
    ("layout", "slower"), [("grid", "branch_and_bound"), ("keypoints", "maximum_subarray")]
)
def test_auto_avoids_the_slower_search_however_many_channels_share_the_points(
    monkeypatch, channels, layout, slower
):
    places = np.argwhere(np.ones((10, 10)) if layout == "grid" else np.eye(100))
    xy = np.tile(places, (channels, 1))
    monkeypatch.delattr(windows, slower)
    assert best_window(xy, np.ones(len(xy))).evidence == len(xy)


def test_boxes_reach_halfway_to_the_next_point_and_come_best_first():
    large, small, speck = (140, 0, 200, 50), (10, 60, 50, 90), (90, 80, 100, 90)
    photo, evidence = Photo("a", width=200, height=100), grid_with(small, large, speck)
    assert best_boxes([evidence], photo, DetectSettings(max_objects=5)) == [(30, large), (12, small)]
    assert best_boxes([evidence], photo, DetectSettings()) == [(30, large)]


def test_a_further_box_gets_no_evidence_from_an_earlier_one_at_any_threshold():
    large, small = (140, 0, 200, 50), (10, 60, 50, 90)
    cores = grid_with((150, 10, 180, 40), (20, 70, 40, 80))
    photo, settings = Photo("a", width=200, height=100), DetectSettings(max_objects=5)
    found = best_boxes([grid_with(small, large), cores], photo, settings)
    assert [(totals.tolist(), box) for totals, box in found] == [([30, 9], large), ([12, 2], small)]
