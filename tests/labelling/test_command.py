"""`nbnn label` from its start to its model, through the real process and server."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from nbnn_cli import Model
from tests.labelling.running import labels_in, rows_of, truth
from tests.network.checkpoints import write_checkpoint
from tests.photos import CLASSES, write_classes, write_objects

SUGGEST = ("label", "pile", "--csv", "labels.csv", "--preset", "fast", "--suggest")
ALL = {f"pile/{row:05}.png": truth(row) for row in range(36)}


def photos_in(model):
    return sorted((photo.path, photo.label) for photo in Model(model)._trained.index.photos)


def test_suggestions_begin_with_every_class_and_never_repeat_a_decided_photo(here, nbnn):
    first = nbnn(*SUGGEST, 3).stdout.splitlines()
    assert sorted(ALL[path] for path in first) == list(CLASSES)
    text = "path,label\n" + "".join(f"{path},{ALL[path]}\n" for path in first)
    Path("labels.csv").write_text(text)
    result = nbnn(*SUGGEST, 100, "-o", "model.h5", "--json", "figures.json")
    figures = json.loads(Path("figures.json").read_text())
    assert 0 < figures["estimate_interval"][0] < figures["estimate"] < figures["estimate_interval"][1] <= 1
    assert sorted(result.stdout.splitlines() + first) == list(ALL)
    assert "of the 33 guesses should be right" in result.stderr
    assert Path("labels.csv").read_text() == text
    assert Model("model.h5").classes == list(CLASSES)


def test_paths_start_at_the_csv_s_folder_and_keep_a_linked_folder_s_name(here, nbnn):
    Path("link").symlink_to(here / "pile")
    printed = nbnn("label", "link", "--csv", "out/deep/labels.csv", "--preset", "fast", "--suggest", 2).stdout
    assert all(
        line.startswith("../../link/0") and Path("out/deep", line).is_file() for line in printed.splitlines()
    )


def test_a_second_start_describes_only_what_is_new_changed_or_damaged(here, nbnn, described):
    def suggested():
        described.clear()
        return nbnn(*SUGGEST, 5).stdout

    first = suggested()
    assert len(described) == 36
    assert suggested() == first and described == []
    entry = next(Path("labels.csv.nbnn").glob("nbnn-descriptors/*/*/*"))
    entry.write_bytes(entry.read_bytes()[:3000])
    assert suggested() == first and len(described) == 1
    with Image.open("pile/00001.png") as image:
        image.rotate(90).save("pile/00000.png")
        image.rotate(180).save("pile/new.png")
    Path("pile/00002.png").rename("pile/moved.png")
    suggested()
    assert len(described) == 2


def test_ctrl_c_writes_the_guesses_and_the_model_that_train_would(start, nbnn):
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path("pile").iterdir()}
    page = start("-o", "model.h5")
    page.teach()
    page.give("", 35)
    assert "model.h5 holds 6 labelled photos in 3 classes" in page.interrupt().stdout
    assert list(rows_of(page.csv)[0]) == ["path", "label", "source", "nbnn_stamp"]
    assert labels_in(page.csv) == dict(list(ALL.items())[:6]) | {"pile/00035.png": ""}
    assert labels_in(page.csv, "model") == dict(list(ALL.items())[6:35])
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path("pile").iterdir()}

    nbnn("train", "labels.csv", "--preset", "fast", "-o", "trained.h5")
    ours, trained = (Model(name).predict(list(ALL)) for name in ("model.h5", "trained.h5"))
    assert [each.energies.tolist() for each in ours] == [each.energies.tolist() for each in trained]


def test_train_and_update_skip_guesses_unless_told(here, nbnn):
    rows = [
        f"{path},{label},{'user' if number < 6 else 'Model'}\n"
        for number, (path, label) in enumerate(ALL.items())
    ]
    # A script may append its answer, and leave the guess above it.
    Path("labels.csv").write_text("path,label,source\n" + "".join(rows[:12]) + "pile/00011.png,dots,user\n")
    assert "--use-guesses" in nbnn("train", "labels.csv", "--preset", "fast", "-o", "model.h5").stderr
    assert len(photos_in("model.h5")) == 7
    nbnn("update", "model.h5", "labels.csv", "-o", "same.h5")
    assert photos_in("same.h5") == photos_in("model.h5")
    nbnn("update", "model.h5", "labels.csv", "--use-guesses", "-o", "updated.h5")
    nbnn("train", "labels.csv", "--preset", "fast", "--use-guesses", "-o", "all.h5")
    assert photos_in("updated.h5") == photos_in("all.h5")
    assert len(photos_in("all.h5")) == 12 and ("pile/00011.png", "dots") in photos_in("all.h5")
    nbnn("predict", "model.h5", "labels.csv", "--csv", "predicted.csv")
    assert len(rows_of(Path("predicted.csv"))) == 12


def test_a_partial_csv_keeps_its_other_columns_and_rows(start, here):
    Path("labels.csv").write_bytes(
        f"Label;Path;note\r\nacross;.\\pile\\00000.png;=1+1\r\ndots;{here}/pile/00001.png;\r\n"
        "cat;gone/x.png;née\r\n;pile/00002.png;later\r\n".encode("utf-16")
    )
    page = start()
    page.give("upright", 5)
    page.settled()
    assert "outside pile: gone/x.png" in page.interrupt().stderr
    assert labels_in(page.csv) == {
        "gone/x.png": "cat",
        "pile/00000.png": "across",
        "pile/00001.png": "dots",
        "pile/00005.png": "upright",
    }
    notes = {row["path"]: row["note"] for row in rows_of(page.csv) if row["note"]}
    assert notes == {"gone/x.png": "née", "pile/00000.png": "'=1+1", "pile/00002.png": "later"}


def test_subfolders_are_labels_until_the_user_says_otherwise(start, here):
    write_classes(here / "pile", 2)
    page = start()
    assert page.settled()["labelled"] == 6
    page.give("dots", 36, was="across")
    page.interrupt()
    assert start().call("lists/labelled", label="dots")["total"] == 3
    assert labels_in(page.csv)["pile/across/00.png"] == "dots"


def test_a_folder_that_holds_every_photo_is_no_class(here, nbnn):
    Path("card").mkdir()
    Path("pile").rename("card/DCIM")
    assert len(nbnn("label", "card", *SUGGEST[2:], 50).stdout.splitlines()) == 36


def test_a_model_guesses_at_once_and_takes_new_renamed_and_merged_classes(start, here, nbnn):
    write_classes(here / "old", 3, seed=5)
    nbnn("train", "old", "--preset", "fast", "--regions", "1x2+2x2", "-o", "model.h5")
    shutil.copy("old/dots/00.png", "pile/again.png")
    shutil.rmtree("old")
    page = start("--model", "model.h5", "-o", "model.h5", preset=())
    assert page.settled()["labelled"] == 0
    assert len(labels_in(page.csv, "model").items() & ALL.items()) >= 32
    assert page.call("photos/0/evidence")["sides"][0]["label"] == "across"
    for old, new in (("across", "lines"), ("upright", "lines")):
        page.call("classes", {"old": old, "new": new})
    page.give("odd", 1, 36)
    page.kill()
    start("--model", "model.h5", "-o", "model.h5", preset=()).interrupt()
    labels = dict(photos_in("model.h5"))
    assert len(labels) == 10
    assert [
        labels[path]
        for path in ("across/00.png", "upright/01.png", "dots/00.png", "dots/01.png", "00001.png")
    ] == [
        "lines",
        "lines",
        "odd",
        "dots",
        "odd",
    ]


def test_a_label_that_is_taken_back_leaves_the_model(start, nbnn):
    page = start("-o", "model.h5")
    page.teach(9)
    page.interrupt()
    page = start("--model", "model.h5", "-o", "model.h5", preset=())
    page.give(None, 0, was=truth(0))
    page.give("", 1, was=truth(1))
    page.kill()
    start("--model", "model.h5", "-o", "model.h5", preset=()).interrupt()
    assert photos_in("model.h5") == [(f"{row:05}.png", truth(row)) for row in range(2, 9)]


def test_the_figures_rank_a_wrong_label_first(here, nbnn):
    labels = dict(list(ALL.items())[:18]) | {"pile/00004.png": truth(5)}
    Path("labels.csv").write_text(
        "path,label\n" + "".join(f"{path},{label}\n" for path, label in labels.items())
    )
    nbnn(*SUGGEST, 1, "--json", "figures.json")
    assert json.loads(Path("figures.json").read_text())["suspects"][0] == "pile/00004.png"


def test_sorting_again_moves_a_corrected_photo_and_names_a_stale_copy(start):
    def finish(page):
        summary = page.call("finish", {"sort": True})["summary"]
        page.run.ends()
        return summary[-1]

    page = start()
    page.teach()
    finish(page)
    Path("labels-sorted/dots/00001.png").rename("labels-sorted/upright/00001.png")
    page = start()
    page.give("dots", 0, was="across")
    assert finish(page).endswith("has not moved: upright/00001.png.")
    assert list(Path("labels-sorted").glob("*/00000.png")) == [Path("labels-sorted/dots/00000.png")]


def test_names_that_were_swapped_in_a_model_are_not_swapped_again(start, here, nbnn):
    nbnn("train", write_classes(here / "old", 2), "--preset", "fast", "-o", "model.h5")
    page = start("--model", "model.h5", "-o", "model.h5", preset=())
    for old, new in (("across", "spare"), ("upright", "across"), ("spare", "upright")):
        page.call("classes", {"old": old, "new": new})
    page.interrupt()
    nbnn("label", "pile", "--csv", "labels.csv", "--model", "model.h5", "-o", "again.h5", "--suggest", 1)
    assert ("across/00.png", "upright") in photos_in("again.h5")


def test_the_model_holds_the_network(start, here):
    network = write_checkpoint(here / "network")
    page = start("--deep-model", network, "-o", "model.h5", preset=())
    page.teach()
    assert page.call("photos/9/evidence")["heat"].startswith("data:image/png")
    page.interrupt()
    shutil.rmtree(network)
    assert [each.label for each in Model("model.h5").predict(list(ALL)[:3])] == list(CLASSES)


def test_without_the_network_it_stops_and_names_the_preset_that_needs_none(here, nbnn, monkeypatch):
    from nbnn_cli.core.errors import UnusableNetwork
    from nbnn_cli.network import loading

    def unreachable(model, *arguments):
        raise UnusableNetwork(model, "there is no connection", "Try again later.")

    monkeypatch.setattr(loading, "load_network", unreachable)
    command = "label", "pile", "--csv", "labels.csv", "--suggest", 6
    assert "--preset balanced needs no network" in nbnn(*command, code=1).stderr
    result = nbnn(*command, "--preset", "balanced")
    assert {ALL[path] for path in result.stdout.splitlines()} == set(CLASSES)


@pytest.mark.parametrize("with_guesses", [False, True])
def test_finishing_can_sort_copies_which_a_later_start_leaves_out(start, with_guesses):
    Path("pile/broken.jpg").write_bytes(b"no photo")
    page = start("--sort", "pile/sorted")
    page.teach()
    page.give("../a/b", 30, 33)
    page.call("finish", {"sort": True, "withGuesses": with_guesses})
    page.run.ends()
    sizes = {folder.name: len(list(folder.iterdir())) for folder in Path("pile/sorted").glob("*/")}
    assert sum(sizes.values()) == 37 and sizes["_unreadable"] == 1
    assert (sizes["dots"], sizes.get("_unsure")) == ((12, None) if with_guesses else (2, 28))
    assert start("--sort", "pile/sorted").call("state")["photos"] == 37


def test_finishing_with_one_class_keeps_the_labels_and_says_why_there_is_no_model(start):
    page = start("-o", "model.h5")
    page.give("dots", 1)
    assert "model.h5 was not written" in page.interrupt().stdout
    assert labels_in(page.csv) == {"pile/00001.png": "dots"} and not Path("model.h5").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label,source\npile/00000.png,a,flickr\n", "line 2: the source is 'flickr'"),
        ("path,label\npile/00000.png,a\n./pile/00000.png,b\n", "line 3: pile/00000.png already has another"),
        ("path,label,probability,status\n00000.png,a,0.9,ok\n", "a table from `nbnn predict`"),
        ("path,label,x,x\npile/00000.png,a,1,2\n", "two columns of one name"),
        ("height,weight\n1,2\n", "no header row"),
    ],
)
def test_a_csv_that_would_be_misread_is_refused_and_left_alone(here, nbnn, text, message):
    Path("labels.csv").write_text(text)
    assert message in nbnn("label", "pile", "--csv", "labels.csv", "--no-browser", code=1).stderr
    assert Path("labels.csv").read_text() == text


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("pile --csv pile/00000.png", 2, "must end in .csv"),
        ("pile --csv labels.csv -o pile/00000.png", 1, "00000.png"),
        ("pile --csv labels.csv -o labels.csv", 1, "two outputs"),
        ("pile --csv labels.csv --model absent.h5", 1, "Cannot read absent.h5"),
        ("pile --csv labels.csv --model m.h5 --preset fast", 2, "cannot go with --model"),
        ("pile --csv labels.csv --sort .", 1, "holds the pile"),
        ("absent --csv labels.csv", 1, "no folder or file absent"),
    ],
)
def test_bad_arguments_are_refused_before_anything_is_written(here, nbnn, arguments, code, message):
    assert message in nbnn("label", *arguments.split(), "--no-browser", code=code).stderr
    assert list(Path().iterdir()) == [Path("pile")]


def test_a_detector_is_refused(here, nbnn):
    write_objects(here / "street", 3)
    nbnn(
        "train",
        "street",
        "--annotations",
        "street/masks",
        "--object",
        "across",
        "--preset",
        "fast",
        "-o",
        "m.h5",
    )
    assert (
        "finds objects"
        in nbnn("label", "pile", "--csv", "l.csv", "--model", "m.h5", "--suggest", 1, code=1).stderr
    )
