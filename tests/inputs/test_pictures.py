import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.inputs.folders import is_photo
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import photo_size, picture_from_array, read_picture

NOISE = np.random.default_rng(0).integers(0, 256, (24, 32, 3), np.uint8)


def encoded(pixels, format_name, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, format_name, **options)
    return stream.getvalue()


def shown(path):
    return read_picture(path, 320).pixels.astype(float)


def test_every_sample_is_read_at_the_size_its_header_states(data):
    files = [file for file in (data / "formats").glob("*/*") if not file.name.startswith("LICENSE")]
    assert len(files) > 200
    for file in files:
        picture = read_picture(file, 320)
        assert is_photo(file.name), file
        assert picture.pixels.dtype == np.uint8, file
        assert picture.pixels.shape == (picture.height, picture.width, 3), file
        assert photo_size(file) == (picture.width, picture.height), file


def test_pngsuite_agrees_with_libpng_on_white(data):
    for file in (data / "formats/pngsuite").glob("*.png"):
        raw = np.atleast_3d(cv2.imread(str(file), cv2.IMREAD_UNCHANGED))
        values = raw / np.iinfo(raw.dtype).max
        alpha = values[:, :, 3:] if values.shape[2] == 4 else 1
        expected = 255 * (values[:, :, :3][:, :, ::-1] * alpha + 1 - alpha)
        if file.name != "tbbn0g04.png":  # OpenCV ignores a transparent grey.
            assert np.abs(shown(file) - expected).max() <= 2, file


def test_a_transparent_grey_is_white(data):
    assert shown(data / "formats/pngsuite/tbbn0g04.png")[0, 0].tolist() == [255, 255, 255]


def test_all_exif_orientations_come_out_upright(data):
    upright, *others = (shown(file)[::8, ::8] for file in sorted(data.glob("formats/exif-orientation/*.jpg")))
    assert len(others) == 7
    assert max(np.abs(other - upright).mean() for other in others) < 4


@pytest.mark.parametrize(
    "name",
    ["hopper.avif", "hopper.bmp", "hopper.gif", "hopper.jpg", "hopper.Lab.tif", "hopper.ppm", "hopper.tif",
     "hopper.webp", "hopper_lzw.tif", "hopper_orientation_6.webp"],
)  # fmt: skip
def test_one_photo_looks_the_same_in_every_format(data, name):
    folder = data / "formats/pillow"
    assert np.abs(shown(folder / name) - shown(folder / "hopper.png")).mean() < 8


@pytest.mark.parametrize(
    ("name", "twin"),
    [
        ("hopper_16bit.pgm", "hopper_gray.jpg"),
        ("pil_sample_cmyk.jpg", "pil_sample_rgb.jpg"),
        ("tiff_strip_cmyk_jpeg.tif", "pil_sample_rgb.jpg"),
        ("16bit.MM.cropped.tif", "16bit.cropped.jp2"),
    ],
)
def test_deep_grey_and_inks_look_like_their_twins(data, name, twin):
    folder = data / "formats/pillow"
    assert np.abs(shown(folder / name) - shown(folder / twin)).mean() < 8


def test_heic_and_avif_are_turned_once(data):
    assert photo_size(data / "formats/heif/arrow.heic") == (3024, 4032)
    landscape = shown(data / "formats/pillow/rot1mir0.avif")
    assert landscape.shape == (427, 640, 3)
    assert landscape[:50, :, 2].mean() > landscape[-50:, :, 2].mean() + 50  # The sky is at the top.


@pytest.mark.parametrize("format_name", ["PNG", "TIFF", "WEBP"])
def test_orientation_applies_beyond_jpeg(saved, format_name):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved("a.img", encoded(NOISE, format_name, exif=exif, lossless=True))
    assert np.array_equal(shown(path), np.rot90(NOISE, -1))
    assert photo_size(path) == (24, 32)


def test_a_big_jpeg_is_decoded_small_but_keeps_its_size_and_digest(saved):
    path = saved("big.jpg", encoded(np.zeros((200, 4000), np.uint8), "JPEG"))
    picture = read_picture(path, 320)
    assert (picture.width, picture.height, picture.pixels.shape) == (4000, 200, (50, 1000, 3))
    assert picture.digest == read_picture(path, 640).digest
    assert read_picture(path, 4000).pixels.shape == (200, 4000, 3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 20000), (20000, 1)])
