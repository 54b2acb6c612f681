"""What the page is told, as JSON values."""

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
from nbnn_cli.labelling.objects.session import Lesson, ObjectsSession
from nbnn_cli.model.object_classes import annotated_classes

Json = dict[str, Any]

_LEAST_SHOWN = 0.02
"""The slider's lower end."""


def state(session: ObjectsSession, tab: str) -> Json:
    ledger, lesson = session.ledger, session.lesson()
    marking, steps, zoom = ledger.marking, ledger.history.steps.get(tab), lesson.zoom
    marked, described = (
        Counter(mark.label for mark in marking.marks.values()),
        len(zoom.grids) + len(zoom.pile.problems),
    )
    held = session.base.axes.objects if session.base else ()
    sizeless = {mark.label for marks in lesson.by_row.values() for mark in marks} - set(
        annotated_classes(lesson.photos.values())
    )
    return {
        "revision": ledger.revision,
        "version": session.version,
        "csv": str(ledger.file.path),
        "classes": [
            {
                "name": name,
                "key": key,
                "labelled": marked[name],
                "inherited": int(name in held),
                "isMoved": name in marking.min_scores,
                "needsBox": not (session.settings.object_size or held)
                and (name in sizeless or not marked[name]),
            }
            for name, key in marking.keys.items()
        ],
        "marked": {
            row: [sum(bool(mark.place) for mark in marks), not all(mark.place for mark in marks)]
            for row, marks in lesson.by_row.items()
        },
        "described": described,
        "toDescribe": described if zoom.is_full else len(session.names),
        "isCurrent": lesson.fitted is not None and zoom.is_settled(session.open_row),
        "countError": error_sentence(session),
        "offered": len(marking.offered),
        "notices": notices(session),
        "trouble": ledger.trouble or session.failure,
        "lastStep": {"title": steps[-1].title, "number": steps[-1].number} if steps else None,
    }


def notices(session: ObjectsSession) -> list[str]:
    zoom, said = session.lesson().zoom, []
    if gone := sorted({mark.path for mark in session.ledger.marking.marks.values()} - session.rows.keys()):
        said.append(
            f"{session.ledger.file.path} has marks on {counted(len(gone), 'photo')} that the pile lacks: "
            f"{listed(gone, 3)}. They are kept, but teach nothing. Paths start at the CSV's folder."
        )
    if zoom.is_full and len(zoom.grids) + len(zoom.pile.problems) < len(session.names):
        said.append(
            f"This pile of {len(session.names):,} photos is too large to hold whole, so the questions come "
            "from a random sample. Any photo can be opened, and the table of counts covers all."
        )
    return [*said, *filter(None, [zoom.pile.trouble])]


def photo(session: ObjectsSession, row: int) -> Json:
    """`finds` is null while they have to wait for a photo to be described."""
    lesson = session.lesson()
    try:
        sized = session.sized(row)
    except NbnnError as error:
        return {"id": row, "problem": str(error), "marks": [], "finds": [], "minScores": {}}
    marks, grid, finder = lesson.by_row.get(row, []), lesson.zoom.grids.get(row), session.finder(lesson)
    version = session.version
    matched, unmarked = against_marks(finder.candidates(grid) if finder and grid else (), marks)
    return {
        "id": row,
        "version": version,
        "size": [sized.width, sized.height],
        "problem": lesson.zoom.pile.problems.get(row, ""),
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
        "finds": [_find(each) for each in unmarked if each.counted or each.score >= _LEAST_SHOWN]
        if finder and grid
        else None,
        "minScores": {
            name: finder.min_score(name) for name, each in finder.detectors.items() if each.min_score
        }
        if finder
        else {},
    }


def shown_objects(lesson: Lesson, row: int, found: Sequence[FoundObject]) -> list[FoundObject]:
    """What the page counts in a marked photo: the marked objects, and the finds that no mark is about."""
    photo, unmarked = lesson.photos[row], against_marks(found, lesson.by_row[row])[1]
    marked = []
    for each in photo.objects:
        [twin] = against_marks(found, [Mark("", each.label, each.box)])[0].values() or [
            FoundObject(each.label, 1, each.box, True)
        ]
        x0, y0, x1, y1 = (
            np.rint(twin.box if each.point else each.box).clip(0, (photo.width, photo.height) * 2).tolist()
        )
        marked.append(replace(twin, score=1, box=(x0, y0, x1, y1), counted=True))
    return [*marked, *unmarked]


def sheet(session: ObjectsSession, count: int) -> list[Json]:
    lesson = session.lesson()
    if not (finder := session.finder(lesson)) or not finder.detectors:
        return []
    asked = questions(
        finder, dict(lesson.zoom.grids), lesson.grids, lesson.by_row, count, lesson.zoom.pile.jobs
    )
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
    """For `--json`."""
    lesson, (photos, errors, objects) = session.lesson(), _count_errors(session)
    finder = session.finder(lesson)
    return {
        "photos": len(session.names),
        "marks": sum(bool(mark.place) for marks in lesson.by_row.values() for mark in marks),
        "marked_photos": len(lesson.by_row),
        "checked_photos": sum(not each.partial for each in lesson.photos.values()),
        "relative_count_error": errors / objects if photos and objects else None,
        "min_scores": {name: finder.min_score(name) for name in finder.detectors} if finder else {},
    }


def error_sentence(session: ObjectsSession) -> str:
    photos, errors, objects = _count_errors(session)
    if not objects:
        return ""
    return (
        f"Before corrections, the count is {errors / objects:.0%} off on {counted(photos, 'checked photo')}."
    )


def _count_errors(session: ObjectsSession) -> tuple[int, int, int]:
    """The number of checked photos, of their held-out counts' errors, and of their objects."""
    if not (lesson := session.held_out) or not lesson.fitted:
        return 0, 0, 0
    checked, errors, objects = set(), 0, 0
    paths = {photo.path for photo in lesson.photos.values()}
    for name, fitted in lesson.fitted.items():
        for grid, (detector, seen) in zip(lesson.grids, fitted.held_out, strict=True):
            if fitted.can_hold_out and not grid.photo.partial and grid.photo.path in paths:
                found = with_min_score(
                    detector.objects(name, grid, seen, detector.present(seen)),
                    session.ledger.marking.min_scores.get(name),
                )
                true = len(grid.photo.objects_of(name))
                errors, objects = errors + abs(sum(each.counted for each in found) - true), objects + true
                checked.add(grid.photo.path)
    return len(checked), errors, objects


def _find(found: FoundObject) -> Json:
    return {"label": found.label, "score": found.score, "box": found.box, "counted": found.counted}
