"""The two ways to use a session: the page, and --suggest."""

import signal
import threading
import webbrowser
from collections.abc import Callable

from nbnn_cli.core.errors import none_readable
from nbnn_cli.labelling.finish import Finish, standing_sentences
from nbnn_cli.labelling.opening import Request, opened
from nbnn_cli.runtime.progress import log, progress

_PATIENCE_SECONDS = 10.0
"""How long Ctrl-C waits for the photos that are still being described."""


def suggest(request: Request, count: int) -> list[str]:
    """The photos or places to label next. Paths start at the CSV's folder, and the CSV is only read."""
    with opened(request) as finish:
        if not isinstance(finish, Finish):
            return finish.suggest(count)
        session = finish.session
        with progress("Describing", session.to_describe) as bar:
            session.advise_once(bar.update)
        if session.advice is None:
            raise none_readable(request.photos)
        finish.write_figures()
        for sentence in [*standing_sentences(session), *([finish.write_model()] if request.output else [])]:
            log.info(sentence)
        return [session.pile.names[row] for row in session.questions(count)]


def label(request: Request, port: int, browser: bool, announce: Callable[[str], object]) -> list[str]:
    """Serve the page until the user finishes, there or with Ctrl-C. Returns what to tell them then."""
    from nbnn_cli.labelling.objects.routes import object_routes  # Flask is slow to import.
    from nbnn_cli.labelling.routes import class_routes
    from nbnn_cli.labelling.server import serve

    with opened(request) as finish:
        ended = threading.Event()
        routes = (
            class_routes(finish, ended.set)
            if isinstance(finish, Finish)
            else object_routes(finish, ended.set)
        )
        address = serve(routes, port)
        finish.session.save()
        finish.session.start()
        try:
            # For the first Ctrl-C only. A second one stops at once, as in every other command.
            usual = signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                announce(address)
                if browser:  # A browser that runs in the terminal does not return.
                    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
                while not ended.wait(0.2):  # A signal that another thread receives does not end a wait.
                    pass
            except KeyboardInterrupt:
                log.info("\nFinishing. The labels are saved, and a second Ctrl-C stops at once.")
            signal.signal(signal.SIGINT, usual)
            finish.run(_PATIENCE_SECONDS)
        finally:
            finish.session.stop()
        return finish.summary
