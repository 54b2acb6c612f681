"""A model of one class finds what is unlike its photos, and where."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

import nbnn_cli as api
from tests.photos import save, texture, write_classes, write_objects

SIZE = 192, 144


@pytest.fixture(scope="module")
def parts(tmp_path_factory, nbnn):
    """MVTec's layout: `train/dots`, `test/good`, `test/across` and `truth`. Also `model.h5` and the boxes."""
    folder = tmp_path_factory.mktemp("parts")
    write_classes(folder / "train", 24, ("dots",), SIZE, seed=5)
    boxes = write_objects(folder / "test", 6)
    (folder / "test/empty").rename(folder / "test/good")
    for mask in list((folder / "test/masks").iterdir()):
        save(folder / f"truth/across/{mask.stem}_mask.png", np.asarray(Image.open(mask)))
    shutil.rmtree(folder / "test/masks")
    printed = nbnn("train", folder / "train/dots", "--preset", "fast", "-o", folder / "model.h5").stdout
    assert "model of one class, 'dots'" in printed and "subfolder" in printed
    return folder, boxes


def info(run, model):
    return json.loads(run(f"info {model} --json").stdout)


def test_it_always_rejects_and_has_no_probability(run, parts, rows):
    folder, _ = parts
    run(f"predict {folder}/model.h5 {folder}/test --csv out.csv")
    table = rows(Path("out.csv"))
    assert list(table[0]) == ["path", "label", "probability", "status", "novelty"]
    assert {(row["label"], row["status"]) for row in table[:6]} == {("", "unknown")}
    assert sum((row["label"], row["status"]) == ("dots", "ok") for row in table[6:]) >= 5
    assert {row["probability"] for row in table} == {""}
    assert "one class" in run(f"predict {folder}/model.h5 {folder}/test --min-probability 0.5", code=1).stderr


def test_mvtec_s_layout_is_scored_as_it_is(run, parts):
    folder, _ = parts
    flags = f"--labels folders --annotations {folder}/truth --json scores.json -o out.h5"
    run(f"predict {folder}/model.h5 {folder}/test {flags}")
    scores = json.loads(Path("scores.json").read_text())
    assert scores["novelty_auroc"] == 1 and scores["false_accept_rate"] == 0 and scores["accuracy"] > 0.9
    assert scores["classes"] == ["across", "dots"] and scores["pixel_auroc"] > 0.95

    from sklearn.metrics import roc_auc_score

    with h5py.File("out.h5") as file:
        maps = file["predictions/novelty_map"][()].astype(float)
    masks = [np.asarray(Image.open(path)) > 0 for path in sorted((folder / "truth/across").iterdir())]
    truth = np.array(masks + [np.zeros(SIZE[::-1], bool)] * 6).repeat(4, axis=1)  # 576 rows are 9 per cell.
    stretched = maps.repeat(9, axis=1).repeat(3, axis=2)
    assert scores["pixel_auroc"] == pytest.approx(roc_auc_score(truth.ravel(), stretched.ravel()), abs=1e-4)


def test_the_oddest_patches_lie_on_the_flaw_beside_good_ones(run, parts):
    folder, boxes = parts
    path, (x0, y0, x1, y1) = next(iter(boxes.items()))
    matches = api.Model(folder / "model.h5").explain(folder / "test" / path).matches
    assert x0 <= matches[0].xy[0] <= x1 and y0 <= matches[0].xy[1] <= y1
    assert len(matches) == 4 and all(
        (folder / "train/dots" / each.training_photo).exists() for each in matches
    )
    run(f"predict {folder}/model.h5 {folder}/test -o out.h5 --labels folders --report report.html")
    assert "beside the nearest good one" in Path("report.html").read_text()
    run("evaluate out.h5 --report again.html")
    assert "<polygon" in Path("again.html").read_text()


def test_masks_and_drawings_show_the_flaws(run, parts, rows):
    folder, boxes = parts
    run(f"predict {folder}/model.h5 {folder}/test --masks masks --draw drawn --csv out.csv")
    for row in rows(Path("out.csv")):
        mask = np.asarray(Image.open(Path("masks", row["path"])))
        assert mask.shape == SIZE[::-1] and mask.any() == (row["status"] == "unknown")
        outlined = (
            np.abs(np.asarray(Image.open(f"drawn/{row['path']}.jpg"), int)[:480] - (255, 45, 149)).sum(axis=2)
            < 40
        )
        assert outlined.any() == mask.any()
        if row["path"] in boxes:
            truth = np.asarray(Image.open(folder / "truth" / row["path"].replace(".png", "_mask.png"))) > 0
            assert np.sum(truth & (mask == 1)) / np.sum(truth | (mask == 1)) > 0.4
    assert "nothing for --voc" in run(f"predict {folder}/model.h5 {folder}/test --voc voc", code=1).stderr

    run(f"extract {folder}/test --like {folder}/model.h5 -o test.h5")
    run(f"distances test.h5 --index {folder}/model.h5 -o distances.h5")
    run(f"detect distances.h5 --weights {folder}/model.h5 -o out.h5 --masks staged --draw staged-drawn")
    for path in boxes:
        assert Path("staged", path).read_bytes() == Path("masks", path).read_bytes()
        assert Path(f"staged-drawn/{path}.jpg").exists()


