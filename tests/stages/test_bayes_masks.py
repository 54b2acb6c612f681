import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def predict(nbnn, tmp_path):
    """Fits a model in which red is skin, and applies it to a photo of a red, a blue and a green pixel."""
    (tmp_path / "photos/a").mkdir(parents=True)
    pixels = np.array([[[250, 0, 0], [0, 0, 250], [0, 250, 0]]], np.uint8)
    Image.fromarray(pixels).save(tmp_path / "photos/a/1.png")
    (tmp_path / "table.txt").write_text("0 0 250 skin\n" + "250 0 0 other\n" * 3)

    def run(*options, columns="B,G,R,label", code=0):
        model = tmp_path / "model.h5"
        nbnn(
            "bayes",
            "fit",
            tmp_path / "table.txt",
            "--columns",
            columns,
            "--no-header",
            *("--joint", "--bin-width", 100, "--smoothing", 0, "--unseen", "prior"),
            "-o",
            model,
        )
        return nbnn("bayes", "predict", model, tmp_path / "photos", *options, code=code)

    return run


@pytest.mark.parametrize(
    ("options", "mask", "probability"),
    [([], [255, 0, 0], [255, 0, 64]), (["--class", "other"], [0, 255, 255], [0, 255, 191])],
)
def test_masks_and_probabilities(predict, tmp_path, options, mask, probability):
    predict("--masks", tmp_path / "out", *options)
    assert np.asarray(Image.open(tmp_path / "out/a/1.png.mask.png")).tolist() == [mask]
    assert np.asarray(Image.open(tmp_path / "out/a/1.png.probability.png")).tolist() == [probability]


def test_unreadable_photos_and_earlier_masks_are_skipped(predict, tmp_path):
    (tmp_path / "photos/broken.jpg").write_text("oops")
    for _ in range(2):
        result = predict("--masks", tmp_path / "photos/out")
        assert "broken.jpg" in result.stderr and "for 1 photo " in result.stdout


def test_misuse_is_explained(predict, tmp_path):
    assert "--masks DIR" in predict(code=2).stderr
    assert "a folder of its own" in predict("--masks", tmp_path / "photos", code=1).stderr
    assert "are not colours" in predict("--masks", tmp_path / "out", columns="x,y,z,label", code=1).stderr
