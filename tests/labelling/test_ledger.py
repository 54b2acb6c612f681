"""The ledger against spreadsheets, tabs and restarts: only what a person has changed counts."""

import csv
import os
import random
import shutil
import subprocess

import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.photo_lists import read_photo_list
from nbnn_cli.labelling import label_file
from nbnn_cli.labelling.label_file import LabelFile
from nbnn_cli.labelling.ledger import Ledger
from nbnn_cli.runtime.csv_files import unescaped
from tests.labelling.running import labels_in, rows_of

NAMES = [*(f"{number}.jpg" for number in range(11)), "写真.jpg"]
LABELS = {"0.jpg": "007", "1.jpg": "紙", "2.jpg": "鉄", "3.jpg": "cat"}
GUESSES = dict(zip(NAMES[4:], 2 * list(LABELS.values()), strict=True))


class Desk:
    """A ledger on empty photos, with a label and two guesses in each of four classes."""

    def __init__(self, folder):
        self.folder, self.csv = folder, folder / "labels.csv"
        for name in NAMES:
            (folder / name).touch()
        self.restart()
        self.give(LABELS)
        self.ledger.save(GUESSES)

    def restart(self, given=None):
        file = LabelFile(self.csv, Album(self.folder, [Photo(name) for name in NAMES]), NAMES)
        self.ledger = Ledger(file, self.folder / "ledger.json", given or {}, [])
        self.ledger.save({})

    def give(self, labels, tab="one"):
        self.ledger.change(tab, "a decision", lambda decisions: decisions.labelled(labels))

    def open_sheet(self):
        return {row["path"]: row for row in rows_of(self.csv)}

    def save_sheet(self, sheet, is_running, encoding="utf-8"):
        with self.csv.open("w", encoding=encoding, errors="replace", newline="") as stream:
            writer = csv.DictWriter(stream, list(next(iter(sheet.values()))))
            writer.writeheader()
            writer.writerows(sheet.values())
        self.ledger.look_for_edits() if is_running else self.restart()

    @property
    def labels(self):
        assert {
            name: unescaped(label) for name, label in labels_in(self.csv).items()
        } == self.ledger.decisions.labels
        return self.ledger.decisions.labels

    @property
    def offered(self):
        return self.ledger.decisions.offered


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr("nbnn_cli.labelling.shared_csv._QUIET_SECONDS", 0)
    return Desk(tmp_path)


running_or_stopped = pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])


@running_or_stopped
def test_an_old_copy_that_is_saved_unedited_changes_nothing(desk, is_running):
    sheet, later = desk.open_sheet(), {"3.jpg": "dog", "4.jpg": "dog", "5.jpg": "", "2.jpg": None}
    desk.give(later)
    desk.ledger.save(dict.fromkeys(NAMES, "dog"))
    expected = desk.labels
    desk.restart()
    desk.save_sheet(sheet, is_running)
    assert desk.labels == expected and not desk.offered
    assert "were kept: 2.jpg, 3.jpg, 4.jpg, 5.jpg." in desk.ledger.notice


@running_or_stopped
def test_what_a_spreadsheet_makes_of_names_is_undone(desk, is_running):
    sheet = desk.open_sheet()
    for row in sheet.values():
        row["label"] = row["label"].lstrip("0")
    sheet["7.jpg"]["label"] = "7"
    desk.save_sheet(sheet, is_running, encoding="cp1252")
    assert desk.labels == LABELS | {"7.jpg": "007"} and sorted(desk.open_sheet()) == sorted(NAMES)
    assert "“7” as “007”" in desk.ledger.notice and "“?” as “紙”" in desk.ledger.notice


@running_or_stopped
@pytest.mark.parametrize("name", ["feline", "Cat", "007"])
def test_a_name_that_is_replaced_throughout_leaves_guesses_guesses(desk, is_running, name):
    sheet = desk.open_sheet()
    cats = [row for row in sheet.values() if row["label"] == "cat"]
    for row in cats:
        row["label"] = name
    for _ in range(2):
        desk.save_sheet(sheet, is_running)
        assert desk.labels == LABELS | {"3.jpg": name} and desk.offered == {"3.jpg": "cat"}
        assert "cat" not in desk.ledger.decisions.keys


@running_or_stopped
def test_a_corrected_guess_is_a_label_and_an_edit_can_be_changed_back(desk, is_running):
    sheet = desk.open_sheet()
    sheet["4.jpg"]["label"], sheet["3.jpg"]["label"], sheet["5.jpg"]["source"] = "CAT", "dog", "user"
    desk.save_sheet(sheet, is_running)
    assert desk.labels == LABELS | {"3.jpg": "dog", "4.jpg": "cat", "5.jpg": "紙"}
    assert desk.offered == {"3.jpg": "cat"} and "Changed in the CSV: 3.jpg" in desk.ledger.notice
    sheet["4.jpg"]["label"], sheet["3.jpg"]["label"] = "007", "cat"
    desk.save_sheet(sheet, is_running)
    assert desk.labels == LABELS | {"5.jpg": "紙"} and desk.offered == {"4.jpg": "cat"}


