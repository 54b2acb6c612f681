"""The page's server: Flask on Waitress, on the loopback interface only.

Every address starts with a secret token, so the page's relative links carry it. Photos are asked for by their
row, and no part of a request ever becomes a path.
"""

import logging
import mimetypes
import re
import secrets
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import flask
import waitress
from flask import Response, abort, request
from werkzeug.exceptions import HTTPException

from nbnn_cli.core.errors import NbnnError, counted
from nbnn_cli.labelling import views
from nbnn_cli.labelling.decisions import Decisions, Outdated, class_name
from nbnn_cli.labelling.finish import Finish

HOST = "127.0.0.1"

# With any port, since a tunnel such as `ssh -L` may have another at its own end.
_OWN_HOSTS = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATIC_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_THREADS = 8
_LARGEST_REQUEST = 1 << 22
_TAB_SECONDS = 4.0
"""A tab that has not asked for the state for this long counts as closed."""


def serve(finish: Finish, port: int, on_finished: Callable[[], object]) -> str:
    """Start serving in the background, and return the page's address. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # A page of thumbnails always queues.
    try:
        server: Any = waitress.create_server(
            application(finish, token, on_finished),
            host=HOST,
            port=port,
            threads=_THREADS,
            max_request_body_size=_LARGEST_REQUEST,
        )
    except OSError as error:
        raise NbnnError(
            f"Cannot listen on port {port}: {error.strerror}. Give another --port, or none."
        ) from error
    threading.Thread(target=server.run, daemon=True).start()
    return f"http://{HOST}:{server.effective_port}/{token}/"


def application(finish: Finish, token: str, on_finished: Callable[[], object]) -> flask.Flask:
    # On Windows the types come from the registry, where they can be wrong. Browsers then refuse the files.
    for suffix, kind in _STATIC_TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = flask.Flask(__name__, static_url_path=f"/{token}/static")
    app.register_blueprint(_reading(finish), url_prefix=f"/{token}")
    app.register_blueprint(_deciding(finish, on_finished), url_prefix=f"/{token}")

    @app.before_request
    def refuse_strangers() -> None:
        host, given = request.headers.get("Host", ""), request.path.split("/")[1]
        if not _OWN_HOSTS.fullmatch(host) or request.headers.get("Origin") not in (None, f"http://{host}"):
            abort(403, "This server answers only its own page, on this computer.")
        if not secrets.compare_digest(given.encode(), token.encode()):
            abort(403, "Open the whole address that `nbnn label` printed. It changes with every start.")

    @app.after_request
    def with_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    app.register_error_handler(Outdated, lambda error: Response(str(error), 409, mimetype="text/plain"))
    app.register_error_handler(NbnnError, lambda error: Response(str(error), 422, mimetype="text/plain"))
    app.register_error_handler(
        HTTPException, lambda error: Response(error.description, error.code, mimetype="text/plain")
    )
    return app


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
        now = time.monotonic()
        if tab := _tab():
            tabs[tab] = now
        return views.state(session, tab) | {
            "summary": finish.summary,
            "tabs": sum(now - seen < _TAB_SECONDS for seen in list(tabs.values())),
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
        pile = (
            session.pile
        )  # Of the starting model's photos, which the evidence shows, there are only thumbnails.
        jpeg = pile.jpeg(row, size == "large") if row < len(pile) else pile.described([row])[0].thumbnail
        return Response(jpeg, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    @routes.get(f"/photos/{row}/evidence")
    def evidence(row: int) -> views.Json:
        return views.evidence(session, row, request.args.get("label", ""))

    return routes


def _deciding(finish: Finish, on_finished: Callable[[], object]) -> flask.Blueprint:
    """Each route answers with the new state, and only once the decision is on disk."""
    routes, session = flask.Blueprint("deciding", __name__), finish.session
    ledger, names = session.ledger, session.pile.names

    @routes.before_request
    def refuse_when_finished() -> None:
        if finish.summary or finish.lock.locked():
            raise NbnnError("Not saved: labelling has been finished. Start it again to go on.")

    @routes.post("/labels")
    def label() -> views.Json:
        """Each photo has its `id`, its new `label`, and the one that it `was` shown with. null is none.

        In a spot check, it also has the `guess` that it was shown with.
        """
        photos, new = _field(request.json, "photos", list), _field(request.json, "newClass", str | None)
        new = new and ledger.decisions.spelling_of(class_name(new))
        labels, shown, guesses = {}, {}, {}
        for photo in photos:
            if (row := _field(photo, "id", int)) not in range(len(names)):
                abort(400, f"There is no photo {row}.")
            labels[names[row]] = new or _field(photo, "label", str | None)
            shown[names[row]] = _field(photo, "was", str | None)
            if guess := _field(photo, "guess", str | None):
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

        ledger.change(_tab(), f"the decision on {counted(len(labels), 'photo')}", change)
        cards = views.cards(session, (photo["id"] for photo in photos))
        return views.state(session, _tab()) | {"cards": cards}

    @routes.post("/classes")
    def change_class() -> views.Json:
        """`new` alone adds a class, `old` alone removes one, and both rename or merge."""
        old, new = (_field(request.json, name, str | None) for name in ("old", "new"))
        new = None if old and new is None else class_name(new or "")
        if new and (known := ledger.decisions.spelling_of(new)) != old:
            new = known
        if new is None:
            ledger.change(_tab(), f"the removal of “{old}”", lambda decisions: decisions.without(old))
        elif old:
            ledger.change(_tab(), f"the renaming of “{old}”", lambda decisions: decisions.renamed(old, new))
        elif new in ledger.decisions.keys:
            raise NbnnError(f"There is a class “{new}” already.")
        else:
            ledger.change(_tab(), "the new class", lambda decisions: decisions.with_classes([new]))
        return views.state(session, _tab()) | {"newClass": new}

    @routes.post("/undo")
    def undo() -> views.Json:
        was_undone = ledger.undo(_tab())
        return views.state(session, _tab()) | {"wasUndone": was_undone}

    @routes.post("/finish")
    def end() -> Response:
        finish.run(None, *(bool(_field(request.json, name, bool | None)) for name in ("sort", "withGuesses")))
        response = flask.jsonify(summary=finish.summary)
        response.call_on_close(on_finished)
        return response

    return routes


def _tab() -> str:
    """The browser tab that has sent the request."""
    return request.args.get("tab", "")


def _field(body: object, name: str, kind: Any) -> Any:
    if not isinstance(body, dict) or not isinstance(body.get(name), kind):
        abort(400, f"The request lacks a proper {name!r}.")
    return body.get(name)
