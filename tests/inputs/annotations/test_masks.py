from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageFilter

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Album, Photo
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.albums import find_photos
from nbnn_cli.inputs.annotations import Annotations
from nbnn_cli.inputs.pictures import photo_size

PHOTO = Photo("cat/1.jpg", "cat", width=100, height=80)
FIRST, SECOND, BOTH = (16, 24, 48, 56), (64, 8, 88, 32), (16, 8, 88, 56)


def painted(background, first, second=None, dtype=np.uint8):
    pixels = np.full((80, 100, *np.shape(background)), background, dtype)
    pixels[24:56, 16:48] = first
    pixels[8:32, 64:88] = background if second is None else second
    return Image.fromarray(pixels)


def as_voc(image):
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [9] * 756 + [224, 224, 192])
    image.paste(255, (0, 70, 100, 74))
    return image


@pytest.fixture
def read(tmp_path):
    def annotation(image, name="1.png", colour="auto"):
        image.save(tmp_path / name)
        return Annotations(tmp_path, Album(tmp_path / "photos", [PHOTO]), colour).of(PHOTO)

    return annotation


@pytest.mark.parametrize(
    ("image", "boxes"),
    [
        pytest.param(painted(0, 255, 255), [BOTH], id="white"),
        pytest.param(painted(255, 0, 0), [BOTH], id="black"),
        pytest.param(painted(0, 255).convert("1"), [FIRST], id="one bit"),
        pytest.param(painted(0, 65535, dtype=np.uint16), [FIRST], id="16 bits"),
        pytest.param(painted(0, 255).filter(ImageFilter.GaussianBlur(1)), [FIRST], id="soft edges"),
        pytest.param(painted(0, 1), [FIRST], id="ones"),
        pytest.param(painted(0, 1, 2), [FIRST, SECOND], id="numbered"),
        pytest.param(painted(0, 1000, 1001, np.uint16), [FIRST, SECOND], id="numbered in 16 bits"),
        pytest.param(painted(0, 127, 255), [FIRST, SECOND], id="spread greys"),
        pytest.param(as_voc(painted(0, 1, 2)), [FIRST, SECOND], id="VOC palette with void"),
        pytest.param(painted((0, 0, 0), (0, 0, 200), (200, 0, 0)), [FIRST, SECOND], id="colours"),
        pytest.param(painted((0, 0, 0, 0), (0, 0, 0, 255)), [FIRST], id="clear layer"),
    ],
)
def test_masks_as_people_have_them(read, image, boxes):
    annotation = read(image)
    assert sorted(annotation.boxes) == boxes
    assert annotation.covers(np.array([[16.0, 40], [48, 40], [100, 80]])).tolist() == [True, False, False]


def test_jpeg_noise_is_no_object(read):
    assert read(painted(255, 0), "1_gt.jpg").boxes == (FIRST,)


def test_the_colour_can_be_set(read):
    assert read(painted(255, 0), colour="white").boxes == ((0, 0, 100, 80),)


def test_a_close_up_follows_the_other_masks(read, tmp_path):
    for name in ("2.png", "3.png"):
        painted(0, 255).save(tmp_path / name)
    assert read(painted(255, 0)).mask.mean() > 0.8


def test_an_empty_mask_has_no_object(read):
    assert read(painted(0, 0)) is None


@pytest.mark.parametrize(("size", "advice"), [((50, 40), "Make it again"), ((80, 100), "EXIF")])
def test_a_mask_of_the_wrong_size_is_named(read, size, advice):
    with pytest.raises(NbnnError, match=rf"1\.png is for a picture of {size[0]}x{size[1]}.*100x80.*{advice}"):
        read(painted(0, 255).resize(size, Image.Resampling.NEAREST))


def test_a_photo_is_no_mask(read):
    with pytest.raises(NbnnError, match="neither black and white nor numbered"):
        read(Image.fromarray(np.random.default_rng(0).integers(0, 256, (80, 100), np.uint8)))


def test_a_damaged_mask_is_an_error(saved, tmp_path):
    annotations = Annotations(saved("masks/1.png", "oops").parent, Album(tmp_path, [PHOTO]), "auto")
    with pytest.raises(NbnnError, match="Repair or delete this mask"):
        annotations.of(PHOTO)


def test_graz_masks_work_as_they_are(data):
    truth = data / "graz02/groundtruth"
    album = find_photos([data / "graz02"], PhotoSettings(), [truth])
    annotations = Annotations(truth, album, "auto")
    assert (len(album.photos), len(annotations.files)) == (722, 513)
    for photo in album.photos[::24]:
        width, height = photo_size(photo.location(album.folder))
        annotation = annotations.of(replace(photo, width=width, height=height))
        mask = truth / photo.path.split("/")[1].replace(".jpg", "_gt.jpg")
        if mask.exists():
            assert np.array_equal(annotation.mask, np.asarray(Image.open(mask).convert("L")) < 128)
        else:
            assert annotation is None
