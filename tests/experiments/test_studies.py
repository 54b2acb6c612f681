"""A user's own study: given splits, a features file, sweeps, and the outputs beside the table."""

import csv
import json
import re
import shutil
import statistics
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import IndexSettings
from nbnn_cli.experiments.config import read_config
from nbnn_cli.experiments.tables import latex
from tests.manual import blocks
from tests.photos import CLASSES, write_classes

CHEAP = 'extract.descriptors = ["color-histogram"]\nclassifier = "plain"\nruns = 2\n'
NAMES = [f"{label}/{number:02}.png" for label in sorted(CLASSES) for number in range(8)]
TEST = {name for name in NAMES if name.endswith(("03.png", "04.png"))}


@pytest.fixture
def study(tmp_path, nbnn, monkeypatch):
    """Runs a config in a folder with photos/."""
    monkeypatch.chdir(tmp_path)
    write_classes(tmp_path / "photos")

    def run(config, *options, code=0):
        Path("study.toml").write_text(config, "utf-8")
        return nbnn("experiment", "study.toml", "--data", ".", *options, code=code)

    return run


def cases():
    return json.loads(Path("out/study.json").read_bytes())["cases"]


def rows_of(path):
    return list(csv.DictReader(Path(path).read_text("utf-8").splitlines()))


def parts_of(run):
    """The photos that a run trained on and tested, by their last folder and name."""
    [split] = [path for name in run["files"] if (path := Path("out/work/split", name)).exists()]
    return tuple(
        {"/".join(row["path"].split("/")[-2:]) for row in rows_of(split) if row["part"] == part}
        for part in ("train", "test")
    )


def part_of(name):
    return "test" if name in TEST else "train"


def as_list():
    rows = (f"photos/{name},{Path(name).parent},{part_of(name).title()}\n" for name in NAMES)
    Path("list.csv").write_text("path,label,part\n" + "".join(rows))
    return 'photos = "list.csv"\n'


def as_file():
    Path("split.csv").write_text("path;split\r\n" + "".join(f"{name};{part_of(name)}\r\n" for name in NAMES))
    return 'photos = "photos"\nsplit.file = "split.csv"\n'


def as_folders():
    for name in NAMES:
        (target := Path("divided", part_of(name), name)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path("photos", name), target)
    return 'photos = "divided"\n'


@pytest.mark.parametrize("given", [as_list, as_file, as_folders])
def test_a_given_test_part_is_fixed_and_never_trained_on(study, given):
    config = given() + CHEAP + 'variant = [{ name = "all" }, { name = "two", split.train = 2 }]'
    study(config)
    whole, drawn = ([parts_of(run) for run in case["runs"]] for case in cases())
    assert whole == [(set(NAMES) - TEST, TEST)] * 2
    assert all(test == TEST and len(train - TEST) == len(train) == 6 for train, test in drawn)
    assert drawn[0] != drawn[1]
    assert "miniature" in study(config, "--quick").stdout


@pytest.mark.parametrize(
    ("given", "photos"), [(as_list, ["list.csv"]), (as_folders, ["divided/train", "divided/test"])]
)
def test_a_features_file_keeps_the_given_parts(study, nbnn, given, photos):
    given()
    nbnn("extract", *photos, "--descriptor", "color-histogram", "-o", "f.h5")
    nbnn("split", "f.h5", "-o", "s.csv")
    assert {row["path"].removeprefix("photos/") for row in rows_of("s.csv") if row["part"] == "test"} == TEST
    study('features = "f.h5"\nsplit.train = 3')
    assert parts_of(cases()[0]["runs"][0])[1] == TEST


def test_a_given_tune_part_is_learned_on_or_joins_the_train_part(study):
    config = as_file() + 'extract.descriptors = ["color-histogram"]\n'
    config += 'method = [{ name = "joined" }, { name = "halved", protocol = "paper" }]'
    assert "Add split.tune" in study(config, code=1).stderr
    Path("split.csv").write_text(re.sub(r"(0[01].png);train", r"\1;tune", Path("split.csv").read_text()))
    study(config)
    assert [case["runs"][0]["training"]["photos"] for case in cases()] == [18, 6]


