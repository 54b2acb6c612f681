"""What an inspector can set and read: the threshold, bad examples, poses, small flaws and the report."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nbnn_cli as api
from tests.network.checkpoints import write_checkpoint
from tests.photos import save, texture, write_classes, write_objects

SIZE = 192, 144


@pytest.fixture(scope="module")
def made(tmp_path_factory, nbnn):
    """`good`, `bad`, `test/good` and `test/across`, `model.h5`, and `shown.h5` with --bad."""
    folder = tmp_path_factory.mktemp("inspection")
    write_classes(folder, 20, ("dots",), SIZE, seed=5).joinpath("dots").rename(folder / "good")
    write_objects(folder / "test", 18)
    shutil.rmtree(folder / "test/masks")
    (folder / "test/empty").rename(folder / "test/good")
    (folder / "bad").mkdir()
    for file in sorted(folder.glob("test/across/*"))[:3]:
        file.rename(folder / "bad" / file.name)
    train = "train", folder / "good", "--preset", "fast"
    nbnn(*train, "-o", folder / "model.h5")
    return folder, nbnn(*train, "--bad", folder / "bad", "-o", folder / "shown.h5").stdout


@pytest.fixture
def printed(made, run):
    shutil.copytree(made[0], ".", dirs_exist_ok=True)
    return made[1]


def training(run, model):
    return json.loads(run(f"info {model} --json").stdout)["training"]


def test_the_threshold_can_be_set_and_is_printed(run, printed, rows):
    said = run("predict model.h5 test --csv usual.csv").stderr
    usual = api.Model("model.h5").predict("test/good/empty00.png")[0].max_novelty
    assert f"threshold of novelty of {usual:.2f}" in said
    limit = round(np.median([float(row["novelty"]) for row in rows(Path("usual.csv"))[-18:]]), 2)
    said = run(f"predict model.h5 test --max-novelty {limit} --csv set.csv").stderr
    flagged = [row["status"] == "unknown" for row in rows(Path("set.csv"))]
    assert flagged == [float(row["novelty"]) > limit for row in rows(Path("set.csv"))]
    assert f"{sum(flagged)} of 33 photos were flagged, at a threshold of novelty of {limit:.2f}" in said
    assert [each.status for each in api.Model("model.h5").predict("bad/across00.png", max_novelty=1e6)] == [
        "ok"
    ]
    assert "Give one of them" in run("predict model.h5 test --max-novelty 2 --reject 0.1", code=2).stderr
    assert "must be a number" in run("predict model.h5 test --max-novelty nan", code=2).stderr


def test_bad_examples_set_the_threshold_and_leave_the_scores(run, printed, rows):
    run("predict model.h5 test --csv plain.csv")
    threshold = training(run, "shown.h5")["threshold"]
    assert f"of {threshold:.2f}" in run("predict shown.h5 test --csv shown.csv --draw drawn").stderr
    plain, shown = rows(Path("plain.csv")), rows(Path("shown.csv"))
    assert [row["novelty"] for row in plain] == [row["novelty"] for row in shown]
    assert [row["status"] for row in shown] == ["unknown"] * 15 + ["ok"] * 18
    assert re.search(
        rf"At +{threshold:.2f}, 0 of 20 good parts are flagged, and 3 of 3 bad ones caught \(in", printed
    )
    assert len(re.findall("good parts are flagged", printed)) >= 3
    assert api.Model("shown.h5").predict("bad/across00.png")[0].seen_in_training


def test_python_takes_bad_examples_too(run, printed):
    api.Model("model.h5").update(bad="bad").save("python.h5")
    assert training(run, "python.h5")["threshold"] == training(run, "shown.h5")["threshold"]
    assert (
        training(run, "python.h5")["threshold"]
        != api.Model("model.h5").predict("bad/across00.png")[0].max_novelty
    )


def test_a_flagged_good_part_is_lost_and_not_unanswered(run, printed):
    Path("test/good/broken.png").write_text("no picture")
    said = run("predict model.h5 test --labels folders --max-novelty -100 --json scores.json").stderr
    assert json.loads(Path("scores.json").read_text())["false_reject_rate"] == 1
    assert "Counted 1 photo with no prediction" in said


def test_an_update_adds_keeps_and_removes_bad_examples(run, printed):
    assert printed in run("update model.h5 --bad bad --bad bad/across00.png -o model.h5").stdout
    before = training(run, "model.h5")["bad_examples"]
    api.Model("model.h5").update("test/good/empty00.png", "good", remove="bad/across01.png").save("model.h5")
    after = training(run, "model.h5")["bad_examples"]
    assert list(after) == ["bad/across00.png", "bad/across02.png"]
    assert 0 < abs(after["bad/across00.png"] / before["bad/across00.png"] - 1) < 0.2
    run("update model.h5 --remove bad/across00.png --remove bad/across02.png -o model.h5")
    assert "threshold" not in training(run, "model.h5")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train test --preset fast --bad bad", "is for a model of one class"),
        ("train good --preset fast --bad good/03.png", "both good and bad: 03.png = bad/03.png"),
        ("update shown.h5 bad", "3 photos would be both good and bad"),
        ("update model.h5 --bad good", "20 photos would be both good and bad"),
        ("train good --preset fast --bad missing", "missing"),
        ("train test --preset fast --turns", "--turns is for models of one class"),
    ],
)
def test_slips_are_named(run, printed, line, message):
    assert message in run(f"{line} -o out.h5", code=2 - ("missing" in line)).stderr
    assert not Path("out.h5").exists()


def test_the_report_opens_every_flagged_part(run, printed, rows):
    novelty = sorted(
        each.novelty for each in api.Model("model.h5").predict(list(Path("test/good").iterdir()))
    )
    limit = (novelty[-1] + novelty[-2]) / 2
    run(f"predict shown.h5 test --labels folders --max-novelty {limit} --report page.html --csv out.csv")
    page, table = Path("page.html").read_text(), rows(Path("out.csv"))

    def shown(section):
        text = page.partition(f'<section id="{section}">')[2].partition("</section>")[0]
        return {int(row) for row in re.findall(r'class="tile" popovertarget="photo-(\d+)"', text)}

    panels = {int(each.partition('"')[0]): each for each in page.split('<div popover id="photo-')[1:]}
    flagged = {row for row, each in enumerate(table) if each["status"] == "unknown"}
    assert shown("flagged") == flagged and len(flagged) == 16 and len(shown("lost")) == 1
    assert shown("narrow") == {
        row for row, each in enumerate(table) if 0 <= limit - float(each["novelty"]) < 1
    }
    assert {row for row, text in panels.items() if "<polygon" in text} == flagged
    assert (
        flagged >= {row for row, text in panels.items() if 'class="pin"' in text} >= flagged - shown("lost")
    )
    assert "✓" not in page and page.count('class="dot"') == 20 + 3 + 33


def test_turns_accept_any_pose(run):
    random = np.random.default_rng(0)

    def laid(degrees, flawed=False):
        cloth = Image.fromarray(texture("across", random, (200, 200))).rotate(
            degrees, Image.Resampling.BICUBIC
        )
        pixels = np.array(cloth.crop((36, 36, 164, 164)))
        if flawed:
            pixels[30:90, 30:90] = texture("dots", random, (60, 60))
        return pixels

    for number in range(8):
        save(Path(f"{'good' if number else 'more'}/{number}.png"), laid(0))
    new = [laid(degrees, flawed) for flawed in (False, True) for degrees in (0, 35, 90)]
    run("train good --preset fast -o upright.h5")
    assert [each.status for each in api.Model("upright.h5").predict(new[1:3])] == ["unknown"] * 2

    run("extract good --preset fast --turns -o good.h5")
    run("train good.h5 -o turned.h5")
    run("update turned.h5 more -o turned.h5")
    found = api.Model("turned.h5").predict(new)
    assert [each.status for each in found] == ["ok"] * 3 + ["unknown"] * 3
    assert all(each.mask()[60, 60] == 1 for each in found[3:])
    patches = [len(api.Model(name).explain(new[0]).xy) for name in ("upright.h5", "turned.h5")]
    assert patches[0] == patches[1]  # A new photo is described once.


def test_tiles_find_a_small_flaw_in_a_large_photo(run, rows):
    write_checkpoint(Path("tiny"))
    random = np.random.default_rng(0)
    for name in (*(f"good/{number}" for number in range(4)), "new/clean", "new/spotted"):
        pixels = random.integers(120, 136, (450, 900, 3), np.uint8)
        if "spotted" in name:  # A random network tells colours apart.
            pixels[100:112, 700:712] = pixels[300:312, 200:212] = 255, 0, 0
        save(Path(f"{name}.png"), pixels)
    assert "tiles" in run("train good --deep-model tiny --object-size 12 -o model.h5").stderr
    run("predict model.h5 new --max-novelty 5 --masks masks --counts counts.csv")
    mask, (clean, spotted) = np.asarray(Image.open("masks/spotted.png")), rows(Path("counts.csv"))
    assert {mask[106, 706], mask[306, 206]} == {1, 2}
    assert (clean["count_flaw"], clean["area_flaw"], spotted["count_flaw"]) == ("0", "0", "2")
    assert 200 < int(spotted["area_flaw"]) == np.count_nonzero(mask) < 4000


def test_parts_that_are_made_alike_are_no_copies(run):
    for number in range(8):
        pixels = texture("dots", np.random.default_rng(number), (96, 96)) // 16 + 150
        pixels[20:24], pixels[70:74], pixels[:, 40:44] = 0, 0, 0
        save(Path(f"good/{number}.png"), pixels)
    Image.open("good/0.png").resize((192, 192)).point(lambda value: 0.9 * value).save("good/copy.png")
    assert "nearly the same" not in run("train good --preset fast -o model.h5").stderr
    assert [each["paths"] for each in training(run, "model.h5")["duplicates"]] == [["0.png", "copy.png"]]
