"""Colour histograms: one per patch, or one of the whole photo.

Each descriptor is the square root of a histogram that sums to 1, so it has norm 1, and the distance between
two is Hellinger's.
"""

import cv2
import numpy as np

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches, stored_vectors, unit_rows
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import Canvas
from nbnn_cli.features.sampling import Image, sampling_of, sampling_recipe

_LOCAL_LEVELS = 4
_LOCAL_SHRINKING = 2
_GLOBAL_LEVELS = 6


class LocalColourHistogram:
    """A joint RGB histogram of 4 × 4 × 4 bins over each patch."""

    def __init__(self, name: str, settings: ExtractSettings) -> None:
        self._settings = settings
        self.kinds = [DescriptorKind(name, _LOCAL_LEVELS**3, "uint8", recipe=sampling_recipe(settings))]

    def describe(self, canvases: list[Canvas]) -> list[Described]:
        return [{self.kinds[0].name: self._patches(canvas)} for canvas in canvases]

    def _patches(self, canvas: Canvas) -> Patches:
        sampling = sampling_of(canvas, self._settings)
        if not len(sampling.xy):
            return Patches.none(self.kinds[0])
        # Colour needs no detail, so the patches are summed from the integral of a smaller picture.
        size = np.array([canvas.width, canvas.height])
        small_size = np.ceil(size / _LOCAL_SHRINKING).astype(int)
        small = cv2.resize(canvas.rgb, tuple(small_size.tolist()), interpolation=cv2.INTER_AREA)
        integral = np.zeros((small_size[1] + 1, small_size[0] + 1, _LOCAL_LEVELS**3))
        for row, votes in enumerate(_joint_votes(small.astype(np.float32))):
            np.add(integral[row, 1:], votes.cumsum(axis=1, dtype=np.float64).T, out=integral[row + 1, 1:])
        centres, reach = sampling.xy * small_size / size, sampling.widths[:, None] / 2 * small_size / size
        left, top = np.clip(np.rint(centres - reach), 0, small_size - 1).astype(int).T
        right, bottom = (
            np.clip(np.rint(centres + reach), np.column_stack([left, top]) + 1, small_size).astype(int).T
        )
        sums = integral[bottom, right] - integral[top, right] - integral[bottom, left] + integral[top, left]
        vectors = stored_vectors(unit_rows(np.sqrt(np.maximum(sums, 0))), "uint8")
        return canvas.patches(vectors, sampling.xy, sampling.widths)


class GlobalColourHistogram:
    """A joint RGB histogram of 6 × 6 × 6 bins: a channel with one element per photo (§2.3)."""

    def __init__(self, name: str, settings: ExtractSettings) -> None:
        recipe = {"max_side": settings.max_side}
        self.kinds = [DescriptorKind(name, _GLOBAL_LEVELS**3, "uint8", whole_image=True, recipe=recipe)]

    def describe(self, canvases: list[Canvas]) -> list[Described]:
        return [{self.kinds[0].name: self._patch(canvas)} for canvas in canvases]

    def _patch(self, canvas: Canvas) -> Patches:
        red, green, blue = _shares(canvas.rgb.reshape(-1, 3).T.astype(np.float32)[:, None], _GLOBAL_LEVELS)
        histogram = (red[:, None] * green).reshape(_GLOBAL_LEVELS**2, -1) @ blue.T
        return canvas.whole_patch(stored_vectors(unit_rows(np.sqrt(histogram.ravel())), "uint8"))


def _shares(values: Image, levels: int) -> Image:
    """Values from 0 to 255, of shape (..., 1, pixels), shared between the two nearest of `levels` bins."""
    centres = np.arange(levels, dtype=np.float32)[:, None]
    return np.maximum(0, 1 - np.abs(values * np.float32((levels - 1) / 255) - centres))


def _joint_votes(rgb: Image) -> Image:
    red, green, blue = _shares(np.ascontiguousarray(rgb.transpose(2, 0, 1))[:, :, None], _LOCAL_LEVELS)
    votes = (red[:, :, None] * green[:, None])[:, :, :, None] * blue[:, None, None]
    return votes.reshape(len(rgb), _LOCAL_LEVELS**3, -1)
