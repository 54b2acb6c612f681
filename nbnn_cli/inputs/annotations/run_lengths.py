"""Converting masks to and from COCO's run-length encoding, and from polygons."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from nbnn_cli.core.limits import MAX_PIXELS
from nbnn_cli.core.masks import Mask
from nbnn_cli.inputs.annotations.shapes import Polygon


def mask_of_runs(runs: Iterable[Any], width: int, height: int) -> Mask:
    """Build a mask from run lengths. Raises ValueError unless they exactly fill an image of that size."""
    lengths = [int(run) for run in runs]
    if min(width, height, *lengths) < 0 or sum(lengths) != width * height or width * height > MAX_PIXELS:
        raise ValueError(f"its run lengths do not add up to a photo of {width}x{height} pixels")
    return Mask.from_runs(lengths, width, height)


def mask_of_coco(encoded: dict[str, Any]) -> Mask:
    """Decode COCO's `size` and `counts`, where `counts` is a list or a compressed string."""
    height, width = map(int, encoded["size"])
    counts = encoded["counts"]
    return mask_of_runs(counts if isinstance(counts, list) else _decompressed(counts.encode()), width, height)


def coco_of_mask(mask: Mask) -> dict[str, Any]:
    size = [mask.height, mask.width]
    encoded = coco_masks.frPyObjects({"size": size, "counts": mask.runs.tolist()}, *size)
    return {"size": size, "counts": encoded["counts"].decode()}


def mask_of_polygons(polygons: Sequence[Polygon], width: int, height: int) -> Mask:
    # Clip first: pycocotools traces each edge pixel by pixel, so a far-off corner would exhaust the memory.
    reach = np.array([width, height])
    outlines = [np.clip(polygon, -reach, 2 * reach).ravel().tolist() for polygon in polygons]
    encoded = coco_masks.merge(coco_masks.frPyObjects(outlines, height, width))
    return Mask.from_runs(_decompressed(encoded["counts"]), width, height)


def _decompressed(text: bytes) -> list[int]:
    """Decode COCO's compressed string to run lengths.

    pycocotools can only decode it to pixels, and returns uninitialised memory if the string is too short.

    Each character is 48 plus five bits of a signed number, lowest bits first, plus 32 if more follow. From
    the fourth run on, each is stored as its difference from the run two before it.
    """
    runs: list[int] = []
    number = shift = 0
    for character in text:
        bits = character - 48
        number |= (bits & 31) << shift
        shift += 5
        if shift > 64:
            raise ValueError("its run lengths are damaged")
        if not bits & 32:
            number -= 1 << shift if bits & 16 else 0
            runs.append(number + runs[-2] if len(runs) > 2 else number)
            number = shift = 0
    return runs
