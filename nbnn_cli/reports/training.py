"""What `train` and `update` found, as JSON and as a page: the estimate, suspect labels and duplicates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.errors import counted
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.shortcuts import shortcuts
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.reports.outlines import class_pens
from nbnn_cli.reports.text import headline
from nbnn_cli.runtime.outputs import AnyPath, write_json
from nbnn_cli.runtime.progress import log
from nbnn_cli.scoring.metrics import Scores, wilson_interval
from nbnn_cli.storage.training_photos import TrainingPhotos

_MOST_SHOWN = 48
"""Of the suspects, and of the sets of duplicates. The rest are listed by name."""
_EXAMPLES = 3
_MOST_CONFUSIONS = 15


def write_findings(model: TrainedModel, json: AnyPath | None, report: AnyPath | None) -> None:
    """Warn of shortcuts, and write the files that are asked for."""
    for warning in shortcuts(model.index.photos, model.axes.kinds):
        log.warning(warning)
    estimate = model.learned.record.estimate
    if json is not None:
        if estimate is None:
            log.warning(f"This model has no estimate, so the accuracy in {json} is null.")
        write_json(Path(json), estimate or {"accuracy": None, "classes": model.axes.classes})
    if report is not None:
        _write_page(Path(report), TrainingPhotos(model, [Path(report).parent]).with_thumbnails(), estimate)


def _write_page(path: Path, model: TrainedModel, estimate: Mapping[str, Any] | None) -> None:
    from nbnn_cli.reports.page import image_uri, write_page
    from nbnn_cli.reports.predictions import mean_class_interval

    record, photos = model.learned.record, model.index.photos
    rows = {photo.path: row for row, photo in enumerate(photos)}
    suspects = [*record.suspects, *(record.other_mistakes or ())]
    scores = Scores.from_json(estimate) if estimate else None
    doubtful = {each["path"] for each in suspects}
    examples: dict[str, list[str]] = {name: [] for name in model.axes.classes}
    for photo in photos:
        if photo.path not in doubtful and len(examples[photo.label]) < _EXAMPLES:
            examples[photo.label].append(photo.path)

    def uri(name: str) -> str | None:
        thumbnail = model.thumbnails[rows[name]] if model.thumbnails else b""
        return image_uri(thumbnail) if thumbnail else None

    write_page(
        path,
        "training.html",
        model=model,
        warnings=shortcuts(photos, model.axes.kinds),
        sentence=headline(model.learned),
        scores=scores,
        estimate=estimate,
        counts=scores.counts if scores else {},
        mean_interval=mean_class_interval(scores) if scores else None,
        confusions=_confusions(scores) if scores else [],
        suspects=suspects,
        duplicates=record.duplicates,
        examples=examples,
        objects=_objects_seen(model),
        labels={photo.path: photo.label for photo in photos},
        uri=uri,
        lacks_photos=not all(uri(name) for names in examples.values() for name in names),
        most_shown=_MOST_SHOWN,
        cell_numbers={},
        counted=counted,
        interval=scores.interval if scores else wilson_interval,
    )


def _objects_seen(model: TrainedModel) -> dict[str, list[tuple[str, str]]]:
    """For each detector, some of its photos with what it finds in them: their paths and pictures."""
    if not (model.axes.objects and model.thumbnails):
        return {}
    from nbnn_cli.reports.exhibits import painted_uri

    axes, photos, seen = model.axes, model.index.photos, {}

    predictor = Predictor(model, Searches(model.index, None, None), DetectSettings(all_objects=True))

    def found_in(row: int) -> Prediction:
        whole = [number for number, channel in enumerate(axes.channels) if not channel.is_region]
        described = {axes.channels[number].descriptor: model.index.patches(row, number) for number in whole}
        return predictor.predict([(photos[row], described)])[0]

    for name in axes.objects:
        rows = [row for row, photo in enumerate(photos) if photo.label == name or photo.objects_of(name)]
        most = max(_EXAMPLES, _MOST_SHOWN // len(model.axes.objects))
        seen[name] = [
            (photos[row].path, painted_uri(model.thumbnails[row], found_in(row), class_pens(axes)[name]))
            for row in rows[:: -(-len(rows) // most) or 1]
            if model.thumbnails[row]
        ]
    return seen


def _confusions(scores: Scores) -> list[tuple[str, str, int]]:
    """The commonest mistakes: the true class, what it was taken for, and how often."""
    cells = [(true, taken) for true, taken in np.argwhere(scores.confusion).tolist() if true != taken]
    cells.sort(key=lambda cell: -scores.confusion[cell])
    return [
        (scores.classes[true], scores.classes[taken], int(scores.confusion[true, taken]))
        for true, taken in cells[:_MOST_CONFUSIONS]
    ]
