"""The page and the summary of `train`, and the commands that they print."""

import json
import re
import shutil
from pathlib import Path

import pytest

from nbnn_cli.reports.commands import Commands, duplicate_sets
from tests.photos import write_classes
from tests.reports.pages import copied, shell_words, texts

STRAY = 'across/<b>it\'s  a "stray" $HOME `one` & more!.png'
DOTS = "-dots = 'spots'"
MODEL = "-my model's.h5"


@pytest.fixture
def awkward(nbnn, tmp_path, monkeypatch):
    """A model with a wrong label, a copy and a copy under another label, all with awkward names."""
    monkeypatch.chdir(tmp_path)
    photos = write_classes(tmp_path / "photos", 12)
    (photos / "dots/00.png").rename(photos / STRAY)
    (photos / "dots").rename(photos / DOTS)
    shutil.copy(photos / "upright/01.png", photos / "upright/the copy's.png")
    shutil.copy(photos / DOTS / "01.png", photos / "upright/twice.png")
    return nbnn("train", photos, "--preset", "fast", "-o", MODEL, "--report", "report.html").stdout


def assert_corrected(nbnn):
    found = json.loads(nbnn("info", f"./{MODEL}", "--json").stdout)
    assert found["labels"] == {DOTS: 12, "across": 12, "upright": 12}
    assert not found["training"]["suspects"] and not found["training"]["duplicates"]


def test_the_commands_of_the_summary_work_when_pasted(nbnn, awkward):
    shutil.rmtree("photos")
    lines = re.findall(r"^ +(nbnn .*)$", awkward, re.MULTILINE)
    [relabel] = (line for line in lines if "stray" in line)
    keep_dots, _keep_upright, keep_first = (line for line in lines if "--remove" in line)
    for line in (relabel, keep_dots, keep_first):
        nbnn(*shell_words(line))
    assert_corrected(nbnn)


def test_the_commands_of_the_page_work_when_pasted(nbnn, awkward, visit, tmp_path):
    page = visit(tmp_path / "report.html")
    assert texts(page, "#summary")[0].startswith("Expect about") and texts(page, "h2")[0] == "What to do next"
    stray = page.locator("#suspects .suspect", has_text="stray")
    assert stray.locator(".file").text_content() == STRAY and f"Looks like {DOTS}" in stray.inner_text()
    assert page.locator("#duplicates .tile use").count() == 4
    for command in (stray.locator(".command").first, *page.locator(".copies .command:first-of-type").all()):
        nbnn(*shell_words(copied(command)))
    assert_corrected(nbnn)

    write_classes(tmp_path / "more", 1, ["upright"], seed=5)
    write_classes(tmp_path / "new", 1, ["across"], seed=6)
    add, use = (shell_words(copied(each)) for each in page.locator("#next .command").all())
    assert "Added 1 photo," in nbnn(*add).stderr
    nbnn(*use)
    assert "00.png,across" in Path("predictions.csv").read_text()


def test_control_characters_in_a_name_survive_pasting():
    name = "a\tb\n'é\\\x1b[0m.png"
    line = Commands(Path("m.h5")).remove(name)
    assert line.isprintable() and shell_words(line) == ["update", "m.h5", "--remove", name, "-o", "m.h5"]


def test_no_two_sets_of_duplicates_offer_to_remove_one_photo():
    sets = [{"paths": list(paths), "same_pixels": len(paths) == 2} for paths in ("ab", "xy", "abc")]
    labels = dict.fromkeys("abxy", "cat") | {"c": "dog"}
    assert duplicate_sets(sets, labels) == [sets[2], sets[1]]


def test_every_held_out_mistake_is_shown_and_rows_open_theirs(nbnn, visit, tmp_path):
    """Two classes of one texture cannot be told apart, so they give mistakes that are no clear suspects."""
    photos, model, report = write_classes(tmp_path / "photos", 12), tmp_path / "m.h5", tmp_path / "r.html"
    (photos / "spots").mkdir()
    for file in sorted(photos.glob("dots/*"))[:6]:
        file.rename(photos / "spots" / file.name)
    (photos / "upright/00.png").rename(photos / "across/stray.png")
    printed = nbnn("train", photos, "--preset", "fast", "-o", model, "--report", report).stdout
    record = json.loads(nbnn("info", model, "--json").stdout)["training"]
    confusion = record["estimate"]["confusion"]
    mistakes = sum(map(sum, confusion)) - sum(row[number] for number, row in enumerate(confusion))
    page = visit(report)
    shown = texts(page, ":is(#suspects, #other-mistakes) .tile:has(use) .file")
    assert len(set(shown)) == mistakes > len(record["suspects"]) and shown[0] == "across/stray.png"
    assert str(tmp_path) not in page.content() and "in the folder of this page" in page.inner_text(
        "#suspects"
    )

    row = page.locator("#most-confused tbody tr").first
    truth, taken, count = texts(row, "td")
    row.locator("td").last.click(force=True)
    assert len(texts(page, ":popover-open .tile")) == int(count)
    page.locator(":popover-open .tile").first.click()
    assert f" {taken} -o m.h5" in texts(page, ":popover-open .command")[0]

    page = visit(report)
    page.locator("#per-class").get_by_text(truth).click()
    assert f"{count} taken for {taken}" in texts(page, ":popover-open h4")[0]

    nbnn(*shell_words(re.search(r"nbnn .*--report.*", printed)[0]))
    assert texts(visit(tmp_path / "m.html"), "#suspects .file")[0] == "across/stray.png"
