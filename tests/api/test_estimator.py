"""`NBNNClassifier` in scikit-learn's own tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from nbnn_cli import NBNNClassifier, NbnnError, Preset


@pytest.fixture
def paths(photos):
    return sorted(photos.glob("*/*.png"))


@pytest.fixture
def labels(paths):
    return [path.parent.name for path in paths]


def test_it_gives_the_numbers_of_train(paths, labels, model):
    fitted = NBNNClassifier(Preset.named("fast", backend="exact")).fit(paths, labels)
    expected = [each.probabilities for each in model.predict(paths)]
    np.testing.assert_array_equal(fitted.predict_proba(paths), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(paths), expected)
    with pytest.raises(NotFittedError):
        clone(fitted).predict(paths)


def test_numbers_as_labels_keep_their_type_and_order(paths, labels):
    numbers = [{"across": 10, "dots": 2, "upright": -1}[label] for label in labels]
    grey = np.stack([np.asarray(Image.open(path).convert("L")) for path in paths])
    fitted = NBNNClassifier("fast").fit(grey, numbers)
    assert (fitted.classes_.tolist(), fitted.predict(grey).tolist()) == ([-1, 2, 10], numbers)
    assert fitted.predict_proba(np.zeros_like(grey[:1])).tolist() == [[pytest.approx(1 / 3)] * 3]


def test_cross_validation_and_grid_search(paths, labels):
    series = pd.Series(map(str, paths), index=range(len(paths), 0, -1))
    assert cross_val_score(NBNNClassifier("fast"), series, pd.Series(labels), cv=2).tolist() == [1, 1]
    colour_only = Preset.named("fast", descriptors="global-color-histogram")
    opening = FunctionTransformer(lambda some: [Image.open(path).copy() for path in some])
    grid = {"nbnnclassifier__preset": [colour_only, "fast"]}
    search = GridSearchCV(make_pipeline(opening, NBNNClassifier()), grid, cv=2, scoring="neg_log_loss")
    assert search.fit(paths, labels).best_params_ == {"nbnnclassifier__preset": "fast"}


def test_one_photo_per_class_still_gives_probabilities(paths, labels):
    fitted = NBNNClassifier("fast").fit(paths[::6], labels[::6])
    assert fitted.score(paths, labels) == 1
    assert fitted.predict_proba(paths).sum(axis=1) == pytest.approx(1)


def test_bad_samples_are_errors(paths, labels):
    classifier = NBNNClassifier("fast")
    with pytest.raises(NbnnError, match=r"gone\.png"):
        classifier.fit([*paths, "gone.png"], [*labels, "dots"])
    with pytest.raises(NbnnError, match="17 labels for 18 photos"):
        classifier.fit(paths, labels[1:])
    with pytest.raises(NbnnError, match=r"gone\.png"):
        classifier.fit(paths, labels).predict(["gone.png"])
