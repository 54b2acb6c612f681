"""The content of the page for objects, as JSON values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from nbnn_cli.core.errors import NbnnError, counted, listed
from nbnn_cli.core.predictions import FoundObject
from nbnn_cli.heads.objects.head import with_min_score
from nbnn_cli.labelling.objects.finds import against_marks, questions
from nbnn_cli.labelling.objects.marks import Mark
from nbnn_cli.labelling.objects.session import ObjectsSession, Training
from nbnn_cli.model.object_classes import annotated_classes

Json = dict[str, Any]

_LEAST_SHOWN = 0.02
"""The lowest value of the threshold's slider. Finds with a lower score are not sent to the page."""


def state(session: ObjectsSession, tab: str) -> Json:
    """The state that the page polls: everything but the open photo and the sheet."""
    ledger, training = session.ledger, session.training()
    marking, zoom = ledger.decisions, training.zoom
    marked = Counter(mark.label for mark in marking.marks.values())
    described = len(zoom.grids) + len(zoom.pile.problems)
    inherited = session.base.axes.objects if session.base else ()
    sizeless = {mark.label for marks in training.by_row.values() for mark in marks}
    sizeless -= set(annotated_classes(training.photos.values()))
    return {
        "revision": ledger.revision,
        "version": session.version,
        "csv": str(ledger.file.path),
        "classes": [
            {
                "name": name,
                "key": key,
                "labelled": marked[name],
                "inherited": int(name in inherited),
                "isMoved": name in marking.min_scores,
                "needsBox": not (session.settings.object_size or inherited)
                and (name in sizeless or not marked[name]),
            }
            for name, key in marking.keys.items()
        ],
        "marked": {
            row: [sum(bool(mark.place) for mark in marks), not all(mark.place for mark in marks)]
            for row, marks in training.by_row.items()
        },
        "described": described,
        "toDescribe": described if zoom.is_full else len(session.names),
        "isCurrent": training.fitted is not None and zoom.is_done(session.open_row),
        "countError": error_sentence(session),
        "offered": len(marking.offered),
        "notices": notices(session),
        "trouble": ledger.trouble or session.failure,
        "lastStep": ledger.last_step(tab),
    }


def notices(session: ObjectsSession) -> list[str]:
    """The warnings to show above the photo, and to print with --suggest."""
    zoom, said = session.training().zoom, []
    if gone := sorted({mark.path for mark in session.ledger.decisions.marks.values()} - session.rows.keys()):
        said.append(
            f"{session.ledger.file.path} has marks on {counted(len(gone), 'photo')} that the pile lacks: "
            f"{listed(gone, 3)}. They are kept, but not used. Paths start at the CSV's folder."
        )
    if zoom.is_full and len(zoom.grids) + len(zoom.pile.problems) < len(session.names):
        said.append(
            f"This pile of {len(session.names):,} photos is too large to hold whole, so the questions come "
            "from a random sample. Any photo can be opened, and the table of counts covers all."
        )
    return [*said, *filter(None, [zoom.pile.trouble])]


def photo(session: ObjectsSession, row: int) -> Json:
    """One photo's marks and open finds. `finds` is null until it and the marked photos are described."""
    training = session.training()
    try:
        sized = session.sized(row)
    except NbnnError as error:
        return {"id": row, "problem": str(error), "marks": [], "finds": [], "minScores": {}}
    marks, grid, finder = training.by_row.get(row, []), training.zoom.grids.get(row), session.finder(training)
    version = session.version
    matched, unmarked = against_marks(finder.candidates(grid) if finder and grid else (), marks)
    finds = [_find(each) for each in unmarked if each.counted or each.score >= _LEAST_SHOWN]
    thresholds = finder and {
        name: finder.min_score(name) for name, each in finder.detectors.items() if each.min_score
    }
    return {
        "id": row,
        "version": version,
        "size": [sized.width, sized.height],
        "problem": training.zoom.pile.problems.get(row, ""),
        "isChecked": not all(mark.place for mark in marks),
        "marks": [
            {
                "key": mark.key,
                "label": mark.label,
                "place": mark.place,
                "box": matched[mark.key].box if mark.key in matched else None,
            }
            for mark in marks
        ],
        "finds": finds if finder and grid else None,
        "minScores": thresholds or {},
    }


