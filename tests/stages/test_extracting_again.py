"""`extract` onto its own output, and `merge` of different photos, give the file that a fresh run would."""

import os
import shutil
from pathlib import Path

import h5py
import pytest
from PIL import Image

from nbnn_cli.inputs import descriptions
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.stages.info import info
from nbnn_cli.storage import chunks
from tests.faults.files import contents
from tests.photos import write_classes, write_objects


@pytest.fixture
def again(run, described):
    """Extract onto f.h5, check it against a fresh run, and return how many photos were described."""
    write_classes(Path("photos"), 3, size=(48, 40))

    def extract(arguments="photos"):
        described.clear()
        run(f"extract {arguments} -o f.h5")
        count = len(described)
        Path("fresh.h5").unlink(missing_ok=True)
        run(f"extract {arguments} -o fresh.h5")
        assert contents(Path("f.h5")) == contents(Path("fresh.h5")) and info("f.h5") == info("fresh.h5")
        return count

    return extract


def test_only_new_and_changed_photos_are_described(again):
    assert again() == 9
    with Image.open("photos/dots/00.png") as image:
        image.rotate(90).save("photos/dots/00.png")
        image.rotate(180).save("photos/across/01-new.png")
    Path("photos/across/00.png").rename("photos/dots/relabelled.png")
    Path("photos/dots/01.png").unlink()
    Path("photos/dots/broken.png").write_text("no photo")
    assert again() == 2
    assert again("photos --class dots") == 0
    assert again("photos --class dots --step 7") == 3


def test_changed_annotations_mark_the_kept_descriptors_anew(again):
    write_objects(Path("scenes"), 2, size=(112, 96))
    assert again("scenes --annotations scenes/masks --step 16") > 0
    first, second, *_ = sorted(Path("scenes/masks").rglob("*.png"))
    shutil.copy(second, first)
    assert again("scenes --annotations scenes/masks --step 16") == 0
    shutil.rmtree("scenes/masks")
    assert again("scenes --step 16") == 0


def test_with_no_change_the_file_is_left_untouched(again):
    Path("photos/dots/broken.png").write_text("no photo")
    again()
    os.utime("f.h5", (0, 0))
    Path("photos/dots/00.png").touch()
    assert again() == 0 and Path("f.h5").stat().st_mtime == 0
    Path("photos").rename("moved")
    assert again("moved") == 0 and Path("f.h5").stat().st_mtime > 0


def test_a_file_that_is_up_to_date_loses_the_chunks_that_a_late_kill_left(run, again, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(chunks, "CHUNK_SECONDS", 0)
        patch.setattr(chunks, "remove_chunks", lambda folders, home: None)
        run("extract photos -o f.h5")
    assert list(Path().glob("*.chunks"))
    assert again() == 0
    assert not list(Path().glob("*.chunks"))


def test_a_photo_that_could_not_be_read_is_tried_again(again, monkeypatch):
    read = descriptions.read_picture

    def failing(source, *arguments):
        if source.match("dots/00.png"):
            raise UnreadablePhoto("No memory.")
        return read(source, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(descriptions, "read_picture", failing)
        assert again() == 8
    assert again() == 1


def test_an_edited_file_gives_no_descriptors(again):
    again()
    with h5py.File("f.h5", "r+") as file:
        file["descriptors/0/vectors"][0, 0] += 1
    assert again() == 9


@pytest.mark.parametrize(
    ("first", "second", "both"),
    [
        ("photos --class dots", "photos --class across --class dots", "photos --class across --class dots"),
        ("photos", "same-names", "photos same-names"),
        ("photos/dots photos/across", "same-names", "photos/dots photos/across same-names"),
        (
            "photos same-names/dots",
            "same-names/across/00.png",
            "photos same-names/dots same-names/across/00.png",
        ),
    ],
)
def test_merged_photos_equal_photos_extracted_together(run, again, first, second, both):
    write_classes(Path("same-names"), 2, size=(48, 40), seed=1)
    for number, arguments in enumerate((first, second, both)):
        run(f"extract {arguments} -o {number}.h5")
    run("merge 0.h5 1.h5 -o f.h5")
    merged, together = (contents(Path(name)) | {"digest": ""} for name in ("f.h5", "2.h5"))
    assert merged == together and info("f.h5")["folder"] == info("2.h5")["folder"]
    assert again(both) == 0


def test_merge_refuses_other_recipes_and_two_versions_of_a_photo(run, again):
    again()
    run("extract photos/dots --step 7 -o step.h5")
    assert "nbnn extract --like f.h5" in run("merge f.h5 step.h5 -o merged.h5", 1).stderr
    shutil.copy("photos/dots/01.png", "photos/dots/00.png")
    run("extract photos --class dots -o later.h5")
    assert "differ in the pixels of dots/00.png" in run("merge f.h5 later.h5 -o merged.h5", 1).stderr