def test_single_pixels_and_panoramas(saved, shape):
    picture = read_picture(saved("a.jpg", encoded(np.zeros(shape, np.uint8), "JPEG")), 320)
    assert (picture.height, picture.width) == shape
    assert picture.pixels.size


def test_the_digest_follows_the_pixels_and_not_the_format(saved):
    digests = {read_picture(saved("a", encoded(NOISE, name)), 320).digest for name in ("PNG", "BMP")}
    assert digests == {picture_from_array(NOISE).digest}
    assert picture_from_array(NOISE.reshape(32, 24, 3)).digest not in digests


def test_arrays_may_be_grey_transparent_or_views():
    assert picture_from_array(NOISE[:, :, :1]).pixels.shape == (24, 32, 3)
    assert picture_from_array(np.zeros((2, 2, 4), np.uint8)).pixels.min() == 255
    assert np.array_equal(picture_from_array(NOISE[:, :, ::-1]).pixels, NOISE[:, :, ::-1])


@pytest.mark.parametrize("array", [NOISE / 255, NOISE.T, NOISE[0, 0], NOISE[:0]])
def test_other_arrays_are_refused(array):
    with pytest.raises(NbnnError, match="must be uint8"):
        picture_from_array(array)


@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF"])
def test_a_truncated_photo_is_unreadable(saved, format_name):
    content = encoded(NOISE, format_name)
    with pytest.raises(UnreadablePhoto, match=r"cut\.img"):
        read_picture(saved("cut.img", content[: len(content) * 3 // 4]), 320)


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}])
@pytest.mark.parametrize("trailer", [b"", bytes(99), b"\0\0\0\x18ftypmp42" + NOISE.tobytes()], ids=len)
def test_a_jpeg_needs_every_pixel_but_no_end_marker(options, trailer):
    content = encoded(NOISE, "JPEG", **options)
    assert np.array_equal(shown(content[:-2] + trailer), shown(content))
    for end in {len(content) - 20, content.rfind(b"\xff\xd0")} - {-1}:
        with pytest.raises(UnreadablePhoto, match="truncated"):
            shown(content[:end])


def test_an_opaque_png_is_not_copied_again_and_again(saved, request):
    Image.new("RGBA", (5000, 4000), "teal").save(path := saved("big.png"), compress_level=1)
    request.getfixturevalue("memory_cap")  # Room for three copies.
    assert read_picture(path, 320).pixels[-1, -1].tolist() == [0, 128, 128]


def test_the_cause_is_named(saved, tmp_path):
    with pytest.raises(UnreadablePhoto, match=r"does not read video files.*ffmpeg"):
        read_picture(saved("clip.jpg", b"\0\0\0\x18ftypmp42" + bytes(99)), 320)
    with pytest.raises(UnreadablePhoto, match="does not read RAW files"):
        read_picture(saved("a.NEF", encoded(NOISE, "TIFF")), 320)
    with pytest.raises(UnreadablePhoto, match="not an image"):
        read_picture(saved("page.jpg", "<html>"), 320)
    with pytest.raises(UnreadablePhoto, match="No such file"):
        read_picture(tmp_path / "gone.jpg", 320)


def claiming(format_name, side):
    content = bytearray(encoded(NOISE, format_name))
    if format_name == "PNG":
        content[16:24] = struct.pack(">II", side, side)
        content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    elif format_name == "JPEG":
        struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, side, side)
    else:
        struct.pack_into("<ii", content, 18, side, side)
    return bytes(content)


@pytest.mark.parametrize("side", [16000, 60000])
@pytest.mark.parametrize("format_name", ["PNG", "JPEG", "BMP"])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_huge_photo_is_refused_from_its_header(saved, memory_cap, format_name, side):
    with pytest.raises(UnreadablePhoto, match="250 megapixels"):
        read_picture(saved("huge", claiming(format_name, side)), 320)


@given(format_name=st.sampled_from(["JPEG", "PNG", "WEBP"]), at=st.integers(0, 400), byte=st.integers(0, 255))
def test_a_changed_byte_gives_a_picture_or_a_named_error(scratch, format_name, at, byte):
    content = bytearray(encoded(NOISE, format_name))
    content[at] = byte
    (scratch / "changed").write_bytes(content)
    try:
        assert read_picture(scratch / "changed", 320).pixels.shape[2] == 3
    except UnreadablePhoto as error:
        assert "changed" in str(error)
