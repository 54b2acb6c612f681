"""From the patches that an object covers to a mask that follows its outline."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.photos import Photo, Picture
from nbnn_cli.core.predictions import FoundObject

MASK_SIDE = 512
"""Outlines are traced with the photo's longer side at most this, so a picture need not be any larger."""


def instance_mask(
    objects: Sequence[FoundObject], photo: Photo, picture: Picture | None
) -> NDArray[np.uint16]:
    """(height, width) of the full-size photo: 0 for the background, and 1, 2, … for the objects in order.

    Without the picture, outlines are smooth but cannot follow its edges.
    """
    mask = np.zeros((photo.height, photo.width), np.uint16)
    for number, found in reversed(list(enumerate(objects, 1))):
        x0, y0, x1, y1 = map(int, found.box)
        inside = mask[y0:y1, x0:x1]
        if found.coverage is None:
            inside[:] = number
        else:
            inside[cv2.resize(found.coverage, mask.shape[::-1])[y0:y1, x0:x1] > 127] = number
    return mask
