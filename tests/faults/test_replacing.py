"""nbnn replaces only its own unedited output of the same kind, and two writers of one model lose nothing."""

import functools
import json
import os
import shutil
import signal
import stat
from pathlib import Path

import h5py
import pytest

from nbnn_cli import Model, NbnnError
from tests.faults import launcher
from tests.faults.files import contents, names
from tests.faults.launcher import Run
from tests.photos import write_classes

TRAIN = "train few --preset fast -o out/m.h5"

# Each command with two settings that give different results, and the suffix of its output `{}`.
TABLES_AND_PAGES = [
    ("predict in/model.h5 in/photos/dots --csv {}", "--top 2", ".csv"),
    ("classify in/distances.h5 -o p.h5 --csv {}", "--weights in/weights.h5", ".csv"),
    ("split in/features.h5 --train 3 -o {}", "--seed 1", ".csv"),
    ("subsets in/distances.h5 --json {}", "--folds 2", ".json"),
    ("bayes subsets in/table.csv --report {}", "--bins 3", ".html"),
]


@pytest.fixture
def run(here, nbnn):
    write_classes(Path("few"), 3, size=(48, 40))
    for seed, name in enumerate(("a", "b"), 1):
        write_classes(Path(name), 2, ("dots",), size=(48, 40), seed=seed)
        Path(name, "dots").rename(Path(name, name))
    return lambda command, code=0: nbnn(*command.split(), code=code)


def classes(model):
    return set(Model(model).classes) - {"across", "dots", "upright"}


@pytest.mark.parametrize(("command", "change", "suffix"), TABLES_AND_PAGES)
def test_an_edited_output_is_kept_and_a_rerun_leaves_no_copy(run, command, change, suffix):
    output = Path(f"out/result{suffix}")
    command = command.format(output)
    for options in ("", change, ""):
        run(f"{command} {options}")
    assert names(Path("out")) == [output.name]
    fresh = output.read_bytes()
    for number in (1, 2):
        output.write_bytes(fresh + b"corrected" * number)
        assert f"kept as {output}.{number}.bak" in run(command).stderr
    assert output.read_bytes() == fresh
    assert [Path(f"{output}.{n}.bak").read_bytes() for n in (1, 2)] == [
        fresh + b"corrected" * n for n in (1, 2)
    ]


def test_a_table_from_elsewhere_or_from_another_command_is_kept(run):
    Path("out/mine.csv").write_text("path\tlabel\nx.jpg\tcat\n", encoding="utf-16")
    run("split in/features.h5 --train 3 -o out/split.csv")
    for table in (Path("out/mine.csv"), Path("out/split.csv")):
        before = table.read_bytes()
        run(f"predict in/model.h5 a --csv {table}")
        assert Path(f"{table}.1.bak").read_bytes() == before
    assert "rename it" in run("update in/model.h5 out/mine.csv.1.bak --photos a -o out/m.h5", 1).stderr


def test_an_equal_file_with_no_record_leaves_no_copy(run):
    shutil.copy("in/scores.json", "out")
    run("evaluate in/predictions.h5 --json out/scores.json")
    assert names(Path("out")) == ["scores.json"]