@running_or_stopped
def test_a_deleted_row_loses_its_label_which_is_offered_back(desk, is_running):
    desk.give({"4.jpg": "cat"})
    sheet = desk.open_sheet()
    del sheet["4.jpg"], sheet["5.jpg"]
    desk.give({"5.jpg": "cat"})
    desk.save_sheet(sheet, is_running)
    desk.restart()
    assert desk.labels == LABELS | {"5.jpg": "cat"} and desk.offered == {"4.jpg": "cat"}


def test_without_the_column_source_guesses_stay_guesses(desk):
    sheet = desk.open_sheet()
    for row in sheet.values():
        del row["source"]
        row["NBNN Stamp"] = row.pop("nbnn_stamp")
    desk.save_sheet(sheet, is_running=False)
    assert desk.labels == LABELS


@running_or_stopped
def test_emptying_the_column_source_leaves_guesses_guesses(desk, is_running):
    desk.save_sheet({name: row | {"source": ""} for name, row in desk.open_sheet().items()}, is_running)
    assert desk.labels == LABELS


@running_or_stopped
def test_without_stamps_a_changed_guess_is_offered_and_not_taken(desk, is_running):
    sheet = desk.open_sheet()
    sheet["4.jpg"]["label"] = "紙"
    for row in sheet.values():
        del row["nbnn_stamp"]
        if row["source"] == "model" and row["label"] == "cat":
            row["label"] = "feline"
    desk.save_sheet(sheet, is_running)
    assert desk.labels == LABELS and desk.offered == {"4.jpg": "紙"}


@running_or_stopped
def test_guesses_that_have_lost_both_source_and_stamp_are_refused(desk, is_running):
    sheet = {name: {"path": name, "label": row["label"]} for name, row in desk.open_sheet().items()}
    with pytest.raises(NbnnError, match="would pass for your labels"):
        desk.save_sheet(sheet, is_running)
        desk.give({"4.jpg": "cat"})
    assert desk.open_sheet() == sheet
    for name, row in sheet.items():
        row["source"] = "user" if name in LABELS else "model"
    desk.save_sheet(sheet, is_running)
    assert desk.labels == LABELS and not desk.offered


def test_the_csv_alone_tells_a_corrected_guess_and_a_stamp_holds_for_one_row(desk):
    sheet = desk.open_sheet()
    sheet["4.jpg"]["label"] = "cat"
    sheet["5.jpg"] = sheet["3.jpg"] | {"path": "5.jpg"}
    (desk.folder / "ledger.json").write_text("[")
    desk.save_sheet(sheet, is_running=False)
    assert desk.labels == LABELS | {"4.jpg": "cat", "5.jpg": "cat"}


def test_a_new_list_replaces_the_labels_but_the_first_list_saved_again_does_not(desk):
    own_list = {"5.jpg": {"path": "5.jpg", "label": "dog"}}
    desk.save_sheet(own_list, is_running=False)
    assert desk.labels == {"5.jpg": "dog"} and desk.offered == LABELS
    desk.give({"5.jpg": "cat", "6.jpg": "dog"})
    desk.save_sheet(own_list, is_running=False)
    assert desk.labels == {"5.jpg": "cat", "6.jpg": "dog"}


def test_deleting_the_csv_starts_anew_with_the_folders_labels(desk):
    desk.csv.unlink()
    desk.restart(given={"3.jpg": "cat"})
    assert desk.labels == {"3.jpg": "cat"} and sorted(desk.offered) == NAMES[:3]
    desk.give({"3.jpg": None})
    desk.restart(given={"3.jpg": "cat"})
    assert desk.labels == {}


def test_a_crash_between_the_two_files_keeps_the_decision(desk):
    side_file = (desk.folder / "ledger.json").read_bytes()
    desk.give({"3.jpg": None, "4.jpg": "cat"})
    expected = desk.labels
    (desk.folder / "ledger.json").write_bytes(side_file)
    desk.restart()
    assert desk.labels == expected


def test_undoing_a_merge_keeps_what_another_tab_has_decided_since(desk):
    desk.ledger.change("one", "a merge", lambda decisions: decisions.renamed("cat", "007"))
    desk.give({"4.jpg": "dog"}, tab="other")
    assert desk.ledger.undo("one") and desk.labels == LABELS | {"4.jpg": "dog"}
    assert len(set(desk.ledger.decisions.keys.values())) == 5


