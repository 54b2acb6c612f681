"""Checks on the classes that a user names or gives."""

from collections.abc import Sequence

import numpy as np

from nbnn_cli.core.errors import NbnnError, suggestion
from nbnn_cli.core.photos import BACKGROUND, clean_name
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
