"""Filling in the missing labels of annotated photos and of their objects."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from nbnn_cli.core.photos import BACKGROUND, Photo, class_names
from nbnn_cli.inputs.annotations.names import is_photo_folder
from nbnn_cli.model.object_classes import UNNAMED, main_class, relabelled, spelt_as
from nbnn_cli.runtime.progress import log


class AnnotatedPhoto(NamedTuple):
    """A photo with its objects, fill_labels as the annotation file labels them."""

    photo: Photo
    numbered: bool = False
    """Whether those labels are only class numbers."""
    failed: bool = False
    """Whether the photo has an annotation, but no object could be read from it."""


def fill_labels(annotated: Sequence[AnnotatedPhoto]) -> list[Photo]:
    """Give each unlabelled photo the label of its objects, and each unlabelled object that of its photo.

    A photo with no label and no objects becomes background, unless its annotation failed to load. It then
    stays unlabelled.
    """
    names = {each.label for item in annotated for each in item.photo.objects if not item.numbered}
    folders = class_names(item.photo for item in annotated)
    classes = [name for name in folders if not is_photo_folder(name) or spelt_as(name, names)]
    unlabelled = [item for item in annotated if item.photo.label not in classes]
    numbers = {each.label for item in unlabelled if item.numbered for each in item.photo.objects}
    if len(numbers) > 1:
        log.warning("The annotated classes have only numbers. To name them, add a classes.txt or data.yaml.")

    def with_labels(item: AnnotatedPhoto) -> Photo:
        photo = item.photo
        own = photo.label if photo.label in classes else ""

        def name_of(stated: str) -> str:
            if not stated or (item.numbered and (own or len(numbers) <= 1)):
                return own or UNNAMED
            return spelt_as(stated, classes) or stated

        photo = relabelled(photo, name_of)
        return replace(photo, label=own or main_class(photo) or ("" if item.failed else BACKGROUND))

    return [with_labels(item) for item in annotated]
