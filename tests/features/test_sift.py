import re

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from nbnn_cli.core.descriptors import BYTE_UNIT
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import Canvas
from nbnn_cli.features.colour_planes import SIFT_PLANES
from nbnn_cli.features.sampling import Keypoints
from nbnn_cli.features.sift import Sift
from nbnn_cli.inputs.pictures import read_picture
from tests.features.pictures import cosines, described, picture, texture

COLOUR_SIFTS = [name for name in SIFT_PLANES if name != "sift"]


def plain_sift(grey, x, y, cell, root):
    """One descriptor, straight from the definition."""
    sigma = np.sqrt(max((cell / 6) ** 2 - 0.25, 0))
    padded = np.pad(gaussian_filter(grey, sigma, mode="nearest", radius=int(np.ceil(3 * sigma))), 1, "edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    magnitude, turns = np.hypot(dx, dy), np.arctan2(dy, dx) / (np.pi / 4)
    rows, columns = np.indices(grey.shape) + 0.5

    histogram = np.zeros((4, 4, 8))
    for row, column, orientation in np.ndindex(histogram.shape):
        down = np.maximum(0, 1 - abs((rows - y) / cell - (row - 1.5)))
        across = np.maximum(0, 1 - abs((columns - x) / cell - (column - 1.5)))
        around = np.maximum(0, 1 - abs((turns - orientation + 4) % 8 - 4))
        window = np.exp(-((row - 1.5) ** 2 + (column - 1.5) ** 2) / 8)
        histogram[row, column, orientation] = window * (magnitude * down * across * around).sum()
    clipped = np.minimum(histogram.ravel() / np.linalg.norm(histogram), 0.2)
    return np.sqrt(clipped / clipped.sum()) if root else clipped / np.linalg.norm(clipped)


@pytest.mark.parametrize(
    ("step", "cell_sizes", "root"), [(8, (4, 8), True), (16, (4, 8), False), (7, (3, 5), True)]
)
def test_dense_sift_equals_its_plain_twin(step, cell_sizes, root):
    pixels = np.rint(255 * texture(53, 41))
    patches = described(pixels, step=step, cell_sizes=cell_sizes, root_sift=root)
    assert set(patches.scale) == {4 * cell for cell in cell_sizes}
    for vector, (x, y), width in zip(patches.vectors, patches.xy, patches.scale, strict=True):
        expected = plain_sift(pixels.mean(axis=2), x, y, width / 4, root)
        np.testing.assert_allclose(vector, expected * BYTE_UNIT, atol=1)


def test_keypoints_on_the_grid_agree_with_dense_sift():
    pixels = 255 * texture(96, 80)
    dense = described(pixels)
    sampled = Sift("sift", ExtractSettings()).at(
        Canvas(picture(pixels), 320), Keypoints(dense.xy, dense.scale)
    )
    assert cosines(dense.vectors, sampled.vectors).min() > 0.97


# The lighting changes of van de Sande et al., as (gain, offset). They keep whole numbers whole.
LIGHTS = {
    "brighter": (2, 0),
    "shifted": (1, 120),
    "brighter and shifted": (2, 40),
    "coloured": ((1, 3, 2), 0),
    "coloured and shifted": ((1, 3, 2), (90, 0, 30)),
}
INVARIANT_TO = {
    "sift": {"brighter", "shifted", "brighter and shifted"},
    "opponent-sift": {"brighter", "shifted", "brighter and shifted"},
    "rg-sift": {"brighter"},
    "c-sift": {"brighter"},
    "transformed-color-sift": set(LIGHTS),
}


@pytest.mark.parametrize("light", LIGHTS)
@pytest.mark.parametrize("name", SIFT_PLANES)
def test_invariance_to_lighting_is_what_the_definition_promises(name, light):
    pixels, (gain, offset) = np.rint(2 + 80 * texture()), LIGHTS[light]
    before, after = described(pixels, name).vectors, described(pixels * gain + offset, name).vectors
    change = np.linalg.norm(before.astype(float) - after, axis=1).mean() / BYTE_UNIT
    if light in INVARIANT_TO[name]:
        assert change < 0.02
    else:
        assert change > 0.03


def test_transformed_colour_sift_is_changed_by_light_that_mixes_the_channels():
    pixels = 255 * texture()
    mixed = 0.6 * pixels + 0.4 * np.roll(pixels, 1, axis=2)
    before, after = (described(each, "transformed-color-sift").vectors for each in (pixels, mixed))
    assert cosines(before, after).mean() < 0.98


@pytest.mark.parametrize("name", COLOUR_SIFTS)
def test_a_grey_photo_repeats_its_intensity_block_and_has_none_of_zeros(name):
    grey = 255 * texture()[:, :, :1].repeat(3, axis=2)
    blocks = described(grey, name).vectors.reshape(-1, 3, 128) * np.sqrt(3)
    assert np.abs(blocks - described(grey).vectors[:, None]).max() <= 3


def test_flat_patches_are_zero_and_the_rest_stay_on_the_fast_path_of_the_kernel():
    pixels = np.full((80, 120, 3), 200.0)
    pixels[:, 100:] = 0
    patches = described(pixels, root_sift=False)
    norms = np.linalg.norm(patches.vectors, axis=1)
    assert not norms[patches.xy[:, 0] < 70].any()
    assert 200 < norms[patches.xy[:, 0] == 100].min() <= norms.max() < 256
    assert patches.vectors.max() <= 127


def theirs_and_ours(data, name):
    """Its descriptors, and ours on its keypoints as (keypoints, blocks, cells, orientations)."""
    folder = data / "colordescriptor"
    lines = (folder / f"image_0001___{name.replace('-', '')}.txt").read_text().splitlines()[3:]
    table = np.array([re.sub("<CIRCLE|[>;]", "", line).split() for line in lines], float)
    # It counts pixels from 1, a cell is three times its scale, and its orientations turn the other way.
    keypoints = Keypoints(table[:, :2] - 0.5, 12 * table[:, 2])
    canvas = Canvas(read_picture(folder / "image_0001.jpg", 1000), 1000)
    ours = Sift(name, ExtractSettings(root_sift=False)).at(canvas, keypoints).vectors
    return table[:, 5:], ours.reshape(len(table), -1, 16, 8)[..., -np.arange(8)]


def test_sift_agrees_with_colordescriptor(data):
    theirs, ours = theirs_and_ours(data, "sift")
    assert np.median(cosines(theirs, ours.reshape(theirs.shape))) > 0.96


def test_opponent_sift_agrees_with_colordescriptor(data):
    theirs, ours = theirs_and_ours(data, "opponent-sift")
    # It writes blue-yellow before red-green, and the last with the opposite sign: half a turn.
    aligned = np.stack([ours[:, 0], ours[:, 2], np.roll(ours[:, 1], 4, axis=-1)], axis=1)
    assert np.median(cosines(theirs, aligned.reshape(theirs.shape))) > 0.86
