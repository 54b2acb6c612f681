import csv
import json
import re
import shutil
import statistics

import numpy as np
import pytest

from nbnn_cli.experiments import code, tasks
from nbnn_cli.scoring.metrics import calibration_error
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.photos import read_photos
from tests.photos import save, texture, write_classes, write_objects

BASE = 'photos = "photos"\nsplit = { train = 2, tune = 2, test = 3 }\n'
METHODS = """
seeds = [3, 4]
extract.descriptors = ["sift", "color-histogram"]
index.descriptors = ["color-histogram"]  # Colours say nothing about these classes, so the rates vary.
baseline.codebook_sizes = [8]
method = [
    { name = "plain", classifier = "plain" },
    { name = "halved", protocol = "paper", learn.method = "paper" },
    { name = "paper", learn.method = "paper" },
    { name = "=shrunk|*" },
    { name = "sift", index.descriptors = ["sift"] },
    { name = "words", classifier = "bow-chi2" },
]
"""


@pytest.fixture
def run(tmp_path, nbnn):
    """Runs a config. Returns its JSON, and the stages that ran."""
    write_classes(tmp_path / "photos")

    def experiment(text, *options, name="study", data=tmp_path):
        (tmp_path / f"{name}.toml").write_text(text)
        said = nbnn(
            "experiment", tmp_path / f"{name}.toml", "--data", data, "--out", tmp_path / "out", *options
        )
        folder = tmp_path / "out" / ("quick" if "--quick" in options else "")
        return json.loads((folder / f"{name}.json").read_text()), re.findall(
            r"^\[.*?] (\w+)", said.stderr, re.M
        )

    return experiment


@pytest.fixture(scope="module")
def study(tmp_path_factory, nbnn):
    folder = tmp_path_factory.mktemp("study")
    write_classes(folder / "photos")
    (folder / "study.toml").write_text(BASE + METHODS)
    printed = nbnn("experiment", folder / "study.toml", "--data", folder, "--out", folder / "out").stdout
    cases = json.loads((folder / "out" / "study.json").read_text())["cases"]
    return folder, {case["method"]: case for case in cases}, printed


def files_of(folder, run, stage):
    return [path for name in run["files"] if (path := folder / "out" / "work" / stage / name).exists()]


@pytest.mark.parametrize("method", ["halved", "plain"])
def test_a_run_equals_the_commands(study, nbnn, tmp_path, monkeypatch, method):
    folder, cases, _ = study
    monkeypatch.chdir(tmp_path)
    nbnn("extract", folder / "photos", "--descriptor", "color-histogram", "-o", "f.h5")
    nbnn("split", "f.h5", "--train", 2, "--tune", 2, "--test", 3, "--seed", 4, "-o", "s.csv")
    if method == "plain":
        (tmp_path / "s.csv").write_text((tmp_path / "s.csv").read_text().replace(",tune", ",train"))
    nbnn("index", "f.h5", "--split", "s.csv", "--seed", 4, "-o", "i.h5")
    nbnn("distances", "f.h5", "--index", "i.h5", "--split", "s.csv", "--part", "test", "-o", "test.h5")
    if method == "halved":
        nbnn("distances", "f.h5", "--index", "i.h5", "--split", "s.csv", "--part", "tune", "-o", "tune.h5")
        nbnn("learn", "tune.h5", "--method", "paper", "-o", "w.h5")
    nbnn("classify", "test.h5", *(["--weights", "w.h5"] if method == "halved" else []), "-o", "p.h5")
    nbnn("evaluate", "p.h5", "--json", "scores.json")
    ours = cases[method]["runs"][1]
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert ours["scores"] == {key: scores[key] for key in scores.keys() - {"seed", "settings"}}
    with Reader(tmp_path / "p.h5") as by_hand, Reader(*files_of(folder, ours, "decide")) as planned:
        assert np.array_equal(by_hand.array("predictions/energies"), planned.array("predictions/energies"))


