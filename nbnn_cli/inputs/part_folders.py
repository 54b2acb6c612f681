"""Folders that divide a data set into training and test photos, and so must not be taken for classes."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path

from nbnn_cli.core.errors import NbnnError, listed

_TRAINING = re.compile(r"train(ing|val)?(sets?|data|images|imgs)?")
_HELD_OUT = re.compile(r"(test(ing)?|val(id|idation)?|eval(uation)?|dev|holdout)(sets?|data|images|imgs)?")
_FILLER = re.compile(r"sets?|data(set)?|images?|imgs?|photos?|pictures|split")


def refuse_parts_as_classes(folder: Path, labels: Iterable[str], advice: str) -> None:
    """Refuse a folder that is divided into train and test. `advice` may use {train} and {test}.

    The two names must be alike in their other words: `seg_train` and `seg_test` are parts, and `bullet_train`
    and `test_tube` are classes.
    """
    names = list(labels)
    training, held_out = (_parts(names, pattern) for pattern in (_TRAINING, _HELD_OUT))
    for name, rest in training.items():
        partners = [other for other in held_out if held_out[other] == rest]
        # Among other classes, a lone `train` is the kind that runs on rails.
        if partners or (len(names) == 1 and not rest):
            train, test = (shlex.quote(str(folder / each)) for each in (name, [*partners, "test"][0]))
            raise NbnnError(
                f"{folder} is divided into {listed([name, *partners])}, which are not classes. Run:\n"
                + advice.format(train=train, test=test)
            )


def _parts(names: Iterable[str], pattern: re.Pattern[str]) -> dict[str, list[str]]:
    """The names that have a word of this pattern, each with its other words. Numbers are not words."""
    parts = {}
    for name in names:
        words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
        if any(map(pattern.fullmatch, words)):
            parts[name] = [word for word in words if not (pattern.fullmatch(word) or _FILLER.fullmatch(word))]
    return parts
