"""`nbnn find`: a pile of photos is ranked by likeness to one photo, or to a detail of it.

The pile is described as the preset `deep` does it, so the cache serves the other commands too. That grid is
too coarse for a box, so for a detail the best photos are described again on a finer one, and ranked by that.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.errors import NbnnError, none_readable
from nbnn_cli.core.photos import OK, Album, Box, Photo, Picture
from nbnn_cli.core.presets import PRESETS
from nbnn_cli.core.settings import NETWORK, PhotoSettings, require
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.cache import NetworkCache, cache_folder, open_cache
from nbnn_cli.inputs.descriptions import PHOTOS_PER_BATCH, describe_files, report_statuses
from nbnn_cli.inputs.pictures import SMALLEST_DRAFT, picture_from_array, read_picture
from nbnn_cli.inputs.python_photos import name_of, source_of
from nbnn_cli.network.loading import load_network
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.file_kinds import CSV, HTML
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.runtime.progress import progress
from nbnn_cli.runtime.threads import fair_slices, single_threaded_blas, threaded_map
from nbnn_cli.search.likeness import detail_likeness, likeness, located, vectors_within

_ZOOMS = (0.5, 1, 2)
"""The sizes at which a detail is shown to the network."""
_FINE_PATCHES = 256
_RUNNERS_UP = 20
"""How many photos beyond `top` are also re-ranked on the finer grid, at about 0.1 s each."""
_PADDING = (124, 116, 104)
"""ImageNet's mean colour, which the network takes as zero."""


class Match(NamedTuple):
    """A row of `find`'s table. The box is in the photo's pixels, and None unless a detail was sought."""

    path: str
    score: float
    x0: int | None = None
    y0: int | None = None
    x1: int | None = None
    y1: int | None = None


class _Scored(NamedTuple):
    photo: Photo
    score: float
    box: Box | None = None


def find(
    query: Any,
    photos: AnyPath | Sequence[AnyPath],
    *,
    box: Box | None = None,
    top: int = 20,
    csv: AnyPath | None = None,
    report: AnyPath | None = None,
    photo_folders: AnyPath | Sequence[AnyPath] = (),
    deep_model: str | None = None,
    cache: AnyPath | None = None,
    jobs: int | None = None,
) -> list[Match]:
    """Find the photos that are most like one photo, or like a detail of it, as `nbnn find` does.

    Args:
        query: The photo to look for: a path, a PIL image, an array of pixels, bytes or an open file.
        photos: Folders, single photos, or CSV lists with the column `path`.
        box: The detail to look for, as x0, y0, x1, y1 in pixels of the upright query.
        top: How many photos to give.
        csv: A table of the matches to write.
        report: An HTML page to write, which shows each match beside the query.
        photo_folders: Where the paths in CSV lists start. By default, at each list's own folder.
        deep_model: The DINOv2 network's name or folder.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.

    Returns:
        The matches, best first. Each has a `path`, a `score` of at most 1, and `x0`, `y0`, `x1` and `y1`.

    Example:
        >>> [match.path for match in find("crack.jpg", "pile/", box=(120, 80, 260, 200), top=5)]
    """
    require(top >= 1, f"--top must be at least 1, not {top}.")
    if (name := name_of(query)) and Path(name).is_dir():
        raise NbnnError(f"{name} is a folder. Give the photo to look for first, and then where to look.")
    picture = read_picture(source_of(query), SMALLEST_DRAFT)
    if box is not None:
        _require_within(box, picture, name or "the query")
    sources = as_paths(photos)
    album = find_photos(sources, PhotoSettings(labels="none"), starts=as_paths(photo_folders))
    files = (photo.location(album.folder) for photo in album.photos)
    check_outputs([(csv, CSV), (report, HTML)], [name or None, *sources, *files])
    settings = PRESETS["deep"].extract
    settings = replace(settings, deep_model=deep_model or settings.deep_model)
    folder = cache_folder(cache)
    network = (NetworkCache(folder).network if folder else load_network)(settings.deep_model)
    extractor = Extractor(settings, network=network)

    with single_threaded_blas():
        found = _ranked(album, extractor, _scorer(picture, box, extractor, jobs), cache, jobs)
        if not found:
            raise none_readable(sources)
        if box is not None:
            fine = Extractor(replace(settings, deep_patches=_FINE_PATCHES, deep_pool=1), network=network)
            best = Album(album.folder, [each.photo for each in found[: top + _RUNNERS_UP]])
            found = _ranked(best, fine, _scorer(picture, box, fine, jobs, locates=True), cache, jobs)
    found = found[:top]
    matches = [Match(each.photo.path, round(each.score, 6), *map(round, each.box or ())) for each in found]
    if csv is not None:
        write_csv(Path(csv), Match._fields, matches)
    if report is not None:
        from nbnn_cli.reports.matches import write_matches

        write_matches(Path(report), name, picture, box, found, album, jobs)
    return matches