@pytest.mark.parametrize(
    ("command", "name", "content", "cause"),
    [
        ("predict in/model.h5 a -o", "m.h5", "model.h5", "nbnn's model file"),
        ("predict in/model.h5 a --csv", "m.h5", "model.h5", "an HDF5 file"),
        ("predict in/model.h5 a --csv", "thesis.docx", b"PK\3\4...", "a document"),
        ("predict in/model.h5 a --csv", "run.py", b"import os, sys\n", "a .py file"),
        ("predict in/model.h5 a --csv", "scores", "scores.json", "a JSON file"),
        ("predict in/model.h5 a --report", "labels.csv", "predictions.csv", "a text file"),
        ("train few --preset fast -o", "f.h5", "features.h5", "nbnn's features file"),
        ("train few --preset fast -o", "keras.h5", None, "another program's HDF5 file"),
        ("train few --preset fast -o m.h5 --json", "labels.csv", "predictions.csv", "a text file"),
        ("extract few -o", "notes", b"my notes", "a text file"),
        ("learn in/distances.h5 -o", "m.h5", "model.h5", "nbnn's model file"),
        ("bayes fit in/table.csv -o", "m.h5", "model.h5", "nbnn's model file"),
        ("bayes predict in/bayes.h5 in/table.csv -o", "b.h5", "bayes.h5", "an HDF5 file"),
        ("label few --preset fast --suggest 1 --csv l.csv -o", "f.h5", "features.h5", "nbnn's features file"),
    ],
)
def test_another_kind_of_file_is_refused_before_the_work(run, command, name, content, cause):
    file = Path("out", name)
    if content is None:
        h5py.File(file, "w").close()
    else:
        file.write_bytes(content if isinstance(content, bytes) else Path("in", content).read_bytes())
    before = file.read_bytes(), names(Path())
    [line] = run(f"{command} {file}", code=1).stderr.splitlines()
    assert line.startswith(f"Error: {file} is {cause}")
    assert (file.read_bytes(), names(Path())) == before


def test_a_stage_file_that_was_edited_or_damaged_is_kept(run):
    for number in (1, 2):
        run("learn in/distances.h5 -o out/w.h5")
        if number == 1:
            with h5py.File("out/w.h5", "r+") as file:
                file["axes/classes"][0] = "zebra"
        else:
            os.truncate("out/w.h5", 2000)
        before = Path("out/w.h5").read_bytes()
        run("learn in/distances.h5 -o out/w.h5")
        assert Path(f"out/w.h5.{number}.bak").read_bytes() == before


def test_what_update_added_is_kept_and_reruns_leave_no_copy(run):
    for command in (TRAIN, f"{TRAIN} --step 12", *["update out/m.h5 a -o out/n.h5"] * 2):
        run(command)
    run("update out/m.h5 a b -o out/n.h5")
    run("update out/m.h5 a -o out/m.h5")
    assert names(Path("out")) == ["m.h5", "n.h5"]
    assert "kept as out/m.h5.1.bak" in run(TRAIN).stderr
    assert (classes("out/m.h5"), classes("out/m.h5.1.bak")) == (set(), {"a"})
    run("update out/m.h5 b -o out/n.h5")
    assert (classes("out/n.h5"), classes("out/n.h5.1.bak")) == ({"b"}, {"a", "b"})


def test_of_two_updates_the_overtaken_one_keeps_its_result_and_fails(here, run):
    run(TRAIN)
    first = Run(here, "update", "out/m.h5", "a", "-o", "out/m.h5", hold_at=1).held()
    run("update out/m.h5 b -o out/m.h5")
    assert "out/m.h5.1.new" in first.release().ends(1).stderr
    assert (classes("out/m.h5"), classes("out/m.h5.1.new")) == ({"b"}, {"a"})
    run("update out/m.h5 a -o out/m.h5")
    assert classes("out/m.h5") == {"a", "b"} and not list(Path("out").glob("*.bak"))


def test_updates_that_run_freely_side_by_side_lose_nothing(here, run):
    run(TRAIN)
    runs = {name: Run(here, "update", "out/m.h5", name, "-o", "out/m.h5") for name in "ab"}
    succeeded = {name for name, each in runs.items() if each.wait().code == 0}
    assert succeeded and classes("out/m.h5") == succeeded


def test_an_update_made_while_label_is_open_survives(here, run):
    run(TRAIN)
    words = ["label", "a", "--csv", "l.csv", "--model", "out/m.h5", "-o", "out/m.h5", "--no-browser"]
    Path("l.csv").write_text("path,label\na/a/00.png,a\na/a/01.png,a\n")
    page = Run(here, *words)
    page.printed()
    run("update out/m.h5 b -o out/m.h5")
    assert "Another command changed out/m.h5" in page.send(signal.SIGINT).ends(1).stderr
    assert (classes("out/m.h5"), classes("out/m.h5.1.new")) == ({"b"}, {"a"})


