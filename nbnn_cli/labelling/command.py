"""The two modes of `nbnn label`: serving the page, and printing questions with --suggest."""

import signal
import threading
import webbrowser
from collections.abc import Callable

from nbnn_cli.core.errors import none_readable
from nbnn_cli.labelling.finish import Finish, status_sentences
from nbnn_cli.labelling.opening import Request, opened
from nbnn_cli.runtime.progress import log, progress

_PATIENCE_SECONDS = 10.0
"""How long Ctrl-C waits for the photos that are still being described."""


def suggest(request: Request, count: int) -> list[str]:
    """The photos or places to label next, as lines to print.

    Paths are relative to the CSV's folder. The CSV is not written.
    """
    with opened(request) as finish:
        if not isinstance(finish, Finish):
            return finish.suggest(count)
        session = finish.session
        with progress("Describing", session.to_describe) as bar:
            session.advise_once(bar.update)
        if session.advice is None:
            raise none_readable(request.photos)
        finish.write_figures()
        for sentence in [*status_sentences(session), *([finish.write_model()] if request.output else [])]:
            log.info(sentence)
        return [session.pile.names[row] for row in session.questions(count)]


def label(request: Request, port: int, browser: bool, announce: Callable[[str], object]) -> list[str]:
    """Serve the page until the user finishes, on the page or with Ctrl-C. Returns the closing sentences.

    `announce` is called with the page's address.
    """
    from nbnn_cli.labelling.objects.routes import object_routes  # Flask is slow to import.
    from nbnn_cli.labelling.routes import class_routes
    from nbnn_cli.labelling.server import serve

    with opened(request) as finish:
        ended = threading.Event()
        if isinstance(finish, Finish):
            address = serve(class_routes(finish, ended.set), port)
        else:
            address = serve(object_routes(finish, ended.set), port)
        finish.session.save()
        finish.session.start()
        try:
            # The first Ctrl-C finishes the run. A second one stops at once, as in every other command.
            usual = signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                announce(address)
                if browser:  # In a thread, because a text browser blocks until it is closed.
                    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
                while not ended.wait(0.2):  # Poll, since a signal that another thread receives ends no wait.
                    pass
            except KeyboardInterrupt:
                log.info("\nFinishing. The labels are saved, and a second Ctrl-C stops at once.")
            signal.signal(signal.SIGINT, usual)
            finish.run(_PATIENCE_SECONDS)
        finally:
            finish.session.stop()
        return finish.summary