def test_methods_share_their_test_photos_and_their_stages(study):
    folder, cases, _ = study
    tested = {0: set(), 1: set()}
    for case in cases.values():
        for number, each in enumerate(case["runs"]):
            assert not each["scores"].get("seen_in_training")
            for path in files_of(folder, each, "decide"):
                with Reader(path) as reader:
                    tested[number].add(tuple(photo.path for photo in read_photos(reader)))
    assert len(tested[0]) == len(tested[1]) == 1
    assert tested[0] != tested[1]
    measured = {name: set(files_of(folder, case["runs"][0], "distances")) for name, case in cases.items()}
    assert measured["plain"] < measured["paper"] == measured["=shrunk|*"]
    assert (
        len(list((folder / "out" / "work").glob("extract/*.h5"))) == 2
    )  # One of them only lists the photos.
    assert not list((folder / "out" / "work").glob("index/*.h5"))


def test_the_tables(study):
    folder, cases, printed = study
    case = cases["=shrunk|*"]
    rates = [each["scores"]["accuracy"] for each in case["runs"]]
    assert case["summary"]["accuracy"] == {"mean": statistics.fmean(rates), "std": statistics.stdev(rates)}
    assert cases["sift"]["summary"]["accuracy"]["mean"] == cases["sift"]["summary"]["estimate"]["mean"] == 1
    stored = [json.loads(files_of(folder, each, "evaluate")[0].read_text()) for each in case["runs"]]
    pooled = np.array([pair for each in stored for pair in each["confidences"]])
    assert len(pooled) == 18
    assert case["calibration_error"] == calibration_error(pooled[:, 0], pooled[:, 1] > 0)
    assert cases["plain"]["calibration_error"] is None
    assert case["runs"][0]["seconds"]["index"] > 0

    assert printed == (folder / "out" / "study.md").read_text()
    assert r"=shrunk\|\*" in printed
    assert "100.0 ± 0.0 (2)" in printed
    row = list(csv.DictReader((folder / "out" / "study.csv").read_text().splitlines()))[3]
    assert (row["method"], float(row["accuracy_mean"])) == ("'=shrunk|*", statistics.fmean(rates))


def test_only_what_changed_runs_again(run, tmp_path):
    first, _ = run(BASE)
    assert run(BASE) == (first, [])
    assert run(BASE, data=shutil.copytree(tmp_path / "photos", tmp_path / "moved" / "photos").parent)[1] == []
    assert run(BASE + 'classifier = "plain"', name="other")[1] == ["decide", "evaluate"]
    assert run(BASE + "learn.folds = 2")[1] == ["learn", "decide", "evaluate"]
    assert run(BASE + "index.position = 1", "--keep")[1][:3] == ["index", "distances", "distances"]
    assert len(list((tmp_path / "out" / "work").glob("index/*.h5"))) == 1
    save(tmp_path / "photos" / "dots" / "00.png", texture("dots", np.random.default_rng(1)))
    assert run(BASE)[1].count("extract") == 2


def test_a_new_photo_is_the_only_one_described(run, tmp_path, described):
    run(BASE + 'runs = 1\nclassifier = "plain"')
    described.clear()
    save(tmp_path / "photos/dots/new.png", texture("dots", np.random.default_rng(9)))
    run(BASE + 'runs = 1\nclassifier = "plain"')
    assert len(set(described)) == 1


def test_a_new_version_of_a_descriptor_extracts_again(run, monkeypatch):
    from nbnn_cli.features import sift

    run(BASE)
    kind = sift.DescriptorKind
    monkeypatch.setattr(
        sift, "DescriptorKind", lambda *given, **named: kind(*given, **named | {"version": 99})
    )
    assert run(BASE)[1].count("extract") == 1


def test_damaged_files_are_made_again(run, tmp_path):
    first, _ = run(BASE)
    work = tmp_path / "out" / "work"
    for path in [*work.glob("learn/*.h5"), *work.glob("evaluate/*.json")]:
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.write_bytes(content)
    again, stages = run(BASE)
    assert stages == ["learn", "evaluate"]
    assert again["cases"][0]["runs"][0]["scores"] == first["cases"][0]["runs"][0]["scores"]


def test_an_interrupted_run_goes_on_and_holds_one_index_at_a_time(run, tmp_path, monkeypatch):
    perform, held, begun = tasks.Task.perform, [], []

    def watched(task, jobs):
        held.append(len(list((tmp_path / "out" / "work").glob("index/*.h5"))))
        begun.append(task.stage)
        if task.stage == "distances" and begun.count("distances") == 2:  # The first index's second search.
            raise TimeoutError
        perform(task, jobs)

    monkeypatch.setattr(tasks.Task, "perform", watched)
    config = BASE + 'runs = 2\nmethod = [{ name = "a", classifier = "plain" }, { name = "b" }]'
    with pytest.raises(TimeoutError):
        run(config)
    stages = run(config)[1]
    assert (stages.count("extract"), stages.count("index"), stages.count("distances")) == (0, 1, 3)
    assert max(held) == 1


