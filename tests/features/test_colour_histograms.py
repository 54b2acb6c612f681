import numpy as np
import pytest

from nbnn_cli.core.descriptors import BYTE_UNIT
from tests.features.pictures import described, texture

RED, BLUE = (255, 0, 0), (0, 0, 255)


@pytest.fixture
def flag():
    """One quarter red, on the left, and the rest blue."""
    return np.hstack([np.full((40, 40, 3), RED), np.full((40, 120, 3), BLUE)])


def shares(vectors, levels):
    return (vectors.reshape(-1, levels, levels, levels) / BYTE_UNIT) ** 2


def test_the_global_histogram_holds_each_colour_s_share_at_the_centre_of_the_photo(flag):
    patches = described(flag, "global-color-histogram")
    expected = np.zeros((1, 6, 6, 6))
    expected[0, 5, 0, 0], expected[0, 0, 0, 5] = 0.25, 0.75
    np.testing.assert_allclose(shares(patches.vectors, 6), expected, atol=0.005)
    assert patches.xy.tolist() == [[80, 20]]


def test_the_global_histogram_ignores_where_the_colours_are():
    pixels = 255 * texture()
    shuffled = np.random.default_rng(0).permutation(pixels.reshape(-1, 3)).reshape(pixels.shape)
    first, second = (
        described(each, "global-color-histogram").vectors.astype(int) for each in (pixels, shuffled)
    )
    np.testing.assert_allclose(first, second, atol=1)


def test_local_histograms_see_only_their_own_patch(flag):
    patches = described(flag, "color-histogram", cell_sizes=(4,))
    found, x = shares(patches.vectors, 4), patches.xy[:, 0]
    np.testing.assert_allclose(
        found[:, 3, 0, 0], np.interp(x, [32, 48], [1, 0]), atol=0.06
    )  # Edges are soft.
    np.testing.assert_allclose(found[:, 3, 0, 0] + found[:, 0, 0, 3], 1, atol=0.05)


@pytest.mark.parametrize(
    ("name", "levels", "between"), [("color-histogram", 4, 17), ("global-color-histogram", 6, 10)]
)
def test_a_colour_between_two_bins_is_shared_by_both(name, levels, between):
    found = shares(described(np.full((40, 40, 3), (0, between, 0)), name).vectors, levels)
    np.testing.assert_allclose(found[:, 0, :2, 0] - [0.8, 0.2], 0, atol=0.01)
