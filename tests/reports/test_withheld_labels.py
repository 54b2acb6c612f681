"""Photos that got no label, or a doubtful one, on the page and in the terminal."""

import csv
import re
import shutil

import numpy as np
import pytest

from tests.photos import clouds, save, texture, write_classes
from tests.reports.pages import copied, shell_words, texts

LONG = "A survey of the north field on a rainy day in May, by the second team, photo"


@pytest.fixture(scope="module")
def home(nbnn, tmp_path_factory):
    """A model that cannot tell dots from spots, and new photos with many strangers and an unreadable file."""
    home, random = tmp_path_factory.mktemp("withheld"), np.random.default_rng(3)
    write_classes(home / "known", 8)
    write_classes(home / "new", 3, seed=1)
    for folder, count in (("known", 8), ("new", 5)):
        for number in range(count):
            save(home / folder / f"spots/{LONG} {number}.png", texture("dots", random))
    for number in range(14):
        save(home / f"new/cloud/{number}.png", np.asarray(clouds(number)))
    (home / "new/spots/broken.png").write_text("no photo")
    nbnn("train", home / "known", "--preset", "fast", "-o", home / "model.h5")
    return home


@pytest.fixture(scope="module")
def scored(nbnn, home):
    """The CSV's rows and the printed scores of a run with true labels, which also writes scored.html."""
    flags = "--labels", "folders", "--min-probability", 0.75, "--top", 2
    outputs = "--csv", home / "scored.csv", "--report", home / "scored.html"
    printed = nbnn("predict", home / "model.h5", home / "new", *flags, *outputs).stdout
    rows = list(csv.DictReader((home / "scored.csv").read_text().splitlines()))
    assert {row["status"] for row in rows} == {"ok", "unknown", "unsure", "unreadable"}
    return rows, printed


def test_both_confusion_matrices_hold_every_photo(home, scored, visit):
    rows, printed = scored
    page = visit(home / "scored.html")
    assert sum(map(int, texts(page, ".matrix button"))) == len(rows)
    right = sum(map(int, texts(page, ".matrix .hit")))
    assert texts(page, "#summary")[0].startswith(f"{right} of {len(rows)} photos got the right answer")
    assert texts(page, ".matrix thead .withheld") == [
        f"no label: {each}" for each in ("unknown", "unreadable", "unsure")
    ]

    heading, *lines, _note = printed[printed.index("True \\ predicted") :].split("\n\n")[0].splitlines()
    cells = np.array([line.replace(".", "0").split()[2:] for line in lines], int)
    assert heading.endswith("no label") and cells.sum() == len(rows)
    assert cells[:, -1].sum() == sum(not row["label"] for row in rows)


def test_the_weakest_class_opens_all_its_photos_mistakes_first(home, scored, visit):
    page = visit(home / "scored.html")
    name = texts(page, "#next .link")[0]
    page.locator("#next .link").click()
    shown = texts(page, ":popover-open :is(.file, li)")
    assert sorted(shown) == [row["path"] for row in scored[0] if row["path"].startswith(f"{name}/")]
    assert "✗" in texts(page, ":popover-open .tile")[0]


def test_a_rejected_photo_says_why_and_an_unsure_one_between_what(home, scored, visit):
    page = visit(home / "scored.html")
    page.locator("#strangers .tile").first.click()
    novelty, limit, _ = map(float, re.findall(r"\d+(?:\.\d+)?", texts(page, ":popover-open .reason p")[0]))
    assert novelty > limit and page.locator(":popover-open .strip use").count() == 3
    assert not page.locator(":popover-open :is(.heat, .side)").count()

    for verdict in texts(page, "#unsure .verdict"):
        assert sorted(re.fullmatch(r"unsure: (\w+) \d+% or (\w+) \d+%", verdict).groups()) == [
            "dots",
            "spots",
        ]


def test_every_photo_that_needs_a_person_has_a_picture_and_its_whole_name(home, scored, visit):
    page = visit(home / "scored.html")
    for section, status in (("strangers", "unknown"), ("unsure", "unsure")):
        shown = texts(page, f"#{section} .tile:has(use) .file")
        assert sorted(shown) == [row["path"] for row in scored[0] if row["status"] == status]
    cut_off = "all => all.filter(each => each.scrollWidth > each.clientWidth).length"
    assert LONG in page.inner_text("#unsure") and not page.eval_on_selector_all(".tile > *", cut_off)


def test_the_page_opens_with_steps_that_work_and_without_jargon(
    nbnn, home, scored, visit, tmp_path, monkeypatch
):
    assert not re.search("σ|AUROC|lead|[Cc]hannel|vote|sift", visit(home / "scored.html").inner_text("main"))

    monkeypatch.chdir(tmp_path)
    shutil.copy(home / "model.h5", "my model.h5")
    nbnn("predict", "my model.h5", home / "new", "--csv", "out.csv", "--report", "report.html")
    page = visit(tmp_path / "report.html")
    assert texts(page, "h2")[0] == "What to do next"
    for link in page.locator("#next a").all():
        assert page.locator(f"{link.get_attribute('href')} :is(.tile, li)").count() == int(
            link.inner_text().split()[0]
        )
    labelled = [
        row for row in csv.DictReader((tmp_path / "out.csv").read_text().splitlines()) if row["label"]
    ]
    doubtful = [row["path"] for row in labelled if float(row["probability"]) < 0.8]
    assert sorted(texts(page, "#uncertain .file")) == doubtful and 0 < len(doubtful) < len(labelled)

    shutil.copytree(home / "new/cloud", "more/cloud")
    assert "New classes: cloud" in nbnn(*shell_words(copied(page.locator("#next .command")))).stderr
