"""What `train` and `update` found, as JSON and as a page: the estimate, doubtful labels and duplicates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.heads.record import Suspect
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.shortcuts import shortcuts
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.reports.commands import MOVE_FILES_TOO, Commands, duplicate_sets
from nbnn_cli.reports.outlines import class_pens
from nbnn_cli.reports.text import headline, method_lines
from nbnn_cli.runtime.outputs import AnyPath, write_json
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import threaded_map
from nbnn_cli.scoring.metrics import Scores
from nbnn_cli.storage.training_photos import TrainingPhotos

_MOST_OBJECT_PHOTOS = 48
_LEAST_PER_OBJECT = 3


def write_findings(
    model: TrainedModel, file: Path, json: AnyPath | None, report: AnyPath | None, jobs: int | None
) -> None:
    """Warn of shortcuts, and write the files that are asked for. `file` is where the model was written."""
    for warning in shortcuts(model.index.photos, model.axes.kinds):
        log.warning(warning)
    estimate = model.learned.record.estimate
    if json is not None:
        if estimate is None:
            log.warning(f"This model has no estimate, so the accuracy in {json} is null.")
        write_json(Path(json), estimate or {"accuracy": None, "classes": model.axes.classes})
    if report is not None:
        model = TrainingPhotos(model, [Path(report).parent]).with_thumbnails()
        _write_page(Path(report), model, Commands.for_page(file, Path(report), model.axes), jobs)


def _write_page(path: Path, model: TrainedModel, commands: Commands, jobs: int | None) -> None:
    # Jinja is slow to import.
    from nbnn_cli.reports.exhibits import MOST_PICTURES, Exhibit, class_examples, picture_side_at
    from nbnn_cli.reports.page import write_page
    from nbnn_cli.reports.predictions import MOST_CONFUSIONS

    record, photos = model.learned.record, model.index.photos
    rows, labels = (
        {each.path: row for row, each in enumerate(photos)},
        {each.path: each.label for each in photos},
    )
    mistakes, duplicates = (
        [*record.suspects, *(record.other_mistakes or ())],
        duplicate_sets(record.duplicates, labels),
    )
    copies = [name for each in duplicates for name in each["paths"]]
    paths = [*(each["path"] for each in mistakes[:MOST_PICTURES]), *copies[:MOST_PICTURES]]
    to_check = [rows[name] for name in dict.fromkeys(paths)]
    examples = class_examples(model, model.axes.classes) if record.estimate else {}

    def exhibit(rank: int) -> Exhibit:
        return Exhibit.of_training_photo(model, to_check[rank], picture_side_at(rank))

    exhibits = {row: each for own in examples.values() for row, each in own.items()}
    exhibits |= dict(zip(to_check, threaded_map(exhibit, range(len(to_check)), jobs), strict=True))
    confusions = _confusions(mistakes)
    write_page(
        path,
        "training.html",
        model=model,
        record=record,
        warnings=shortcuts(photos, model.axes.kinds),
        headline=headline(model.learned),
        method=method_lines(record),
        scores=Scores.from_json(record.estimate) if record.estimate else None,
        mistakes=mistakes,
        confusions=confusions,
        most_confused=list(confusions)[:MOST_CONFUSIONS],
        duplicates=duplicates,
        examples=examples,
        objects=_objects_seen(model),
        rows=rows,
        labels=labels,
        exhibits={row: each for row, each in exhibits.items() if each.uri},
        lacks_photos=not all(each.uri for each in exhibits.values()),
        commands=commands,
        move_files_too=MOVE_FILES_TOO,
    )


def _confusions(mistakes: Sequence[Suspect]) -> dict[tuple[str, str], list[Suspect]]:
    """The mistakes by their label and the class that they were taken for, the commonest first."""
    pairs = defaultdict(list)
    for each in mistakes:
        pairs[each["label"], each["looks_like"]].append(each)
    return dict(sorted(pairs.items(), key=lambda pair: (-len(pair[1]), pair[0])))


def _objects_seen(model: TrainedModel) -> dict[str, list[tuple[str, str]]]:
    """For each class of a detector, some training photos with what it finds in them: paths and pictures."""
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
        most = max(_LEAST_PER_OBJECT, _MOST_OBJECT_PHOTOS // len(axes.objects))
        seen[name] = [
            (photos[row].path, painted_uri(model.thumbnails[row], found_in(row), class_pens(axes)[name]))
            for row in rows[:: math.ceil(len(rows) / most) or 1]
            if model.thumbnails[row]
        ]
    return seen
