"""What the page for objects asks of the server. A change is answered only once it is on disk."""

from collections.abc import Callable
from dataclasses import replace

import flask
import numpy as np
from flask import Response, abort, request

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.settings import require
from nbnn_cli.inputs.annotations.placing import is_background
from nbnn_cli.labelling.decisions import Decisions, Outdated, class_name
from nbnn_cli.labelling.objects import views
from nbnn_cli.labelling.objects.finish import ObjectsFinish, exports_beside
from nbnn_cli.labelling.objects.ledger import Marking
from nbnn_cli.labelling.objects.marks import Mark, by_key
from nbnn_cli.labelling.objects.session import ObjectsSession
from nbnn_cli.labelling.server import as_jpeg, asking_tab, field_of, open_tabs

_LEAST_SIDE = 2
"""Of a box, in pixels."""
_SHOWN_ROWS = 200


def object_routes(finish: ObjectsFinish, on_finished: Callable[[], object]) -> list[flask.Blueprint]:
    return [_reading(finish), _marking(finish, on_finished)]


def _reading(finish: ObjectsFinish) -> flask.Blueprint:
    routes, session = flask.Blueprint("reading", __name__), finish.session
    tabs: dict[str, float] = {}
    row = f"<int(max={len(session.names) - 1}):row>"

    @routes.get("/")
    def page() -> Response:
        return flask.current_app.send_static_file("objects/index.html")

    @routes.get("/pile")
    def pile() -> views.Json:
        exports = {kind: str(path) for kind, path in exports_beside(session.ledger.file.path).items()}
        return {"paths": session.names, "model": finish.output and str(finish.output), "exports": exports}

    @routes.get("/state")
    def state() -> views.Json:
        session.ledger.look_for_edits()
        return views.state(session, asking_tab()) | {
            "tabs": open_tabs(tabs),
            "summary": finish.summary,
            "counts": finish.counts[: _SHOWN_ROWS + 1],
        }

    @routes.get(f"/photos/{row}")
    def photo(row: int) -> views.Json:
        session.open_row = row
        session.notify()
        return views.photo(session, row)

    @routes.get(f"/photos/{row}/<any(small, whole):size>")
    def picture(row: int, size: str) -> Response:
        edges = request.args.getlist("edge", int)
        return as_jpeg(
            session.lesson().zoom.pile.jpeg(
                row, size, (edges[0], edges[1], edges[2], edges[3]) if len(edges) == 4 else None
            )
        )

    @routes.get("/sheet")
    def sheet() -> views.Json:
        return {"questions": views.sheet(session, request.args.get("count", 1, int))}

    return routes


