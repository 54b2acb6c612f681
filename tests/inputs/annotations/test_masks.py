import numpy as np
import pytest
from PIL import Image, ImageFilter

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import PhotoSettings
from nbnn_cli.inputs.annotations.collection import annotated_album
from tests.annotation_files import voc

FIRST, SECOND, BOTH = (16, 24, 48, 56), (64, 8, 88, 32), (16, 8, 88, 56)
BLACK, WHITE, RED, BLUE = (0, 0, 0), (255, 255, 255), (128, 0, 0), (0, 0, 200)


def painted(background, first, second=None, dtype=np.uint8):
    pixels = np.full((80, 100, *np.shape(background)), background, dtype)
    pixels[24:56, 16:48] = first
    pixels[8:32, 64:88] = background if second is None else second
    return Image.fromarray(pixels)


def as_voc(image):
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0] + [9] * 756 + [224, 224, 192])
    image.paste(255, (0, 70, 100, 74))
    return image


def trimap(background, outline, core):
    image = painted(background, outline)
    image.paste(core, (19, 27, 45, 53))
    return image


def soft(image, radius=1):
    return image.filter(ImageFilter.GaussianBlur(radius))


@pytest.fixture
def read(annotated):
    def photo(image, name="1.png", **settings):
        return annotated({"photos/cat/1.jpg": None, f"truth/{name}": image}, **settings)["cat/1.jpg"]

    return photo


MASKS = {
    "white": (painted(0, 255, 255), [BOTH]),
    "black": (painted(255, 0, 0), [BOTH]),
    "one bit": (painted(0, 255).convert("1"), [FIRST]),
    "16 bits": (painted(0, 65535, dtype=np.uint16), [FIRST]),
    "ones": (painted(0, 1), [FIRST]),
    "numbered": (painted(0, 1, 2), [FIRST, SECOND]),
    "numbered in 16 bits": (painted(0, 1000, 1001, np.uint16), [FIRST, SECOND]),
    "spread greys": (painted(0, 127, 255), [FIRST, SECOND]),
    "VOC palette with void": (as_voc(painted(0, 1, 2)), [FIRST, SECOND]),
    "colours": (painted(BLACK, BLUE, RED), [FIRST, SECOND]),
    "clear layer": (painted((0, 0, 0, 0), (0, 0, 0, 255)), [FIRST]),
    "Oxford Pets": (trimap(2, 3, 1), [FIRST]),
    "matting trimap": (trimap(0, 128, 255), [FIRST]),
    "two on one": (painted(1, 2), [FIRST]),
    "zero on one": (painted(1, 0), [FIRST]),
    "numbers on white": (painted(255, 0, 1), [FIRST, SECOND]),
    "colours on white": (painted(WHITE, BLUE, RED), [FIRST, SECOND]),
    "a colour map": (painted((68, 1, 84), (253, 231, 36)), [FIRST]),
    "soft": (soft(painted(0, 255)), [FIRST]),
    "very soft": (soft(painted(0, 255), 4), [FIRST]),
    "soft in 16 bits": (Image.fromarray(np.asarray(soft(painted(0, 255), 2)) * np.uint16(257)), [FIRST]),
    "soft grey": (soft(painted(0, 100), 2), [FIRST]),
    "soft on grey": (soft(painted(128, 255), 2), [FIRST]),
    "soft colours": (soft(painted(BLACK, BLUE, RED)), [FIRST, SECOND]),
    "soft greys": (soft(painted(0, 127, 255)), [FIRST, SECOND]),
    "a resized number": (
        painted(0, 2).resize((50, 40)).resize((100, 80), Image.Resampling.BILINEAR),
        [FIRST],
    ),
    "soft numbers": (soft(painted(0, 1, 3), 0.6), [FIRST, SECOND]),
}


@pytest.mark.parametrize(("image", "boxes"), MASKS.values(), ids=MASKS)
def test_masks_as_people_have_them(read, image, boxes):
    photo = read(image)
    np.testing.assert_allclose(sorted(photo.boxes), boxes, atol=1)
    assert {each.label for each in photo.objects} == {"cat"}
    assert photo.true_pixels()[40, [18, 50]].tolist() == [True, False]


@pytest.mark.parametrize(
    ("image", "boxes"), [(painted(255, 0), [FIRST]), (painted(BLACK, BLUE, RED), [FIRST, SECOND])]
)
def test_jpeg_noise_is_no_object(read, image, boxes):
    np.testing.assert_allclose(sorted(read(image, "1_gt.jpg").boxes), boxes, atol=1)


def test_the_colour_can_be_set(read):
    assert read(painted(255, 0), mask_object="white").boxes == ((0, 0, 100, 80),)
    assert read(painted(0, 255), mask_object="black").boxes == ((0, 0, 100, 80),)


def test_a_close_up_follows_the_other_masks(read, annotated):
    annotated({"photos/cat/2.jpg": None, "truth/2.png": painted(0, 255), "truth/3.png": painted(0, 255)})
    assert read(painted(255, 0)).true_pixels().mean() > 0.8


def test_an_empty_mask_has_no_object(read, caplog):
    assert read(painted(0, 0)).objects == ()
    assert "cover none of any photo" in caplog.text


def test_a_mask_of_half_the_size_is_scaled_aloud(read, caplog):
    photo = read(painted(0, 255).resize((50, 40), Image.Resampling.NEAREST))
    assert np.array_equal(photo.true_pixels(), np.asarray(painted(0, 255)) > 0)
    assert "picture of 50x40" in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (painted(0, 255).resize((80, 100)), "picture of 80x100.*100x80"),
        (Image.fromarray(np.random.default_rng(0).integers(0, 256, (80, 100), np.uint8)), "neither black"),
        ("oops", "Repair or delete this mask"),
    ],
)
def test_what_is_no_mask_of_the_photo_is_named(read, content, cause):
    with pytest.raises(NbnnError, match=rf"1\.png.*{cause}"):
        read(content)


def test_boxes_beside_a_mask_name_its_objects(annotated):
    files = {
        "voc/JPEGImages/1.jpg": None,
        "voc/SegmentationObject/1.png": painted(0, 1, 2),
        "voc/SegmentationClass/1.png": painted(0, 8, 12),
        "voc/Annotations/1.xml": voc([("dog", (63, 7, 88, 32)), ("cat", FIRST)]),
    }
    (photo,) = annotated(files, "voc", "voc").values()
    assert [(each.label, each.box) for each in photo.objects] == [("cat", FIRST), ("dog", SECOND)]


def test_graz_masks_work_as_they_are(data):
    truth = data / "graz02/groundtruth"
    album = annotated_album(sorted(data.glob("graz02/[bcp]*/*0.jpg")), [truth], PhotoSettings()).album
    assert len(album.photos) > 30
    for photo in album.photos:
        mask = truth / photo.path.replace(".jpg", "_gt.jpg")
        expected = np.asarray(Image.open(mask).convert("L")) < 128 if mask.exists() else None
        assert np.array_equal(photo.true_pixels(), expected)
