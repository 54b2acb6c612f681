"""Detectors through the commands. The network is tiny and random, which is enough to tell colours apart."""

import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image, ImageDraw

import nbnn_cli as api
from nbnn_cli.scoring.box_metrics import best_overlap
from tests.network.checkpoints import write_checkpoint
from tests.photos import clouds, write_objects

COLOURS = {"red": (230, 20, 20), "blue": (20, 40, 230)}
CORNERS = ("x0", "y0", "x1", "y1")
NETWORK = "--deep-model ../network --deep-patches 192"


def scene(path, seed, names):
    """Discs on grey clouds, each in its own column. Returns the rows of a CSV of boxes."""
    random, image = np.random.default_rng(seed), clouds(seed).convert("RGB")
    boxes = []
    for name, column in zip(names, random.permutation(3), strict=False):
        x, y, side = 4 + 96 * column + random.integers(8), random.integers(20, 110), random.integers(44, 50)
        ImageDraw.Draw(image).ellipse((x, y, x + side - 1, y + side - 1), COLOURS[name])
        boxes.append((path.name, name, x, y, x + side, y + side))
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path)
    return boxes


def write_boxes(path, boxes):
    lines = ["filename,class,xmin,ymin,xmax,ymax", *(",".join(map(str, box)) for box in boxes)]
    path.write_text("\n".join(lines) + "\n")


def box_of(row):
    return [int(row[key]) for key in CORNERS]


@pytest.fixture(scope="module")
def home(tmp_path_factory, nbnn):
    """Class folders, new photos, the boxes of both, and a model from labels and one from boxes."""
    folder = tmp_path_factory.mktemp("objects")
    write_checkpoint(folder / "network")
    boxes = []
    for offset, name in enumerate(("red", "blue", "empty")):
        for number in range(8):
            names = [name] * (1 + number % 2) if name in COLOURS else []
            boxes += scene(folder / "photos" / name / f"{name}{number}.png", 10 * offset + number, names)
    write_boxes(folder / "boxes.csv", boxes)
    new = {"both": ["red", "blue", "red"], "none": [], "one": ["blue"]}
    truth = {name: scene(folder / f"new/{name}.png", 100 + len(new[name]), new[name]) for name in new}
    write_boxes(folder / "new.csv", [box for some in truth.values() for box in some])
    (folder / "work").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "work")
        nbnn(*f"train ../photos {NETWORK} --object red --object blue -o ../labels.h5".split())
        nbnn(*f"train ../photos {NETWORK} --annotations ../boxes.csv -o ../boxes.h5".split())
    return folder, truth


@pytest.fixture
def here(home, request, monkeypatch):
    folder = home[0] / request.node.name.replace("/", "_")
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def run(here, nbnn):
    return lambda line, code=0: nbnn(*line.split(), code=code)


@pytest.mark.parametrize("model", ["labels", "boxes"])
def test_every_object_gets_a_row_a_box_and_a_round_mask(run, rows, here, home, model):
    run(f"predict ../{model}.h5 ../new --all-objects --csv all.csv --masks masks")
    table = rows(here / "all.csv")
    assert list(table[0]) == ["path", "label", "probability", "status", "score", *CORNERS]
    [empty] = [row for row in table if row["path"] == "none.png"]
    assert (empty["label"], empty["status"], empty["x0"]) == ("background", "ok", "")
    for name in ("both", "one"):
        found, true = [row for row in table if row["path"] == f"{name}.png"], home[1][name]
        assert sorted(row["label"] for row in found) == sorted(box[1] for box in true)
        scores = [float(row["score"]) for row in found]
        assert scores == sorted(scores, reverse=True) and 0 < scores[-1] <= scores[0] <= 1
        pixels, mask = (np.asarray(Image.open(f"{folder}/{name}.png")) for folder in ("../new", "masks"))
        for number, row in enumerate(found, 1):
            assert best_overlap(box_of(row), [box[2:] for box in true if box[1] == row["label"]]) > 0.5
            assert np.all(pixels[mask == number] == COLOURS[row["label"]], axis=1).mean() > 0.9
        assert (mask[np.ptp(pixels, axis=2) > 100] > 0).mean() > 0.65