def test_imported_folders_keep_their_parts(study, nbnn):
    write_tokens(f"{part_of(name)}/{name}" for name in NAMES)
    nbnn("import", "tokens/train", "tokens/test", "-o", "f.h5")
    assert "6 photos in the test part" in nbnn("index", "f.h5", "-o", "i.h5").stderr
    study('features = "f.h5"')
    assert parts_of(cases()[0]["runs"][0])[1] == {name.removesuffix(".png") for name in TEST}


def test_a_copy_of_a_test_photo_is_not_trained_on(study):
    shutil.copy("photos/dots/03.png", "photos/dots/00.png")
    assert "Left out 1 training photo with a copy" in study(as_file() + CHEAP).stderr
    assert parts_of(cases()[0]["runs"][0]) == (set(NAMES) - TEST - {"dots/00.png"}, TEST)


def test_a_split_file_may_label_the_photos_and_name_classes_that_are_not_selected(study):
    rows = (f"{name},{name[0].upper()},{part_of(name)}\n" for name in NAMES)
    Path("split.csv").write_text("path,label,part\n" + "".join(rows))
    study('photos = "photos"\nsplit.file = "split.csv"\nselect.classes = ["A", "D"]\n' + CHEAP)
    assert cases()[0]["runs"][0]["scores"]["classes"] == ["A", "D"]


def test_a_changed_split_runs_again_on_the_same_descriptors(study):
    study(config := as_file() + CHEAP)
    Path("split.csv").write_text(
        Path("split.csv").read_text().replace("dots/00.png;train", "dots/00.png;test")
    )
    assert "] extract" not in study(config).stderr
    assert parts_of(cases()[0]["runs"][0])[1] == TEST | {"dots/00.png"}


@pytest.mark.parametrize(
    ("given", "file", "old", "new", "message"),
    [
        (as_file, "split.csv", "dots/00.png", "dots/99.png", "'dots/99.png' matches no photo"),
        (as_file, "split.csv", "dots/00.png", "dots/03.png", "dots/03.png is on line 10 too"),
        (as_file, "split.csv", ";test", ";tset", "has no part 'test', only 'train'"),
        (as_file, "split.csv", ";train", ";test", "none to train on"),
        (as_list, "list.csv", "dots/00.png", "dots/03.png", "another label, group or part"),
        (as_list, "list.csv", ",part", ",note", "the split has no size"),
    ],
)
def test_a_bad_split_is_refused_before_any_work(study, given, file, old, new, message):
    config = given()
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert message in study(config + CHEAP, code=1).stderr
    assert not Path("out").exists()


def test_too_large_a_size_stops_a_sweep_before_the_slow_stages(study):
    said = study('photos = "photos"\nsplit = { train = [2, 20], test = 2 }', code=1).stderr
    assert "too few for 20 train + 2 test" in said
    assert "] index" not in said


@pytest.mark.parametrize("test", ["", "split.test = 3\n"])
def test_a_learning_curve_keeps_its_test_photos_and_nests_the_training_photos(study, test):
    study(f'photos = "photos"\nsplit.train = [1, 5, 3]\n{test}{CHEAP}')
    for seed in (0, 1):
        (one, tested), (five, same), (three, also) = (parts_of(case["runs"][seed]) for case in cases())
        assert one < three < five
        assert tested == same == also
        assert (len(tested), len(five - tested)) == (9, 15)


def test_the_runs_the_latex_and_the_plot_show_the_same_study(study):
    methods = 'method = [{ name = "_flat $a$" }, { name = "moved", index.position = [0, 2] }]'
    study('photos = "photos"\nsplit.train = 3\n' + CHEAP + methods)
    rows = rows_of("out/study-runs.csv")
    assert list(rows[0])[:5] == ["data", "variant", "method", "seed", "accuracy"]
    assert [
        (row["variant"], row["seed"], row["index.position"], row["test_photos"]) for row in rows[1::2]
    ] == [
        ("", "1", "", "15"),
        ("index.position = 0", "1", "0", "15"),
        ("index.position = 2", "1", "2", "15"),
    ]
    rates = [float(row["accuracy"]) for row in rows]
    assert rates == [run["scores"]["accuracy"] for case in cases() for run in case["runs"]]
    cell = f"{100 * statistics.fmean(rates[4:]):.1f} $\\pm$ {100 * statistics.stdev(rates[4:]):.1f} (2)"
    assert f"index.position = 2 &  & {cell} \\\\" in Path("out/study.tex").read_text()
    assert [case["paired"] and case["paired"]["against"] for case in cases()] == [None, *["_flat $a$"] * 2]
    texts = set(ElementTree.parse("out/study.svg").getroot().itertext())
    assert {"index.position", "_flat $a$", "moved"} <= texts


