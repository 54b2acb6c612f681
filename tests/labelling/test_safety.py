"""No stranger gets in, and no label gets lost."""

import mimetypes
import random
import resource
import signal
import socket
from pathlib import Path
from urllib.request import urlopen

import pytest

from tests.faults.launcher import Run
from tests.labelling.kills import kill_while_labelling
from tests.labelling.running import Refused, labels_in, rows_of

DECISION = {"photos": [{"id": 0}], "newClass": "dots"}


def test_only_its_own_page_gets_an_answer(start):
    page = start()
    own, elsewhere = f"127.0.0.1:{page.port}", f"example.org:{page.port}"
    routes = dict.fromkeys(
        ["", "static/main.js", "state", "lists/next", "photos/0/small", "cards", "photos/0/evidence"]
    )
    for route, body in (routes | {"labels": DECISION, "finish": {}}).items():
        for prefix in ("/", "/wrong/", page.prefix[:-2] + "/", "/%C3%A9/"):
            assert page.request(prefix + route, body)[0] == 403, (prefix, route)
        for header in (
            {"Host": elsewhere},
            {"Host": "127.0.0.1.example.org"},
            {"Origin": f"http://{elsewhere}"},
            {"Origin": "null"},
            {"Origin": "http://127.0.0.1:1"},
        ):
            assert page.request(page.prefix + route, body, **header)[0] == 403, (header, route)
    assert labels_in(page.csv) == {}
    for route in routes:
        assert page.request(page.prefix + route, Origin=f"http://{own}")[0] == 200
    assert (
        page.request(page.prefix + "labels", DECISION, Host="localhost:9000", Origin="http://localhost:9000")[
            0
        ]
        == 200
    )


@pytest.mark.skipif(not Path("/proc/net/tcp").exists(), reason="only Linux lists its sockets there")
def test_it_listens_on_the_loopback_only(start):
    port = start().port
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [each[1] for each in sockets if each[3] == "0A" and each[1].endswith(f":{port:04X}")] == [
        f"0100007F:{port:04X}"
    ]


def test_only_the_pile_s_photos_are_served_and_only_by_number(start):
    page = start()
    for route in (
        "photos/36/small",
        "photos/-1/small",
        "photos/00000.png/small",
        "photos/../labels.csv",
        "static/../server.py",
        "static/%2e%2e/server.py",
    ):
        assert page.request(page.prefix + route)[0] == 404, route


def _with_a_wrong_table_of_types():
    mimetypes.add_type("text/plain", ".js")


def test_scripts_are_served_as_scripts_whatever_the_system_s_table_says(start):
    page = start(prepare=_with_a_wrong_table_of_types)
    with urlopen(page.address + "static/main.js") as answer:
        assert answer.headers.get_content_type() == "text/javascript"


def test_malformed_decisions_change_nothing(start):
    page = start()
    bodies = [
        [],
        {},
        {"photos": 1},
        {"photos": [1]},
        {"photos": [{"id": 36}]},
        {"photos": [{"id": -1}]},
        {"photos": [{"id": 0, "label": 3}]},
    ]
    assert {page.request(page.prefix + "labels", body)[0] for body in bodies} == {400}
    for name in (" ", "a\0b", "\ud800", "x" * 101):
        with pytest.raises(Refused, match="name must have"):
            page.give(name, 0)
    assert page.call("state")["revision"] == 0


def test_names_stay_text_in_the_csv_and_come_back_the_same(start):
    names = ['=HYPERLINK("x")', "a,b;c", "@猫", "'quoted", "007", "NA"]
    Path("pile/00000.png").rename("pile/-1, é.png")
    page = start()
    for row, name in enumerate(names):
        page.give(name, row)
    page.kill()
    assert not any(cell.startswith(("=", "@")) for row in rows_of(page.csv) for cell in row.values())
    classes = start().call("state")["classes"]
    assert {each["name"]: each["labelled"] for each in classes} == dict.fromkeys(names, 1)


def test_unreadable_photos_are_listed_and_never_asked_about(start):
    Path("pile/cut.png").write_bytes(Path("pile/00000.png").read_bytes()[:200])
    Path("pile/gone.jpg").symlink_to("nowhere")
    page = start()
    assert page.teach()["guessed"] == 30
    listed = {photo["path"]: photo["note"] for photo in page.call("lists/unreadable")["photos"]}
    assert "truncated" in listed["pile/cut.png"] and "No such file" in listed["pile/gone.jpg"]
    assert page.request(page.prefix + "photos/36/large")[0] == 422
    assert page.call("photos/36/evidence") == {"sides": []}


