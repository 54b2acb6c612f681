"""All the annotations in a folder or a COCO file, matched to the photos of an album."""

import functools
import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.inputs.albums import MASK_ENDING
from nbnn_cli.inputs.annotations import yolo
from nbnn_cli.inputs.annotations.coco import read_coco
from nbnn_cli.inputs.annotations.masks import read_mask, vote_on_colour
from nbnn_cli.inputs.annotations.matching import Candidate, match
from nbnn_cli.inputs.annotations.shapes import Annotation
from nbnn_cli.inputs.annotations.voc import read_voc
from nbnn_cli.inputs.folders import is_photo, stem_of, suffix_of, walk
from nbnn_cli.runtime.progress import log

_YOLO, _VOC, _COCO, _MASK = range(4)


class Annotations:
    """Everything is matched at the start, so `of` changes nothing and may be called from threads."""

    def __init__(self, source: Path, album: Album, mask_object: str) -> None:
        self._masks: dict[str, list[Path]] = defaultdict(list)
        self._matched = match(list(self._candidates(source, album)), album)
        if not self._matched:
            raise NbnnError(
                f"{source} has no mask, VOC XML, COCO JSON or YOLO text for any photo. An annotation "
                f"needs its photo's name, as {stem_of(album.photos[0].path)}.xml has."
            )
        used = {candidate.file for candidate in self._matched.values()}
        folders = {file.parent for file in used if suffix_of(file.name) == ".txt"}
        lists = {folder: path for folder in folders if (path := yolo.find_class_list(folder))}
        self._class_names = {folder: yolo.read_class_list(path) for folder, path in lists.items()}
        masks = {family: paths for family, paths in self._masks.items() if not used.isdisjoint(paths)}
        self._colours = {family: _colour(family, paths, mask_object) for family, paths in masks.items()}
        self.files: list[Path] = sorted(used.union(lists.values(), *masks.values()))
        """Every file on which the results depend."""

    def of(self, photo: Photo) -> Annotation | None:
        """The objects in a photo whose size is known, or None if it has none."""
        candidate = self._matched.get(photo.path)
        return candidate.read(photo) if candidate else None

    def _candidates(self, source: Path, album: Album) -> Iterator[Candidate]:
        if os.path.isfile(source) and suffix_of(source.name) != ".json":  # noqa: PTH113
            raise NbnnError(f"{source} is not a COCO .json file. For other formats, give their folder.")
        if not os.path.isdir(source):  # noqa: PTH112
            yield from _coco_candidates(source, "")
            return
        place = source.resolve()
        # Where photos lie among the annotations, only its name tells a mask from a photo.
        mixed = {photo.location(album.folder).parent for photo in album.photos}
        for name in walk(source):
            file, stem, suffix = source / name, stem_of(name), suffix_of(name)
            if suffix == ".json":
                yield from _coco_candidates(file, posixpath.dirname(name))
            elif suffix == ".xml":
                yield Candidate(file, (stem,), _VOC, functools.partial(read_voc, file))
            elif suffix == ".txt":
                yield Candidate(file, (stem,), _YOLO, functools.partial(self._read_yolo, file))
            elif is_photo(name):
                ending = MASK_ENDING.search(stem)
                if ending or not (place == album.folder or (place / name).parent in mixed):
                    family = f"*{ending[0] if ending else ''}{suffix}"
                    self._masks[family].append(file)
                    read = functools.partial(self._read_mask, file, family)
                    yield Candidate(file, (stem, MASK_ENDING.sub("", stem)), _MASK, read)

    def _read_yolo(self, file: Path, photo: Photo) -> Annotation | None:
        return yolo.read_yolo(file, self._class_names.get(file.parent, {}), photo)

    def _read_mask(self, file: Path, family: str, photo: Photo) -> Annotation | None:
        return read_mask(file, photo, self._colours[family])


def _coco_candidates(file: Path, folder: str) -> Iterator[Candidate]:
    for image in read_coco(file):
        name = posixpath.normpath(posixpath.join(folder, image.name))
        yield Candidate(file, (name, stem_of(name)), _COCO, image.annotation)


def _colour(family: str, masks: list[Path], mask_object: str) -> str:
    if mask_object != "auto":
        return mask_object
    colour = vote_on_colour(masks)
    if colour:
        log.info(f"In the masks {family}, the object is taken to be {colour}. If not, set --mask-object.")
    return colour or "white"
