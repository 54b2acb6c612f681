"""The page's web server: Flask on Waitress, listening on the loopback interface only.

Every URL starts with a secret token, which the page's relative links carry along. Photos are requested by
their row, and no part of a request ever becomes a file path.
"""

import logging
import mimetypes
import re
import secrets
import threading
import time
from collections.abc import Sequence
from typing import Any

import flask
import waitress
from flask import Response, abort, request
from werkzeug.exceptions import HTTPException

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.labelling.decisions import Outdated

HOST = "127.0.0.1"

# Any port is accepted, since a tunnel such as `ssh -L` may use a different one at its own end.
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


def serve(routes: Sequence[flask.Blueprint], port: int) -> str:
    """Start serving in the background, and return the page's address. Port 0 is any free one."""
    token = secrets.token_urlsafe(24)
    # A page of thumbnails always fills the queue.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server: Any = waitress.create_server(
            _application(routes, token),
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


def _application(routes: Sequence[flask.Blueprint], token: str) -> flask.Flask:
    # On Windows, MIME types come from the registry and can be wrong, so that browsers refuse the files.
    for suffix, kind in _STATIC_TYPES.items():
        mimetypes.add_type(kind, suffix)
    app = flask.Flask(__name__, static_url_path=f"/{token}/static")
    for each in routes:
        app.register_blueprint(each, url_prefix=f"/{token}")

    @app.before_request
    def refuse_other_callers() -> None:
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


def asking_tab() -> str:
    """The browser tab that has sent the request."""
    return request.args.get("tab", "")


def field_of(body: object, name: str, kind: Any) -> Any:
    """A field of a JSON request. Answers with status 400 unless it is of the type `kind`."""
    if not isinstance(body, dict) or not isinstance(body.get(name), kind):
        abort(400, f"The request lacks a proper {name!r}.")
    return body.get(name)


def open_tabs(last_seen: dict[str, float]) -> int:
    """Record the asking tab in `last_seen`, and return how many tabs have asked recently."""
    now = time.monotonic()
    if tab := asking_tab():
        last_seen[tab] = now
    return sum(now - seen < _TAB_SECONDS for seen in list(last_seen.values()))


def as_jpeg(content: bytes) -> Response:
    return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})
