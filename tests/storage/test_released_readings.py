"""Files of format version 1 go on reading deep and transparent photos as that release did."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import nbnn_cli
from tests.photos import save
from tests.storage.samples import unpack_samples


@pytest.fixture(autouse=True)
def narrow(tmp_path, monkeypatch):
    """The released files, and `deep/across/a.png`: a photo whose 16 bits use a narrow range."""
    unpack_samples(1, tmp_path)
    monkeypatch.chdir(tmp_path)
    values = np.asarray(Image.open("photos/across/00.png").convert("L"), np.uint16) * 8 + 7000
    save(tmp_path / "deep/across/a.png", values)
    return values


def test_an_old_model_sees_what_it_saw(nbnn, narrow):
    as_released = np.rint(narrow / 257).astype(np.uint8)
    nbnn("update", "model.h5", "-o", "updated.h5")
    nbnn("train", "photos", "--preset", "fast", "-o", "new.h5")
    for name, same in (("model", True), ("updated", True), ("new", False)):
        deep, flat = nbnn_cli.Model(f"{name}.h5").predict(["deep/across/a.png", as_released])
        assert (deep.photo.digest == flat.photo.digest) == same


def test_another_reading_is_refused_only_for_the_photos_that_it_affects(nbnn):
    nbnn("extract", "photos", "-o", "plain.h5")
    nbnn("distances", "plain.h5", "--index", "index.h5", "-o", "d.h5")
    nbnn("extract", "photos", "deep", "-o", "mixed.h5")
    refusal = nbnn("distances", "mixed.h5", "--index", "index.h5", "-o", "d.h5", code=1).stderr
    assert "which affects across/a.png. Run `nbnn extract` with --like index.h5" in refusal
    nbnn("extract", "photos", "deep", "--like", "index.h5", "-o", "alike.h5")
    nbnn("distances", "alike.h5", "--index", "index.h5", "-o", "d.h5")


def test_old_features_are_asked_through_their_photos(nbnn):
    nbnn("extract", "photos", "-o", "plain.h5")
    nbnn("index", "plain.h5", "-o", "new-index.h5")
    nbnn("distances", "features.h5", "--index", "new-index.h5", "-o", "d.h5")
    Path("deep/across/a.png").replace("photos/dots/01.png")
    assert (
        "dots/01.png"
        in nbnn("distances", "features.h5", "--index", "new-index.h5", "-o", "d.h5", code=1).stderr
    )
