"""The kinds of head, and the choice among them."""

import pkgutil

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.base import Head, TrainingSet

# A head's module is imported only when it is needed. The first head that suits a training set is learned.
HEADS = {
    "defects": "nbnn_cli.heads.defects.head:DefectDetector",
    "objects": "nbnn_cli.heads.objects.head:ObjectDetector",
    "window": "nbnn_cli.heads.window.head:WindowDetector",
    "probes": "nbnn_cli.heads.classes.head:ProbeClassifier",
    "nbnn": "nbnn_cli.heads.classes.head:NbnnClassifier",
}


def head_class(name: str) -> type[Head]:
    return pkgutil.resolve_name(HEADS[name])


def suitable_head(training: TrainingSet, settings: LearnSettings) -> type[Head]:
    return next(kind for kind in map(head_class, HEADS) if kind.suits(training, settings))


def plain_head(axes: Axes) -> Head:
    """Plain NBNN (eq. 4), which needs no learning. With object classes, it also finds the best window."""
    return pkgutil.resolve_name(HEADS["window" if axes.objects else "nbnn"]).plain(axes)
