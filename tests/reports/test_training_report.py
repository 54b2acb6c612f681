import json
import shutil

from tests.photos import write_classes


def test_every_held_out_mistake_is_listed(nbnn, visit, tmp_path):
    """Two classes of one texture cannot be told apart, so they give mistakes that are no clear suspects."""
    photos, model, report = (
        write_classes(tmp_path / "photos", 12),
        tmp_path / "m.h5",
        tmp_path / "report.html",
    )
    (photos / "spots").mkdir()
    for file in sorted(photos.glob("dots/*"))[:6]:
        file.rename(photos / "spots" / file.name)
    (photos / "upright/00.png").rename(photos / "across/stray.png")
    printed = nbnn("train", photos, "--preset", "fast", "-o", model, "--report", report).stdout
    record = json.loads(nbnn("info", model, "--json").stdout)["training"]
    confusion = record["estimate"]["confusion"]
    mistakes = sum(map(sum, confusion)) - sum(row[number] for number, row in enumerate(confusion))
    shown = visit(report).eval_on_selector_all(".suspect > figure", "all => all.map(each => each.title)")
    assert len(set(shown)) == mistakes > len(record["suspects"]) and shown[0] == "across/stray.png"
    assert "`nbnn train --report` ranks" in printed


def test_suspects_and_duplicates_are_pictures(nbnn, visit, tmp_path):
    photos = write_classes(tmp_path / "photos", 12)
    (photos / "dots/00.png").rename(photos / "across/<b>stray.png")
    shutil.copy(photos / "upright/01.png", photos / "upright/copy.png")
    report = tmp_path / "report.html"
    nbnn("train", photos, "--preset", "fast", "--no-thumbnails", "-o", tmp_path / "m.h5", "--report", report)
    page = visit(report)
    assert page.inner_text("#estimate").startswith("Expect about 97%")
    assert "across/<b>stray.png" in page.inner_text("#suspects") and "Looks like dots" in page.inner_text(
        "#suspects"
    )
    shown = page.eval_on_selector_all(
        "#duplicates img", "all => all.map(each => [each.alt, each.naturalWidth])"
    )
    assert shown == [["upright/01.png", 96], ["upright/copy.png", 96]]
