"""Files that nbnn does not read are never passed over in silence."""

from tests.photos import write_classes


def test_raw_files_and_videos_are_named_with_the_class_that_they_held(nbnn, saved, tmp_path):
    photos, model = write_classes(tmp_path / "photos", 3), tmp_path / "model.h5"
    for name in (
        "third/1.DNG",
        "third/2.DNG",
        "dots/3.NEF",
        "dots/00.NEF",
        "dots/clip.mp4",
        "dots/notes.txt",
    ):
        saved(f"photos/{name}")
    said = nbnn("train", photos, "--preset", "fast", "-o", model).stderr
    assert "Left out 3 RAW files" in said and "No photo is left in third, so there is no such class" in said
    assert "Left out 1 video file" in said and "ffmpeg" in said and "notes" not in said
    assert "Left out 3 RAW files" in nbnn("predict", model, photos).stderr
    assert "darktable-cli" in nbnn("predict", model, photos / "third", code=1).stderr
