import re

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter, gaussian_laplace, maximum_filter

from nbnn_cli.features.harris_laplace import harris_laplace
from tests.features.pictures import cosines, described, texture


def plain_harris_laplace(rgb):
    """Rows of x, y and σ, with every blur at full size."""
    grey, sigmas, points = rgb @ [0.299, 0.587, 0.114] / 255, 0.75 * 2 ** (np.arange(21) / 4), set()
    strength = np.abs([sigma**2 * gaussian_laplace(grey, sigma, mode="nearest") for sigma in sigmas])
    for level in range(2, 17, 2):
        inner = sigmas[level - 2]
        dx, dy = (inner * gaussian_filter(grey, inner, order, mode="nearest") for order in ((0, 1), (1, 0)))
        xx, yy, xy = (
            gaussian_filter(each, sigmas[level], mode="nearest") for each in (dx**2, dy**2, dx * dy)
        )
        measure = xx * yy - xy**2 - 0.06 * (xx + yy) ** 2
        for y, x in np.argwhere(((measure == maximum_filter(measure, 7)) & (measure > 1e-9))[1:-1, 1:-1]) + 1:
            at = strength[:, y, x]
            near = range(max(level - 3, 1), level + 4)
            peaks = [(at[each], each) for each in near if at[each] > max(at[each - 1], at[each + 1], 0.03)]
            points |= {(x + 0.5, y + 0.5, sigmas[max(peaks)[1]])} if peaks else set()
    return np.array(sorted(points))


def agreement(ours, theirs):
    """The shares of each one's points that the other has, within a pixel and one step of scale."""
    near = np.abs(ours[:, None, :2] - theirs[:, :2]).max(axis=2) <= 1
    near &= np.abs(np.log2(ours[:, None, 2] / theirs[:, 2])) < 0.3
    return near.any(axis=1).mean(), near.any(axis=0).mean()


def test_it_finds_the_points_of_its_plain_twin():
    rgb = np.rint(255 * texture(200, 150)).astype(np.uint8)
    expected = plain_harris_laplace(rgb)
    assert len(expected) > 200
    assert min(agreement(np.column_stack(harris_laplace(rgb)), expected)) > 0.93


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (300, 3), (60, 60)])
def test_a_blank_or_tiny_photo_has_no_points(size):
    for name in ("sift", "color-histogram", "keypoint-sift"):
        assert not len(described(np.full((*size, 3), 90), name, sampling="harris-laplace"))


def test_points_and_descriptors_are_those_of_colordescriptor(data):
    folder = data / "colordescriptor"
    lines = (folder / "image_0001___sift.txt").read_text().splitlines()[3:]
    table = np.array([re.sub("<CIRCLE|[>;]", "", line).split() for line in lines], float)
    theirs = table[:, :3] - (0.5, 0.5, 0)  # It counts pixels from 1.
    pixels = np.asarray(Image.open(folder / "image_0001.jpg"))
    patches = described(pixels, sampling="harris-laplace", root_sift=False, max_side=400)
    ours = np.column_stack([patches.xy, patches.scale / 12])
    assert min(agreement(ours, theirs)) > 0.96

    our_rows, their_rows = np.nonzero(np.abs(ours[:, None] - theirs).max(axis=2) < 0.01)
    assert len(our_rows) > 0.85 * len(theirs)
    turned = patches.vectors[our_rows].reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)
    assert np.median(cosines(turned, table[their_rows, 5:])) > 0.98


def test_caltech_gets_about_as_many_points_as_in_the_release(data):
    """Its files average 640 points per 95,000 pixels."""
    points = pixels = 0
    for name in ("airplanes", "BACKGROUND_Google", "car_side", "Faces", "Motorbikes"):
        for file in sorted((data / "caltech101" / name).iterdir())[:8]:
            photo = Image.open(file).convert("RGB")
            points += len(harris_laplace(np.asarray(photo))[1])
            pixels += photo.width * photo.height
    assert points / pixels * 95_000 == pytest.approx(640, rel=0.15)
