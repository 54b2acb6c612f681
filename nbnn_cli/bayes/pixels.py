"""`bayes predict --masks`: classifying every pixel of photos with a model whose features are colours."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.model_file import read_bayes
from nbnn_cli.core.errors import NbnnError, listed, none_readable, suggestion
from nbnn_cli.core.limits import MAX_PIXELS
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.reports.exports.contents import encoded
from nbnn_cli.runtime.file_kinds import IMAGE
from nbnn_cli.runtime.outputs import check_folder, check_outputs, filling_folder
from nbnn_cli.runtime.progress import log, progress
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.storage.container import Reader

_PLANES = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}
_MAPS = ("mask", "probability")
_BAND_PIXELS = 1 << 19
"""A photo is classified in horizontal bands of about this many pixels, to bound the memory."""


@dataclass(frozen=True)
class Masked:
    """One photo's result: the fractions of its pixels that are in the mask, and that are in unseen cells."""

    path: str
    share: float
    unseen: float


def write_masks(
    model_path: Path, sources: Sequence[Path], folder: Path, name: str | None = None, jobs: int | None = None
) -> tuple[str, list[Masked]]:
    """Write PATH.mask.png and PATH.probability.png in `folder` for each readable photo.

    Both show the class `name`, which defaults to the class called "skin", or else to the first. Returns that
    class's name, and the result for each photo.
    """
    with Reader(model_path, "bayes") as reader:
        model, _ = read_bayes(reader)
    planes = _planes(model_path, model)
    wanted = _wanted(model_path, model, name)
    check_folder(folder, "--masks")
    if any(folder.resolve() == source.resolve() for source in sources):
        raise NbnnError(f"{folder} holds the photos. Give --masks a folder of its own.")
    album = find_photos(sources, PhotoSettings(labels="none"), skip=[folder])
    inputs = {photo.location(album.folder).resolve() for photo in album.photos} | {model_path.resolve()}
    targets = {photo.path: _targets(folder, photo) for photo in album.photos}
    for pair in targets.values():
        check_outputs([(target, IMAGE) for target in pair], inputs & {target.resolve() for target in pair})

    def work(photo: Photo) -> tuple[Masked, list[bytes]] | None:
        try:
            pixels = read_picture(photo.location(album.folder), MAX_PIXELS).pixels
        except UnreadablePhoto as error:
            log.warning("%s", error)
            return None
        mask, probability, unseen = _classify(model, pixels[:, :, planes], wanted)
        files = [encoded(Image.fromarray(each), "PNG", compress_level=3) for each in (mask, probability)]
        return Masked(photo.path, np.count_nonzero(mask) / mask.size, unseen / mask.size), files

    done = []
    with progress("Masks", len(album.photos)) as bar, filling_folder(folder) as save:
        for result in threaded_map(work, album.photos, jobs):
            if result:
                masked, files = result
                for target, content in zip(targets[masked.path], files, strict=True):
                    save(target, content)
                done.append(masked)
            bar.update()
    if not done:
        raise none_readable(sources)
    return model.classes[wanted], done


def _targets(folder: Path, photo: Photo) -> list[Path]:
    """A photo's two output files. They keep its suffix, so that a.jpg and a.png do not collide."""
    return [folder / f"{photo.path}.{kind}.png" for kind in _MAPS]


def _classify(
    model: HistogramBayes, pixels: NDArray[np.uint8], wanted: int
) -> tuple[NDArray[Any], NDArray[Any], int]:
    """Return the mask and the probability map as 8-bit images, and the number of pixels in unseen cells."""
    mask, probability = np.empty((2, *pixels.shape[:2]), np.uint8)
    unseen = 0
    step = max(1, _BAND_PIXELS // pixels.shape[1])
    for top in range(0, len(pixels), step):
        band = slice(top, top + step)
        decisions = model.predict(pixels[band].reshape(-1, pixels.shape[2]), wanted)
        mask[band] = (decisions.labels == wanted).reshape(-1, pixels.shape[1]) * 255
        probability[band] = np.rint(decisions.probability * 255).reshape(-1, pixels.shape[1])
        unseen += int(decisions.unseen.sum())
    return mask, probability, unseen


def _planes(path: Path, model: HistogramBayes) -> list[int]:
    """The index of each feature's RGB channel. Raises NbnnError unless they are colours from 0 to 255."""
    if others := [name for name in model.features if name.casefold() not in _PLANES]:
        raise NbnnError(
            f"{path} cannot take photos: its features {listed(others)} are not colours. "
            "If they are, fit it again with --columns that call them R, G and B."
        )
    skewed = model.grid.warps[1] > 0  # A skewed feature's lowest bin may start below 0, so skip that bin.
    lowest, highest = model.grid.values_at(model.bin_range + np.outer([1, 0], skewed))
    if model.grid.nominal.any() or lowest.min() < 0 or highest.max() > 255 or highest.max() <= 1:
        raise NbnnError(
            f"{path} cannot take photos: its colours do not run from 0 to 255. Rescale the table."
        )
    return [_PLANES[name.casefold()] for name in model.features]


def _wanted(path: Path, model: HistogramBayes, name: str | None) -> int:
    """The index of the class that the masks show."""
    if name is None:
        return next((at for at, each in enumerate(model.classes) if each.casefold() == "skin"), 0)
    name = unicodedata.normalize("NFC", name)
    if name not in model.classes:
        raise NbnnError(f"{path} has no class {name!r}. {suggestion(name, model.classes)}")
    return model.classes.index(name)
