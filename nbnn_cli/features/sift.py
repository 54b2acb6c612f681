"""SIFT (Lowe, 2004) on grey or on three colour planes, upright, with RootSIFT as an option.

A block has 128 entries, ordered by cell row, cell column and orientation. Orientation k points k × 45° from
the x axis toward the y axis, which points down.
"""

import functools
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described, DescriptorKind, Patches, stored_vectors
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.canvas import Canvas
from nbnn_cli.features.colour_planes import SIFT_PLANES, colour_plane, faintness
from nbnn_cli.features.sampling import CELLS, Image, Keypoints, Sampling, sampling_of, sampling_recipe

ORIENTATIONS = 8
BLOCK_SIZE = CELLS * CELLS * ORIENTATIONS

_CLIP = 0.2
_FLAT_BELOW = 1e-3
"""A block with less gradient than this is flat, and becomes zeros: normalising would only magnify noise."""
_LARGEST_BYTE = 127
"""Keeps SIFT on the kernel's fastest path. Only a patch with under four active bins exceeds it."""
_FAINT_CONTRAST, _WIDER = 0.02, 1.5
"""For `keypoint-sift`: half of OpenCV's least contrast, and the factor on Lowe's patch width."""

# Lowe's Gaussian window, with σ of half the patch, taken at the centre of each cell.
_FALLOFF = np.exp(-((np.arange(CELLS) - (CELLS - 1) / 2) ** 2) / (2 * (CELLS / 2) ** 2))
_WINDOW = np.repeat(np.outer(_FALLOFF, _FALLOFF), ORIENTATIONS).astype(np.float32)


class Sift:
    def __init__(self, name: str, settings: ExtractSettings) -> None:
        self._planes = SIFT_PLANES[name]
        self._settings = settings
        recipe = sampling_recipe(settings) | {"root_sift": settings.root_sift}
        self.kinds = [DescriptorKind(name, BLOCK_SIZE * len(self._planes), "uint8", recipe=recipe)]

    def describe(self, canvases: list[Canvas]) -> list[Described]:
        return [{self.kinds[0].name: self.at(canvas, self._sampling(canvas))} for canvas in canvases]

    def _sampling(self, canvas: Canvas) -> Sampling:
        return sampling_of(canvas, self._settings)

    def at(self, canvas: Canvas, sampling: Sampling) -> Patches:
        if not len(sampling.xy):
            return Patches.none(self.kinds[0])
        root = self._settings.root_sift
        blocks = [
            canvas.shared(
                ("sift", plane, sampling, root), functools.partial(_block, canvas, plane, sampling, root)
            )
            for plane in self._planes
        ]
        vectors = stored_vectors(blocks[0] if len(blocks) == 1 else _unit(np.hstack(blocks)), "uint8")
        if not vectors.any():  # A blank photo.
            return Patches.none(self.kinds[0])
        return canvas.patches(np.minimum(vectors, _LARGEST_BYTE, out=vectors), sampling.xy, sampling.widths)


class KeypointSift(Sift):
    """A companion to a dense grid: grey SIFT at blobs, which matches wherever in the photo they lie.

    It is there to recognise an object's parts, so it takes a larger photo, fainter blobs and wider patches
    than `--sampling keypoints`.
    """

    enlargement = 1.5

    def __init__(self, name: str, settings: ExtractSettings) -> None:
        super().__init__("sift", settings)
        recipe = {"max_side": settings.max_side, "root_sift": settings.root_sift, "anywhere": True}
        self.kinds = [DescriptorKind(name, BLOCK_SIZE, "uint8", recipe=recipe)]

    def _sampling(self, canvas: Canvas) -> Sampling:
        blobs = Keypoints.blobs(canvas.rgb, _FAINT_CONTRAST)
        return Keypoints(blobs.xy, blobs.widths * _WIDER, cell=4)


def orientation_votes(image: Image) -> Image:
    """Each pixel's gradient magnitude, shared between the two nearest orientations."""
    dx, dy = (
        cv2.Sobel(image, cv2.CV_32F, *order, ksize=1, scale=0.5, borderType=cv2.BORDER_REPLICATE)
        for order in ((1, 0), (0, 1))
    )
    magnitude, angle = cv2.cartToPolar(dx, dy)
    angle *= np.float32(ORIENTATIONS / (2 * np.pi))
    lower = angle.astype(np.uint8)
    upper_share = (angle - lower) * magnitude
    rows, columns = image.shape
    votes = np.zeros((rows, ORIENTATIONS, columns), np.float32)
    first_bin = np.arange(rows)[:, None] * (ORIENTATIONS * columns) + np.arange(columns)
    for orientation, share in ((lower, magnitude - upper_share), (lower + 1, upper_share)):
        votes.ravel()[first_bin + (orientation & (ORIENTATIONS - 1)) * np.intp(columns)] = share
    return votes


def _block(canvas: Canvas, plane: str, sampling: Sampling, root: bool) -> Image:
    block = sampling.histograms(colour_plane(canvas, plane), orientation_votes).reshape(-1, BLOCK_SIZE)
    block *= _WINDOW
    norms = _norms(block)
    np.minimum(block, np.where(norms < _FLAT_BELOW * faintness(plane), 0, _CLIP * norms), out=block)
    # RootSIFT is the root of the L1-normalised block, which is the root brought to norm 1.
    return _unit(np.sqrt(block, out=block) if root else block)


def _norms(vectors: Image) -> NDArray[Any]:
    return np.sqrt(np.einsum("nd,nd->n", vectors, vectors))[:, None]


def _unit(vectors: Image) -> Image:
    vectors *= 1 / np.maximum(_norms(vectors), 1e-20)
    return vectors