def test_a_dry_run_writes_nothing(tmp_path, nbnn):
    write_classes(tmp_path / "photos")
    (tmp_path / "study.toml").write_text(BASE)
    options = ("--data", tmp_path, "--out", tmp_path / "out", "--runs", 3, "--dry-run")
    assert re.search(r"^distances +6 +6$", nbnn("experiment", tmp_path / "study.toml", *options).stdout, re.M)
    assert not (tmp_path / "out").exists()


def test_backends_are_compared_with_exact_search(run):
    config = BASE + 'method = [{ name = "a" }, { name = "b", compare_with = "a", index.position = 1 }]'
    exact, moved = run(config, "--backend", "hnsw")[0]["cases"]
    assert exact["settings"]["index"]["backend"] == "hnsw"
    assert 0 < moved["summary"]["sum_error"]["mean"] < moved["summary"]["largest_sum_error"]["mean"]


def test_detection_and_its_miniature(run, tmp_path):
    write_objects(tmp_path / "objects")
    for mask in (tmp_path / "objects" / "masks").iterdir():  # Among the photos, only a name tells a mask.
        mask.rename(tmp_path / "objects" / "across" / f"{mask.stem}_mask.png")
    config = """
        photos = "objects"
        annotations = "objects"
        split = { train = 5, test = 3, against_rest = "across" }
        index.objects = ["across"]
        method = [{ name = "boxes", draw = true }, { name = "whole", whole_image = true }]
    """
    boxes, whole = run(config)[0]["cases"]
    assert boxes["summary"]["corloc"]["mean"] > boxes["summary"]["corloc_whole_image"]["mean"]
    assert "corloc" not in whole["summary"]
    assert set(whole["per_class"]) == set(boxes["per_class"]) == {"across", "background"}
    assert len(list((tmp_path / "out" / "study-drawn").rglob("*.jpg"))) == 6

    quick = run(config, "--quick")[0]
    assert quick["quick"]
    assert quick["cases"][0]["class_sizes"] == {"across": 6, "empty": 6}
    assert quick["cases"][0]["runs"][0]["scores"]["annotated_photos"] == 2
    assert not json.loads((tmp_path / "out" / "study.json").read_text())["quick"]

    mask = np.zeros((144, 192), np.uint8)
    mask[40:100, 40:100] = 255
    save(tmp_path / "objects" / "across" / "across00_mask.png", mask)
    assert "extract" in run(config)[1]


@pytest.mark.parametrize(
    ("config", "options", "code", "message"),
    [
        (BASE.replace('"photos"', '"absent"'), (), 1, "Give --data the folder"),
        (
            BASE.replace("train = 2", "train = 20"),
            (),
            1,
            "The stage split for seed 0 failed. The class 'across'",
        ),
        (BASE, ("--executor", "slurm", "--jobs", 2), 2, "set `cpus`"),
        (BASE, ("--executor", "slurm"), 1, "There is no sbatch here"),
    ],
)
def test_failures_are_explained(tmp_path, nbnn, monkeypatch, config, options, code, message):
    monkeypatch.setenv("PATH", "")
    write_classes(tmp_path / "photos")
    (tmp_path / "study.toml").write_text(config)
    said = nbnn(
        "experiment", tmp_path / "study.toml", "--data", tmp_path, "--out", tmp_path, *options, code=code
    )
    assert message in said.stderr


def test_plain_nbnn_can_share_the_half_index(run):
    config = """method = [
        { name = "paper", protocol = "paper" },
        { name = "half", classifier = "plain", half_index = true },
        { name = "whole", classifier = "plain" },
    ]"""
    result = run(BASE + config)[0]
    paper, half, whole = (
        {name for name in case["runs"][0]["files"] if result["stages"][name]["stage"] == "index"}
        for case in result["cases"]
    )
    assert paper == half != whole


