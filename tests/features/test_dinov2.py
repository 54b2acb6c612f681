"""With the real facebook/dinov2-small, which is downloaded once."""

import numpy as np
import pytest

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import ExtractSettings
from nbnn_cli.features.extractor import Extractor
from tests.features.pictures import cosines, picture, texture

SETTINGS = ExtractSettings(("dinov2",))


@pytest.fixture(scope="module")
def transformers():
    pytest.importorskip("torch", reason="the `deep` extra is not installed")
    return pytest.importorskip("transformers", reason="the `deep` extra is not installed")


@pytest.fixture(scope="module")
def network(transformers):
    return transformers.AutoModel.from_pretrained(SETTINGS.deep_model)


@pytest.fixture(scope="module")
def extractor(transformers):
    return Extractor(SETTINGS)


def test_the_kinds_record_the_model_and_its_revision(extractor):
    patches, whole = extractor.kinds
    assert (patches.name, patches.dimensions, patches.dtype) == ("dinov2", 384, "float16")
    assert (whole.name, whole.whole_image) == ("dinov2-global", True)
    assert patches.recipe["deep_model"] == "facebook/dinov2-small"
    assert len(patches.recipe["revision"]) == 40


def test_descriptors_are_the_model_s_own_tokens(extractor, network):
    import torch

    photo = picture(255 * texture(70, 42))
    standardised = (photo.pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.inference_mode():
        tokens = (
            network(torch.tensor(standardised).permute(2, 0, 1)[None].float()).last_hidden_state[0].numpy()
        )
    (found,) = extractor.describe([photo])
    assert cosines(found["dinov2-global"].vectors, tokens[:1]).min() > 0.9999
    assert cosines(found["dinov2"].vectors, tokens[1:]).min() > 0.9999
    assert found["dinov2"].xy.tolist() == [[x, y] for y in (7, 21, 35) for x in (7, 21, 35, 49, 63)]
    np.testing.assert_allclose(np.linalg.norm(found["dinov2"].vectors.astype(float), axis=1), 1, atol=0.01)


def test_a_batch_of_mixed_sizes_keeps_its_order(extractor):
    sizes = [(56, 42), (1, 1), (56, 42), (900, 10)]
    photos = [picture(255 * texture(*size, seed)) for seed, size in enumerate(sizes)]
    batch = extractor.describe(photos)
    assert [len(found["dinov2"]) for found in batch] == [12, 1, 12, 23]
    for photo, found in zip(photos, batch, strict=True):
        assert (
            cosines(found["dinov2"].vectors, extractor.describe([photo])[0]["dinov2"].vectors).min() > 0.9999
        )


def test_a_copy_in_a_folder_has_the_same_weights(extractor, network, tmp_path):
    network.save_pretrained(tmp_path)
    copy = Extractor.like(extractor.kinds, "index.h5", str(tmp_path))
    assert [kind.name for kind in copy.kinds] == ["dinov2", "dinov2-global"]
    assert copy.kinds[0].recipe["deep_model"] == str(tmp_path)
    assert copy.kinds[0].recipe["weights"] == extractor.kinds[0].recipe["weights"]


def test_a_folder_without_a_model_is_explained(transformers, tmp_path):
    with pytest.raises(NbnnError, match="Cannot load the model"):
        Extractor(ExtractSettings(("dinov2",), deep_model=str(tmp_path)))


def test_a_model_of_another_family_is_refused(transformers, tmp_path):
    config = transformers.ViTConfig(
        hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8
    )
    transformers.ViTModel(config).save_pretrained(tmp_path)
    with pytest.raises(NbnnError, match="is a vit model"):
        Extractor(ExtractSettings(("dinov2",), deep_model=str(tmp_path)))
