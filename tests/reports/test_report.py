"""The report as a browser shows it."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image

from nbnn_cli.core.axes import Axes, ReferenceSet
from nbnn_cli.core.descriptors import Channel, DescriptorKind
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.heads.registry import plain_head
from nbnn_cli.reports import prediction_report
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, writing
from nbnn_cli.storage.head import put_head
from nbnn_cli.storage.predictions import append_predictions
from nbnn_cli.storage.training_photos import TrainingPhotos
from tests.photos import save, texture, write_classes, write_objects
from tests.reports.pages import texts

MARKUP = "<img src=x onerror=alert(1)>\"'&amp;{{ é }}"


@pytest.fixture(scope="module")
def home(nbnn, tmp_path_factory):
    """A model, and new photos of which one is misfiled, one damaged, one too small and one not new."""
    home = tmp_path_factory.mktemp("report")
    write_classes(home / "known", 4)
    write_classes(home / "new", 2, seed=1)
    random = np.random.default_rng(2)
    save(home / "new/dots" / f"{MARKUP}.png", texture("across", random))
    save(home / "new/dots/tiny.png", texture("dots", random, (4, 4)))
    (home / "new/dots/damaged.png").write_bytes(b"no picture")
    shutil.copy(home / "known/dots/00.png", home / "new/dots/seen.png")
    for folder in ("known", "new"):
        (home / folder / "upright").rename(home / folder / f"z{MARKUP}")
    nbnn("train", home / "known", "--preset", "balanced", "--regions", "1x1+1x2", "-o", home / "model.h5")
    outputs = "-o", home / "predictions.h5", "--report", home / "report.html"
    nbnn("predict", home / "model.h5", home / "new", "--labels", "folders", *outputs)
    return home


def decoded(uri):
    return Image.open(io.BytesIO(base64.b64decode(uri.partition(",")[2])))


def test_scores_warnings_and_failures_are_stated(home, visit):
    page = visit(home / "report.html")
    assert texts(page, "#summary") == [
        "6 of 9 photos got the right answer (67%). Of the others, 1 got a wrong label and 2 got none."
    ]
    assert texts(page, ".cards > div")[0] == "Accuracy: 6 of 966.7%95% interval 35–88%"
    assert texts(page, ".warning") == ["The scores leave out 1 photo that served in training."]
    unread, blank = texts(page, "#unusable p")
    assert "could not be read" in unread and "nothing to describe" in blank
    assert texts(page, "#unusable li") == ["dots/damaged.png", "dots/tiny.png"]
    assert page.locator("#weight-table .weight").count() == 2 * (1 + 3) * 3  # Two channels.
    assert not page.locator(".cap").count()


def test_a_cell_leads_to_its_photo_and_that_to_its_reasons(home, visit):
    page = visit(home / "report.html")
    page.locator(".matrix .miss[title='dots → across']").click()
    assert texts(page, ":popover-open h3") == ["1 photo of dots, taken for across"]
    page.locator(":popover-open .tile").click()
    detail = page.locator(":popover-open .detail")
    assert detail.locator(".heat").is_visible()
    name, legend = texts(detail, ".views figcaption")
    assert name == f"dots/{MARKUP}.png" and legend.startswith("for across for dots")
    assert {name.partition("/")[0] for name in texts(detail, ".side.for figcaption")} == {"across"}
    page.locator(":popover-open:has(.detail) .close").click()
    assert texts(page, ":popover-open h3") == ["1 photo of dots, taken for across"]


def test_names_stay_text(home, visit):
    page = visit(home / "report.html")
    assert f"z{MARKUP}" in texts(page, ".matrix tbody th")
    assert page.locator("img, script, [onerror]").count() == 0
    assert str(home) not in page.content()


@pytest.mark.parametrize("options", [[], ["--local", 3]])
def test_a_training_photo_matches_itself_in_the_same_places(home, nbnn, visit, tmp_path, options):
    nbnn(
        "train",
        home / "known",
        "--preset",
        "balanced",
        "--regions",
        "1x2",
        *options,
        "-o",
        tmp_path / "model.h5",
    )
    photo = home / "known/dots/02.png"
    nbnn("predict", tmp_path / "model.h5", photo, "--report", tmp_path / "report.html")
    pairs = visit(tmp_path / "report.html").locator("#example .side.for .pair").all()
    assert len(pairs) == 4
    for pair in pairs:
        query, match = (each.get_attribute("viewBox") for each in pair.locator("svg").all())
        assert query == match and texts(pair, "figcaption") == ["dots/02.png"]
        x, y, side, _ = (round(float(length)) for length in query.split())
        expected = Image.open(photo).crop((x, y, x + side, y + side))
        shown = decoded(pair.locator("image").get_attribute("href"))
        assert np.corrcoef(np.ravel(expected), np.ravel(shown))[0, 1] > 0.9


def test_unlabelled_photos_and_a_model_whose_photos_are_gone(home, nbnn, visit, tmp_path, monkeypatch):
    nbnn("train", home / "known", "--method", "paper", "-o", tmp_path / "model.h5")
    monkeypatch.setattr(TrainingPhotos, "_files", lambda *_: ())
    nbnn(
        "predict", tmp_path / "model.h5", home / "new", "--reject", "0", "--report", tmp_path / "report.html"
    )
    page = visit(tmp_path / "report.html")
    assert not page.locator(".matrix, #wrong, .pair image").count()
    assert sorted(texts(page, "#predicted h3")) == ["across 3 photos", "dots 3 photos", f"z{MARKUP} 2 photos"]
    assert page.locator("#predicted .tile").count() == 8
    assert "--thumbnails" in texts(page, "#example")[0] and texts(page, "#example .pair figcaption")
    assert not any("%" in text for text in texts(page, ".verdict"))  # These weights give no probabilities.


def test_no_photo_has_a_label(home, nbnn, visit, tmp_path):
    nbnn("predict", home / "model.h5", home / "new/dots/tiny.png", "--report", tmp_path / "report.html")
    assert texts(visit(tmp_path / "report.html"), "#unusable li") == ["tiny.png"]


def test_moved_photos_give_placeholders_until_they_are_named(home, nbnn, visit, tmp_path):
    shutil.copytree(home / "new/across", tmp_path / "here/across")
    predictions, report = tmp_path / "predictions.h5", tmp_path / "report.html"
    nbnn("predict", home / "model.h5", tmp_path / "here", "--labels", "folders", "-o", predictions)
    (tmp_path / "here").rename(tmp_path / "there")

    assert nbnn("evaluate", predictions, "--report", report).stderr.count("--photos") == 1
    page = visit(report)
    assert page.locator("#class-0 .placeholder").count() == 2 and "--photos" in texts(page, ".warning")[0]

    assert not nbnn("evaluate", predictions, "--report", report, "--photos", tmp_path / "there").stderr
    assert not visit(report).locator(".placeholder, .warning").count()

    photo = tmp_path / "there/across/00.png"
    refused = nbnn("evaluate", predictions, "--report", photo, "--photos", tmp_path / "there", code=1)
    assert "is a photo" in refused.stderr
    refused = nbnn("evaluate", predictions, "--report", report, "--photos", tmp_path / "here", code=1)
    assert "is not a folder" in refused.stderr


def test_detections_show_boxes_and_the_baseline(nbnn, visit, tmp_path):
    photos, model, report = tmp_path / "photos", tmp_path / "model.h5", tmp_path / "report.html"
    boxes = write_objects(photos, 4)
    marks = "--annotations", photos / "masks"
    nbnn("train", photos, *marks, "--object", "across", "--step", 12, "-o", model)
    nbnn("predict", model, photos, *marks, "--labels", "folders", "--report", report)
    page = visit(report)
    assert (
        texts(page, ".cards > div")[3] == "Boxes right (CorLoc)100.0%a box around the whole photo gets 0.0%"
    )
    assert page.locator("#found .tile").count() == 4
    tile = page.locator("#found .tile").first
    tile.click()
    assert page.locator(":popover-open .heat").is_visible()
    x0, y0, x1, y1 = boxes[tile.locator(".file").text_content()]
    truth, _found = (box.get_attribute("d") for box in tile.locator(".box").all())
    assert truth == f"M{x0} {y0}H{x1}V{y1}H{x0}Z"


def test_ten_thousand_photos_of_102_classes(nbnn, visit, tmp_path, monkeypatch):
    monkeypatch.setattr(prediction_report, "MOST_PICTURES", 300)  # To keep the test quick.
    random = np.random.default_rng(0)
    save(tmp_path / "one.jpg", texture("dots", random, (320, 240)))
    names = [f"class {number:03}" for number in range(102)]
    axes = Axes(tuple(map(ReferenceSet, names)), (Channel("sift"),), (DescriptorKind("sift", 128, "uint8"),))
    predicted = []
    for row, energies in enumerate(random.random((10_000, 102))):
        energies[row % 102] -= 0.9
        photo = Photo(
            f"{names[row % 102]}/{row}.jpg", names[row % 102], file="one.jpg", width=320, height=240
        )
        predicted.append(Prediction(photo, names[energies.argmin()], None, energies))
    with writing(tmp_path / "many.h5", Header("predictions", folder=str(tmp_path))) as writer:
        put_axes(writer, axes)
        put_head(writer, plain_head(axes))
        append_predictions(writer, axes, predicted)
    nbnn("evaluate", tmp_path / "many.h5", "--report", tmp_path / "report.html")

    assert (tmp_path / "report.html").stat().st_size < 8e6
    page = visit(tmp_path / "report.html")
    assert page.locator("#wrong .tile").count() > 100 and "--sort" in texts(page, "#wrong .cap")[0]
    assert page.locator(".matrix td").count() == 102 * 102
    page.locator(".matrix .hit").last.click()
    assert "class 101, labelled right" in texts(page, ":popover-open h3")[0]
    assert texts(page, ":popover-open li")[0].startswith("class 101/")
    page.keyboard.press("Escape")
    row = page.locator("#most-confused tbody tr").first
    truth, taken, count = texts(row, "td")
    row.locator("td").last.click(force=True)
    assert texts(page, ":popover-open h3") == [f"{count} photos of {truth}, taken for {taken}"]
