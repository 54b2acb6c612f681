"""Deep, transparent, turned and annotated files give the picture that their owner sees."""

import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image, PngImagePlugin

import nbnn_cli
from nbnn_cli.core.descriptors import Decoder
from nbnn_cli.inputs.pictures import decoder_for, photo_size, read_picture
from tests.photos import save, texture

COLOUR = texture("dots", np.random.default_rng(0))
COLOUR[0, :2] = [[0], [255]]
GREY = COLOUR[:, :, 1]


def encoded(image, format_name, **options):
    stream = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(stream, format_name, **options)
    return stream.getvalue()


def shown(content, version=3):
    return read_picture(content, 320, Decoder(version)).pixels.astype(int)


def spoilt(values, *marks):
    values = values.copy()
    for row, mark in enumerate(marks):
        values[10 + row, :2] = mark
    return values


@pytest.mark.parametrize(
    "values",
    [
        GREY.astype(np.uint16) * 257,
        GREY.astype(np.uint16),
        GREY.astype(np.uint16) * 16,
        GREY.astype(np.uint16) + 7750,
        GREY.astype(np.int32) * 8 - 1000,
        spoilt(GREY.astype(np.uint16) + 7750, 0, 65535, 60000),
        np.float32(GREY / 255),
        np.float32(GREY),
        np.float32(GREY * 1e-6 + 0.5),
        spoilt(np.float32(GREY / 255), 1e6, -3e38, np.nan, np.inf, 5e4),
    ],
)
@pytest.mark.parametrize("version", [2, 3])
def test_deep_grey_keeps_its_contrast(values, version):
    difference = np.abs(shown(encoded(values, "TIFF"), version)[:, :, 0] - GREY)
    assert np.delete(difference, np.s_[10:15], axis=0).max() <= 1


def cells(brightness, seed, radius=9):
    """Discs of an 8-bit brightness on a dark ground, as floats."""
    random = np.random.default_rng(seed)
    discs = np.zeros((96, 96))
    for centre in random.integers(12, 84, (4, 2)).tolist():
        cv2.circle(discs, centre, radius, 1, -1)
    return 10 + discs * brightness + random.normal(0, 1.5, discs.shape)


@pytest.mark.parametrize("radius", [2, 9])
@pytest.mark.parametrize(
    ("gain", "offset", "dtype"),
    [
        (4, 0, "u2"),
        (16, 0, "u2"),
        (64, 0, "u2"),
        (250, 0, "u2"),
        (1, 7750, "u2"),
        (8, -900, "i4"),
        (1e-4, 0, "f4"),
    ],
)
def test_dim_cells_stay_dimmer_than_bright_ones(gain, offset, dtype, radius):
    files = [
        encoded((cells(each, 0, radius) * gain + offset).astype(dtype), "TIFF") for each in (0, 30, 70, 200)
    ]
    decoder = decoder_for(files)
    peaks = [int(read_picture(file, 320, decoder).pixels.max()) for file in files]
    assert min(np.diff(peaks)) >= 15 and peaks[3] >= 2 * peaks[2]


def test_narrow_ranges_keep_their_contrast_however_far_apart_they_lie():
    files = [encoded(GREY.astype(np.uint16) + offset, "PNG") for offset in (5000, 12000, 19000, 40000)]
    pictures = [read_picture(file, 320, decoder_for(files[:3])).pixels[:, :, 0] for file in files]
    assert all(np.corrcoef(each.ravel(), GREY.ravel())[0, 1] > 0.98 for each in pictures)
    assert pictures[0].max() < pictures[1].min() < pictures[1].max() < pictures[2].min()


