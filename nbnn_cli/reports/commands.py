"""The commands that reports print, for the reader to paste into a shell."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nbnn_cli.core.axes import Axes
from nbnn_cli.heads.record import Duplicates, Suspect
from nbnn_cli.runtime.paths import path_from

MOVE_FILES_TOO = (
    "These commands change the model, and not your photos. Correct your folders or list too, or training on "
    "them again will bring the mistakes back."
)


@dataclass(frozen=True)
class Commands:
    """Commands about one model. Those that update it write it in place."""

    model: Path
    where: str = "the folder where you ran nbnn"
    """Where the reader must run them."""
    takes_photos: bool = True
    """False for a model of imported descriptors, to which no folder of photos can be given."""

    @classmethod
    def for_page(cls, model: Path, page: Path, axes: Axes) -> Self:
        """Pages are shared, so the model is named by a relative path, which hides the owner's folders."""
        path, where = path_from(Path.cwd(), model.resolve()), cls.where
        if path.startswith("../"):
            path, where = path_from(page.parent.resolve(), model.resolve()), "the folder of this page"
        return cls(Path(path), where, not any(kind.is_imported for kind in axes.kinds))

    def update(self, *arguments: str) -> str:
        model = _not_an_option(self.model)
        return _shell_line(["nbnn", "update", model, *arguments, "-o", model])

    def predict(self, photos: str) -> str:
        outputs = "--csv", "predictions.csv", "--report", "predictions.html"
        return _shell_line(["nbnn", "predict", _not_an_option(self.model), photos, *outputs])

    def report(self) -> str:
        return self.update("--report", _not_an_option(self.model.with_suffix(".html")))

    def relabel(self, suspect: Suspect) -> str:
        return self.update("--relabel", suspect["path"], suspect["looks_like"])

    def remove(self, *paths: str) -> str:
        return self.update(*(word for path in paths for word in ("--remove", path)))

    def keep_one(self, paths: Sequence[str], labels: Mapping[str, str]) -> dict[str, str]:
        """For each label among some duplicates, the command that keeps only the first photo with it."""
        kept: dict[str, str] = {}
        for path in paths:
            kept.setdefault(labels[path], path)
        return {label: self.remove(*(each for each in paths if each != path)) for label, path in kept.items()}


def duplicate_sets(duplicates: Sequence[Duplicates], labels: Mapping[str, str]) -> list[Duplicates]:
    """The sets to show, those with several labels first.

    Exact copies that are part of a set of near copies are shown there only, so that no two commands remove
    the same photo.
    """
    near = {path for each in duplicates if not each["same_pixels"] for path in each["paths"]}
    shown = [each for each in duplicates if not (each["same_pixels"] and near.issuperset(each["paths"]))]
    return sorted(shown, key=lambda each: len({labels.get(path) for path in each["paths"]}) == 1)


def _not_an_option(path: Path) -> str:
    return f"./{path}" if str(path).startswith("-") else str(path)


def _shell_line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if os.name == "nt" else " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Control characters do not survive being copied, so they are spelt in the shell's $'…' notation."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (
        chr(byte) if 32 <= byte < 127 and byte not in b"'\\" else f"\\{byte:03o}"
        for byte in os.fsencode(word)
    )
    return f"$'{''.join(spelt)}'"
