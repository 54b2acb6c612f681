"""How well the masks that `--masks` would write fit the true ones. Making them needs the photos."""

from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.segmentation import instance_mask, picture_side
from nbnn_cli.reports.photo_finder import PhotoFinder
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import single_threaded_blas, threaded_map
from nbnn_cli.scoring.localisation import MaskOverlaps, mask_overlaps
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.predictions import lists_all_objects


def score_masks(predictions: Sequence[Prediction], reader: Reader, photos: Path | None) -> MaskOverlaps:
    """`reader` is the predictions' file, and `photos` is where the photos have moved."""
    masked = [each for each in predictions if any(one.mask for one in each.photo.objects)]
    if not masked or reader.header.kind != "detections":
        return {}
    finder, all_objects = PhotoFinder(reader, photos), lists_all_objects(reader)
    if any(len(each.listed(all_objects)) < sum(each.counts.values()) for each in masked):
        log.warning("Mask IoU leaves out objects that were counted. To score them too, give --all-objects.")

    def overlaps(prediction: Prediction) -> dict[str, float]:
        photo, found = prediction.photo, prediction.listed(all_objects)
        has_outline = any(each.coverage is not None for each in found)
        picture = finder.picture(photo, picture_side(found)) if has_outline else None
        return mask_overlaps(photo, found, instance_mask(found, photo, picture))

    with single_threaded_blas():
        scores = dict(zip((each.path for each in masked), threaded_map(overlaps, masked, None), strict=True))
    finder.warn_of_missing("Scored only rough masks")
    return scores
