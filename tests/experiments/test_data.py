import hashlib
import io
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from scripts.data import Download, fetch_all


@pytest.fixture
def serve(monkeypatch):
    """Gives some bytes an address on a local server. None is a missing page."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404 if pages[self.path] is None else 200)
            self.end_headers()
            self.wfile.write(pages[self.path] or b"")

    def address(content):
        pages[path := f"/{len(pages)}"] = content
        return f"http://127.0.0.1:{server.server_port}{path}"

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield address
        server.shutdown()


def zipped(name, content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return buffer.getvalue()


def nested(member):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo(member))
    return zipped("outer/inner.tar.gz", buffer.getvalue())


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def photos(url, content):
    return Download("photos", url, "Classes", sha256(content), "Someone", inner="inner.tar.gz")


def table(url):
    return Download("skin/table.txt", url, "rows.txt", sha256(b"1 2"), "Someone")


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_downloads_are_laid_out_once(serve, tmp_path, capsys, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # It has no `filter` before Python 3.11.4.
    content = nested("Classes/cat/1.jpg")
    fetch_all(tmp_path, [photos(serve(content), content), table(serve(zipped("rows.txt", "1 2")))])
    assert files(tmp_path) == ["photos/cat/1.jpg", "skin/table.txt"]
    assert "subfolder groundtruth" in capsys.readouterr().out
    fetch_all(tmp_path, [photos(serve(None), content), table(serve(None))])
    assert f"{tmp_path / 'photos'} is there." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("member", "damage", "message"),
    [
        ("Classes/a.jpg", lambda content: None, "404"),
        ("Classes/a.jpg", lambda content: content[:-9], "wrong checksum"),
        ("Others/a.jpg", bytes, "holds no Classes"),
        ("../../outside.jpg", bytes, "Cannot unpack"),
    ],
)
def test_a_bad_download_leaves_nothing_and_stops_no_other(serve, tmp_path, member, damage, message):
    content = nested(member)
    with pytest.raises(SystemExit, match=message):
        fetch_all(
            tmp_path, [photos(serve(damage(content)), content), table(serve(zipped("rows.txt", "1 2")))]
        )
    assert files(tmp_path) == ["skin/table.txt"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"<html>", "Cannot unpack"), (zipped("rows.txt", "3"), "checksum")],
    ids=["page", "changed"],
)
def test_a_wrong_table_is_refused(serve, tmp_path, content, message):
    with pytest.raises(SystemExit, match=message):
        fetch_all(tmp_path, [table(serve(content))])
    assert files(tmp_path) == []
