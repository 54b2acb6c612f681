"""How tokens become descriptors. tests/network has the network itself."""

import numpy as np
import pytest

from nbnn_cli.core.descriptors import DescriptorKind, unit_rows
from nbnn_cli.core.errors import SettingsError
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.features.tiles import grid_of
from nbnn_cli.network.loading import load_network
from tests.features.pictures import cosines, picture, texture
from tests.network.checkpoints import tiny_tensors, write_checkpoint


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """It has registers, which must not be taken for patches."""
    return write_checkpoint(tmp_path_factory.mktemp("tiny"), tiny_tensors(registers=True))


def extractor(model, recipe_one=False, **settings):
    if recipe_one:
        recipe = {"max_side": 320, "deep_model": model, "revision": ""}
        return Extractor.like([DescriptorKind("dinov2", 24, "float16", recipe=recipe)], "old.h5")
    return Extractor(ExtractSettings("dinov2", deep_model=model, **settings))


def described(model, photo, **settings):
    return extractor(model, **settings).describe([photo])[0]


@pytest.mark.parametrize(
    ("settings", "version", "dtype"),
    [
        ({"recipe_one": True}, 1, "float16"),
        ({}, 2, "int8"),
        ({"deep_patches": 24}, 2, "int8"),
        ({"deep_pool": 2}, 2, "int8"),
        ({"deep_texture": True}, 2, "int8"),
        ({"deep_precision": "float32"}, 2, "float16"),
    ],
)
def test_only_a_stored_file_chooses_recipe_1_and_the_kinds_can_make_it_again(model, settings, version, dtype):
    patches, whole = kinds = extractor(model, **settings).kinds
    assert (patches.name, patches.version, patches.dtype) == ("dinov2", version, dtype)
    assert (whole.name, whole.whole_image, whole.dtype) == ("dinov2-global", True, "float16")
    assert Extractor.like(kinds, "index.h5").kinds == kinds


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"recipe_one": True}, 0.9999),
        ({"deep_patches": 24, "deep_precision": "float32"}, 0.9999),
        ({"deep_patches": 24}, 0.99),
    ],
)
def test_descriptors_are_the_network_s_tokens(model, settings, least):
    photo = picture(255 * texture(84, 56))
    [tokens] = load_network(model, precision="float32").runner.tokens(photo.pixels)
    found, kind = described(model, photo, **settings), extractor(model, **settings).kinds[0]
    assert cosines(found["dinov2-global"].vectors, tokens[:1]).min() > least
    assert cosines(found["dinov2"].vectors, tokens[5:]).min() > least
    assert found["dinov2"].xy.tolist() == [[x, y] for y in range(7, 56, 14) for x in range(7, 84, 14)]
    assert np.linalg.norm(kind.unit_vectors(found["dinov2"].vectors), axis=1) == pytest.approx(1, abs=0.01)


def test_texture_adds_the_middle_layer_to_the_patches_alone(model):
    photo = picture(255 * texture(84, 56))
    last, middle = load_network(model, precision="float32").runner.tokens(photo.pixels, [1 / 2])
    found = described(model, photo, deep_patches=24, deep_precision="float32", deep_texture=True)
    assert cosines(found["dinov2"].vectors, (unit_rows(last) + unit_rows(middle))[5:]).min() > 0.9999
    assert cosines(found["dinov2-global"].vectors, last[:1]).min() > 0.9999


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({"recipe_one": True}, [12, 1, 391, 23]),
        ({"max_side": 112}, [48, 49, 48, 48]),
        ({"deep_patches": 48}, [48, 49, 48, 48]),
    ],
)
def test_only_in_recipe_1_does_the_number_of_patches_follow_the_size(model, settings, counts):
    sizes = [(56, 42), (1, 1), (640, 480), (900, 10)]
    photos = [picture(255 * texture(*size, seed)) for seed, size in enumerate(sizes)]
    batch = extractor(model, **settings).describe(photos)
    assert [len(found["dinov2"]) for found in batch] == counts
    for photo, found in zip(photos, batch, strict=True):
        np.testing.assert_array_equal(
            found["dinov2"].vectors, described(model, photo, **settings)["dinov2"].vectors
        )


def test_pooled_descriptors_lie_at_the_centres_of_their_squares(model):
    found = described(model, picture(255 * texture(300, 200)), deep_patches=24, deep_pool=2)["dinov2"]
    assert found.xy.tolist() == [[x, y] for y in (50, 150) for x in (50, 150, 250)]
    assert found.scale.tolist() == [100] * 6


@pytest.mark.parametrize("size", [(1, 1), (640, 480), (1920, 1080), (5000, 3), (301, 300)])
def test_a_grid_has_about_its_patches_whichever_way_up(size):
    columns, rows = grid_of(*size, 256)
    assert 240 <= columns * rows <= 272
    assert grid_of(*size[::-1], 256) == (rows, columns)


@pytest.mark.parametrize(
    "settings", [{"deep_patches": 0}, {"deep_patches": 10**6}, {"deep_pool": 0}, {"deep_precision": "int4"}]
)
def test_senseless_settings_are_refused(settings):
    with pytest.raises(SettingsError):
        ExtractSettings("dinov2", **settings)