def test_gains_are_paired_by_seed_and_only_on_the_same_test_photos(run, tmp_path):
    config = """
        runs = 3
        extract.descriptors = ["color-histogram"]
        method = [
            { name = "colour" },
            { name = "sift", extract.descriptors = ["sift"], seeds = [2, 1, 7] },
            { name = "other photos", split.test = 2 },
        ]"""
    colour, sift, other = run(BASE + config)[0]["cases"]
    gains = [1 - each["scores"]["accuracy"] for each in colour["runs"][1:]]
    assert sift["summary"]["accuracy"]["mean"] == 1
    spread = {"mean": statistics.fmean(gains), "std": statistics.stdev(gains)}
    assert sift["paired"] == {"against": "colour", "runs": 2, **spread}
    assert colour["paired"] is other["paired"] is None

    seconds = [sum(each["seconds"].values()) - each["seconds"]["extract"] for each in sift["runs"]]
    assert sift["seconds"]["mean"] == pytest.approx(statistics.fmean(seconds))
    page = (tmp_path / "out" / "study.md").read_text()
    assert f"{100 * spread['mean']:+.1f} ± {100 * spread['std']:.1f} over colour (2)" in page
    assert f"{sift['seconds']['mean']:.1f} ({sift['extract_seconds']:.1f})" in page
    row = list(csv.DictReader((tmp_path / "out" / "study.csv").read_text().splitlines()))[1]
    assert (row["paired_against"], float(row["paired_mean"])) == ("colour", spread["mean"])


def test_unequal_classes_also_get_their_mean_class_accuracy(run, tmp_path):
    split = 'split = { train = 3, test = 4, against_rest = "dots", rest_ratio = 2 }'
    [case] = run(f'photos = "photos"\n{split}\nextract.descriptors = ["color-histogram"]')[0]["cases"]
    assert sorted(case["runs"][0]["scores"]["support"]) == [4, 8]
    assert "Mean class accuracy" in (tmp_path / "out" / "study.md").read_text()


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """A copy of the package, which stands for the installed one in the digest."""
    copy = shutil.copytree(code._PACKAGE, tmp_path / "package", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(code, "_PACKAGE", copy)
    return copy


def test_no_stage_is_reused_from_other_code(run, sources, monkeypatch):
    first, everything = run(BASE)
    (sources / "cli" / "main.py").write_text("# This computes nothing.")
    assert run(BASE) == (first, [])
    for name in ("learning/mix.py", "search/kernel/scan.h"):
        (sources / name).write_text("changed")
        result, stages = run(BASE)
        assert stages == everything
        assert result["code"] != first["code"]
    monkeypatch.setattr(code, "_library_versions", lambda: ["a newer NumPy"])
    assert run(BASE)[1] == everything


@pytest.mark.parametrize(
    ("name", "before", "reworded", "changed"),
    [
        (
            "learning/mix.py",
            '"""One."""\nclass A:\n    def f(self):\n        """Two."""\n        return "# 1"  # Three.\n',
            'class A:\n\n    def f(self):\n        # Four.\n        return (\n"# 1")\n    """Five."""\n',
            'class A:\n    def f(self):\n        return "# 2"\n',
        ),
        (
            "search/kernel/scan.h",
            '/* One\n   "two */\nchar *a = "// 1"; // Three.\n',
            '// Four.\nchar *a =\n    "// 1";\n',
            'char *a = "// 2";\n',
        ),
    ],
)
def test_rewording_keeps_the_digest_of_the_code(sources, name, before, reworded, changed):
    digests = []
    for text in (before, reworded, changed):
        (sources / name).write_text(text)
        digests.append(code.code_digest())
    assert digests[0] == digests[1] != digests[2]


def test_code_that_changes_under_a_run_stops_it(nbnn, sources, tmp_path, monkeypatch):
    write_classes(tmp_path / "photos")
    (tmp_path / "study.toml").write_text(BASE)
    perform = tasks.Task.perform

    def after_an_edit(task, jobs):
        (sources / "learning" / "mix.py").write_text("changed")
        perform(task, jobs)

    monkeypatch.setattr(tasks.Task, "perform", after_an_edit)
    said = nbnn("experiment", tmp_path / "study.toml", "--data", tmp_path, "--out", tmp_path / "out", code=1)
    assert "code changed" in said.stderr
    assert not list((tmp_path / "out").rglob("*.receipt"))
