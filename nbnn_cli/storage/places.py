"""Paths in a model file. Models are shared, so one holds no path above its own folder.

In memory, a model knows its photos and its network by absolute paths. In the file, those below the model's
folder are relative to it, and the others are cut down to a name.
"""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from nbnn_cli.core.photos import Photo


def home_of(model: Path) -> Path:
    return model.parent.resolve()


def short_file(photo: Photo) -> str:
    """The end of a photo's file, with as many parts as its name has."""
    return "/".join(PurePath(photo.file or photo.path).parts[-1 - photo.path.count("/") :])


def stored_photo(photo: Photo, home: Path) -> Photo:
    file = Path(os.path.normpath(photo.file))
    name = file.relative_to(home).as_posix() if file.is_relative_to(home) else short_file(photo)
    return replace(photo, file="" if name == photo.path else name)


def stored_network(settings: Mapping[str, Any], home: Path) -> dict[str, Any]:
    """A recipe or settings, whose `deep_model` may be a folder. A name on the hub stays as it is."""
    named = Path(settings.get("deep_model", ""))
    if not named.parts or not (named.is_dir() or named.is_absolute() or ".." in named.parts):
        return dict(settings)
    folder = named.parent.resolve() / named.name
    name = folder.relative_to(home).as_posix() if folder.is_relative_to(home) else folder.name
    return {**settings, "deep_model": name}


def found_network(recipe: Mapping[str, Any], home: Path) -> dict[str, Any]:
    """The recipe, with the full path of its network if that is a folder below the model's."""
    is_below = recipe.get("revision") == "" and (home / recipe["deep_model"]).is_dir()
    return {**recipe, "deep_model": str(home / recipe["deep_model"])} if is_below else dict(recipe)
