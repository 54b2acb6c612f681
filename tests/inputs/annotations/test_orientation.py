"""Annotations of photos that an EXIF orientation turns."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.annotation_files import voc, yolo


def turned_photo(orientation, suffix=".png"):
    """The stored photo with an object, the object's box in it, and the mask as a viewer shows it."""
    stored = Image.new("L", (100, 80))
    stored.paste(255, (10, 5, 30, 45))
    stored.paste(0, (10, 5, 15, 10))
    tagged = stored.copy()
    tagged.getexif()[0x0112] = orientation
    return {f"photos/1{suffix}": tagged}, stored, ImageOps.exif_transpose(tagged)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_masks_and_boxes_in_the_stored_frame_are_turned_as_a_viewer_turns_the_photo(annotated, orientation):
    files, stored, upright = turned_photo(orientation)
    photo = annotated(files | {"truth/1.png": stored}, annotation_frame="stored")["1.png"]
    assert np.array_equal(photo.true_pixels(), np.asarray(upright) > 0)
    assert photo.boxes == (upright.getbbox(),)


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
@pytest.mark.parametrize("orientation", [5, 6, 8])
def test_a_stated_size_says_which_frame_is_meant(annotated, caplog, orientation, suffix):
    files, stored, upright = turned_photo(orientation, suffix)
    for drawn_on in (stored, upright):
        text = voc([("cat", drawn_on.getbbox())], drawn_on.size)
        assert annotated(files | {"truth/1.xml": text})[f"1{suffix}"].boxes == (upright.getbbox(),)
    assert "WARNING" not in caplog.text


def test_where_nothing_says_it_there_is_a_warning_and_an_option(annotated, caplog):
    files, stored, upright = turned_photo(6)
    files["truth/1.txt"] = yolo([("cat", stored.getbbox())])
    assert annotated(files, annotation_frame="stored")["1.png"].boxes == (upright.getbbox(),)
    assert "WARNING" not in caplog.text
    assert annotated(files)["1.png"].boxes != (upright.getbbox(),)
    assert "EXIF orientation" in caplog.text and "--annotation-frame stored" in caplog.text