def test_a_model_keeps_the_levels_of_its_training_photos(nbnn, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    labels = {seed: ("dim", "bright")[seed % 2] for seed in range(16)}
    for seed, label in labels.items():
        values = cells(40 if label == "dim" else 200, seed) * 16
        save(tmp_path / ("photos" if seed < 8 else "new") / label / f"{seed}.tif", values.astype(np.uint16))
    nbnn("train", "photos", "--descriptor", "global-color-histogram", "-o", "model.h5")
    nbnn("update", "model.h5", "--remove", "dim/0.tif", "-o", "updated.h5")
    model = nbnn_cli.Model("updated.h5")
    assert all(
        model.predict(f"new/{labels[seed]}/{seed}.tif")[0].label == labels[seed] for seed in range(8, 16)
    )
    (kind,) = json.loads(nbnn("info", "updated.h5", "--json").stdout)["descriptors"]
    assert (kind["reading"], kind["levels"]) == (3, {"integer": [0, 4095]})


def test_a_wide_border_of_no_data_is_black():
    values = np.pad(np.float32(GREY) + 300, 20, constant_values=-9999)
    assert np.array_equal(shown(encoded(values, "TIFF"))[:, :, 0], np.pad(GREY, 20))


def test_a_dull_photo_saved_in_16_bits_stays_dull():
    dull = GREY // 8 + 100
    picture = read_picture(encoded(dull.astype(np.uint16) * 257, "PNG"), 320)
    assert np.array_equal(picture.pixels[:, :, 0], dull) and not picture.retoned


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("gain", "offset"), [(257, 0), (16, 0), (1, 7750)])
def test_deep_colour_keeps_its_contrast(suffix, gain, offset):
    content = cv2.imencode(suffix, COLOUR[:, :, ::-1].astype(np.uint16) * gain + offset)[1].tobytes()
    assert max(np.abs(shown(content, version) - COLOUR).max() for version in (2, 3)) <= 1
    assert read_picture(content, 320).retoned == (gain != 257)
    assert np.array_equal(shown(content, 1), (COLOUR.astype(int) * gain + offset) >> 8)


@pytest.mark.parametrize(("paint", "backdrop"), [(255, 0), (240, 0), (0, 255), (150, 255)])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_shape_stands_out_from_its_transparent_background(paint, backdrop, mode):
    shape = GREY > 128
    image = Image.fromarray(np.dstack([np.full_like(COLOUR, paint), shape * np.uint8(255)]))
    content = encoded(image.quantize() if mode == "P" else image.convert(mode), "PNG")
    assert np.array_equal(shown(content)[:, :, 0], np.where(shape, paint, backdrop))
    assert np.array_equal(shown(content, 1)[:, :, 0], np.where(shape, paint, 255))


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("mode", ["L", "P", "RGBA", "I;16"])
def test_a_turned_tiff_is_upright(saved, orientation, mode):
    undo = {6: np.rot90, 8: lambda pixels: np.rot90(pixels, -1), 5: np.transpose, 2: np.fliplr, 4: np.flipud}
    undo |= {3: lambda pixels: np.rot90(pixels, 2), 7: lambda pixels: np.rot90(pixels, 2).T}
    stored, exif = undo[orientation](GREY), Image.Exif()
    exif[0x0112] = orientation
    image = (
        Image.fromarray(stored.astype(np.uint16) * 257)
        if mode == "I;16"
        else Image.fromarray(stored).convert(mode)
    )
    path = saved("turned.tif", encoded(image, "TIFF", exif=exif))
    assert np.array_equal(shown(path)[:, :, 0], GREY) and photo_size(path) == (96, 72)


@pytest.mark.parametrize("key", ["Comment", "XML:com.adobe.xmp"])
def test_a_png_may_hold_a_long_text(key):
    notes, exif = PngImagePlugin.PngInfo(), Image.Exif()
    notes.add_text(key, "history " * 400_000, zip=True)
    notes.add_itxt(key, "é" * 2_000_000, zip=True)
    exif[0x0112] = 3
    assert np.array_equal(shown(encoded(COLOUR, "PNG", pnginfo=notes, exif=exif)), np.rot90(COLOUR, 2))
