"""The HTTP routes of the page for classes."""

from collections.abc import Callable
from dataclasses import replace

import flask
from flask import Response, abort, request

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.labelling import views
from nbnn_cli.labelling.decisions import Decisions, Outdated, class_name
from nbnn_cli.labelling.finish import Finish
from nbnn_cli.labelling.server import as_jpeg, asking_tab, field_of, open_tabs


def class_routes(finish: Finish, on_finished: Callable[[], object]) -> list[flask.Blueprint]:
    return [_reading(finish), _deciding(finish, on_finished)]


def _reading(finish: Finish) -> flask.Blueprint:
    routes, session = flask.Blueprint("reading", __name__), finish.session
    tabs: dict[str, float] = {}
    row = f"<int(max={session.to_describe - 1}):row>"

    @routes.get("/")
    def page() -> Response:
        return flask.current_app.send_static_file("index.html")

    @routes.get("/state")
    def state() -> views.Json:
        session.ledger.look_for_edits()
        return views.state(session, asking_tab()) | {
            "summary": finish.summary,
            "tabs": open_tabs(tabs),
            "model": finish.output and str(finish.output),
            "sortedFolder": str(finish.sorted_folder),
        }

    @routes.get(f"/lists/<any({', '.join(views.LISTS)}):kind>")
    def photo_list(kind: str) -> views.Json:
        start = max(0, request.args.get("start", 0, type=int))
        row = min(request.args.get("photo", 0, type=int), len(session.pile) - 1)
        return views.photo_list(session, kind, request.args.get("label", ""), row, start)

    @routes.get("/cards")
    def cards() -> views.Json:
        rows = [row for row in request.args.getlist("id", int) if row in range(len(session.pile))]
        return {"photos": views.cards(session, rows)}

    @routes.get(f"/photos/{row}/<any(small, large):size>")
    def photo(row: int, size: str) -> Response:
        pile = session.pile  # The starting model's photos, which the evidence shows, have only thumbnails.
        jpeg = pile.jpeg(row, size) if row < len(pile) else pile.described([row])[0].thumbnail
        return as_jpeg(jpeg)

    @routes.get(f"/photos/{row}/evidence")
    def evidence(row: int) -> views.Json:
        return views.evidence(session, row, request.args.get("label", ""))

    return routes


def _deciding(finish: Finish, on_finished: Callable[[], object]) -> flask.Blueprint:
    """The routes that change something. Each answers with the new state, once the change is on disk."""
    routes, session = flask.Blueprint("deciding", __name__), finish.session
    ledger, names = session.ledger, session.pile.names

    routes.before_request(finish.require_unfinished)

    @routes.post("/labels")
    def label() -> views.Json:
        """Label some photos.

        Each has its `id`, its new `label`, and the label that it `was` shown with, where null means none. In
        a spot check it also has the `guess` that it was shown with.
        """
        photos, new = field_of(request.json, "photos", list), field_of(request.json, "newClass", str | None)
        new = new and ledger.decisions.spelling_of(class_name(new))
        labels, shown, guesses = {}, {}, {}
        for photo in photos:
            if (row := field_of(photo, "id", int)) not in range(len(names)):
                abort(400, f"There is no photo {row}.")
            labels[names[row]] = new or field_of(photo, "label", str | None)
            shown[names[row]] = field_of(photo, "was", str | None)
            if guess := field_of(photo, "guess", str | None):
                guesses[names[row]] = guess

        def change(decisions: Decisions) -> Decisions:
            for name, label in labels.items():
                if label and not new and label != decisions.earlier_label(name):
                    decisions.require_class(label)
                if decisions.labels.get(name) not in (shown[name], label):
                    raise Outdated(
                        f"{name} was decided meanwhile, in another tab or the CSV. Nothing was changed."
                    )
            return replace(decisions.labelled(labels), spot_checked={**decisions.spot_checked, **guesses})

        ledger.change(asking_tab(), f"the decision on {counted(len(labels), 'photo')}", change)
        cards = views.cards(session, (photo["id"] for photo in photos))
        return views.state(session, asking_tab()) | {"cards": cards}

    @routes.post("/classes")
    def change_class() -> views.Json:
        """`new` alone adds a class, `old` alone removes one, and both rename or merge."""
        old, typed = (field_of(request.json, name, str | None) for name in ("old", "new"))
        new = ledger.decisions.requested_name(old, typed)
        if new is None:
            ledger.change(asking_tab(), f"the removal of “{old}”", lambda decisions: decisions.without(old))
        elif old:
            ledger.change(asking_tab(), f"the renaming of “{old}”", lambda before: before.renamed(old, new))
        elif new in ledger.decisions.keys:
            raise NbnnError(f"There is a class “{new}” already.")
        else:
            ledger.change(asking_tab(), "the new class", lambda decisions: decisions.with_classes([new]))
        return views.state(session, asking_tab()) | {"newClass": new}

    @routes.post("/undo")
    def undo() -> views.Json:
        was_undone = ledger.undo(asking_tab())
        return views.state(session, asking_tab()) | {"wasUndone": was_undone}

    @routes.post("/finish")
    def end() -> Response:
        sort, guesses = (bool(field_of(request.json, name, bool | None)) for name in ("sort", "withGuesses"))
        finish.run(None, sort, guesses)
        response = flask.jsonify(summary=finish.summary)
        response.call_on_close(on_finished)
        return response

    return routes