def test_without_the_flag_a_photo_has_one_row(run, rows, here):
    run("predict ../boxes.h5 ../new --csv one.csv")
    assert [row["path"] for row in rows(here / "one.csv")] == ["both.png", "none.png", "one.png"]
    run("predict ../boxes.h5 ../new --all-objects --max-objects 2 --csv two.csv")
    assert [row["path"] for row in rows(here / "two.csv")].count("both.png") == 2


@pytest.mark.parametrize(("model", "annotations"), [("labels", ""), ("boxes", "--annotations ../boxes.csv")])
def test_the_stages_give_the_numbers_of_train_and_predict(run, here, model, annotations):
    run(f"extract ../photos --descriptor dinov2 {NETWORK} {annotations} -o features.h5")
    run("index features.h5 --object red --object blue -o index.h5")
    run("distances features.h5 --index index.h5 -o train.h5")
    run("learn train.h5 -o weights.h5")
    run("extract ../new --labels none --like index.h5 -o new.h5")
    for shard in (0, 1):
        run(f"distances new.h5 --index index.h5 --shard {shard}/2 -o test{shard}.h5")
        run(f"detect test{shard}.h5 --weights weights.h5 --all-objects --reject 0 -o found{shard}.h5")
    run("merge found0.h5 found1.h5 -o found.h5 --csv staged.csv")
    run(f"predict ../{model}.h5 ../new --all-objects --reject 0 --csv direct.csv --draw direct")
    assert (here / "staged.csv").read_text() == (here / "direct.csv").read_text()
    run("detect test0.h5 --weights weights.h5 --all-objects -o again.h5 --draw staged")
    assert (here / "staged/both.png.jpg").read_bytes() == (here / "direct/both.png.jpg").read_bytes()
    if not annotations:
        assert "has an annotated object" in run("learn train.h5 --method paper -o paper.h5", code=1).stderr


def test_an_update_gives_what_training_anew_gives(run, here):
    shutil.copytree("../photos", "photos")
    late = [here / "photos" / name for name in ("red/red7.png", "empty/empty7.png")]
    for file in late:
        file.rename(here / file.name)
    run(f"train photos {NETWORK} --annotations ../boxes.csv -o model.h5")
    for file in late:
        (here / file.name).rename(file)
    run("update model.h5 photos --annotations ../boxes.csv -o model.h5")
    for name, model in (("updated", "model.h5"), ("anew", "../boxes.h5")):
        run(f"predict {model} ../new --all-objects --csv {name}.csv")
    assert (here / "updated.csv").read_text() == (here / "anew.csv").read_text()


def test_train_estimates_the_boxes_or_says_that_it_cannot(run, here):
    said = run(
        f"train ../photos {NETWORK} --annotations ../boxes.csv --object red -o a.h5 --json a.json"
    ).stdout
    estimate = json.loads((here / "a.json").read_text())
    assert "Expect the best box" in said and estimate["annotated_photos"] == 8
    assert min(estimate["corloc"], estimate["ap50"]) > 0.8 and estimate["count_error"] < 0.3

    said = run(f"train ../photos {NETWORK} --object red -o b.h5 --json b.json --report b.html").stdout
    assert "the boxes of red cannot be estimated" in said
    assert json.loads((here / "b.json").read_text())["ap50"] is None
    section = (here / "b.html").read_text().split('<section id="objects">')[1].split("</section>")[0]
    assert section.count("<img") == 8


def test_misplaced_annotations_give_a_poor_estimate_of_the_boxes(run, here):
    random = np.random.default_rng(0)
    corners = random.integers(0, 150, (8, 2))
    write_boxes(here / "wrong.csv", [(f"red{n}.png", "red", *xy, *(xy + 30)) for n, xy in enumerate(corners)])
    run(f"train ../photos {NETWORK} --annotations wrong.csv --object red -o a.h5 --json a.json")
    assert json.loads((here / "a.json").read_text())["ap50"] < 0.2


def test_a_few_annotations_say_which_of_two_things_is_meant(run, rows, here):
    boxes = [scene(here / f"photos/red/{n}.png", n, ["red", "blue"])[0] for n in range(6)]
    shutil.copytree("../photos/empty", "photos/empty")
    write_boxes(here / "few.csv", boxes[:2])
    run(f"train photos {NETWORK} --annotations few.csv -o model.h5")
    run("predict model.h5 ../new --all-objects --csv found.csv")
    assert [row["label"] for row in rows(here / "found.csv")] == ["red", "red", "background", "background"]


