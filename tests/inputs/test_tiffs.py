"""Scientific TIFFs show the same picture in every layout, and say what they leave out."""

import numpy as np
import pytest
import tifffile

from nbnn_cli.core.descriptors import Decoder
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import photo_size, read_picture
from tests.photos import texture

RGB = texture("dots", np.random.default_rng(0))
RGB[:3, :6] = np.repeat([0, 255], 3)[:, None]
PLANES = np.moveaxis(RGB, 2, 0)
INFRARED = texture("across", np.random.default_rng(1))[:, :, 0].clip(1, 254)
TYPES = [("u1", 1), ("u2", 16), (">u2", 257), ("f4", 1 / 255), ("f8", 1)]


@pytest.fixture
def shown(tmp_path):
    def show(values, version=3, **options):
        tifffile.imwrite(tmp_path / "a.tif", values, **options)
        picture = read_picture(tmp_path / "a.tif", 320, Decoder(version))
        assert (
            photo_size(tmp_path / "a.tif") == (picture.width, picture.height) == picture.pixels.shape[1::-1]
        )
        return picture.pixels.astype(int)

    return show


@pytest.mark.parametrize(("dtype", "gain"), TYPES)
@pytest.mark.parametrize(
    ("values", "options"),
    [
        (RGB, {"photometric": "rgb", "compression": "lzw"}),
        (PLANES, {"photometric": "rgb", "planarconfig": "separate"}),
        (PLANES, {"photometric": "rgb", "planarconfig": "separate", "compression": "zlib", "tile": (32, 32)}),
        (RGB, {"photometric": "minisblack", "planarconfig": "contig"}),
        (RGB, {"photometric": "minisblack"}),
        (PLANES, {"photometric": "minisblack", "bigtiff": True}),
        (PLANES, {"photometric": "minisblack", "metadata": None}),
        (
            np.array([PLANES // 2, PLANES]),
            {"photometric": "minisblack", "ome": True, "metadata": {"axes": "ZCYX"}},
        ),
        (np.rot90(RGB), {"photometric": "rgb", "extratags": [(274, "H", 1, 6)]}),
        (np.dstack([RGB, INFRARED]), {"photometric": "rgb"}),
        (np.repeat(PLANES, 2, axis=0)[:5], {"photometric": "minisblack", "planarconfig": "separate"}),
    ],
)
def test_every_layout_gives_the_same_picture(shown, values, options, dtype, gain):
    assert np.abs(shown((values.astype(float) * gain).astype(dtype), **options) - RGB).max() <= 1


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_model_gets_the_first_page_as_before_but_no_scrambled_planes(shown, version):
    assert np.array_equal(shown(PLANES, version, photometric="minisblack")[:, :, 2], PLANES[0])
    assert np.array_equal(shown(PLANES.astype("u2") * 257, version, photometric="rgb"), RGB)
    assert np.array_equal(shown(np.float32(RGB), version, photometric="rgb"), RGB)


@pytest.mark.parametrize(("dtype", "gain", "opaque"), [("u1", 1, 255), ("u2", 16, 65535)])
def test_real_transparency_is_laid_on_white(shown, dtype, gain, opaque):
    alpha = (INFRARED > 128)[:, :, None]
    values = np.dstack([RGB.astype(int) * gain, alpha * opaque]).astype(dtype)
    assert np.abs(shown(values, photometric="rgb") - np.where(alpha, RGB, 255)).max() <= 1


def test_zero_may_be_white_and_bytes_may_be_signed(shown):
    assert np.array_equal(
        shown(65535 - PLANES[0].astype("u2") * 257, photometric="miniswhite")[..., 0], PLANES[0]
    )
    assert np.array_equal(shown((PLANES[0].astype(int) - 128).astype("i1"))[..., 0], PLANES[0])


def test_what_is_left_out_is_said(shown, caplog):
    assert np.array_equal(shown(np.array([RGB, 255 - RGB]), photometric="rgb"), RGB)
    assert "holds 2 pictures, and only the first is used" in caplog.text
    shown(np.dstack([RGB, INFRARED]), photometric="rgb")
    assert "has 4 bands, and only red, green and blue are used" in caplog.text


@pytest.mark.parametrize("share", [0.001, 0.01, 0.5, 0.9])
def test_a_truncated_stack_is_unreadable(tmp_path, saved, share):
    tifffile.imwrite(tmp_path / "a.tif", PLANES.astype("u2"), photometric="minisblack")
    content = (tmp_path / "a.tif").read_bytes()
    with pytest.raises(UnreadablePhoto):
        read_picture(saved("cut.tif", content[: int(len(content) * share)]), 320)


def test_a_preview_before_the_picture_is_passed_over(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB[::4, ::4], subfiletype=1)
        tiff.write(RGB)
    assert np.array_equal(read_picture(tmp_path / "a.tif", 320).pixels, RGB)
