"""Turned views know where their points lie in the photo."""

import numpy as np
import pytest

from nbnn_cli.core.descriptors import Patches
from nbnn_cli.core.photos import Picture
from nbnn_cli.features.views import aligned_views, turned_view


@pytest.mark.parametrize("degrees", [10, 90, 200])
def test_a_spot_is_traced_back_to_its_place(degrees):
    pixels = np.zeros((80, 100, 3), np.uint8)
    pixels[29:32, 69:72] = 255
    view = turned_view(Picture(pixels, 200, 160, ""), degrees)  # Decoded at half its size.
    spot = 2 * (np.argwhere(view.picture.pixels[..., 0] > 127).mean(axis=0)[::-1] + 0.5)
    patches = view.in_photo(Patches.at(np.zeros((2, 1)), np.array([spot, (1, 1)]), np.ones(2)))
    np.testing.assert_allclose(patches.xy, [(141, 61)], atol=1)  # The corner lies beyond the photo.


@pytest.mark.parametrize("degrees", [10, 44, 130, 180])
def test_an_aligned_view_is_one_of_the_upright_photo_s_four(degrees):
    pixels = np.full((200, 260, 3), 70, np.uint8)
    pixels[60:140, 80:180], pixels[70:100, 90:120] = 160, 0
    upright = Picture(pixels, 260, 200, "")
    [found] = aligned_views(turned_view(upright, degrees).picture, 1)
    errors = sorted(
        np.abs(each.pixels - found.pixels.astype(int)).mean() for each in aligned_views(upright, 4)
    )
    assert errors[0] < 1 < 5 < errors[1]