@pytest.mark.parametrize("options", ["--object red", "--annotations ../boxes.csv"])
def test_one_class_needs_no_background(run, rows, here, options):
    said = run(f"train ../photos/red {NETWORK} {options} -o model.h5")
    assert (
        ("Every photo shows red" in said.stderr)
        == ("Nothing is known" in said.stdout)
        == ("object" in options)
    )
    assert "100%" not in said.stdout.split("\n")[0] and "Accuracy" not in said.stdout
    run("predict model.h5 ../new/both.png ../new/none.png --csv found.csv")
    assert [row["label"] for row in rows(here / "found.csv")] == ["red", "background"]


def test_a_class_that_nothing_sets_apart_is_named_and_estimated_at_chance(run, here):
    for number in range(40):
        scene(here / "photos" / ("this", "that")[number % 2] / f"{number}.png", number, ["red"])
    said = run(f"train photos {NETWORK} --object this -o model.h5 --json estimate.json")
    assert "Nothing sets the photos of this apart" in said.stderr
    assert json.loads((here / "estimate.json").read_text())["accuracy"] < 0.68


def test_an_object_with_one_photo(run, here):
    shutil.copytree("../photos/empty", "photos/empty")
    write_boxes(here / "one.csv", scene(here / "photos/red/only.png", 0, ["red"]))
    assert "only one photo of red" in run(f"train photos {NETWORK} --object red -o a.h5", code=1).stderr
    assert not (here / "a.h5").exists()
    assert "only one photo of red" in run(f"train photos {NETWORK} --annotations one.csv -o a.h5").stderr


@pytest.mark.parametrize("options", ["--preset fast", f"--preset deep {NETWORK} --method paper"])
def test_windows_need_annotations_and_a_background(run, options):
    assert "--preset deep" in run(f"train ../photos {options} --object red -o a.h5", code=1).stderr
    said = run(f"train ../photos/red {options} --annotations ../boxes.csv -o a.h5", code=1).stderr
    assert "need some without it" in said


def test_the_papers_method_keeps_its_window_on_a_partly_annotated_set(run, rows, here):
    lines = (here / "../boxes.csv").read_text().splitlines()
    (here / "most.csv").write_text("\n".join(line for line in lines if not line.startswith("red0")))
    run(f"train ../photos --preset deep {NETWORK} --method paper --annotations most.csv -o model.h5")
    with h5py.File("model.h5") as file:
        assert "weights/window" in file and "weights/detectors" not in file
    run("predict model.h5 ../new --csv found.csv")
    assert rows(here / "found.csv")[2]["label"] == "blue"


def test_windows_are_estimated_listed_and_drawn_too(run, rows, here):
    truth = write_objects(here / "photos", 6)
    run("train photos --preset fast --step 8 --annotations photos/masks -o model.h5 --json estimate.json")
    assert json.loads((here / "estimate.json").read_text())["corloc"] > 0.6
    run("predict model.h5 photos/across photos/empty --all-objects --csv all.csv --draw drawn")
    assert {row["path"] for row in rows(here / "all.csv") if row["x0"]} == {
        path.split("/")[1] for path in truth
    }
    assert len(list(here.glob("drawn/*.jpg"))) == 12


def test_a_classifier_has_nothing_to_list_or_draw(run, staged):
    for flag in ("--all-objects", "--draw drawn"):
        assert "has no objects" in run(f"predict {staged}/model.h5 ../new {flag}", code=2).stderr


def test_a_box_that_missed_is_not_called_right(run, here):
    write_boxes(here / "wrong.csv", [("one.png", "blue", 0, 0, 12, 12)])
    run("predict ../boxes.h5 ../new/one.png --annotations wrong.csv --report report.html")
    page = (here / "report.html").read_text()
    assert "✗ 1 missed, 1 false" in page and "✓ right" not in page


def test_python_gets_the_objects_and_their_evidence(here):
    model = api.Model("../labels.h5")
    [prediction] = model.predict("../new/both.png")
    assert sorted(each.label for each in prediction.objects if each.counted) == ["blue", "red", "red"]
    explanation = model.explain("../new/one.png")
    x0, y0, x1, y1 = explanation.prediction.boxes[0].box
    x, y = explanation.xy[explanation.evidence.argmax()]
    assert x0 < x < x1 and y0 < y < y1 and explanation.matches[0].training_photo.startswith("blue/")
