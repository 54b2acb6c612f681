"""What data sets call their folders, and what tools, nbnn among them, add to a photo's name."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from nbnn_cli.core.photos import Photo
from nbnn_cli.inputs.folders import is_photo, stem_of
from nbnn_cli.runtime.atomic import short_name

MASK_ENDING = re.compile(r"[_.-](gt|mask|seg)$", re.IGNORECASE)
"""By this ending of its stem, a mask is known even among photos."""

_LONGEST_NAME = 230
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
    """Whether the name says only that the folder holds photos, and so is no class."""
    return bool(_PHOTO_FOLDER.fullmatch(name))


def is_mask_folder(name: str) -> bool:
    return bool(_MASK_FOLDER.fullmatch(name))


def without_masks(paths: Sequence[str]) -> list[str]:
    """The photos among the pictures of a folder that holds annotations too."""

    def lies_in(path: str, kind: re.Pattern[str]) -> bool:
        return any(map(kind.fullmatch, path.split("/")[:-1]))

    # Only beside images/ is masks/ a folder of masks. Otherwise it may be a class.
    by_role = any(lies_in(path, _PHOTO_FOLDER) for path in paths)
    return [
        path
        for path in paths
        if not MASK_ENDING.search(stem_of(path))
        and not (by_role and lies_in(path, _MASK_FOLDER) and not lies_in(path, _PHOTO_FOLDER))
    ]


def without_role_folders(path: str) -> str:
    """So that a/images/train/1 and a/labels/train/1 are both a/train/1."""
    *folders, name = path.split("/")
    roles = (_PHOTO_FOLDER, _MASK_FOLDER, _TEXT_FOLDER)
    return "/".join([*(each for each in folders if not any(role.fullmatch(each) for role in roles)), name])


def without_extension(path: str) -> str:
    return stem_of(path) if is_photo(path) else path


def undecorated(path: str, is_mask: bool = False) -> str:
    """The path without its extension, and without what a tool has added to the name."""
    folder, name = posixpath.split(unquote(path).rpartition("?d=")[2])
    name = _DECORATIONS.sub("", without_extension(name))
    return posixpath.join(folder, without_extension(_MASK_DECORATIONS.sub("", name) if is_mask else name))


def folded(path: str) -> str:
    """Without the differences that uploads make: case, and `_` or `-` for spaces and brackets."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"[()]", "", path)).casefold()


def export_stems(photos: Sequence[Photo]) -> list[str]:
    """Each photo's path without its extension, or with it if photos share a stem. All differ, in any case."""
    paths = ["/".join(map(_harmless, photo.path.split("/"))) for photo in photos]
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


def _harmless(part: str) -> str:
    """A list may name its photos by absolute paths, or through `..`."""
    if part in ("", ".", ".."):
        return "_"
    return part if len(os.fsencode(part)) <= _LONGEST_NAME else short_name(Path(part))
