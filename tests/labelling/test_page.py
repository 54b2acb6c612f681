"""The real page in Chromium."""

import re
import time
from pathlib import Path

import pytest

from nbnn_cli import Model
from nbnn_cli.labelling import snapshots
from tests.labelling.running import labels_in, truth
from tests.photos import CLASSES

expect = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed").expect
expect.set_options(timeout=30_000)


def shown(tab, cards=".card"):
    return [int(card.get_attribute("data-id")) for card in tab.locator(cards).all()]


def expect_labelled(tab, count):
    expect(tab.locator("#counts b")).to_have_text(str(count))


def key_of(tab, name):
    return tab.locator("#choices button", has_text=name).locator("kbd").text_content()


def open_class(tab, name):
    tab.locator("#classes .link", has_text=name).click()
    expect(tab.locator("#title")).to_have_text(name)


def path_of(row):
    return f"pile/{row:05}.png"


def labels_since_teaching(page, count=6):
    return {path: label for path, label in labels_in(page.csv).items() if path >= path_of(count)}


def test_from_nothing_to_a_model_with_the_keyboard_alone(start, visit):
    page = start("-o", "model.h5")
    page.settled()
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
    expect(tab.locator(".card .note").first).to_have_text("Looks like across")
    tab.keyboard.press(".")
    expect(tab.locator("#evidence h3")).to_have_text(["For dots", "For across"])
    expect(tab.locator("#evidence .map image")).to_have_count(2)
    tab.locator("#evidence .against .pair").first.click()
    expect(tab.locator("#match-title")).to_have_text("✓ across")
    expect(tab.locator("#match-photo")).to_have_js_property("naturalWidth", 64)
    assert labels_in(page.csv)[tab.locator("#match-path").text_content()] == "across"
    for key in (key_of(tab, "upright"), "Escape"):
        tab.keyboard.press(key)
    expect(tab.locator("#viewer")).to_be_focused()
    expect(tab.locator("#viewer-title")).to_have_text("✓ dots")
    for _ in range(2):  # The first time, it is undone.
        tab.keyboard.type("Across\n")
        expect(tab.locator("#viewer-title")).to_have_text("✓ across")
        expect(tab.locator("#evidence h3").first).to_have_text("For across")
        assert labels_in(page.csv)["pile/00018.png"] == "across"
        tab.keyboard.press("Control+z")
        expect(tab.locator("#viewer-title")).to_have_text("✓ dots")

    tab.keyboard.press("Enter")
    expect(tab.locator(".card .note").first).to_have_text("00018.png")
    page.kill()
    assert start().settled()["suspects"] == 0


