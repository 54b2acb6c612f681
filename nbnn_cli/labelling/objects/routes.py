"""The HTTP routes of the page for objects. A change is answered only once it is on disk."""

from collections.abc import Callable
from dataclasses import replace

import flask
import numpy as np
from flask import Response, abort, request

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import BACKGROUND
from nbnn_cli.core.settings import require
from nbnn_cli.inputs.annotations.placing import is_background
from nbnn_cli.labelling.decisions import Outdated
from nbnn_cli.labelling.objects import views
from nbnn_cli.labelling.objects.finish import ObjectsFinish, exports_beside
from nbnn_cli.labelling.objects.ledger import Marking
from nbnn_cli.labelling.objects.marks import Mark, by_key
from nbnn_cli.labelling.objects.session import ObjectsSession
from nbnn_cli.labelling.server import as_jpeg, asking_tab, field_of, open_tabs

_LEAST_SIDE = 2
"""The shortest side that a drawn box may have, in pixels."""
_SHOWN_ROWS = 200
"""How many rows of the table of counts the page shows at the end."""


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
        box = (edges[0], edges[1], edges[2], edges[3]) if len(edges) == 4 else None
        return as_jpeg(session.training().zoom.pile.jpeg(row, size, box))

    @routes.get("/sheet")
    def sheet() -> views.Json:
        return {"questions": views.sheet(session, request.args.get("count", 1, int))}

    return routes


def _marking(finish: ObjectsFinish, on_finished: Callable[[], object]) -> flask.Blueprint:
    routes, session, ledger = flask.Blueprint("marking", __name__), finish.session, finish.session.ledger

    def changed(title: str, change: Callable[[Marking], Marking]) -> views.Json:
        ledger.change(asking_tab(), title, change)
        return views.state(session, asking_tab())

    routes.before_request(finish.require_unfinished)

    @routes.post("/marks")
    def mark() -> views.Json:
        """Add and remove marks in one step.

        `add` has each new `photo`, `label` and `place`; `remove` has keys.
        """
        added = by_key(_mark(session, each) for each in field_of(request.json, "add", list))
        removed = set(map(str, field_of(request.json, "remove", list)))

        def change(before: Marking) -> Marking:
            is_checked_twice = any(not mark.place and key in before.marks for key, mark in added.items())
            labels = {mark.label for mark in added.values() if mark.place}
            if is_checked_twice or removed - before.marks.keys() or labels - {*before.keys, BACKGROUND}:
                raise Outdated("That was changed meanwhile, in another tab or the CSV. Nothing was saved.")
            # A new mark replaces any old one at the same place.
            places = {(mark.path, *mark.place) for mark in added.values()}
            marks = {
                key: mark
                for key, mark in before.marks.items()
                if key not in removed and (mark.path, *mark.place) not in places
            } | added
            session.training_of(marks)  # Raises an error if a box is too small to be described.
            return replace(before, marks=marks)

        return changed(field_of(request.json, "title", str), change)

    @routes.post("/classes")
    def change_class() -> views.Json:
        """`new` alone adds a class, `old` alone removes one, and both rename or merge."""
        old, typed = (field_of(request.json, name, str | None) for name in ("old", "new"))
        classes = ledger.decisions.classes
        new = classes.requested_name(old, typed)
        if is_background(new or ""):
            raise NbnnError(f"“{new}” is the label of places with no object. Choose another name.")
        require(bool(old) or new not in classes.keys, f"There is a class “{new}” already.")
        if session.base and old in session.base.axes.objects:
            raise NbnnError(f"“{old}” is a class of the model. Change it with `nbnn update`.")

        def change(before: Marking) -> Marking:
            if not old:
                return before.with_classes([new or ""])
            if not new:
                return replace(before, keys=before.classes.without(old).keys)
            marks = by_key(
                mark._replace(label=new) if mark.label == old else mark for mark in before.marks.values()
            )
            moved = {new if name == old else name: score for name, score in before.min_scores.items()}
            return replace(before, marks=marks, min_scores=moved, keys=before.classes.renamed(old, new).keys)

        return changed(f"the change of “{old}”" if old else "the new class", change) | {"newClass": new}

    @routes.post("/threshold")
    def move_slider() -> views.Json:
        """Set a class's threshold. A `score` of null returns it to its detector's own."""
        name, score = field_of(request.json, "label", str), field_of(request.json, "score", float | None)
        require(score is None or 0 < score < 1, "A threshold lies between 0 and 1.")

        def change(before: Marking) -> Marking:
            scores = {**before.min_scores, name: score}
            return replace(before, min_scores={key: each for key, each in scores.items() if each})

        return changed("the slider's move", change)

    @routes.post("/offered")
    def settle_offered() -> views.Json:
        restore = field_of(request.json, "restore", bool)

        def change(before: Marking) -> Marking:
            return replace(before, marks={**before.marks, **(before.offered if restore else {})}, offered={})

        return changed("the choice about the lost marks", change)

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
    """Validate one mark of a request."""
    row, place = field_of(sent, "photo", int), field_of(sent, "place", list)
    is_place = len(place) in (0, 2, 4) and all(isinstance(each, int | float) for each in place)
    if row not in range(len(session.names)) or not is_place:
        abort(400, "A mark needs a photo of the pile, and a point, a box or no place.")
    photo, corners = session.sized(row), np.reshape(place, (-1, 2)).round(1)
    if not ((corners >= 0) & (corners <= (photo.width, photo.height))).all():
        raise NbnnError(
            f"That is outside the photo, which has {photo.width}x{photo.height} pixels. Nothing was marked."
        )
    if len(corners) == 2 and (corners[1] - corners[0]).min() < _LEAST_SIDE:
        raise NbnnError("That box has no size. Drag from one corner of the object to the opposite one.")
    return Mark(session.names[row], field_of(sent, "label", str) if place else "", corners.ravel().tolist())
