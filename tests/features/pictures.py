"""Made-up photos, and a short way to describe them."""

import numpy as np
from scipy.ndimage import gaussian_filter

from nbnn_cli.core.photos import Picture
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor


def texture(width=72, height=56, seed=0):
    """Smooth colour noise from 0 to 1."""
    noise = gaussian_filter(np.random.default_rng(seed).random((height, width, 3)), (2, 2, 0))
    return (noise - noise.min()) / (np.ptp(noise) or 1)


def picture(values):
    pixels = np.rint(values).astype(np.uint8)
    return Picture(pixels, pixels.shape[1], pixels.shape[0], "")


def described(values, name="sift", **settings):
    return Extractor(ExtractSettings((name,), **settings)).describe([picture(values)])[0][name]


def cosines(first, second):
    first, second = first.astype(float), second.astype(float)
    return (first * second).sum(axis=1) / np.linalg.norm(first, axis=1) / np.linalg.norm(second, axis=1)