def _marking(finish: ObjectsFinish, on_finished: Callable[[], object]) -> flask.Blueprint:
    routes, session, ledger = flask.Blueprint("marking", __name__), finish.session, finish.session.ledger

    def changed(title: str, change: Callable[[Marking], Marking]) -> views.Json:
        ledger.change(asking_tab(), title, change)
        return views.state(session, asking_tab())

    @routes.before_request
    def refuse_when_finished() -> None:
        require(
            not (finish.summary or finish.lock.locked()),
            "Not saved: labelling has been finished. Start it again to go on.",
        )

    @routes.post("/marks")
    def mark() -> views.Json:
        """One step: `add` has each new mark's `photo`, `label` and `place`, and `remove` has keys."""
        added, removed = (
            by_key(_mark(session, each) for each in field_of(request.json, "add", list)),
            set(map(str, field_of(request.json, "remove", list))),
        )

        def change(before: Marking) -> Marking:
            is_checked_twice = any(not mark.place and key in before.marks for key, mark in added.items())
            if (
                is_checked_twice
                or not removed <= before.marks.keys()
                or any(mark.place and mark.label not in (*before.keys, BACKGROUND) for mark in added.values())
            ):
                raise Outdated("That was changed meanwhile, in another tab or the CSV. Nothing was saved.")
            places = {
                (mark.path, *mark.place) for mark in added.values()
            }  # A second answer replaces the first.
            marks = {
                key: mark
                for key, mark in before.marks.items()
                if key not in removed and (mark.path, *mark.place) not in places
            } | added
            session.lesson_of(marks)  # It refuses a box that is too small to be described.
            return replace(before, marks=marks)

        return changed(field_of(request.json, "title", str), change)

    @routes.post("/classes")
    def change_class() -> views.Json:
        """`new` alone adds a class, `old` alone removes one, and both rename or merge."""
        old, new = (field_of(request.json, name, str | None) for name in ("old", "new"))
        classes = Decisions(keys=ledger.marking.keys)
        new = None if old and new is None else class_name(new or "")
        if new and (known := classes.spelling_of(new)) != old:
            new = known
        require(
            not is_background(new or ""),
            f"“{new}” is the label of places with no object. Choose another name.",
        )
        require(bool(old) or new not in classes.keys, f"There is a class “{new}” already.")
        require(
            not session.base or old not in session.base.axes.objects,
            f"“{old}” is a class of the model. Change it with `nbnn update`.",
        )

        def change(before: Marking) -> Marking:
            if not old:
                return before.with_classes([new or ""])
            if not new:
                return replace(before, keys=Decisions(keys=before.keys).without(old).keys)
            marks = by_key(
                mark._replace(label=new) if mark.label == old else mark for mark in before.marks.values()
            )
            moved = {new if name == old else name: score for name, score in before.min_scores.items()}
            return replace(
                before, marks=marks, min_scores=moved, keys=Decisions(keys=before.keys).renamed(old, new).keys
            )

        return changed(f"the change of “{old}”" if old else "the new class", change) | {"newClass": new}

    @routes.post("/threshold")
    def move_slider() -> views.Json:
        """Without `score`, the class has its detector's own threshold again."""
        name, score = field_of(request.json, "label", str), field_of(request.json, "score", float | None)
        require(score is None or 0 < score < 1, "A threshold lies between 0 and 1.")
        return changed(
            "the slider's move",
            lambda before: replace(
                before,
                min_scores={key: each for key, each in {**before.min_scores, name: score}.items() if each},
            ),
        )

    @routes.post("/offered")
    def settle_offered() -> views.Json:
        restore = field_of(request.json, "restore", bool)
        return changed(
            "the choice about the lost marks",
            lambda before: replace(
                before, marks={**before.marks, **(before.offered if restore else {})}, offered={}
            ),
        )

    @routes.post("/undo")
    def undo() -> views.Json:
        return {"wasUndone": ledger.undo(asking_tab())} | views.state(session, asking_tab())

    @routes.post("/finish")
    def end() -> Response:
        finish.run(None, field_of(request.json, "wanted", list))
        response = flask.jsonify(summary=finish.summary, counts=finish.counts[: _SHOWN_ROWS + 1])
        response.call_on_close(on_finished)
        return response

    return routes


def _mark(session: ObjectsSession, sent: object) -> Mark:
    row, place = field_of(sent, "photo", int), field_of(sent, "place", list)
    if (
        row not in range(len(session.names))
        or len(place) not in (0, 2, 4)
        or not all(isinstance(each, int | float) for each in place)
    ):
        abort(400, "A mark needs a photo of the pile, and a point, a box or no place.")
    photo, corners = session.sized(row), np.reshape(place, (-1, 2)).round(1)
    if not ((corners >= 0) & (corners <= (photo.width, photo.height))).all():
        raise NbnnError(
            f"That is outside the photo, which has {photo.width}x{photo.height} pixels. Nothing was marked."
        )
    if len(corners) == 2 and (corners[1] - corners[0]).min() < _LEAST_SIDE:
        raise NbnnError("That box has no size. Drag from one corner of the object to the opposite one.")
    return Mark(session.names[row], field_of(sent, "label", str) if place else "", corners.ravel().tolist())