def shown_objects(training: Training, row: int, found: Sequence[FoundObject]) -> list[FoundObject]:
    """The objects of a marked photo as the page shows them: the marked ones, and then the open finds."""
    photo, unmarked = training.photos[row], against_marks(found, training.by_row[row])[1]
    marked = []
    for each in photo.objects:
        # The matching find, if there is one, gives the mask, and the box of a point.
        matched = against_marks(found, [Mark("", each.label, each.box)])[0]
        [match] = matched.values() or [FoundObject(each.label, 1, each.box, True)]
        box = np.rint(match.box if each.point else each.box)
        x0, y0, x1, y1 = box.clip(0, (photo.width, photo.height) * 2).tolist()
        marked.append(replace(match, score=1, box=(x0, y0, x1, y1), counted=True))
    return [*marked, *unmarked]


def sheet(session: ObjectsSession, count: int) -> list[Json]:
    """Up to `count` questions, each a find with its photo and its centre."""
    training = session.training()
    if not (finder := session.finder(training)) or not finder.detectors:
        return []
    zoom = training.zoom
    asked = questions(finder, dict(zoom.grids), training.grids, training.by_row, count, zoom.pile.jobs)
    return [
        _find(each)
        | {
            "photo": row,
            "path": session.names[row],
            "size": [session.sized(row).width, session.sized(row).height],
            "centre": np.reshape(each.box, (2, 2)).mean(axis=0).round().astype(int).tolist(),
        }
        for row, each in asked
    ]


def figures(session: ObjectsSession) -> Json:
    """The content of the file of --json."""
    training, (photos, errors, objects) = session.training(), _count_errors(session)
    finder = session.finder(training)
    return {
        "photos": len(session.names),
        "marks": sum(bool(mark.place) for marks in training.by_row.values() for mark in marks),
        "marked_photos": len(training.by_row),
        "checked_photos": sum(not each.partial for each in training.photos.values()),
        "relative_count_error": errors / objects if photos and objects else None,
        "min_scores": {name: finder.min_score(name) for name in finder.detectors} if finder else {},
    }


def error_sentence(session: ObjectsSession) -> str:
    """A sentence on the counting error on the checked photos, or "" if it is not known."""
    photos, errors, objects = _count_errors(session)
    if not objects:
        return ""
    return (
        f"Counting by itself, without each photo's own marks, the model is {errors / objects:.0%} off on "
        f"{counted(photos, 'checked photo')}."
    )


def _count_errors(session: ObjectsSession) -> tuple[int, int, int]:
    """The number of checked photos, the total absolute error of their held-out counts, and their objects."""
    if not (training := session.validated) or not training.fitted:
        return 0, 0, 0
    checked, errors, objects = set(), 0, 0
    paths = {photo.path for photo in training.photos.values()}
    for name, fitted in training.fitted.items():
        for grid, (detector, scan) in zip(training.grids, fitted.held_out, strict=True):
            if fitted.can_hold_out and not grid.photo.partial and grid.photo.path in paths:
                found = detector.objects(name, grid, scan, detector.present(scan))
                found = with_min_score(found, session.ledger.decisions.min_scores.get(name))
                true = len(grid.photo.objects_of(name))
                errors, objects = errors + abs(sum(each.counted for each in found) - true), objects + true
                checked.add(grid.photo.path)
    return len(checked), errors, objects


def _find(found: FoundObject) -> Json:
    return {"label": found.label, "score": found.score, "box": found.box, "counted": found.counted}
