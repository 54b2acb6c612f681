"""Learning a head: the step behind `nbnn learn`, and behind `train`."""

from dataclasses import dataclass, replace

from nbnn_cli.core.errors import listed
from nbnn_cli.core.photos import OK
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.heads.base import Head, TrainingSet
from nbnn_cli.heads.record import Record
from nbnn_cli.heads.registry import suitable_head
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import single_threaded_blas


@dataclass(frozen=True)
class Learned:
    """What a weights file holds."""

    head: Head
    settings: LearnSettings
    record: Record


def learn_head(training: TrainingSet, settings: LearnSettings) -> Learned:
    """Fit the first kind of head that suits the photos."""
    axes = training.axes
    labels = {axes.class_of(photo.label) for photo in training.photos if photo.label and photo.status == OK}
    if labels & set(axes.classes) and (foreign := sorted(labels - set(axes.classes))):
        log.warning(f"Left out the photos of {listed(foreign)}, which the index lacks.")
    with single_threaded_blas():
        head, record = suitable_head(training, settings).fit(training, settings)
    if head.temperature is None and settings.priors != LearnSettings.priors:
        log.warning("--priors is ignored, since nothing could be calibrated.")
    return Learned(head, settings, replace(record, details={"method": settings.method, **record.details}))
