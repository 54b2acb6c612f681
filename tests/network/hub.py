"""A stand-in for huggingface.co on loopback, which serves one model, slowly or not at all if told so."""

import contextlib
import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL, COMMIT = "someone/tiny", "c0ffee" + "0" * 34
EXPIRED_TOKEN = "expired"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._answer(with_body=False)

    def do_GET(self):
        self._answer(with_body=True)

    def _answer(self, with_body):
        hub = self.server
        hub.requests.append(self.path)
        hub.agents.add(self.headers["User-Agent"])
        if hub.manner == "silent":
            hub.closing.wait()
            return
        file = hub.folder / self.path.rpartition("/")[2]
        error = "RepoNotFound" if f"/{MODEL}/" not in self.path else "" if file.exists() else "EntryNotFound"
        is_refused = self.headers["Authorization"] == f"Bearer {EXPIRED_TOKEN}"
        body = b"" if error or is_refused else file.read_bytes()
        self.send_response(401 if is_refused else 404 if error else 200)
        self.send_header("X-Error-Code", error)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", f'"{hashlib.sha256(body).hexdigest()}"')
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if with_body:
            self._send(body, hub.manner if file.suffix == ".safetensors" else "prompt")

    def _send(self, body, manner):
        piece = len(body) // 8 + 1
        for start in range(0, len(body), piece):
            self.wfile.write(body[start : start + piece])
            if manner == "stalling":
                self.server.closing.wait()
                return
            time.sleep(1.5 if manner == "slow" else 0)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(folder):
    """It has `url`, `requests`, `agents`, and `manner`: prompt, slow, stalling in a file, or silent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as hub:
        hub.folder, hub.manner, hub.requests, hub.closing = folder, "prompt", [], threading.Event()
        hub.agents = set()
        hub.url = f"http://127.0.0.1:{hub.server_port}"
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield hub
        finally:
            hub.closing.set()
            hub.shutdown()
