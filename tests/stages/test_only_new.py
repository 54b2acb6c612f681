"""`predict --only-new` adds rows to a table, and keeps every byte that the table had."""

import shutil
import signal
from pathlib import Path

import pytest

from tests.faults.launcher import Run

PREDICT = "predict @/model.h5 pile --csv labels.csv"


@pytest.fixture
def table(run, staged):
    """The table of a pile of ten photos, which has since gained two."""
    shutil.copytree(staged / "photos/dots", "pile")
    run(f"{PREDICT} --only-new")
    shutil.copy(staged / "photos/across/00.png", "pile/=é;new.png")
    shutil.copy(staged / "photos/upright/00.png", "pile/new.png")
    return Path("labels.csv")


def test_only_new_photos_are_described_and_get_a_full_run_s_rows(run, table, described):
    run(f"{PREDICT} --only-new")
    assert len(described) == 2
    added, written = table.read_text(), table.stat().st_mtime_ns
    assert "0 of 12 photos" in run(f"{PREDICT} --only-new").stderr
    assert table.stat().st_mtime_ns == written
    run(PREDICT)
    assert table.read_text() == added and not list(Path().glob("*.bak"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_table_that_a_spreadsheet_saved_keeps_its_form(run, table, encoding):
    lines = ["Note;Status;Path;Label;Probability;Source", '"sehr; schön";ok;00.png;corrected;0,5;user']
    lines += [f";ok;{number:02}.png;dots;0,75;model" for number in range(1, 10)]
    table.write_bytes(before := "\r\n".join(lines).encode(encoding))
    run(f"{PREDICT} --only-new")
    assert table.read_bytes().startswith(before) and not list(Path().glob("*.bak"))
    *_, first, second, end = table.read_bytes().decode(encoding).split("\r\n")
    assert first.startswith('"";"ok";"\'=é;new.png";"across";') and end == ""
    assert second.startswith(";ok;new.png;upright;") and second.endswith(";model") and "," in second
    assert "0 of 12 photos" in run(f"{PREDICT} --only-new").stderr
    corrected = table.read_bytes()
    run(PREDICT)
    assert Path("labels.csv.1.bak").read_bytes() == corrected


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (("status", "status,score,x0,y0,x1,y1"), "", "it has boxes"),
        ((",dots,", ",cat,"), "", "such as 'cat', is a class"),
        (("probability,status", "source,note"), "", "lacks the columns probability, status"),
        (("", ""), "--top 2", "lacks the columns label_2"),
    ],
)
def test_another_kind_of_table_is_refused_before_the_work(run, table, described, change, options, words):
    table.write_text(before := table.read_text().replace(*change))
    assert words in run(f"{PREDICT} --only-new {options}", 1).stderr
    assert table.read_text() == before and described == []


def test_it_needs_a_table_and_replaces_no_file_of_all_photos(run, table):
    assert "Name it with --csv" in run("predict @/model.h5 pile --only-new", 2).stderr
    assert "new photos alone" in run(f"{PREDICT} --only-new -o all.h5", 2).stderr


def test_a_kill_leaves_the_table_whole_and_a_correction_made_meanwhile_is_kept(table, staged, rows):
    command, before = f"{PREDICT} --only-new --jobs 1".replace("@", str(staged)).split(), table.read_text()
    Run(Path.cwd(), *command, hold_at=2).held().send(signal.SIGKILL).ends(-signal.SIGKILL)
    assert table.read_text() == before
    running = Run(Path.cwd(), *command, hold_at=1).held()
    table.write_text(before.replace("00.png,dots", "00.png,corrected"))
    running.release().ends()
    assert [row["label"] for row in rows(table)] == ["corrected", *["dots"] * 9, "across", "upright"]


def test_a_photo_of_another_folder_is_new_although_its_name_is_listed(run, staged):
    def rows(folders):
        run(f"predict @/model.h5 {folders} --csv labels.csv --only-new")
        return [line.split(",")[:2] for line in Path("labels.csv").read_text().splitlines()[1:]]

    for folder, label in (("pile", "dots"), ("days/2", "across"), ("copy", "dots")):
        Path(folder).mkdir(parents=True)
        shutil.copy(staged / f"photos/{label}/00.png", folder)
    run(PREDICT)
    for folders in ("days/2", "days/2", "pile days/2", "days", "copy", "pile"):
        assert rows(folders) == [["00.png", "dots"], ["2/00.png", "across"]]
    Path("pile").rename("moved")
    assert len(rows("moved")) == 2