def test_a_model_saved_from_python_follows_the_same_rule(run):
    run(TRAIN)
    stale, model = Model("out/m.h5"), Model("out/m.h5").update("a")
    model.save("out/m.h5")
    model.update("b").save("out/m.h5")
    assert names(Path("out")) == ["m.h5"]
    with pytest.raises(NbnnError, match="Another command changed"):
        stale.save("out/m.h5")
    run(TRAIN)
    assert classes("out/m.h5.1.bak") == {"a", "b"}


@pytest.mark.parametrize("mode", [0o600, 0o664])
@pytest.mark.parametrize("command", [TRAIN, "extract a -o out/f.h5", "predict in/model.h5 a --csv out/l.csv"])
def test_a_rewritten_file_and_its_kept_copy_keep_the_permissions(run, command, mode):
    output = Path(command.split()[-1])
    run(command)
    output.chmod(mode)
    os.truncate(output, 20)
    os.utime(output, (0, 0))
    run(command)
    assert [stat.S_IMODE(each.stat().st_mode) for each in Path("out").glob("[!.]*")] == [mode, mode]
    assert output.stat().st_mtime > 0  # Or `make` would run it again.


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
@pytest.mark.parametrize(
    "command", ["predict in/model.h5 in/photos/dots --csv", "bayes predict in/bayes.h5 in/table.csv -o"]
)
def test_the_standard_output_gets_the_table_alone_and_is_appended_to(here, run, command, name):
    run(f"{command} out/expected.csv")
    Path("out/all.csv").write_text("earlier\n")
    before = names(here)
    Run(here, *command.split(), name, prepare=functools.partial(launcher.append_stdout, "out/all.csv")).ends()
    assert Path("out/all.csv").read_text() == "earlier\n" + Path("out/expected.csv").read_text()
    assert names(here) == before


def test_scores_go_down_a_pipe_but_models_and_folders_do_not(here, run):
    words = ["predict", "in/model.h5", "few", "--labels", "folders", "--json", "-"]
    assert "accuracy" in json.loads(Run(here, *words).ends().stdout)
    assert "two outputs" in Run(here, *words, "--csv", "/dev/stdout").ends(1).stderr
    assert "Error" not in Run(here, *words, prepare=launcher.close_stdout).ends(1).stderr
    for command in ("train few --preset fast -o -", "predict in/model.h5 few --sort -"):
        run(command, code=1)
    assert not Path("-").exists()


@pytest.mark.parametrize("moment", [2, 3, 4])
def test_ctrl_c_while_sorting_leaves_only_whole_copies(here, run, moment):
    words = ["predict", "in/model.h5", "few", "--sort", "out"]
    Run(here, *words, hold_at=moment, chunk_seconds=60).held().send(signal.SIGINT).ends(-signal.SIGINT)
    originals = sorted(map(contents, Path("few").glob("*/*")))
    assert set(map(contents, Path("out").glob("*/*"))) < set(originals)
    run(" ".join(words))
    assert sorted(map(contents, Path("out").glob("*/*"))) == originals


def test_a_mask_is_not_written_through_the_link_to_its_photo(run):
    before = Path("a/a/00.png").read_bytes()
    run("predict in/object-model.h5 a --yolo out --masks out")
    assert Path("a/a/00.png").read_bytes() == before != Path("out/a/00.png").read_bytes()


@pytest.mark.parametrize("refusals", [2, 99])
def test_a_file_that_windows_holds_is_waited_for_or_the_result_is_kept(run, monkeypatch, refusals):
    command, replace, left = "predict in/model.h5 a --csv out/l.csv", Path.replace, iter(range(refusals))
    run(command)
    old = Path("out/l.csv").read_text()

    def held(source, target):
        if target.name == "l.csv" and next(left, None) is not None:
            raise PermissionError(13, "The file is being used by another process")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", held)
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    said = run(f"{command} --top 2", code=int(refusals > 2)).stderr
    if refusals > 2:
        assert "out/l.csv.1.new" in said and Path("out/l.csv").read_text() == old
    assert len(Path("out/l.csv" + ".1.new" * (refusals > 2)).read_text()) > len(old)
