import json

import numpy as np
import pytest
from sklearn.metrics.pairwise import additive_chi2_kernel

from nbnn_cli.experiments.baselines import chi2_distances
from tests.photos import save, write_classes

CONFIG = """
photos = "list.csv"
split = { train = 3, tune = 2, test = 3 }
baseline.codebook_sizes = [6, 20]
method = [
    { name = "linear", classifier = "bow-linear" },
    { name = "chi2", classifier = "bow-chi2" },
    { name = "probe", classifier = "probe" },
]
"""


def run(folder, nbnn, code=0):
    rows = (f"{path.relative_to(folder)},{path.parent.name}\n" for path in folder.glob("photos/*/*.png"))
    (folder / "list.csv").write_text("path,label\n" + "".join(rows))
    (folder / "study.toml").write_text(CONFIG)
    said = nbnn("experiment", folder / "study.toml", "--data", folder, "--out", folder / "out", code=code)
    return (
        said
        if code
        else [case["runs"][0] for case in json.loads((folder / "out/study.json").read_text())["cases"]]
    )


def words_of(folder, run):
    (name,) = (name for name in run["files"] if name.endswith(".npz"))
    with np.load(folder / "out" / "work" / "words" / name) as stored:
        return stored["20"]


def test_chi2_distances_equal_scikit_learns():
    random = np.random.default_rng(0)
    histograms = (random.random((12, 40)) * (random.random((12, 40)) < 0.3)).astype(np.float32)
    histograms[3] = 0
    expected = -additive_chi2_kernel(histograms, histograms[:7])
    assert chi2_distances(histograms, histograms[:7], 2) == pytest.approx(expected, abs=1e-4)


def test_baselines_learn_from_the_training_photos_alone(tmp_path, nbnn):
    write_classes(tmp_path / "photos")
    before = run(tmp_path, nbnn)
    assert [each["scores"]["accuracy"] for each in before] == [1, 1, 1]
    assert [each["training"]["photos"] for each in before] == [15] * 3
    assert set(before[1]["training"]["chosen"]) == {"codebook_size", "width", "cost"}
    assert len(list((tmp_path / "out" / "work").glob("words/*.npz"))) == 1
    assert words_of(tmp_path, before[0]).sum(axis=1) == pytest.approx(1)

    split = next((tmp_path / "out" / "work").glob("split/*.csv")).read_text().splitlines()
    for shade, line in enumerate(line for line in split if line.endswith(",test")):
        save(tmp_path / line.split(",")[0], np.full((72, 96, 3), shade, np.uint8))
    after = run(tmp_path, nbnn)
    assert [each["scores"]["no_prediction"] for each in after] == [9] * 3
    assert [each["training"] for each in after] == [each["training"] for each in before]
    assert np.array_equal(words_of(tmp_path, after[0])[:15], words_of(tmp_path, before[0])[:15])