@pytest.mark.parametrize("seed", range(8))
def test_any_run_of_decisions_undos_restarts_and_stale_saves_leaves_what_people_said(desk, seed):
    """The first four photos are left alone, so that no edit amounts to renaming a class."""
    dice, classes = random.Random(seed), list(LABELS.values())
    said, steps, sheet, opened, saved = dict(LABELS), {"one": [], "other": []}, {}, {}, {}

    def say(changes, who):
        for name, label in changes.items():
            if said.get(name) != label:
                said.update({name: label}) if label is not None else said.pop(name)
                for step in (step for tab in steps.keys() - {who} for step in steps[tab]):
                    step.pop(name, None)

    desk.restart()
    for _ in range(80):
        tab, name = dice.choice(list(steps)), dice.choice(NAMES[4:])
        action = dice.choices(
            ["give", "undo", "guess", "restart", "open", "edit", "save"], [5, 3, 2, 1, 1, 4, 4]
        )[0]
        if action == "give":
            label = dice.choice([each for each in (*classes, "", None) if each != said.get(name)])
            desk.give({name: label}, tab)
            steps[tab].append({name: said.get(name)})
            say({name: label}, tab)
        elif action == "undo":
            step = steps[tab].pop() if steps[tab] else {}
            assert desk.ledger.undo(tab) == bool(step)
            say(step, tab)
        elif action == "guess":
            desk.ledger.save({each: dice.choice(classes) for each in NAMES})
        elif action == "restart":
            desk.restart()
            steps = {tab: [] for tab in steps}
        elif action == "open" or not sheet:
            sheet, opened = desk.open_sheet(), desk.open_sheet()
            saved = {name: row["label"] for name, row in sheet.items()}
        elif action == "edit":
            sheet[name]["label"] = dice.choice([*classes, opened[name]["label"]])
        else:
            edits = {name: row["label"] for name, row in sheet.items() if row["label"] != saved[name]}
            saved |= edits
            for name in edits:
                if sheet[name] == opened[name] and opened[name]["source"] != "user":
                    edits[name] = None  # A guess that is changed back is a guess again.
            before, offered, is_running = dict(said), dict(desk.offered), dice.random() < 0.5
            as_numbers = {name: row | {"label": row["label"].lstrip("0")} for name, row in sheet.items()}
            desk.save_sheet(dice.choice([sheet, as_numbers]), is_running)
            steps = steps if is_running else {tab: [] for tab in steps}
            say(edits, "the sheet")
            for name in (name for name in edits if before.get(name) and before[name] != said.get(name)):
                earlier = offered.get(name, before[name])
                assert earlier in (desk.offered.get(name), said.get(name))
        assert desk.labels == said


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_a_round_trip_through_libreoffice_in_an_old_encoding(desk, tmp_path_factory):
    desk.give({"4.jpg": "=1+1", "5.jpg": "1.50"})
    work = tmp_path_factory.mktemp("office")
    shutil.copy(desk.csv, work / "labels.csv")
    desk.give({"3.jpg": "dog", "7.jpg": "dog"})
    expected = desk.labels
    # The filters' options are the delimiter, the quote and the encoding: 76 is UTF-8, and 1 is Windows-1252.
    command = ["soffice", "--headless", f"-env:UserInstallation={(work / 'profile').as_uri()}"]
    command += ["--infilter=CSV:44,34,76", "--convert-to", "csv:Text - txt - csv (StarCalc):59,34,1"]
    subprocess.run([*command, "--outdir", desk.folder, work / "labels.csv"], check=True, capture_output=True)
    assert all(cell in desk.csv.read_bytes() for cell in (b";7;", b";1.5;", b"?.jpg"))
    desk.restart()
    assert desk.labels == expected and not desk.offered


def test_other_commands_warn_of_a_corrected_guess(desk, caplog):
    desk.csv.write_text(desk.csv.read_text().replace("4.jpg,007", "4.jpg,cat"))
    read_photo_list(desk.csv, (), PhotoSettings())
    assert "1 edited guess: 4.jpg." in caplog.text


def test_photos_on_another_windows_drive_get_their_absolute_paths(tmp_path, monkeypatch):
    def across_drives(path, start):
        raise ValueError("path is on mount 'E:', start on mount 'C:'")

    card = tmp_path / "card"
    card.mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(os.path, "relpath", across_drives)
        names = label_file.names_in(tmp_path / "labels.csv", Album(card, [Photo("a.jpg")]), [card])
    assert names == [f"{card}/a.jpg"]
