"""`label --objects` as a command, and in browsers. The network is tiny, and tells colours apart."""

import json
import shutil
import time
from pathlib import Path

import pytest

from nbnn_cli import Model
from nbnn_cli.labelling.objects import session
from tests.firefox import PATIENCE_SECONDS, running_firefox
from tests.labelling.running import Refused, rows_of
from tests.network.checkpoints import write_checkpoint
from tests.stages.test_counting import field

HEADER = "path,label,x,y,x0,y0,x1,y1"
COUNTS = 12, 20, 7
ON_SCREEN = """(place) => {
  const at = new DOMPoint(...place).matrixTransform(document.getElementById("stage").getScreenCTM());
  return [at.x, at.y];
}"""
NETWORK = "--deep-model", "network"


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    """A folder with photos and a network, and each photo's boxes."""
    folder = tmp_path_factory.mktemp("seeds")
    write_checkpoint(folder / "network")
    photos = (field(folder / f"photos/{number}.png", number, count) for number, count in enumerate(COUNTS))
    return folder, [[list(map(int, row.split(",")[2:])) for row in rows] for rows in photos]


@pytest.fixture
def here(seeds, tmp_path, monkeypatch):
    shutil.copytree(seeds[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NBNN_CACHE", str(seeds[0].parent / "seeds-cache"))
    return tmp_path


@pytest.fixture
def boxes(seeds):
    return seeds[1]


@pytest.fixture
def marking(start, seeds):
    cache = "--cache", seeds[0].parent / "seeds-cache"
    return lambda *arguments: start("--objects", *cache, *arguments, photos="photos", preset=NETWORK)


def centre(box):
    return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2]


def write_marks(boxes, *more):
    """One box and two clicks, in the first photo."""
    rows = ["photos/0.png,seed,,,{},{},{},{}".format(*boxes[0][0])]
    rows += ["photos/0.png,seed,{},{},,,,".format(*centre(box)) for box in boxes[0][1:3]]
    Path("labels.csv").write_text("\n".join([HEADER, *rows, *more]) + "\n")


def add(page, place, label="seed", photo=0, tab=""):
    step = {"title": "the mark", "add": [{"photo": photo, "label": label, "place": place}], "remove": []}
    return page.call("marks", step, tab=tab)


def finds(page, row):
    return sorted(tuple(each["box"]) for each in page.call(f"photos/{row}")["finds"] if each["counted"])


def predicted(model, row):
    [prediction] = Model(model).predict([f"photos/{row}.png"])
    return sorted(each.box for each in prediction.objects if each.counted)


def counts(path="labels-counts.csv"):
    return [int(row["count_seed"]) for row in rows_of(Path(path))]


def test_from_an_empty_start_to_a_table_of_counts_across_a_kill(marking, visit, boxes):
    from playwright.sync_api import expect

    def on_screen(place):
        return tab.evaluate(ON_SCREEN, place)

    def drag(start, end):
        tab.mouse.move(*on_screen(start))
        tab.mouse.down()
        tab.mouse.move(*on_screen(end), steps=2)
        tab.mouse.up()

    def expect_marks(marks, count=None):
        expect(tab.locator("#counts b")).to_have_text(f"{marks} mark{'s' * (marks != 1)}", timeout=60_000)
        expect(tab.locator("#stage")).to_have_attribute("aria-busy", "false", timeout=60_000)
        if count:
            expect(tab.locator("#choices b")).to_have_text(str(count), timeout=60_000)

    tab = visit(page := marking("-o", "model.h5"))
    drag(boxes[0][0][:2], boxes[0][0][2:])  # The box waits for its name.
    tab.keyboard.type("seed\n")
    expect_marks(1)
    tab.mouse.move(*on_screen(centre(boxes[0][1])))
    tab.mouse.wheel(0, -20)
    for box in boxes[0][1:3]:
        tab.mouse.click(*on_screen(centre(box)))
    expect_marks(3, COUNTS[0])
    assert [float(rows_of(page.csv)[1][axis]) for axis in "xy"] == pytest.approx(centre(boxes[0][1]), abs=1)

    tab.keyboard.press("Home")
    tab.mouse.click(*on_screen([-8, 100]))
    expect(tab.locator("#toast")).to_contain_text("outside the photo")
    tab.mouse.click(*on_screen(centre(boxes[0][5])), button="right")
    expect_marks(4)
    assert rows_of(page.csv)[3]["label"] == "background"
    tab.keyboard.press("Control+z")
    expect_marks(3, COUNTS[0])

    x1, y1 = boxes[0][0][2:]
    tab.mouse.click(*on_screen(centre(boxes[0][0])))
    drag([x1, y1], [x1 + 6, y1])
    expect(tab.locator("#undo")).to_have_attribute("title", "Undo the adjustment (Ctrl+Z)")
    assert float(rows_of(page.csv)[-1]["x1"]) == pytest.approx(x1 + 6, abs=1)
    tab.keyboard.press("Control+z")
    expect(tab.locator("#toast")).to_have_text("Undid the adjustment.")

    page.kill()
    expect(tab.locator("#notices")).to_contain_text("does not answer")
    tab = visit(page := marking("-o", "model.h5"))
    expect_marks(3, COUNTS[0])
    page.settled()
    tab.keyboard.press(".")
    expect(tab.locator(".card")).to_have_count(10, timeout=60_000)
    tab.wait_for_timeout(400)  # A new sheet ignores keys for a moment.
    tab.keyboard.press("Delete")
    expect(tab.locator("#counts b")).to_have_text("4 marks")
    tab.keyboard.press("Control+z")
    expect(tab.locator(".card.open")).to_have_count(10)

    tab.keyboard.press("]")
    expect_marks(3, COUNTS[1])
    tab.keyboard.press("Shift+Enter")
    expect_marks(3 + COUNTS[1], COUNTS[1])
    expect(tab.locator("#estimate")).to_contain_text("0% off on 1 checked photo", timeout=60_000)
    tab.click("#show-finish")
    tab.check("[name=yolo]")
    tab.click("#finish")
    expect(tab.locator("#end td:last-child")).to_have_text(list(map(str, COUNTS)), timeout=90_000)
    page.run.ends()
    assert counts() == list(COUNTS)
    assert len(Path("labels-yolo/2.txt").read_text().splitlines()) == COUNTS[2]


def test_firefox_goes_from_an_empty_start_to_a_table_of_counts_across_a_kill(
    marking, boxes, tmp_path_factory
):
    with running_firefox(tmp_path_factory.mktemp("firefox")) as firefox:

        def wait_for(selector, text=""):
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (found := firefox.find_elements("css selector", selector)) or text not in (
                found[0].text if text else ""
            ):
                assert time.monotonic() < deadline, (selector, text)
                time.sleep(0.05)
            return found

        def drag(*places):
            script = f"return ({ON_SCREEN})([...arguments])"
            first, *rest = (
                [round(each) for each in firefox.execute_script(script, place)] for place in places
            )
            mouse = (
                firefox.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
                .pointer_move(*first)
                .pointer_down()
            )
            (mouse.pointer_move(*rest[0]) if rest else mouse).pointer_up().perform()

        firefox.navigate((page := marking()).address)
        wait_for("#name:focus")[0].send_keys("seed\ue007")
        wait_for("#hint", "Drag a box")
        drag(boxes[0][0][:2], boxes[0][0][2:])
        wait_for("#counts", "1 mark")
        page.kill()
        firefox.navigate((page := marking()).address)
        wait_for("#marks rect")
        for box in boxes[0][1:3]:
            drag(centre(box))
        wait_for("#counts", "3 marks")
        wait_for("#choices b", str(COUNTS[0]))
        wait_for("#show-finish")[0].click()
        wait_for("#finish")[0].click()
        assert [int(cell.text) for cell in wait_for("#end td:last-child")] == counts() == list(COUNTS)
    page.run.ends()


def test_the_model_is_that_of_train_and_finds_what_the_page_showed(marking, boxes, nbnn):
    write_marks(boxes, "photos/2.png,background,5,5,,,,")
    page = marking("-o", "model.h5")
    page.settled()
    shown = finds(page, 1)
    scores = sorted(each["score"] for each in page.call("photos/1")["finds"] if each["counted"])
    page.call("threshold", {"label": "seed", "score": (scores[7] + scores[8]) / 2})
    fewer = finds(page, 1)
    page.interrupt()
    nbnn("train", "photos", *NETWORK, "--annotations", "labels.csv", "--partial", "-o", "trained.h5")
    assert len(shown) == len(fewer) + 8 == COUNTS[1]
    assert predicted("trained.h5", 1) == shown
    assert predicted("model.h5", 1) == fewer

    Path("labels.csv").unlink()
    page = marking("--model", "trained.h5", "-o", "trained.h5")
    page.settled()
    assert finds(page, 1) == shown
    add(page, centre(boxes[2][0]), photo=2)
    add(page, centre(boxes[2][1]), "background", 2)
    page.settled()
    shown, corrected = finds(page, 1), len(finds(page, 2)) + 1
    page.call("finish", {"wanted": ["counts"]})
    assert predicted("trained.h5", 1) == shown
    assert counts()[2] == corrected < COUNTS[2]


def test_suggest_asks_about_new_places_and_leaves_the_csv(here, boxes, nbnn):
    command = "label", "photos", "--objects", *NETWORK, "--csv", "labels.csv", "--suggest", 5
    assert "no mark to learn from" in nbnn(*command, code=2).stderr
    write_marks(boxes)
    before = Path("labels.csv").read_text()
    asked = nbnn(*command, "--json", "figures.json").stdout.splitlines()
    assert Path("labels.csv").read_text() == before
    assert json.loads(Path("figures.json").read_text())["marks"] == 3
    write_marks(boxes, *(line.replace(",", ",background,", 1) for line in asked))
    assert len({*asked, *nbnn(*command).stdout.splitlines()}) == 10


def test_slips_are_refused_and_no_mark_is_lost(marking, boxes):
    write_marks(boxes, "photos/gone.png,seed,5,5,,,,")
    page = marking()
    assert "1 photo that the pile lacks: photos/gone.png" in page.call("state")["notices"][0]
    before = rows_of(page.csv)
    for place, label, said in [
        ([481, 5], "seed", "outside the photo"),
        ([5, 5, 5, 30], "seed", "no size"),
        ([float("nan"), 5], "seed", "outside the photo"),
        ([5, 5], "other", "changed meanwhile"),
    ]:
        with pytest.raises(Refused, match=said):
            add(page, place, label)
    with pytest.raises(Refused, match="places with no object"):
        page.call("classes", {"old": None, "new": "Background"})
    assert rows_of(page.csv) == before and len(before) == 4

    add(page, [7, 7], tab="one")
    add(page, [9, 9], tab="other")
    page.call("undo", {}, tab="one")
    assert [row["x"] for row in rows_of(page.csv)[4:]] == ["9"]

    page.csv.write_text(broken := f"{HEADER}\nphotos/0.png,seed,five,5,,,,\n")
    with pytest.raises(Refused, match=r"line 2.*'five' is not a number"):
        add(page, [11, 11])
    assert page.csv.read_text() == broken


def test_marks_that_an_old_sheet_drops_are_offered_back_also_after_a_restart(marking, boxes):
    write_marks(boxes)
    sheet = Path("labels.csv").read_text().replace("y1", "y1,note").replace(",,,,\n", ",,,,,cracked\n", 1)
    add(page := marking(), [7, 7])
    page.csv.write_text(sheet.replace(",", ";").replace("photos/", ""), encoding="utf-8-sig")
    assert page.call("state")["offered"] == 1
    page.kill()
    assert marking().call("offered", {"restore": True})["marked"] == {"0": [4, False]}
    assert [row["note"] for row in rows_of(page.csv)] == ["", "cracked", "", ""]


def test_it_starts_from_annotations_and_samples_a_large_pile(here, boxes, monkeypatch, nbnn):
    Path("voc.csv").write_text(
        "filename,class,xmin,ymin,xmax,ymax\n0.png,seed,{},{},{},{}\n".format(*boxes[0][0])
    )
    command = "label", "photos", "--objects", "--suggest", 1, "--csv"
    assert "give them as --annotations" in nbnn(*command, "voc.csv", *NETWORK, code=1).stderr
    assert "no-network" in nbnn(*command, "labels.csv", "--deep-model", "./no-network", code=1).stderr
    monkeypatch.setattr(session, "MOST_PATCHES", 1)
    said = nbnn(*command, "labels.csv", *NETWORK, "--annotations", "voc.csv")
    assert said.stdout.startswith("photos/0.png,") and "random sample" in said.stderr
