"""--reject, --min-probability and --top, through the commands and from Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import nbnn_cli as api
from tests.network.checkpoints import write_checkpoint
from tests.photos import CLASSES, clouds, save, write_classes, write_objects


@pytest.fixture(scope="module")
def pile(tmp_path_factory, nbnn):
    """A folder with `model.h5`, and `new`: six photos of each class, six strangers and a damaged file."""
    folder = tmp_path_factory.mktemp("pile")
    nbnn("train", write_classes(folder / "photos", 10), "--preset", "fast", "-o", folder / "model.h5")
    write_classes(folder / "new", 6, seed=1)
    for seed in range(6):
        save(folder / f"new/cloud/{seed}.png", np.asarray(clouds(seed))[:72, :96])
    (folder / "new/dots/damaged.png").write_text("no photo")
    return folder


@pytest.fixture
def predicted(run, pile, rows):
    def predict(flags=""):
        result = run(f"predict {pile}/model.h5 {pile}/new --csv out.csv {flags}")
        return rows(Path("out.csv")), result

    return predict


def test_without_a_flag_clear_strangers_get_no_label_in_a_table_of_the_same_columns(predicted):
    table, result = predicted()
    assert list(table[0]) == ["path", "label", "probability", "status"]
    assert [row["label"] for row in table if "cloud" in row["path"]] == [""] * 6
    rejected = sum(row["status"] == "unknown" for row in table)
    assert rejected < sum(row["status"] == "unknown" for row in predicted("--reject 0.2")[0])
    assert f"{rejected} of 24 photos resemble no class" in result.stderr
    assert {row["status"] for row in predicted("--reject 0")[0]} == {"ok", "unreadable"}


def test_strangers_get_no_label(predicted):
    table, result = predicted("--reject 0.05")
    assert list(table[0]) == ["path", "label", "probability", "status", "novelty"]
    assert {(row["status"], row["label"]) for row in table if "cloud" in row["path"]} == {("unknown", "")}
    novelties = {
        status: [row["novelty"] for row in table if row["status"] == status]
        for status in ("ok", "unknown", "unreadable")
    }
    assert max(map(float, novelties["ok"])) < min(map(float, novelties["unknown"]))
    assert len(novelties["ok"]) >= 14 and novelties["unreadable"] == [""]
    assert "Too few" not in result.stderr


def test_the_ends_of_the_rate_and_a_rate_that_cannot_be_promised(predicted):
    for rate, status in ((0, "ok"), (1, "unknown")):
        assert {row["status"] for row in predicted(f"--reject {rate}")[0]} == {status, "unreadable"}
    warned = predicted("--reject 0.01")[1].stderr
    assert "Too few photos to promise that only 1%" in warned and "takes 99" in warned and "has 30" in warned


@pytest.mark.parametrize(
    "flag", ["--reject 5", "--reject -0.1", "--reject nan", "--min-probability 90", "--top 0"]
)
def test_a_value_out_of_range_is_refused(run, pile, flag):
    assert flag.split()[0] in run(f"predict {pile}/model.h5 {pile}/new --csv out.csv {flag}", code=2).stderr
    assert not Path("out.csv").exists()


def test_unknown_outranks_unsure(predicted):
    plain = predicted("--reject 0.05")[0]
    least = np.median([float(row["probability"]) for row in plain if row["status"] == "ok"]) + 1e-6
    table = predicted(f"--reject 0.05 --min-probability {least}")[0]
    for before, row in zip(plain, table, strict=True):
        unsure = before["status"] == "ok" and float(before["probability"]) < least - 6e-7
        assert row == (before | {"status": "unsure", "label": ""} if unsure else before)
    assert {"unsure", "unknown"} <= {row["status"] for row in table}


def test_top_lists_the_runners_up_last(predicted):
    table = predicted("--top 9 --reject 0")[0]
    assert list(table[0])[4:] == ["novelty", "label_2", "probability_2", "label_3", "probability_3"]
    for row in table:
        labels, chances = ([row[name + end] for end in ("", "_2", "_3")] for name in ("label", "probability"))
        if row["status"] == "unreadable":
            assert set(labels + chances) == {""}
        else:
            assert sorted(labels) == sorted(CLASSES)
            assert list(map(float, chances)) == sorted(map(float, chances), reverse=True)
            assert sum(map(float, chances)) == pytest.approx(1, abs=1e-5)


def test_a_rejected_stranger_counts_as_right(predicted):
    table, result = predicted("--reject 0.2 --labels folders --json scores.json")
    scores = json.loads(Path("scores.json").read_text())
    known = [row for row in table if "cloud" not in row["path"] and row["novelty"]]
    strange = [float(row["novelty"]) for row in table if "cloud" in row["path"]]
    assert scores["accuracy"] == (6 + sum(row["label"] == row["path"].split("/")[0] for row in known)) / 25
    assert scores["per_class"]["cloud"] == 1 and scores["false_accept_rate"] == 0
    assert scores["false_reject_rate"] == np.mean([row["status"] == "unknown" for row in known]) > 0
    assert (
        scores["novelty_auroc"] == np.greater.outer(strange, [float(row["novelty"]) for row in known]).mean()
    )
    assert "False rejects" in result.stdout and "The model lacks" not in result.stderr

    predicted("--reject 0 --labels folders --json scores.json")
    plain = json.loads(Path("scores.json").read_text())
    assert (plain["per_class"]["cloud"], plain["false_reject_rate"]) == (0, 0)
    assert plain["novelty_auroc"] == scores["novelty_auroc"]


def test_the_stages_and_their_shards_give_predict_s_table(run, pile, predicted):
    flags = "--reject 0.1 --min-probability 0.9 --top 2"
    predicted(flags)
    for name in ("photos", "new"):
        run(f"extract {pile}/{name} --like {pile}/model.h5 -o {name}.h5")
    run("index photos.h5 --position 0.8 -o index.h5")
    run("distances photos.h5 --index index.h5 -o train.h5")
    run("learn train.h5 -o weights.h5")
    for shard in (0, 1):
        run(f"distances new.h5 --index index.h5 --shard {shard}/2 -o test.h5")
        run(f"classify test.h5 --weights weights.h5 {flags} -o {shard}.h5")
    run("merge 0.h5 1.h5 -o all.h5 --csv staged.csv")
    assert Path("staged.csv").read_text() == Path("out.csv").read_text()
    assert "--weights" in run("classify test.h5 --reject 0.1 -o plain.h5", code=1).stderr


def test_python_gives_the_same(pile, predicted):
    table = predicted("--reject 0.05")[0]
    model, files = api.Model(pile / "model.h5"), [pile / "new" / row["path"] for row in table]
    assert [(each.status, each.label) for each in model.predict(files, reject=0.05)] == [
        (row["status"], row["label"]) for row in table
    ]
    assert [each.novelty and round(each.novelty, 6) for each in model.predict(files)] == [
        float(row["novelty"]) if row["novelty"] else None for row in table
    ]


def test_with_one_photo_per_class_novelty_ranks_and_nothing_is_promised(run, pile, rows):
    write_classes(Path("one"), 1)
    run("train one --preset fast -o model.h5")
    assert "nothing is rejected" in run(f"predict model.h5 {pile}/new --reject 0.05 --csv out.csv").stderr
    assert len({row["novelty"] for row in rows(Path("out.csv")) if row["status"] == "ok"}) == 24
    assert "no probabilities" in run(f"predict model.h5 {pile}/new --min-probability 0.5", code=1).stderr


def test_a_detector_gives_a_stranger_no_box(run, pile, rows):
    write_objects(Path("objects"), 12, size=(128, 96))
    run("train objects --annotations objects/masks --object across --preset fast --step 12 -o model.h5")
    shutil.copytree(pile / "new/cloud", "new/cloud")
    shutil.copytree("objects/across", "new/across")
    run("predict model.h5 new --reject 0.05 --top 2 --csv out.csv --report report.html")
    table = rows(Path("out.csv"))
    assert list(table[0])[4:] == ["score", "x0", "y0", "x1", "y1", "novelty", "label_2", "probability_2"]
    assert {(row["status"], row["x0"]) for row in table if "cloud" in row["path"]} == {("unknown", "")}
    assert sum(bool(row["x0"]) for row in table) >= 10

    run("predict model.h5 new --reject 0.05 --all-objects --csv all.csv --masks masks")
    strangers = [row for row in rows(Path("all.csv")) if "cloud" in row["path"]]
    assert [(row["label"], row["status"], row["x0"]) for row in strangers] == [("", "unknown", "")] * 6

    run("extract new --like model.h5 -o features.h5")
    run("distances features.h5 --index model.h5 -o distances.h5")
    run("detect distances.h5 --weights model.h5 --reject 0.05 -o found.h5 --csv staged.csv --draw drawn")
    assert rows(Path("staged.csv"))[-1].items() <= table[-1].items()


def test_the_report_marks_strangers_and_names_files(predicted):
    for flags, marked in (
        ("", "gives every photo the nearest class"),
        ("--reject 0.05 --labels folders", "rightly rejected"),
    ):
        predicted(f"--report report.html {flags}")
        page = Path("report.html").read_text()
        assert marked in page and 'id="strangers"' in page and '<span class="file"><bdi>cloud/5.png' in page
        assert "probability that the label is right" not in page


def test_classify_and_the_estimator_choose_a_class_for_every_photo(run, pile, rows):
    strangers, known = sorted(pile.glob("new/cloud/*")), sorted(pile.glob("photos/*/*"))
    assert {each.status for each in api.Model(pile / "model.h5").predict(strangers)} == {"unknown"}
    estimator = api.NBNNClassifier(preset="fast").fit(known, [each.parent.name for each in known])
    assert set(estimator.predict(strangers)) <= set(CLASSES)
    for command in (
        f"extract {pile}/photos --preset fast -o known.h5",
        f"extract {pile}/new/cloud --like known.h5 -o new.h5",
        "index known.h5 -o index.h5",
        "distances known.h5 --index index.h5 -o train.h5",
        "learn train.h5 -o weights.h5",
        "distances new.h5 --index index.h5 -o test.h5",
        "classify test.h5 --weights weights.h5 -o predictions.h5 --csv labels.csv",
    ):
        run(command)
    assert {row["status"] for row in rows(Path("labels.csv"))} == {"ok"}


def test_photos_whose_tokens_are_nearly_equal_are_no_clear_strangers(run, pile, rows):
    write_checkpoint(Path("tiny"))  # A random network gives all photos much the same class token.
    run(f"train {write_classes(Path('few'), 4)} --deep-model tiny -o model.h5")
    run(f"predict model.h5 {pile}/new/across --csv labels.csv")
    assert {row["status"] for row in rows(Path("labels.csv"))} == {"ok"}
