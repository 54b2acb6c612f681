import shutil

from tests.photos import write_classes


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