def test_a_single_subfolder_and_the_stages_give_the_same_table(run, parts):
    folder, _ = parts
    run(f"predict {folder}/model.h5 {folder}/test --csv flat.csv")
    run(f"train {folder}/train --preset fast -o model.h5 --report training.html --json training.json")
    run(f"predict model.h5 {folder}/test --csv nested.csv")
    for name in ("train", "test"):
        run(f"extract {folder}/{name} --like model.h5 -o {name}.h5")
    run("index train.h5 --position 0.8 --group-copies -o index.h5")
    for name in ("train", "test"):
        run(f"distances {name}.h5 --index index.h5 -o {name}-distances.h5")
    run("learn train-distances.h5 -o weights.h5")
    run("classify test-distances.h5 --weights weights.h5 -o out.h5 --csv staged.csv")
    assert len({Path(f"{name}.csv").read_text() for name in ("flat", "nested", "staged")}) == 1


def test_what_may_be_a_mistake_stays_an_error(run):
    write_classes(Path("photos"), 3, ("dots",))
    Path("list.csv").write_text("path\nphotos/dots/00.png\nphotos/dots/01.png\n")
    write_classes(Path("others"), 3, ("across",))
    for sources in ("list.csv", "photos/dots others/across"):
        assert "at least two classes" in run(f"train {sources} --preset fast -o model.h5", code=1).stderr
    shutil.copy("others/across/00.png", "photos/loose.png")
    run("train photos --preset fast -o model.h5", code=1)
    Path("photos/loose.png").unlink()
    Path("photos/lost").mkdir()
    Path("photos/lost/1.png").write_text("no photo")
    assert "two classes" in run("train photos --preset fast -o model.h5", code=1).stderr
    assert not Path("model.h5").exists()


def test_few_photos_are_said_to_be_few(run):
    for count, outcome in ((1, "nothing is rejected"), (4, "a guess")):
        write_classes(Path("photos"), count, ("dots",))
        assert outcome in run("train photos --preset fast -o model.h5").stdout
        assert outcome in run("predict model.h5 photos --report report.html").stderr


def test_ten_times_the_photos_take_at_most_three_times_the_references(run):
    counts = []
    for count in (6, 60):
        write_classes(Path("photos"), count, ("dots",), SIZE)
        run("train photos --preset fast --step 8 -o model.h5")
        counts.append(info(run, "model.h5")["searches"][0]["references"])
    assert counts[0] < counts[1] <= 3 * counts[0]


def test_an_update_keeps_the_threshold_of_training_anew(run, parts):
    folder, _ = parts
    shutil.copytree(folder / "train/dots", "dots")
    Path("more").mkdir()
    for file in sorted(Path("dots").iterdir())[20:]:
        file.rename(Path("more", file.name))
    run("train dots --preset fast -o model.h5")
    run("update model.h5 more -o model.h5")
    assert info(run, "model.h5")["labels"] == {"dots": 24}
    with h5py.File("model.h5") as updated, h5py.File(folder / "model.h5") as anew:
        assert updated["novelty/centres"][0] == pytest.approx(anew["novelty/centres"][0], rel=0.02)


def test_it_can_gain_a_second_class_and_lose_it(run, parts):
    folder, _ = parts
    write_classes(Path("more"), 6, ("upright",), SIZE)
    run(f"update {folder}/model.h5 -o model.h5")
    assert info(run, "model.h5")["searches"] == info(run, folder / "model.h5")["searches"]
    assert "lacks 24 photos" in run("update model.h5 more -o model.h5", code=1).stderr
    shutil.copytree(folder / "train", "more", dirs_exist_ok=True)
    run("update model.h5 more -o model.h5")
    assert (
        len(
            {
                each["references"] / count
                for each, count in zip(info(run, "model.h5")["searches"], (24, 6), strict=True)
            }
        )
        == 1
    )
    random = np.random.default_rng(9)
    found = api.Model("model.h5").predict([texture(name, random, SIZE) for name in ("dots", "upright")])
    assert [each.label for each in found] == ["dots", "upright"]
    assert "model of one class" in run("update model.h5 --remove-class upright -o model.h5").stdout
