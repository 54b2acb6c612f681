"""A photo's pixels in the form that the network reads."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# ImageNet's, with which every DINOv2 model was trained.
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def standardised(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    rows, columns, _ = pixels.shape
    values = pixels.reshape(rows, -1).astype(np.float32)  # NumPy is slow on an axis of three.
    values /= 255
    values -= np.tile(MEAN, columns)
    values /= np.tile(DEVIATION, columns)
    return values.reshape(pixels.shape)


def cut_into_patches(pixels: NDArray[Any], size: int) -> NDArray[Any]:
    """From (height, width, 3) to (rows, columns, size, 3 × size). The sides must be whole patches."""
    return pixels.reshape(len(pixels) // size, size, -1, 3 * size).swapaxes(1, 2)