_Scorer = Callable[[Sequence[tuple[Photo, Described]]], list[_Scored]]


def _scorer(
    query: Picture, box: Box | None, extractor: Extractor, jobs: int | None, locates: bool = False
) -> _Scorer:
    """A function that scores a batch of described photos against the query."""
    if box is None:
        [whole] = extractor.describe([query])

        def as_a_whole(batch: Sequence[tuple[Photo, Described]]) -> list[_Scored]:
            scores = likeness(whole, [described for _, described in batch], extractor.kinds)
            return list(map(_Scored, (photo for photo, _ in batch), scores.tolist()))

        return as_a_whole

    views = list(threaded_map(lambda zoom: _view(query, box, zoom, extractor), _ZOOMS, jobs))

    def by_detail(batch: Sequence[tuple[Photo, Described]]) -> list[_Scored]:
        patches = [described.get(NETWORK) for _, described in batch]
        scores = detail_likeness(views, patches, extractor.kinds[0]).tolist()
        return [
            _Scored(
                photo, score, located(views, own, (photo.width, photo.height)) if locates and own else None
            )
            for (photo, _), own, score in zip(batch, patches, scores, strict=True)
        ]

    return by_detail


def _view(query: Picture, box: Box, zoom: float, extractor: Extractor) -> NDArray[Any]:
    """The detail's descriptors in a frame around it that is `zoom` times smaller than the query.

    The network sees the surroundings too, as it does in the pile. Beyond the query, the frame is padded.
    """
    size = np.array(query.pixels.shape[1::-1])
    corners = np.reshape(box, (2, 2)) * size / (query.width, query.height)
    frame = np.ceil(size / zoom).astype(int)
    start = np.clip(corners.mean(axis=0) - frame / 2, *np.sort([0 * size, size - frame], axis=0)).astype(int)
    image = Image.new("RGB", tuple(frame.tolist()), _PADDING)
    image.paste(Image.fromarray(query.pixels), tuple((-start).tolist()))
    [described] = extractor.describe([picture_from_array(np.asarray(image))])
    return vectors_within(described[NETWORK], tuple((corners - start).ravel()))


def _ranked(
    album: Album, extractor: Extractor, score: _Scorer, cache: AnyPath | None, jobs: int | None
) -> list[_Scored]:
    """The readable photos, best first. Only a few photos' descriptors are in memory at once."""
    kept = open_cache(cache, extractor)

    def work(photos: Sequence[Photo]) -> list[_Scored]:
        return score(describe_files(photos, album.folder, extractor, sketches=False, cache=kept))

    found: list[_Scored] = []
    with progress("Comparing", len(album.photos)) as bar:
        for batch in threaded_map(work, fair_slices(album.photos, 4 * PHOTOS_PER_BATCH, jobs), jobs):
            found += batch
            bar.update(len(batch))
    report_statuses(each.photo for each in found)
    return sorted((each for each in found if each.photo.status == OK), key=lambda each: -each.score)


def _require_within(box: Box, query: Picture, name: str) -> None:
    if len(box) != 4 or not (0 <= box[0] < box[2] <= query.width and 0 <= box[1] < box[3] <= query.height):
        raise NbnnError(
            f"The box {','.join(f'{edge:g}' for edge in box)} is empty or not within {name}, which is "
            f"{query.width} by {query.height} pixels. Give its left, top, right and bottom edge, in pixels."
        )
    require(max(box) > 1, f"The box seems to be in fractions. Give it in pixels of {name}.")
