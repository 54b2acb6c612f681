"""Counting small things through the commands. The network is tiny and random, and tells colours apart."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image, ImageDraw

import nbnn_cli as api
from nbnn_cli.features.tiles import tiles_of
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.photos import read_photos
from tests.network.checkpoints import write_checkpoint
from tests.photos import clouds

NETWORK = "--deep-model ../network"
WIDTH, HEIGHT, SIDE = 480, 320, 18
NEW = {"many.png": 130, "few.png": 3, "none.png": 0}


def field(path, seed, count):
    """Red seeds on grey clouds. Returns the rows of a CSV of boxes."""
    random, image, rows = np.random.default_rng(seed), clouds(seed).convert("RGB").resize((WIDTH, HEIGHT)), []
    for place in random.permutation(16 * 10)[:count]:
        x, y = 30 * np.array(divmod(place, 10)) + random.integers(2, 10, 2)
        ImageDraw.Draw(image).ellipse((x, y, x + SIDE - 1, y + SIDE - 1), (230, 20, 20))
        rows.append(f"{path.name},seed,{x},{y},{x + SIDE},{y + SIDE}")
    path.parent.mkdir(exist_ok=True)
    image.save(path)
    return rows


def write_boxes(path, rows):
    path.write_text("\n".join(["path,label,x0,y0,x1,y1", *rows]))
    return rows


@pytest.fixture(scope="module")
def home(tmp_path_factory, nbnn):
    folder = tmp_path_factory.mktemp("counting")
    write_checkpoint(folder / "network")
    taught = [
        row for n, count in enumerate((12, 40, 25, 60)) for row in field(folder / f"photos/{n}.png", n, count)
    ]
    write_boxes(folder / "boxes.csv", taught)
    write_boxes(
        folder / "new.csv", [row for name, n in NEW.items() for row in field(folder / "new" / name, 9 + n, n)]
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder / "new")
        said = nbnn(*f"train ../photos {NETWORK} --annotations ../boxes.csv -o ../model.h5".split())
    return folder, taught, said


@pytest.fixture
def run(home, nbnn, request, monkeypatch):
    (home[0] / request.node.name).mkdir()
    monkeypatch.chdir(home[0] / request.node.name)
    return lambda line, code=0: nbnn(*line.split(), code=code)


@pytest.fixture
def counts(run, rows, home, request):
    def counts(arguments):
        run(f"predict {arguments} --counts counts.csv")
        return {
            row["path"]: int(row["count_seed"]) for row in rows(home[0] / request.node.name / "counts.csv")
        }

    return counts


@pytest.mark.parametrize("shape", [(1, 1), (35, 34), (86, 48), (3000, 1), (37, 39)])
def test_tiles_keep_every_patch_once_and_never_at_a_seam(shape):
    kept = np.zeros(shape, int)
    for tile in tiles_of(*shape):
        kept[tile[0].kept, tile[1].kept] += 1
        for span, length in zip(tile, shape, strict=True):
            assert span.seen == slice(max(span.kept.start - 1, 0), min(span.kept.stop + 1, length))
    assert (kept == 1).all()


def test_train_says_the_scale_and_leads_with_the_count(home):
    assert "about 18 pixels for seed" in home[2].stderr and "12 tiles" in home[2].stderr
    assert "seed: 4 annotated photos" in home[2].stderr and "Warning" not in home[2].stderr
    assert home[2].stdout.startswith("Expect counts") and "Accuracy" not in home[2].stdout


def test_counts_areas_scores_and_the_report_agree(run, rows, home, tmp_path):
    shutil.copytree("../new", "new")
    shutil.copy("../new.csv", "new/broken.png")
    table, found, scores, report = (tmp_path / name for name in ("c.csv", "f.csv", "s.json", "r.html"))
    run(f"predict ../model.h5 new --all-objects --counts {table} --csv {found} --masks masks")
    broken, *counted = rows(table)
    assert list(broken.items()) == [
        ("path", "broken.png"),
        ("status", "unreadable"),
        *((key, "") for key in ("width", "height", "count_seed", "area_seed")),
    ]
    for row in counted:
        true = NEW[row["path"]]
        assert (
            int(row["count_seed"])
            == true
            == sum(each["path"] == row["path"] and each["x0"] != "" for each in rows(found))
        )
        assert int(row["area_seed"]) == np.count_nonzero(Image.open(f"masks/{row['path']}"))
        assert int(row["area_seed"]) == pytest.approx(true * np.pi * SIDE**2 / 4, rel=0.2)

    wrong = [*(home[0] / "new.csv").read_text().splitlines()[1:-1], "none.png,seed,5,5,23,23"]
    write_boxes(tmp_path / "wrong.csv", wrong)
    run(f"predict ../model.h5 ../new --annotations {tmp_path}/wrong.csv --json {scores} --report {report}")
    rates, page = json.loads(scores.read_text()), report.read_text()
    assert rates["relative_count_error"] == pytest.approx(2 / 133) and 0.9 < rates["ap_centre"] < 1
    assert "✗ 1 false" in page and "130 / 130" in page and "3 / 2" in page and "0 / 1" in page


def test_a_drawing_shows_every_counted_object_though_the_csv_has_one_row(run, rows):
    said = run("predict ../model.h5 ../new/few.png --csv best.csv --draw best")
    run("predict ../model.h5 ../new/few.png --csv all.csv --draw all --all-objects")
    assert said.stdout.splitlines()[-1].split()[:2] == ["seed", "3"]
    assert (len(rows(Path("best.csv"))), len(rows(Path("all.csv")))) == (1, 3)
    assert Path("best/few.png.jpg").read_bytes() == Path("all/few.png.jpg").read_bytes()


def test_an_export_of_only_the_best_box_says_so(run):
    predict = "predict ../model.h5 ../new/few.png --coco found.json"
    assert "To export all 3 objects, give --all-objects" in run(predict).stderr
    assert "Warning" not in run(f"{predict} --all-objects").stderr


def test_one_photo_teaches_several_classes(run, rows, home, tmp_path):
    marks = [row for row in home[1] if row.startswith("1.png")]
    marks[:3] = [row.replace("seed", "husk") for row in marks[:3]]
    write_boxes(tmp_path / "two.csv", marks)
    run(f"train ../photos/1.png {NETWORK} --annotations {tmp_path}/two.csv --deep-patches 400 -o two.h5")
    assert "New classes" not in run("update two.h5 -o two.h5").stderr
    for removed, kept in ("seed", "husk"), ("husk", "seed"):  # The photo stays for the other's sake.
        assert api.Model("two.h5").update(remove_classes=removed).classes == ["background", kept]
    run(f"predict two.h5 ../new/few.png --counts {tmp_path}/two.csv")
    assert list(rows(tmp_path / "two.csv")[0])[4:] == ["count_husk", "count_seed", "area_husk", "area_seed"]


def test_masks_are_scored_by_the_colours_of_training_also_after_a_rename(run, home, tmp_path):
    for row in home[1]:
        name, _, *box = row.split(",")
        mask = Image.open(file) if (file := tmp_path / name).exists() else Image.new("RGB", (WIDTH, HEIGHT))
        ImageDraw.Draw(mask).ellipse(list(map(int, box)), "red" if int(box[0]) < 240 else "blue")
        mask.save(file)
    masks = f"../photos --annotations {tmp_path}"
    run(f"train {masks} {NETWORK} --deep-patches 200 --mask-class a=#ff0000 --mask-class b=#0000ff -o m.h5")
    run("update m.h5 --rename a=left -o m.h5")
    assert "Mask IoU leaves out" in run(f"predict m.h5 {masks}").stderr
    assert "Mask IoU" not in run(f"predict m.h5 {masks} --all-objects --json {tmp_path}/scores.json").stderr
    scores = json.loads((tmp_path / "scores.json").read_text())["per_object"]
    assert scores["left"]["true_count"] == sum(int(row.split(",")[2]) < 240 for row in home[1])


def test_threads_features_and_updates_change_no_count(run, counts):
    run(f"extract ../photos --preset deep {NETWORK} --annotations ../boxes.csv -o photos.h5 --jobs 3")
    run("train photos.h5 -o model.h5")
    run("update model.h5 -o model.h5")
    run("extract ../new --labels none --like model.h5 -o new.h5 --jobs 1")
    assert counts("model.h5 new.h5") == NEW
    ours, theirs = (
        api.Model(name, jobs=jobs).predict("../new/few.png")[0]
        for name, jobs in (("model.h5", 1), ("../model.h5", 4))
    )
    assert [(each.score, each.box) for each in ours.objects] == [
        (each.score, each.box) for each in theirs.objects
    ]


def test_points_and_partial_marks_teach_too(run, counts, home, tmp_path):
    boxes = [row.split(",") for row in home[1][::3]]
    points = [f"{path},seed,{int(x) + SIDE / 2},{int(y) + SIDE / 2}" for path, _, x, y, *_ in boxes]
    (tmp_path / "points.csv").write_text("\n".join(["path,label,x,y", *points]))
    said = run(
        f"train ../photos {NETWORK} --annotations {tmp_path}/points.csv --partial --object-size 18 -o m.h5"
    )
    assert said.stdout.startswith("Nothing is known")
    assert counts("m.h5 ../new") == pytest.approx(NEW, rel=0.05)


def test_photos_at_another_scale(run, counts, tmp_path):
    Image.open("../new/few.png").resize((3 * WIDTH, 3 * HEIGHT)).save("large.png")
    assert counts("../model.h5 large.png --object-size 54") == {"large.png": 3}
    Image.new("RGB", (4000, 4000)).save("huge.png")
    assert "limit is 2,500" in run("predict ../model.h5 huge.png --object-size 2", code=1).stderr
    (tmp_path / "one.csv").write_text("path,label,x,y\nhuge.png,seed,5,5\n")
    said = run(
        f"train huge.png large.png --object-size 2 {NETWORK} --annotations {tmp_path}/one.csv -o m.h5", code=1
    )
    assert "limit is 2,500" in said.stderr and "Preset" not in said.stderr


def test_min_score_moves_the_threshold_that_is_printed(run, counts):
    printed = run("predict ../model.h5 ../new/few.png").stdout.split()[-1]
    assert counts(f"../model.h5 ../new/few.png --min-score seed={printed}") == {"few.png": 3}
    assert counts("../model.h5 ../new/few.png --min-score 1") == {"few.png": 0}
    assert "background" in run("predict ../model.h5 ../new/few.png --min-score 1").stdout
    assert "'seed'" in run("predict ../model.h5 ../new --min-score sead=0.5", code=1).stderr


def test_only_new_keeps_corrected_counts(run, counts, home):
    table = home[0] / "test_only_new_keeps_corrected_counts/counts.csv"
    counts("../model.h5 ../new/few.png")
    table.write_text(table.read_text().replace("320,3,", "320,4,"))
    assert counts("../model.h5 ../new --only-new") == NEW | {"few.png": 4}


def test_unannotated_photos_that_hold_the_object_are_named(run, home, tmp_path):
    write_boxes(tmp_path / "some.csv", [row for row in home[1] if not row.startswith("2.png")])
    line = f"train ../photos ../new/none.png {NETWORK} --annotations {tmp_path}/some.csv -o m.h5"
    assert "1 photo taken for background may hold seed: 2.png." in run(line).stderr
    assert "Warning" not in run(f"{line} --partial").stderr


def test_only_fully_marked_training_photos_are_described_at_three_zooms(home, nbnn, monkeypatch, tmp_path):
    def zooms(command):
        nbnn(*command.split(), "-o", tmp_path / "features.h5")
        with h5py.File(tmp_path / "features.h5") as file:
            return np.unique(file["descriptors/0/scale"])

    monkeypatch.chdir(home[0] / "photos")
    marked = f"extract 0.png 1.png --annotations ../boxes.csv --preset deep {NETWORK}"
    near, usual, far = zooms(marked)
    assert (usual / near, far / usual) == pytest.approx((1.25, 1.25), abs=0.03)
    shutil.copy(tmp_path / "features.h5", tmp_path / "taught.h5")
    assert zooms(f"extract 0.png --like {tmp_path}/taught.h5") == zooms(f"{marked} --partial") == [usual]
    nbnn("train", tmp_path / "taught.h5", "-o", tmp_path / "model.h5")
    nbnn("predict", tmp_path / "model.h5", tmp_path / "taught.h5", "--report", tmp_path / "report.html")


def test_an_update_takes_over_whether_a_photo_is_marked_in_full(run):
    def partial():
        with Reader(Path("model.h5")) as reader:
            return {photo.partial for photo in read_photos(reader)}

    run(f"train ../photos {NETWORK} --annotations ../boxes.csv --partial -o model.h5")
    assert partial() == {True}
    run("update model.h5 ../photos --annotations ../boxes.csv -o model.h5")
    assert partial() == {False}
