"""Object detection metrics: CorLoc, average precision, mask IoU and counting error."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.photos import UNREADABLE, Photo
from nbnn_cli.core.predictions import Detection, FoundObject, Prediction
from nbnn_cli.scoring.box_metrics import HIT, PhotoBoxes, ap50, average_precision, best_overlap
from nbnn_cli.scoring.metrics import wilson_interval

MaskOverlaps = Mapping[str, Mapping[str, float]]
"""The result of `mask_overlaps` for each photo, by its path."""

_RESAMPLINGS = 1000
"""Bootstrap samples for the confidence interval of the counting error."""


class Count(NamedTuple):
    """The numbers of found, true and difficult objects of one class in one photo."""

    found: int
    true: int
    difficult: int

    @property
    def error(self) -> int:
        """The absolute counting error. Difficult objects are optional: counting them is not an error."""
        return max(self.true - self.found, self.found - self.true - self.difficult, 0)


@dataclass(frozen=True)
class Localisation:
    """The detection metrics of one object class.

    Metrics that need true boxes (`located`, `average_precision`, `ap50`) are None if any object is annotated
    with a point. Average precisions are also None if every true object is marked as difficult.
    """

    photos: int
    """The number of photos in which the class is annotated."""
    located: int | None
    """How many of them have a correct top-scoring box of this class, whatever their label (for CorLoc)."""
    located_by_whole_image: int
    """The same if the box were always the whole photo, as a baseline."""
    average_precision: float | None
    """Pascal VOC AP, of the boxes in the photos that were labelled with this class."""
    ap50: float | None
    """COCO AP at an IoU of 0.5, of all candidate boxes."""
    ap_centre: float | None
    """Like `ap50`, but a box is correct if its centre lies in a true box."""
    mask_overlaps: list[float]
    """The mask IoU in each photo that has true masks."""
    counts: dict[str, Count]
    """By photo path. Includes photos without the class, and excludes those with a crowd of it."""


def true_class(prediction: Prediction, axes: Axes) -> str:
    """The true class with which to compare a predicted label.

    If the photo has objects of several classes, predicting any of them is correct.
    """
    if prediction.label in axes.objects and prediction.photo.objects_of(prediction.label):
        return prediction.label
    return axes.class_of(prediction.photo.label)


def localisations(scored: Sequence[Prediction], axes: Axes, masks: MaskOverlaps) -> dict[str, Localisation]:
    """The detection metrics of each object class that is annotated in at least one photo."""
    scored = [each for each in scored if not each.photo.partial]  # Partly annotated photos cannot be scored.
    annotated = {each.label for prediction in scored for each in prediction.photo.objects}
    return {name: _localisation(scored, axes, name, masks) for name in axes.objects if name in annotated}


def mask_overlaps(photo: Photo, found: Sequence[FoundObject], numbered: NDArray[Any]) -> dict[str, float]:
    """The IoU of predicted and true pixels, for each class that has true masks in the photo.

    `numbered` has shape (height, width), with 0 for the background and 1, 2, … for the objects in `found`.
    Predicted pixels within a crowd are ignored.
    """
    result = {}
    for name in {each.label for each in photo.objects}:
        if (true := photo.true_pixels(name)) is not None:
            covered = np.array([False, *(each.label == name for each in found)])[numbered]
            for crowd in photo.crowds:
                if crowd.label == name and crowd.mask:
                    covered &= true | ~crowd.mask.pixels()
            result[name] = float((covered & true).sum() / (covered | true).sum())
    return result


def object_rates(objects: Sequence[Localisation]) -> dict[str, Any]:
    """Summarise the metrics of several classes, under the keys of `evaluate --json`.

    Average precisions are averaged over classes. The other metrics are pooled over photos.
    """
    boxed = [each for each in objects if each.located is not None]
    photos = sum(each.photos for each in boxed)
    counts = [one for each in objects for one in each.counts.values()]
    true = sum(each.true for each in counts)
    return {
        "annotated_photos": sum(each.photos for each in objects),
        "corloc": sum(each.located or 0 for each in boxed) / photos if photos else None,
        "corloc_whole_image": sum(each.located_by_whole_image for each in boxed) / photos if photos else None,
        "average_precision": _mean(each.average_precision for each in objects),
        "ap50": _mean(each.ap50 for each in objects),
        "ap_centre": _mean(each.ap_centre for each in objects),
        "mask_iou": _mean(overlap for each in objects for overlap in each.mask_overlaps),
        "found_count": sum(each.found for each in counts),
        "true_count": true,
        "count_error": _mean(each.error for each in counts if each.true or each.difficult),
        "relative_count_error": sum(each.error for each in counts) / true if true else None,
        "relative_count_error_interval": _count_interval(objects) if true else None,
    }


def _count_interval(objects: Sequence[Localisation]) -> list[float]:
    """The 95% confidence interval of the relative counting error, by a bootstrap over photos.

    The bootstrap interval has no width if a few photos all have the same error. So it is widened to contain
    the Wilson interval that would apply if each object were miscounted independently.
    """
    by_photo: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(2))
    for each in objects:
        for path, count in each.counts.items():
            by_photo[path] += count.error, count.true
    table, random = np.array(list(by_photo.values())), np.random.default_rng(0)
    errors, true = np.array([random.choice(table, len(table)).sum(axis=0) for _ in range(_RESAMPLINGS)]).T
    low, high = np.percentile(errors[true > 0] / true[true > 0], (2.5, 97.5))
    all_errors, all_true = map(int, table.sum(axis=0))
    least, most = wilson_interval(min(all_errors, all_true), all_true)
    return [float(min(low, least)), float(max(high, most))]


def _localisation(scored: Sequence[Prediction], axes: Axes, name: str, masks: MaskOverlaps) -> Localisation:
    own = [each for each in scored if each.photo.objects_of(name)]
    judged = [each for each in scored if is_known(each.photo, name)]
    # The annotation of an unreadable photo is unknown, so it counts as one missed object.
    unread = sum(
        each.photo.label == name and each.status == UNREADABLE and not each.photo.objects for each in scored
    )
    labelled = [photo_boxes(each.photo, name, each.boxes if each.label == name else ()) for each in judged]
    candidates = [
        photo_boxes(
            each.photo, name, [Detection(one.score, *one.box) for one in each.objects if one.label == name]
        )
        for each in judged
    ]
    rankable = bool(unread) or any(each.true for each in candidates)
    located = by_whole = 0
    for each in own:
        true = [one.box for one in each.photo.objects_of(name)]
        located += best_overlap(each.windows[axes.objects.index(name)].box, true) >= HIT
        by_whole += best_overlap((0, 0, each.photo.width, each.photo.height), true) >= HIT
    boxed = not any(one.point for each in own for one in each.photo.objects_of(name))
    return Localisation(
        len(own) + unread,
        located if boxed else None,
        by_whole,
        average_precision(labelled, unread) if rankable and boxed else None,
        ap50(candidates, unread) if rankable and boxed else None,
        ap50(candidates, unread, by_centre=True) if rankable else None,
        [masks[each.path][name] for each in own if name in masks.get(each.path, {})],
        {
            each.path: Count(
                sum(one.counted and one.label == name for one in each.objects),
                len(boxes.true),
                len(boxes.difficult),
            )
            for each, boxes in zip(judged, candidates, strict=True)
            if not boxes.crowds
        },
    )


def is_known(photo: Photo, name: str) -> bool:
    """Whether the photo is completely annotated for the class `name`.

    A photo that is labelled `name` but has no such object is assumed to be missing its annotation.
    """
    return bool(photo.label) and not photo.partial and (photo.label != name or bool(photo.objects_of(name)))


def photo_boxes(photo: Photo, name: str, found: Sequence[Detection]) -> PhotoBoxes:
    """Pair the detections `found` with the photo's true boxes of the class `name`."""
    objects = photo.objects_of(name)
    return PhotoBoxes(
        found,
        [each.box for each in objects if not each.difficult],
        [each.box for each in objects if each.difficult],
        [each.box for each in photo.crowds if each.label == name],
    )


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.mean(known)) if known else None
