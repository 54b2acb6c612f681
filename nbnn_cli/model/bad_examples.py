"""Examples of defects for a model of one class. They set its threshold, and are not indexed.

The model keeps their descriptors, so that an update can score them again.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.core.settings import require
from nbnn_cli.heads.defects.head import DefectDetector
from nbnn_cli.model.changes import Changes, TrainingPhoto, private_names
from nbnn_cli.model.searches import Searches
from nbnn_cli.runtime.threads import single_threaded_blas

if TYPE_CHECKING:
    from nbnn_cli.model.trained import TrainedModel

Model = TypeVar("Model", bound="TrainedModel")


def require_one_class(classes: Sequence[str], name: object) -> None:
    require(
        len(classes) == 1,
        f"--bad is for a model of one class, and {name} has the classes {listed(classes)}. Give only the "
        "folder of the good photos as PHOTOS, or leave out --bad to train a classifier.",
    )


def with_bad(model: Model, examples: Sequence[TrainingPhoto], jobs: int | None) -> Model:
    """The model with these examples, in place of any that it had. One that is given twice counts once."""
    examples = list({each.photo.digest: each for each in examples}.values())
    if not examples:
        return model
    names = private_names([each.photo for each in examples])
    examples = [TrainingPhoto(photo, each.described) for photo, each in zip(names, examples, strict=True)]
    head, good = model.head, {photo.digest: photo.path for photo in model.index.photos}
    require(
        isinstance(head, DefectDetector),
        f"{model.index.name} would have several classes, and examples of defects, which are for one class. "
        f"Leave out --bad, and give --remove those that it holds: {listed(each.path for each in names)}.",
    )
    both = [f"{good[each.digest]} = {each.path}" for each in names if each.digest in good]
    require(
        not both,
        f"{counted(len(both), 'photo')} would be both good and bad: {listed(both, 3)}. Take each out of one "
        "folder. To take it out of a model, give its name to `nbnn update --remove`.",
    )
    assert isinstance(head, DefectDetector)
    with single_threaded_blas():
        queries = Searches(model.index, math.inf, jobs).queries([each[:2] for each in examples])
        head = head.with_bad(queries)
    record = model.learned.record
    bad = {photo.path: novelty for photo, novelty in zip(names, head.bad.tolist(), strict=True)}
    record = replace(
        record,
        digests=record.digests | {photo.digest for photo in names},
        details={**record.details, "bad_examples": bad, "threshold": head.threshold},
    )
    return replace(model, learned=replace(model.learned, head=head, record=record), bad=examples)


def less_bad(model: "TrainedModel", changes: Changes) -> tuple["TrainedModel", Changes]:
    """Before an update: the model without the examples that are to be removed, and the remaining changes."""
    held = {each.photo.path for each in model.bad}
    kept = [each for each in model.bad if each.photo.path not in changes.remove]
    remaining = [each for each in changes.remove if each not in held]
    return replace(model, bad=kept), replace(changes, remove=remaining)