def test_a_busy_port_is_explained(here):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        run = Run(
            here, "label", "pile", "--csv", "labels.csv", "--preset", "fast", "--no-browser", "--port", port
        )
        assert f"Cannot listen on port {port}" in run.ends(1).stderr


def test_a_second_run_on_the_same_csv_is_refused_under_any_name(start, nbnn):
    page = start()
    page.give("dots", 1)
    Path("alias.csv").symlink_to("labels.csv")
    for arguments in (["labels.csv", "--no-browser"], ["alias.csv", "--suggest", 1]):
        assert "Another `nbnn label`" in nbnn("label", "pile", "--csv", *arguments, code=1).stderr
    assert page.give("across", 0)["labelled"] == 2


def test_a_stale_tab_overwrites_and_undoes_nothing(start):
    page = start()
    page.give("dots", 1, 0, tab="first")
    page.give("across", 0, was="dots", tab="second")
    with pytest.raises(Refused, match="decided meanwhile"):
        page.give("dots", 4, 0, tab="first")
    assert page.call("undo", {}, tab="first")["labelled"] == 1
    page.give("dots", 1)
    page.call("classes", {"old": "dots", "new": "spots"})
    with pytest.raises(Refused, match="no class “dots”"):
        page.call("labels", {"photos": [{"id": 4, "label": "dots"}]})
    assert labels_in(page.csv) == {"pile/00000.png": "across", "pile/00001.png": "spots"}


def test_an_old_copy_saved_over_the_csv_adds_its_edits_and_loses_nothing(start):
    page = start()
    page.teach(2)
    opened = page.csv.read_text()
    page.give("upright", 2, 5)
    page.give("spots", 1, was="dots")
    page.settled()
    assert labels_in(page.csv, "model")["pile/00008.png"] == "upright"
    edited = opened.replace("00000.png,across,user", "00000.png,lines,user").replace(
        "00003.png,across,", "00003.png,lines,"
    )
    page.csv.write_text(edited)
    notice = page.give("dots", 4)["notice"]
    assert "Changed in the CSV: pile/00000.png, pile/00003.png." in notice
    assert "3 photos were kept: pile/00001.png, pile/00002.png, pile/00005.png." in notice
    assert list(labels_in(page.csv).values()) == ["lines", "spots", "upright", "lines", "dots", "upright"]


def test_a_csv_that_is_broken_meanwhile_is_not_overwritten_and_a_deleted_one_comes_back(start):
    page = start()
    page.teach(3)
    page.csv.write_text(broken := page.csv.read_text() + "pile/00009.png,a,b,c,d,e\n")
    with pytest.raises(Refused, match="until it is fixed"):
        page.give("dots", 4)
    assert page.csv.read_text() == broken and "line 38" in page.call("state")["trouble"]
    page.csv.unlink()
    assert page.call("state")["trouble"] == ""
    assert len(labels_in(page.csv)) == 3


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit a running process")
def test_a_full_disk_refuses_the_decision_and_keeps_the_earlier_ones(start):
    page = start("-o", "model.h5", file_limit=4_000)  # Less than an entry of the cache.
    assert "described again at the next start" in page.teach()["trouble"]
    saved, (_, hard) = page.csv.read_text(), resource.prlimit(page.run.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(page.run.pid, resource.RLIMIT_FSIZE, (100, hard))
    with pytest.raises(Refused, match=r"Not saved. Cannot write labels.csv.*Make room"):
        page.give("across", 6)
    assert page.csv.read_text() == saved and page.call("state")["labelled"] == 6
    resource.prlimit(page.run.pid, resource.RLIMIT_FSIZE, (hard, hard))
    assert page.give("across", 6)["labelled"] == 7
    with pytest.raises(Refused, match=r"Cannot write model\.h5"):
        page.call("finish", {})
    assert page.give("dots", 7)["labelled"] == 8
    assert "Cannot write model.h5" in page.run.send(signal.SIGINT).ends(1).stderr
    assert len(labels_in(page.csv)) == 8


def test_every_confirmed_decision_survives_a_kill(here):
    assert kill_while_labelling(here, 36, 4, random.Random(0)) > 4
    assert [path.name for path in here.glob(".*.tmp")][1:] == []