def test_names_stay_text_in_latex(tmp_path):
    case = {"data": "[a]_%", "variant": "", "method": r"\input{x} & #$^~<|>χ", "runs": [0]}
    case["summary"] = {key: {"mean": 0.5, "std": None} for key in ("accuracy", "mean_class_accuracy")}
    text = latex({"title": "100%\n\nsure}", "quick": False, "cases": [case]})
    assert r"\textbackslash{}input\{x\} \& \#\$" in text
    assert r"{[}a]\_\% & 50.0 (1) \\" in text
    assert r"\caption{100\%  sure\}." in text
    if shutil.which("pdflatex"):
        (tmp_path / "a.tex").write_text(rf"\documentclass{{article}}\begin{{document}}{text}\end{{document}}")
        subprocess.run(["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, check=True, input=b"")


def write_tokens(names):
    random = np.random.default_rng(0)
    for name in names:
        (file := Path("tokens", name).with_suffix(".npy")).parent.mkdir(parents=True, exist_ok=True)
        np.save(file, random.normal(size=(3, 3, 32)) + 9 * np.eye(32)[CLASSES.index(file.parent.name)])


def test_the_guide_s_learning_curve_of_another_network(study, nbnn):
    [config] = [text for _, text in blocks("docs/studies.md") if text.startswith("# mine.toml")]
    assert len(config.splitlines()) < 20
    write_tokens(NAMES)
    nbnn("import", "tokens", "--photos", "photos", "-o", "mine.h5")
    # The test has few photos, and no network.
    config = re.sub(r"split = .*", "split = { train = [1, 4], test = 3 }", config).replace('"deep"', '"fast"')
    assert "different photos" not in study(config, "--runs", 1).stderr
    assert len(cases()) == 6
    assert len({case["runs"][0]["tested"] for case in cases()}) == 1
    assert all(case["summary"]["accuracy"]["mean"] == 1 for case in cases()[2:])
    assert all(case["paired"]["against"] == cases()[0]["method"] for case in cases()[2:])


def test_tokens_without_their_photos_follow_a_split_file_and_are_read_again_when_changed(study, nbnn):
    write_tokens(NAMES)
    nbnn("import", "tokens", "-o", "f.h5")
    config = as_file().replace('photos = "photos"', 'features = "f.h5"') + 'classifier = "plain"'
    study(config)
    assert parts_of(cases()[0]["runs"][0])[1] == {name.removesuffix(".png") for name in TEST}
    assert cases()[0]["summary"]["accuracy"]["mean"] == 1
    shutil.copy("tokens/across/03.npy", "tokens/dots/03.npy")
    nbnn("import", "tokens", "-o", "f.h5")
    study(config)
    assert cases()[0]["summary"]["accuracy"]["mean"] == 5 / 6


def test_features_of_other_photos_are_pointed_out_and_not_paired(study, nbnn):
    write_tokens(NAMES[1:])
    nbnn("import", "tokens", "-o", "f.h5")
    methods = 'method = [{ name = "ours" }, { name = "theirs", features = "f.h5" }]'
    said = study('photos = "photos"\nsplit.train = 2\n' + CHEAP + methods).stderr
    assert "of 1 photo: across/00" in said
    assert cases()[1]["paired"] is None


def test_features_bring_the_index_settings_of_their_preset(study, nbnn):
    nbnn("extract", "photos", "--preset", "fast", "-o", "f.h5")
    Path("study.toml").write_text('features = "f.h5"\nsplit.train = 2\nindex.recall = 0.8\n')
    expected = replace(Preset.named("fast").index, recall=0.8)
    assert read_config(Path("study.toml")).cases[0].index == expected != IndexSettings(recall=0.8)
