import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nbnn_cli.bayes.bins import MAX_BIN, Grid, Tally, distinct_cells
from nbnn_cli.bayes.settings import HistogramSettings

shapes = st.tuples(st.integers(1, 12), st.integers(1, 6))


@given(arrays(np.int64, shapes, elements=st.integers(-2, 2) | st.integers(-MAX_BIN, MAX_BIN)))
def test_distinct_cells_equal_numpy(cells):
    expected, numbers = np.unique(cells, axis=0, return_inverse=True)
    assert [each.tolist() for each in distinct_cells(cells)] == [expected.tolist(), numbers.ravel().tolist()]


@given(arrays(np.int64, (20, 3), elements=st.integers(0, 2)))
def test_a_tally_equals_counting(rows):
    tally = Tally.of_rows(rows[:, :2], rows[:, 2]).over([1])
    asked = [2, 0, 7, 2]
    expected = [[np.sum((rows[:, 1] == at) & (rows[:, 2] == label)) for label in range(3)] for at in asked]
    assert tally.counts_at(np.array(asked)[:, None], 3).tolist() == expected


def test_a_value_on_an_edge_opens_its_bin():
    values = np.array([[0.3], [0.29], [-0.01], [1e308]])
    assert Grid.unlimited(np.array([0.1])).cells(values).ravel().tolist() == [3, 2, -1, MAX_BIN]


@pytest.mark.parametrize(("column", "width"), [([0, 255], 20), ([0, 0.9], 0.1), ([0, 1], 1), ([0, 0], 1)])
def test_widths_are_round(column, width):
    assert Grid.fit(np.array(column, float)[:, None], HistogramSettings(bins=10)).widths.tolist() == [width]


@pytest.mark.parametrize("outliers", [[9999], [-9999, 9999], [999, 1e6, 1e300], [-1e308, 1e308], [-999] * 60])
def test_outliers_change_no_width_and_get_a_bin_of_their_own(outliers):
    values = np.array([*np.linspace(0, 9.9, 100), *outliers])[:, None]
    grid = Grid.fit(values, HistogramSettings(bins=10))
    bins = grid.cells(values).ravel().tolist()
    assert (grid.widths.tolist(), set(bins[:100])) == ([1], set(range(10)))
    assert bins[100:] == [15 if value > 0 else -6 for value in outliers]


def test_a_long_tail_and_a_rare_flag_are_not_outliers():
    values = np.array([1.05 ** np.arange(100), np.arange(100) > 97]).T
    assert (np.abs(Grid.fit(values, HistogramSettings()).limits) == MAX_BIN).all()
