"""Listing every annotation in the folders and files of `--annotations`, and detecting its format."""

import enum
import filecmp
import functools
import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations import box_tables, coco, cvat, labelme, mask_images, voc, yolo
from nbnn_cli.inputs.annotations.names import (
    MASK_ENDING,
    export_stems,
    is_mask_folder,
    is_photo_folder,
)
from nbnn_cli.inputs.annotations.shapes import Drawing
from nbnn_cli.inputs.folders import is_photo, stem_of, suffix_of, typed_path, walk, without_extension
from nbnn_cli.inputs.text import read_text

FORMATS = "Pascal VOC, COCO, YOLO, LabelMe, CVAT's XML, masks and CSV files of boxes or points"

_TABLES = (".csv", ".tsv")


class Format(enum.IntEnum):
    """The annotation formats, from least to most informative.

    If two match a photo equally, the later wins.
    """

    TABLE = enum.auto()
    YOLO = enum.auto()
    VOC = enum.auto()
    CVAT = enum.auto()
    LABELME = enum.auto()
    COCO = enum.auto()
    MASK = enum.auto()
    INSTANCE_MASK = enum.auto()


@dataclass(frozen=True, slots=True, eq=False)
class Entry:
    """The annotation of one photo, before it has been matched to that photo."""

    file: Path
    format: Format
    home: str
    """The absolute folder that `name` is relative to."""
    name: str
    """The photo's path as the annotation gives it, with or without the extension."""
    prepare: Callable[[], Callable[[], Drawing]]
    """Loads data shared with other entries, such as class names, and returns a thread-safe reader."""
    stated_name: str = ""
    """The photo name inside a file that is itself named after its photo.

    Often outdated, so only a fallback.
    """

    @property
    def is_mask(self) -> bool:
        return self.format >= Format.MASK


