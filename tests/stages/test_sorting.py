"""--sort loses nothing, overwrites nothing, and makes a folder that can be trained on."""

import json
import shutil
from pathlib import Path

import pytest

from tests.photos import CLASSES, write_classes


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.name[0] != "." and path.name != "originals.csv"
    }


@pytest.fixture
def new(run):
    """Two photos of each class, in folders that are not named after it. All classes have the same names."""
    write_classes(Path("new"), 2, seed=1)
    for number, name in enumerate(CLASSES):
        Path("new", name).rename(f"new/roll{number}")
    return files("new")


def test_each_photo_is_copied_once_to_its_label(run, new, rows):
    Path("new/damaged.jpg").write_text("no photo")
    for copied in (7, 0):
        assert f"Copied {copied} photos" in run("predict @/model.h5 new --sort out --csv out.csv").stderr
        copies = {row["original"]: row["copy"] for row in rows(Path("out/originals.csv"))}
        expected = {"_unreadable/damaged.jpg": b"no photo"}
        for row in rows(Path("out.csv"))[1:]:
            copy = copies[str(Path("new", row["path"]).resolve())]
            assert copy.startswith(f"{row['label']}/{Path(row['path']).stem}")
            expected[copy] = new[row["path"]]
        assert files("out") == expected and len({Path(copy).name for copy in expected}) == 7
    assert files("new") == new | {"damaged.jpg": b"no photo"}
    assert Path("out/dots/00~2.png").stat().st_mtime == Path("new/roll1/00.png").stat().st_mtime


def test_taken_names_are_never_overwritten(run, new):
    shutil.copytree("new/roll1", "new/twins")
    write_classes(Path("new/more"), 2, ("dots",), seed=2)
    Path("out/dots").mkdir(parents=True)
    Path("out/dots/00.png").write_text("mine")
    Path("out/dots/01.png").symlink_to(Path("elsewhere.png").absolute())
    for _ in range(2):
        run("predict @/model.h5 new --sort out")
        assert sorted(files("out").values()) == sorted([b"mine", *files("new").values()])
    assert Path("out/dots/00.png").read_text() == "mine" and not Path("elsewhere.png").exists()


@pytest.mark.parametrize("target", ["new", "new/sorted", "."])
def test_sorting_into_the_photos_own_folder(run, new, target):
    first = run(f"predict @/model.h5 new --sort {target}")
    once = files(".")
    assert run(f"predict @/model.h5 new --sort {target}").stdout == first.stdout
    assert files(".") == once and new.items() <= files("new").items()
    assert sorted(once.values()) == sorted(2 * list(new.values()))


def test_a_copy_follows_a_new_label_unless_a_person_has_moved_it(run, new):
    run("predict @/model.h5 new --sort out")
    Path("out/spots").mkdir()
    Path("out/dots/00~2.png").rename("out/spots/00~2.png")
    said = run("predict @/model.h5 new --sort out --reject 1").stderr
    assert "Moved 5 earlier copies" in said and "spots/00~2.png" in said
    assert len(files("out/_unknown")) == 5 and len(files("out")) == 6
    run("predict @/model.h5 new --sort out")
    assert not files("out/_unknown") and len(files("out/dots")) == len(files("out/spots")) == 1


def test_a_file_in_the_way_is_refused_before_any_work(run, new):
    Path("out").mkdir()
    Path("out/dots").write_text("mine")
    for target in ("out", "out/dots", "out/dots/deeper"):
        assert "out/dots" in run(f"predict @/model.h5 new --sort {target} --csv out.csv", code=1).stderr
    assert files("out") == {"dots": b"mine"} and not Path("out.csv").exists()


def test_odd_class_names_stay_inside_and_come_back(run, new):
    run("update @/model.h5 --rename across=.. --rename dots=a/b --rename upright=CON -o model.h5")
    before = files(".")
    run("predict model.h5 new --sort deep/out")
    made = set(files(".")) - set(before)
    assert len(made) == 6 and {tuple(Path(name).parts[:2]) for name in made} == {("deep", "out")}
    assert len({Path(name).parent for name in made}) == 3 and not Path("deep/out/CON").exists()
    run("update model.h5 deep/out -o model.h5")
    assert json.loads(run("info model.h5 --json").stdout)["labels"] == {"..": 12, "CON": 12, "a/b": 12}


def test_train_and_update_leave_out_what_was_put_aside(run, new):
    run("predict @/model.h5 new --sort out")
    for seed, name in enumerate(("_unknown", "_unsure", "_unreadable"), 5):
        write_classes(Path("out", name), 1, ("dots",), seed=seed)
    for command, count in (("train out --preset fast", 2), ("update @/model.h5 out", 12)):
        assert "Left out 3 photos in _unknown" in run(f"{command} -o model.h5").stderr
        assert json.loads(run("info model.h5 --json").stdout)["labels"] == dict.fromkeys(CLASSES, count)


def test_classify_sorts_too_also_photos_that_have_moved(run, staged, rows):
    shutil.copytree(staged / "photos", "moved")
    Path("moved", rows(staged / "predictions.csv")[0]["path"]).unlink()
    assert (
        "1 photo could not be opened" in run("classify @/test.h5 -o out.h5 --sort out --photos moved").stderr
    )
    assert len(files("out")) == 11