def test_a_spot_check_counts_the_guesses_that_were_right_also_after_a_reload(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    expect(tab.locator("#confirm-all")).not_to_have_class(re.compile("primary"))
    tab.get_by_role("button", name="Spot check").click()
    expect(tab.locator(".card")).to_have_count(20)
    expect(tab.locator("#hint")).to_contain_text("Confirm each right one")
    tab.keyboard.press(key_of(tab, truth(shown(tab)[0] + 1)))
    tab.keyboard.press("Shift+Enter")
    expect_labelled(tab, 26)
    tab.reload()
    expect(tab.locator("#title")).to_have_text("Spot check")
    expect(tab.locator("#hint")).to_contain_text("19 of the 20 guesses that you checked were right.")
    tab.keyboard.press("Control+z")
    expect_labelled(tab, 7)


def test_a_key_labels_the_photo_that_is_in_view_and_a_typed_name_outranks_the_guess(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    cards, rows, keys = tab.locator(".card"), shown(tab), tab.keyboard
    cards.nth(0).click()
    cards.nth(2).locator(".zoom").click()
    keys.press(key_of(tab, "dots"))
    keys.press("Escape")
    cards.nth(4).click()
    keys.press("ArrowRight")
    keys.press(key_of(tab, "upright"))
    tab.fill("#name", "glass")
    tab.click("#confirm")
    tab.fill("#name", "Glass")
    cards.nth(8).click()
    keys.press("Enter")
    expect_labelled(tab, 10)
    expected = {2: "dots", 5: "upright", 6: "glass", 8: "glass"}
    assert labels_since_teaching(page) == {path_of(rows[place]): label for place, label in expected.items()}


def test_slips_of_the_hand_decide_nothing(start, visit):
    page = start()
    revision = page.teach()["revision"]
    tab = visit(page)
    keys = tab.keyboard
    keys.press("Backspace")
    keys.type("/312\n")
    expect(tab.locator("#toast")).to_contain_text("looks like class keys")
    keys.press("Escape")
    tab.click("#show-add")
    keys.type("Dots\n")
    expect(tab.locator("#class-dialog .error")).to_have_text("There is a class “dots” already.")
    keys.press("Escape")
    assert page.call("state")["revision"] == revision
    tab.click("#show-finish")
    tab.get_by_role("button", name="Go on labelling").click()
    expect(tab.locator(".card.cursor")).to_be_focused()
    keys.type("\n\n")
    expect_labelled(tab, 8)


def test_keys_typed_as_a_name_are_refused_although_a_class_is_a_number(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    tab.keyboard.type("/007\n")
    expect_labelled(tab, 7)
    tab.fill("#name", "312")
    tab.keyboard.press("Enter")
    expect(tab.locator("#toast")).to_contain_text("looks like class keys")


def test_unskipping_and_restoring_give_a_label_back(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    open_class(tab, "across")
    tab.click("#show-labelled")
    expect(tab.locator(".card")).to_have_count(2)
    tab.keyboard.press("Delete")
    expect_labelled(tab, 5)
    tab.get_by_role("button", name="Skipped").click()
    expect(tab.locator(".card .note")).to_have_text(["Was across · 00000.png"])
    tab.get_by_role("button", name="Unskip").click()
    expect_labelled(tab, 6)

    page.settled()
    text = page.csv.read_text().replace("00001.png,dots", "00001.png,across")
    page.csv.write_text(text.replace("00002.png,upright", "00002.png,dots"))
    expect(tab.locator("#notices")).to_contain_text("Changed in the CSV: pile/00001.png, pile/00002.png.")
    tab.locator("#lists .link", has_text="Changed in the CSV").click()
    expect(tab.locator(".card .warning")).to_have_text(["Was dots", "Was upright"])
    tab.click("#restore")
    tab.keyboard.press("ArrowRight")
    tab.keyboard.press("Enter")
    expect(tab.locator("#empty")).to_have_text("No earlier label is waiting.")
    assert list(labels_in(page.csv).values())[:3] == ["across", "dots", "dots"]


def _describe_in_two_halves():
    """The second half waits until the file `go` exists."""
    snapshots._PHOTOS_AT_ONCE, snapshots._FIRST_SECONDS, slices = 18, 0, snapshots.slices

    def waiting(*arguments):
        first, second = slices(*arguments)
        yield first
        while not Path("go").exists():
            time.sleep(0.05)
        yield second

    snapshots.slices = waiting


def test_cards_from_a_part_of_the_pile_say_so_and_are_renewed(start, visit):
    page = start(prepare=_describe_in_two_halves)
    tab = visit(page)
    expect(tab.locator("#hint")).to_contain_text("looked at so far")
    Path("go").touch()
    expect(tab.locator("#toast")).to_contain_text("renewed")
    expect(tab.locator("#hint")).not_to_contain_text("looked at so far")
    assert shown(tab) == [photo["id"] for photo in page.call("lists/next")["photos"]]


def test_more_like_this_shows_a_photo_s_own_kind_first_also_after_a_reload(start, visit):
    page = start()
    page.settled()
    tab = visit(page)
    row = shown(tab)[1]
    tab.locator(".card").nth(1).click()
    tab.click("#show-alike")
    for _ in range(2):
        expect(tab.locator(".card")).to_have_count(36)
        assert shown(tab)[0] == row and {truth(each) for each in shown(tab)[:12]} == {truth(row)}
        tab.reload()


def test_every_class_is_in_the_bar_at_any_width(start, visit):
    page = start()
    for row in range(9):
        page.give(f"cardboard {row}", row)
    tab = visit(page)
    for width in (400, 840, 870, 900, 1100, 1230, 1600):
        tab.set_viewport_size({"width": width, "height": 700})
        for button in tab.locator("#choices button").all():
            expect(button).to_be_in_viewport(ratio=0.95, timeout=2000)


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
    other.keyboard.press("Control+z")
    one.keyboard.press("Control+z")
    expect_labelled(other, 6)
    expect(one.locator("#toast")).to_contain_text("Undid")
    one.keyboard.press(key_of(one, CLASSES[0]))
    expect_labelled(one, 7)
    page.give("dots", second := shown(one)[1], tab="a third")
    expect(one.locator(f".card[data-id='{second}'] .verdict")).to_have_text("✓ dots")
    page.call("undo", {}, tab="a third")
    expect(one.locator(".card.labelled")).to_have_count(1)
    page.kill()
    one.keyboard.press("Enter")
    expect(one.locator("#toast")).to_contain_text("does not answer")
    assert shown(one, ".card.labelled") == [row]
    open_class(one, "dots")
    expect(one.locator("#empty")).to_contain_text("has finished or stopped")


def test_a_tab_shows_the_end_when_another_has_finished(start, visit):
    page = start()
    page.teach()
    tab = visit(page)
    page.call("finish", {})
    expect(tab.locator("#end, #notices .error").filter(visible=True)).to_contain_text(
        re.compile("[Ff]inished")
    )
