"""Labels for annotated photos and objects that have none of their own."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nbnn_cli.core.photos import BACKGROUND, Photo, class_names
from nbnn_cli.inputs.annotations.names import is_photo_folder
from nbnn_cli.model.object_classes import UNNAMED, main_class, relabelled, spelt_as
from nbnn_cli.runtime.progress import log


class Reading(NamedTuple):
    """A photo with the objects that its annotation states, under the names that it gives them."""

    photo: Photo
    numbered: bool = False
    """Whether those names are only class numbers."""
    failed: bool = False
    """Whether there is an annotation, but nothing could be had from it."""


def labelled(readings: Sequence[Reading]) -> list[Photo]:
    """A photo with no label gets that of its objects, and an object with no name that of its photo.

    A photo with neither is background, unless its annotation failed: then it stays without a label.
    """
    names = {each.label for reading in readings for each in reading.photo.objects if not reading.numbered}
    folders = class_names(reading.photo for reading in readings)
    classes = [name for name in folders if not is_photo_folder(name) or spelt_as(name, names)]
    unlabelled = [reading for reading in readings if reading.photo.label not in classes]
    numbers = {each.label for reading in unlabelled if reading.numbered for each in reading.photo.objects}
    if len(numbers) > 1:
        log.warning("The annotated classes have only numbers. To name them, add a classes.txt or data.yaml.")

    def with_labels(reading: Reading) -> Photo:
        photo = reading.photo
        own = photo.label if photo.label in classes else ""

        def name_of(stated: str) -> str:
            if not stated or (reading.numbered and (own or len(numbers) <= 1)):
                return own or UNNAMED
            return spelt_as(stated, classes) or stated

        photo = relabelled(photo, name_of)
        return replace(photo, label=own or main_class(photo) or ("" if reading.failed else BACKGROUND))

    return [with_labels(reading) for reading in readings]
