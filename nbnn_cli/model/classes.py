"""Checks on the classes that a user names or gives."""

from collections.abc import Collection, Sequence

import numpy as np

from nbnn_cli.core.errors import NbnnError, listed, suggestion
from nbnn_cli.core.photos import BACKGROUND, Photo, class_names, clean_name
from nbnn_cli.core.settings import require
from nbnn_cli.learning.priors import class_priors


def require_classes(classes: Sequence[str], source: object, advice: str = "") -> None:
    if len(classes) < 2:
        held = f"only the class {classes[0]!r}" if classes else "no labelled photo with descriptors"
        advice = advice or f"Give it labelled photos of {'another class' if classes else 'each class'}."
        raise NbnnError(f"{source} has {held}, and at least two classes are needed. {advice}")


def known_class(option: str, name: str, classes: Sequence[str], source: object) -> str:
    """The class that an option singles out from the background."""
    name = clean_name(name)
    if name not in classes:
        raise NbnnError(f"{source} has no class {name!r} for {option}. {suggestion(name, classes)}")
    require(name != BACKGROUND, f"{option} cannot be {BACKGROUND!r}, which names all the other classes.")
    return name


def require_priors(priors: str, classes: Sequence[str]) -> None:
    """Refuse, before the long work, priors that do not name exactly these classes."""
    class_priors(priors, classes, np.ones(len(classes)))


def require_windows(photos: Sequence[Photo], objects: Collection[str], source: object) -> None:
    """Refuse what only a detector on a network's tokens can learn from, and the paper's windows cannot."""
    way_out = "use --preset deep, or extract with --descriptor dinov2, and the default --method"
    if lacking := sorted(set(objects) - {photo.label for photo in photos if photo.objects}):
        raise NbnnError(
            f"No training photo of {listed(lacking)} in {source} has an annotated object, which the paper's "
            "windows need. Give --annotations, and if its masks count as empty, set --mask-object. To find "
            f"objects from their labels alone, {way_out}."
        )
    if objects and len(class_names(photos)) < 2:
        raise NbnnError(
            f"{source} has only photos of {listed(objects)}, and the paper's windows need some without it. "
            f"Add such photos, or {way_out}."
        )
