"""Describing the photos that a Python program gives."""

import os
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.core.photos import Photo, clean_name
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import DescriptorCache
from nbnn_cli.inputs.descriptions import PHOTOS_PER_BATCH, describe
from nbnn_cli.inputs.pictures import PhotoSource
from nbnn_cli.inputs.python_photos import name_of, source_of
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.runtime.threads import fair_slices, single_threaded_blas, threaded_map

Result = TypeVar("Result")


def in_batches(
    work: Callable[[Sequence[Photo], Sequence[PhotoSource]], list[Result]],
    photos: Sequence[Photo],
    images: Sequence[Any],
    most: int,
    jobs: int | None,
) -> list[Result]:
    """Do the work on threads, for at most `most` photos at a time. Open files are read on this thread."""
    batches: Iterator[tuple[Sequence[Photo], Sequence[PhotoSource]]] = (
        (some, [source_of(image) for image in given])
        for some, given in zip(fair_slices(photos, most, jobs), fair_slices(images, most, jobs), strict=True)
    )
    with single_threaded_blas():
        return [each for done in threaded_map(lambda batch: work(*batch), batches, jobs) for each in done]


def labelled_photos(images: Sequence[Any], labels: Any, groups: Any = None) -> list[Photo]:
    """A row of the photo table for each image. `labels` has one for each, or is a single one for all."""
    texts = _texts([labels] * len(images) if np.ndim(labels) == 0 else labels, "label", len(images))
    groups = [""] * len(images) if groups is None else _texts(groups, "group", len(images))
    files = (str(Path(each).absolute()) if isinstance(each, str | os.PathLike) else "" for each in images)
    return list(map(Photo, (clean_name(name_of(image)) for image in images), texts, groups, files))


def described(
    photos: Sequence[Photo],
    images: Sequence[Any],
    extractor: Extractor,
    jobs: int | None,
    thumbnails: bool,
    held: Container[str] = (),
    cache: DescriptorCache | None = None,
) -> list[TrainingPhoto]:
    """Describe training photos. An unreadable one is an error, and an unnamed one is named by its digest."""

    def work(some: Sequence[Photo], sources: Sequence[PhotoSource]) -> list[TrainingPhoto]:
        return describe(some, sources, extractor, True, thumbnails, held, cache=cache)

    return [
        each._replace(photo=replace(each.photo, path=each.photo.path or each.photo.digest))
        for each in in_batches(work, photos, images, PHOTOS_PER_BATCH, jobs)
    ]


def _texts(values: Any, noun: str, count: int) -> list[str]:
    values = list(values)
    if len(values) != count:
        raise NbnnError(f"Got {counted(len(values), noun)} for {counted(count, 'photo')}. Give one for each.")
    for position, value in enumerate(values):
        if value is None or str(value) in ("", "<NA>") or (isinstance(value, float) and np.isnan(value)):
            raise NbnnError(f"The {noun} of photo {position} is missing. Fill it in, or leave the photo out.")
    return [clean_name(str(value)) for value in values]
