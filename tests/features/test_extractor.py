import numpy as np
import pytest

from nbnn_cli.core.descriptors import BYTE_UNIT, DescriptorKind
from nbnn_cli.core.errors import NbnnError, SettingsError
from nbnn_cli.core.settings import SAMPLINGS, ExtractSettings
from nbnn_cli.features.canvas import shrunk
from nbnn_cli.features.colour_planes import SIFT_PLANES
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.features.registry import DESCRIBERS
from tests.features.pictures import described, picture, texture

CORE = tuple(name for name in DESCRIBERS if name != "dinov2")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("size", [(1, 1), (15, 200), (16, 16), (33, 17), (3000, 20), (2, 3000), (1200, 90)])
def test_photos_of_any_shape_give_well_formed_patches(size, sampling):
    extractor = Extractor(ExtractSettings(CORE, sampling))
    (found,) = extractor.describe([picture(255 * texture(*size))])
    for kind in extractor.kinds:
        patches = found[kind.name]
        assert patches.vectors.shape == (len(patches.xy), kind.dimensions)
        assert patches.vectors.dtype == kind.dtype
        assert ((patches.xy >= 0) & (patches.xy <= size)).all()
        np.testing.assert_allclose(np.linalg.norm(patches.vectors, axis=1), BYTE_UNIT, atol=5)
    assert len(found["global-color-histogram"]) == 1
    if sampling == "dense":
        assert bool(len(found["sift"])) == (size in [(16, 16), (33, 17), (1200, 90)])


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("colour", [0, 255, (200, 30, 90)])
def test_a_blank_photo_has_no_sift(colour, sampling):
    extractor = Extractor(ExtractSettings(tuple(SIFT_PLANES), sampling))
    (found,) = extractor.describe([picture(np.full((60, 60, 3), colour))])
    assert {name: len(patches) for name, patches in found.items()} == dict.fromkeys(SIFT_PLANES, 0)


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_kinds_extracted_together_equal_those_extracted_alone(sampling):
    photos = [255 * texture(seed=1), 255 * texture(50, 90)]
    together = Extractor(ExtractSettings(CORE, sampling)).describe([picture(each) for each in photos])
    for pixels, found in zip(photos, together, strict=True):
        for name in CORE:
            assert len(found[name])
            np.testing.assert_array_equal(
                found[name].vectors, described(pixels, name, sampling=sampling).vectors
            )


def test_points_and_scales_are_in_pixels_of_the_full_photo():
    small = 255 * texture(64, 48)
    expected, found = described(small), described(small.repeat(3, axis=0).repeat(3, axis=1), max_side=64)
    np.testing.assert_array_equal(found.vectors, expected.vectors)
    np.testing.assert_array_equal(found.xy, 3 * expected.xy)
    np.testing.assert_array_equal(found.scale, 3 * expected.scale)


def test_a_keypoint_lies_on_its_blob():
    rows, columns = np.indices((80, 100)) + 0.5
    blob = 255 * np.exp(-((columns - 60) ** 2 + (rows - 30) ** 2) / (2 * 5**2))
    patches = described(blob[:, :, None].repeat(3, axis=2), sampling="keypoints")
    np.testing.assert_allclose(patches.xy, [[60, 30]], atol=0.5)


@pytest.mark.parametrize(
    ("shape", "expected"), [((50, 80), (50, 80)), ((400, 200), (100, 50)), ((1, 900), (1, 100))]
)
def test_photos_shrink_and_never_grow(shape, expected):
    assert shrunk(np.zeros((*shape, 3), np.uint8), 100).shape == (*expected, 3)


def test_an_extractor_is_made_again_from_its_kinds():
    first = ExtractSettings(("sift", "global-color-histogram"), step=5, cell_sizes=(6, 3), max_side=50)
    second = ExtractSettings(("c-sift", "color-histogram"), "keypoints", root_sift=False)
    original = Extractor(first, second)
    again = Extractor.like(original.kinds, "index.h5")
    assert again.kinds == original.kinds
    (expected,), (found,) = (each.describe([picture(255 * texture())]) for each in (original, again))
    for name, patches in expected.items():
        np.testing.assert_array_equal(found[name].vectors, patches.vectors)


@pytest.mark.parametrize("name", ["sift", "superpoint"])
def test_imported_kinds_cannot_be_made_again(name):
    with pytest.raises(NbnnError, match=r"of index\.h5 were imported"):
        Extractor.like([DescriptorKind(name, 128, "uint8", recipe={"sampling": "imported"})], "index.h5")


def test_a_misspelt_descriptor_gets_a_suggestion():
    with pytest.raises(SettingsError, match="Did you mean 'opponent-sift'"):
        Extractor(ExtractSettings(("oponent-sift",)))
