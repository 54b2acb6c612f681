"""The real page in Chromium."""

from pathlib import Path

import pytest

from nbnn_cli import Model
from tests.labelling.running import labels_in, truth
from tests.photos import CLASSES

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect
expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser):
    """Open the page in a new tab. It must raise no error, and ask only its own server for anything."""
    tabs, problems = [], []

    def opened(page, **options):
        tabs.append(tab := browser.new_page(**options))
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on(
            "request", lambda sent: sent.url.startswith((page.address, "data:")) or problems.append(sent.url)
        )
        tab.goto(page.address)
        expect(tab.locator(".card").first).to_be_visible()
        return tab

    yield opened
    for tab in tabs:
        tab.close()
    assert problems == []


def shown(tab, cards=".card"):
    return [int(card.get_attribute("data-id")) for card in tab.locator(cards).all()]


def expect_labelled(tab, count):
    expect(tab.locator("#counts b")).to_have_text(str(count))


def key_of(tab, name):
    return tab.locator("#choices button", has_text=name).locator("kbd").text_content()


def open_class(tab, name):
    tab.locator("#classes .link", has_text=name).click()
    expect(tab.locator("#title")).to_have_text(name)


def test_from_nothing_to_a_model_with_the_keyboard_alone(start, visit):
    page = start("-o", "model.h5")
    tab = visit(page)
    keys, first = tab.keyboard, shown(tab)
    for row in first:
        keys.type(truth(row) + "\n")
    expect_labelled(tab, 10)
    assert labels_in(page.csv) == {f"pile/{row:05}.png": truth(row) for row in first}

    expect(tab.locator(".card .chance")).to_have_count(10)
    expect(tab.locator("#estimate")).to_contain_text("of 26 guesses right")
    second = shown(tab)
    assert not set(first) & set(second)
    for key in ("Delete", "Enter", "Escape", key_of(tab, truth(second[2])), "Shift+Enter"):
        keys.press(key)
    expect_labelled(tab, 19)
    expect(tab.locator(".card.open")).to_have_count(10)
    keys.press("Control+z")
    expect(tab.locator(".card.open")).to_have_count(7)
    assert shown(tab) == second and len(labels_in(page.csv)) == 13

    while tab.locator("#title").text_content() != "dots":
        title = tab.locator("#title").text_content()
        keys.press("]")
        expect(tab.locator("#title")).not_to_have_text(title)
    dots = shown(tab)
    keys.press("Shift+Enter")
    expect_labelled(tab, 12 + len(dots))

    for _ in range(30):
        if tab.evaluate("document.activeElement.id") != "show-finish":
            keys.press("Shift+Tab")
    keys.press("Enter")
    keys.press("Enter")
    expect(tab.locator("#end")).to_contain_text(
        f"model.h5 holds {12 + len(dots)} labelled photos in 3 classes"
    )
    page.run.ends()
    every = labels_in(page.csv) | labels_in(page.csv, "model")
    assert every == {f"pile/{row:05}.png": "" if row == second[0] else truth(row) for row in range(36)}
    assert [each.label for each in Model("model.h5").predict(sorted(every))] == [
        truth(row) for row in range(36)
    ]


def test_selecting_renaming_merging_and_undoing_with_the_mouse(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    open_class(tab, "across")
    cards = tab.locator(".card")
    cards.nth(1).click()
    cards.nth(3).click(modifiers=["Shift"])
    cards.nth(6).click()
    chosen = shown(tab, "[aria-selected=true]")
    assert chosen == [shown(tab)[place] for place in (1, 2, 3, 6)]
    tab.locator("#choices button", has_text="across").click()
    expect_labelled(tab, 10)

    for name, button in (("lines", "Rename"), ("upright", "Merge")):
        tab.click("#show-rename")
        tab.fill("#class-name", name)
        tab.get_by_role("button", name=button, exact=True).click()
        expect(tab.locator("#title")).to_have_text(name)
        assert {labels_in(page.csv)[f"pile/{row:05}.png"] for row in chosen} == {name}
    tab.click("#undo")
    expect(tab.locator("#classes bdi")).to_have_text(["dots", "lines", "upright"])
    tab.click("#show-add")
    tab.keyboard.type("zebra\n")
    expect(tab.locator("#choices kbd")).to_have_text(["2", "1", "3", "4"])
    open_class(tab, "zebra")
    tab.click("#show-rename")
    tab.click("#remove-class")
    expect(tab.locator("#classes bdi")).to_have_count(3)


def test_a_wrong_label_is_shown_with_its_evidence_and_corrected_there(start, visit):
    page = start()
    page.teach(18)
    page.give("dots", 18)
    page.settled()
    tab = visit(page)
    tab.get_by_role("button", name="Looks wrong").click()
    expect(tab.locator(".card .note")).to_have_text(["Looks like across"])
    tab.keyboard.press(".")
    expect(tab.locator("#evidence h3")).to_have_text(["For dots", "For across"])
    expect(tab.locator("#evidence .map image")).to_have_count(2)
    expect(tab.locator("#evidence .against figure").first).to_be_visible()
    tab.keyboard.type("Across\n")
    expect(tab.locator("#viewer-title")).to_have_text("✓ across")
    assert labels_in(page.csv)["pile/00018.png"] == "across"


def test_a_spot_check_counts_the_guesses_that_were_right(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    tab.get_by_role("button", name="Spot check").click()
    expect(tab.locator(".card")).to_have_count(20)
    tab.keyboard.press(key_of(tab, truth(shown(tab)[0] + 1)))
    tab.keyboard.press("Shift+Enter")
    expect(tab.locator("#hint")).to_have_text("19 of the 20 guesses that you checked were right.")


def test_names_stay_text_in_a_narrow_dark_window(start, visit):
    name = "<img src=x onerror=alert(1)>" + "long" * 15
    Path("pile/00035.png").rename("pile/<b>bold.png")
    page = start()
    page.teach()
    page.give(name, 35)
    tab = visit(page, viewport={"width": 360, "height": 640}, color_scheme="dark")
    open_class(tab, name)
    tab.click("#show-labelled")
    expect(tab.locator(".card .note")).to_have_text(["<b>bold.png"])
    assert tab.locator("img[src=x]").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(18, 22, 28)"


def test_two_tabs_and_a_dead_server_are_told_and_nothing_unsaved_looks_saved(start, visit):
    page = start()
    page.teach()
    one, other = visit(page), visit(page)
    expect(one.locator("#notices")).to_contain_text("another tab")
    row = shown(one)[0]
    one.keyboard.press(key_of(one, CLASSES[0]))
    expect_labelled(one, 7)
    other.keyboard.press(key_of(other, CLASSES[1]))
    expect(other.locator("#toast")).to_contain_text("decided meanwhile")
    assert labels_in(page.csv)[f"pile/{row:05}.png"] == CLASSES[0]
    page.kill()
    one.keyboard.press("Enter")
    expect(one.locator("#toast")).to_contain_text("does not answer")
    assert shown(one, ".card.labelled") == [row]