class Catalogue:
    """All the annotations found in `sources`, as `entries`, and the files that could not be used."""

    def __init__(self, sources: Sequence[Path], album: Album, settings: PhotoSettings) -> None:
        self.entries: list[Entry] = []
        self.files: set[Path] = set()
        """All annotation files, whether or not they match a photo."""
        self.other_photos: list[Path] = []
        """Photos that were found among the annotations, but are not in the album."""
        self.faults: list[str] = []
        """Messages about annotations that name no valid photo."""
        self.broken: dict[Entry, NbnnError] = {}
        """The errors of files that cannot be parsed. Each still has an entry, which may match a photo."""
        self.unknown: list[Path] = []
        """Files in unrecognised formats."""
        self.consulted: set[Path] = set()
        """Further files that the prepared entries depend on, such as lists of class names."""
        self._album, self._settings = album, settings
        # Masks with the same source folder and name pattern, which are assumed to share a background value.
        self._families: dict[tuple[Path, str], list[Path]] = defaultdict(list)
        self._legend = functools.cache(yolo.read_legend)
        self._background = functools.cache(self._family_background)
        self._seen: set[Path] = set()
        for source in sources:
            self._add_source(source)

    def _add_source(self, source: Path) -> None:
        if os.path.isdir(source):  # noqa: PTH112 (Path.is_dir raises without permission)
            self._add_folder(source, walk(source))
        elif not os.path.isfile(source):  # noqa: PTH113
            raise NbnnError(f"There is no folder or file {source} for --annotations. Check the path.")
        elif source.suffix in yolo.YAML_SUFFIXES:
            labels = (name for name in walk(source.parent) if suffix_of(name) == ".txt")
            self._add_folder(source.parent, labels, config=source)
        elif suffix_of(source.name) in _TABLES:
            self._add_many(source.parent, source.name, Format.TABLE, box_tables.read_box_table(source))
        else:
            self._add_folder(source.parent, [source.name])

    def _add_folder(self, folder: Path, names: Iterable[str], config: Path | None = None) -> None:
        place, first, pictures = folder.resolve(), len(self.entries), []
        for name in names:
            if place / name in self._seen:  # One source may be inside another.
                continue
            self._seen.add(place / name)
            file, suffix = folder / name, suffix_of(name)
            if suffix == ".json":
                self._add_json(folder, name)
            elif suffix == ".xml":
                self._add_xml(folder, name)
            elif suffix == ".txt" and not yolo.is_legend(file.name):
                self._add_one(folder, name, Format.YOLO, functools.partial(self._yolo_reader, file, config))
            elif suffix in _TABLES and box_tables.holds_true_boxes(file):
                self._add_many(folder, name, Format.TABLE, box_tables.read_box_table(file))
            elif suffix in _TABLES:
                self.unknown.append(file)
            elif is_photo(name):
                pictures.append(name)
        self._add_pictures(folder, pictures, {without_extension(each.name) for each in self.entries[first:]})

    def _add_json(self, folder: Path, name: str) -> None:
        file = folder / name
        try:
            document = json.loads(read_text(file))
        except (ValueError, RecursionError, NbnnError) as error:
            self._add_broken(folder, name, Format.LABELME, _invalid(file, "JSON", error))
            return
        if coco.is_coco(document):
            photos, strays = coco.read_coco(file, document)
            self._add_many(folder, name, Format.COCO, photos)
            self.faults += [f"{file}: {stray}" for stray in strays]
        elif labelme.is_labelme(document):
            stated = str(document.get("imagePath") or "")
            self._add_one(folder, name, Format.LABELME, _ready(labelme.read_labelme(document)), stated)
        else:
            self.unknown.append(file)

    def _add_xml(self, folder: Path, name: str) -> None:
        try:
            root = ElementTree.fromstring(read_text(folder / name).lstrip())
        except (ElementTree.ParseError, NbnnError) as error:
            self._add_broken(folder, name, Format.VOC, _invalid(folder / name, "XML", error))
            return
        if cvat.is_cvat(root):
            self._add_many(folder, name, Format.CVAT, cvat.read_cvat(root))
        elif voc.is_voc(root):
            stated = root.findtext("{*}filename", "")
            self._add_one(folder, name, Format.VOC, _ready(voc.read_voc(root)), stated)
        else:
            misfit = f"{folder / name} is XML, but neither Pascal VOC nor CVAT's. Export it as one of those."
            self._add_broken(folder, name, Format.VOC, NbnnError(misfit))

    def _add_pictures(self, folder: Path, names: Sequence[str], annotated: set[str]) -> None:
        """Sort image files into masks and photos. `annotated` holds the stems that other annotations name."""
        place, album = folder.resolve(), self._album
        own = {photo.location(album.folder) for photo in album.photos}
        photo_folders, by_name = {file.parent for file in own}, defaultdict(list)
        for photo, exported in zip(album.photos, export_stems(album.photos), strict=True):
            file = photo.location(album.folder)
            for key in (file.name, posixpath.basename(exported)):
                by_name[key].append(file)
        for name in names:
            file, stem, folders = place / name, stem_of(name), name.split("/")[:-1]
            # Skip copies of the album's photos and links to them, which may sit beside their labels. An
            # export names a.png as a.png.png if there is also an a.jpg.
            namesakes = [*by_name.get(file.name, ()), *by_name.get(file.stem, ())]
            if file not in own and any(_is_copy(file, each) for each in namesakes):
                continue
            ending = MASK_ENDING.search(stem)
            is_a_photo = not (ending or (file not in own and any(map(is_mask_folder, folders)))) and (
                place == album.folder
                or file.parent in photo_folders
                or any(map(is_photo_folder, folders))
                or (stem in annotated and suffix_of(name) in (".jpg", ".jpeg"))
            )
            if not is_a_photo:
                family = (folder, f"*{ending[0] if ending else ''}{suffix_of(name)}")
                self._families[family].append(folder / name)
                # Prefer instance masks: Pascal VOC has SegmentationObject beside SegmentationClass.
                numbers_objects = re.search("object|instance", "/".join(folders), re.IGNORECASE)
                reader = functools.partial(self._mask_reader, folder / name, family)
                self._add_one(folder, name, Format.INSTANCE_MASK if numbers_objects else Format.MASK, reader)
            elif file not in own:
                self.other_photos.append(file)

    def _add_one(
        self,
        folder: Path,
        name: str,
        kind: Format,
        prepare: Callable[[], Callable[[], Drawing]],
        stated: str = "",
    ) -> None:
        """Add a file that annotates a single photo, and is named after it."""
        stated = stated and posixpath.join(posixpath.dirname(name), posixpath.basename(typed_path(stated)))
        self.files.add(folder / name)
        self.entries.append(Entry(folder / name, kind, _home(folder), stem_of(name), prepare, stated))

    def _add_many(self, folder: Path, name: str, kind: Format, photos: Iterable[tuple[str, Drawing]]) -> None:
        """Add a file that annotates several photos."""
        self._seen.add(folder.resolve() / name)
        home, file = _home(folder), folder / name
        self.files.add(file)
        for photo, drawing in photos:
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), typed_path(photo)))
            self.entries.append(
                Entry(file, kind, home, path, _ready(drawing), photo if "\\" in photo else "")
            )

    def _add_broken(self, folder: Path, name: str, kind: Format, failure: NbnnError) -> None:
        def fail() -> Drawing:
            raise failure

        self._add_one(folder, name, kind, lambda: fail)
        self.broken[self.entries[-1]] = failure

    def _yolo_reader(self, file: Path, config: Path | None) -> Callable[[], Drawing]:
        legend = self._legend(file.parent, config)
        self.consulted.update(legend.files)
        return functools.partial(yolo.read_yolo, file, legend)

    def _mask_reader(self, file: Path, family: tuple[Path, str]) -> Callable[[], Drawing]:
        if self._settings.mask_classes:
            return functools.partial(mask_images.read_class_mask, file, self._settings.mask_classes)
        return functools.partial(
            mask_images.read_mask, file, self._background(family), self._settings.mask_object
        )

    def _family_background(self, family: tuple[Path, str]) -> int:
        self.consulted.update(self._families[family])
        return mask_images.background_of(family[1], self._families[family], self._settings.mask_object)


def _invalid(file: Path, language: str, error: Exception) -> NbnnError:
    if isinstance(error, NbnnError):
        return error
    return NbnnError(f"{file} is not valid {language}: {error}. Repair it, or export it again.")


def _ready(drawing: Drawing) -> Callable[[], Callable[[], Drawing]]:
    """An `Entry.prepare` for a drawing that has already been parsed."""
    return lambda: lambda: drawing


def _home(folder: Path) -> str:
    return folder.resolve().as_posix()


def _is_copy(file: Path, namesake: Path) -> bool:
    try:
        return file.samefile(namesake) or filecmp.cmp(file, namesake, shallow=False)
    except OSError:
        return False
