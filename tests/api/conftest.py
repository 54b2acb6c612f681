import pytest

import nbnn_cli
from tests.photos import write_classes


@pytest.fixture(scope="package")
def photos(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("api") / "photos", 6)


@pytest.fixture(scope="package")
def model_file(photos):
    return nbnn_cli.train(photos, photos.parent / "model.h5", nbnn_cli.Preset.named("fast", backend="exact"))


@pytest.fixture
def model(model_file):
    return nbnn_cli.Model(model_file)
