"""Naming conventions of data sets: their usual folders, and the affixes that tools add to photo names."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.folders import stem_of, without_extension
from nbnn_cli.runtime.atomic import short_name

MASK_ENDING = re.compile(r"[_.-](gt|mask|seg)$", re.IGNORECASE)
"""A stem with this ending marks a mask, even in a folder of photos."""

_LONGEST_NAME = 230
"""File systems allow 255 bytes in a name. The remainder is left for an export's suffixes."""
_PHOTO_FOLDER = re.compile(r"(jpeg|png)?images?|imgs?|photos|pictures|obj_\w+_data", re.IGNORECASE)
_MASK_FOLDER = re.compile(
    r"(ped|seg|instance)?_?masks?|segmentation(s|class|object)?|trimaps|ground_?truth|gt", re.IGNORECASE
)
_TEXT_FOLDER = re.compile(r"labels?|annotations?|annots?|anns?|xmls?", re.IGNORECASE)
_DECORATIONS = re.compile(
    r"""
      _(jpe?g|png|bmp|webp|tiff?|heic)\.rf\.[0-9a-z]+$ | \.rf\.[0-9a-z]+$  # Roboflow
    | ^[0-9a-f]{8}(-|__)                                                  # Label Studio
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MASK_DECORATIONS = re.compile(
    r"[_.-](gt|masks?|seg|segmentation|labels?|instances?|instanceids|trimap)$|^(mask|gt|seg|label)[_-]",
    re.IGNORECASE,
)


def is_photo_folder(name: str) -> bool:
    """Whether a folder has a generic name such as `images`, and so is not a class."""
    return bool(_PHOTO_FOLDER.fullmatch(name))


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.fullmatch(name))


def without_masks(paths: Sequence[str]) -> list[str]:
    """Remove the masks from the image files of a folder that holds both photos and annotations."""

    def lies_in(path: str, kind: re.Pattern[str]) -> bool:
        return any(map(kind.fullmatch, path.split("/")[:-1]))

    # masks/ is only a folder of masks if there is also an images/. Otherwise it may be a class.
    by_role = any(lies_in(path, _PHOTO_FOLDER) for path in paths)
    return [
        path
        for path in paths
        if not MASK_ENDING.search(stem_of(path))
        and not (by_role and lies_in(path, _MASK_FOLDER) and not lies_in(path, _PHOTO_FOLDER))
    ]


def without_role_folders(path: str) -> str:
    """Remove folders such as images/ and labels/, so that a/images/train/1 equals a/labels/train/1."""
    *folders, name = path.split("/")
    roles = (_PHOTO_FOLDER, _MASK_FOLDER, _TEXT_FOLDER)
    return "/".join([*(each for each in folders if not any(role.fullmatch(each) for role in roles)), name])


def undecorated(path: str, is_mask: bool = False) -> str:
    """Remove a path's extension, and any prefix or suffix that a labelling tool added to the name."""
    folder, name = posixpath.split(unquote(path).rpartition("?d=")[2])
    name = _DECORATIONS.sub("", without_extension(name))
    return posixpath.join(folder, without_extension(_MASK_DECORATIONS.sub("", name) if is_mask else name))


def folded(path: str) -> str:
    """Normalise what uploading may change in a name: case, brackets, and `_` or `-` in place of spaces."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"[()]", "", path)).casefold()


def export_stems(photos: Sequence[Photo]) -> list[str]:
    """A file stem for each photo in an export, unique even on a case-insensitive file system.

    It is the photo's path without its extension, unless two photos would then have the same stem.
    """
    paths = ["/".join(map(_safe_component, photo.path.split("/"))) for photo in photos]
    sharing = Counter(stem_of(path).casefold() for path in paths)
    sharing.update(stem for stem in list(sharing) if Path(stem).name == "classes")  # YOLO has classes.txt.
    stems: dict[str, str] = {}
    for path in paths:
        stem = first = stem_of(path) if sharing[stem_of(path).casefold()] == 1 else path
        copy = 1
        while stem.casefold() in stems:
            copy += 1
            stem = f"{first}~{copy}"
        stems[stem.casefold()] = stem
    return list(stems.values())


def _safe_component(part: str) -> str:
    """Make one path component safe, so that an absolute path or `..` cannot leave the export's folder."""
    if part in ("", ".", ".."):
        return "_"
    return part if len(os.fsencode(part)) <= _LONGEST_NAME else short_name(Path(part))
