import numpy as np
import pytest

from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.bayes.subset_likelihoods import SubsetLikelihoods


def fitted(values, labels, **settings):
    values, labels = np.array(values, float), np.array(labels)
    features, classes = (list(map(str, range(count))) for count in (values.shape[1], labels.max() + 1))
    return HistogramBayes.fit(features, classes, values, labels, HistogramSettings(bin_width=1, **settings))


@pytest.fixture(scope="module")
def rows():
    random = np.random.default_rng(0)
    labels = random.choice(3, 600, p=[0.2, 0.3, 0.5])
    return (random.integers(0, 5, (600, 3)) + labels[:, None]) % 6, labels


@pytest.mark.parametrize("smoothing", [0.1, 1])
@pytest.mark.parametrize("priors", ["empirical", "equal"])
def test_independent_equals_categorical_nb(rows, smoothing, priors):
    naive_bayes = pytest.importorskip("sklearn.naive_bayes")
    twin = naive_bayes.CategoricalNB(alpha=smoothing, fit_prior=priors == "empirical").fit(*rows)
    grid = np.indices((6, 6, 6)).reshape(3, -1).T
    decisions = fitted(*rows, independent=True, smoothing=smoothing, priors=priors).predict(grid)
    assert np.array_equal(decisions.labels, twin.predict(grid))
    np.testing.assert_allclose(decisions.probability, twin.predict_proba(grid).max(axis=1))


def test_joint_equals_a_dense_histogram(rows):
    values, labels = rows
    dense = np.array([np.histogramdd(values[labels == label], [range(7)] * 3)[0] for label in range(3)]) + 0.5
    joint = (dense / dense.sum(axis=(1, 2, 3), keepdims=True))[:, *values.T].T * [0.5, 0.3, 0.2]
    model = fitted(*rows, smoothing=0.5, priors="0=5,1=3,2=2")
    posteriors, _ = model.posteriors(model.log_likelihoods(values))
    np.testing.assert_allclose(posteriors, joint / joint.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("independent", [False, True])
def test_a_subset_equals_fitting_on_it(rows, independent):
    values, labels = rows[0][:, [0, 2]], rows[1]
    np.testing.assert_allclose(
        fitted(*rows, independent=independent).over([0, 2]).log_likelihoods(values),
        fitted(values, labels, independent=independent).log_likelihoods(values),
    )


@pytest.mark.parametrize(("rule", "label"), [("prior", 1), ("first", 0)])
def test_gaps_and_values_out_of_range_follow_the_rule(rule, label):
    decisions = fitted([[0], [2], [2], [2]], [0, 1, 1, 1], unseen=rule).predict(
        np.array([[1], [-9], [1e300]])
    )
    assert decisions.labels.tolist() == [label] * 3
    assert decisions.probability.tolist() == [[0.25, 0.75][label]] * 3
    assert decisions.unseen.all()


def test_an_independent_feature_out_of_range_is_left_out():
    decisions = fitted([[0, 0], [1, 1], [1, 1]], [0, 1, 1], independent=True).predict(np.array([[0, 99]]))
    assert (decisions.labels[0], decisions.unseen[0]) == (0, False)


def test_many_features_store_only_occupied_cells():
    values, labels = np.random.default_rng(0).integers(0, 1000, (50, 200)), np.arange(50) % 2
    model = fitted(values, labels, smoothing=1)
    assert model.tallies[0].cells.shape == (50, 200)
    assert np.array_equal(model.predict(values).labels, labels)


def test_blur_equals_convolving_a_dense_histogram():
    values, labels = np.array([0, 1, 1, 4, 7, 9, 9]), np.array([0, 0, 0, 1, 1, 1, 0])
    dense = [np.bincount(values[labels == label], minlength=10) for label in (0, 1)]
    blurred = np.array([np.convolve(counts, np.array([1, 2, 3, 2, 1]) / 9) for counts in dense]).T + 0.5
    model = fitted(values[:, None], labels, independent=True, blur=0.3, smoothing=0.5)
    likelihoods = np.exp(model.log_likelihoods(np.arange(-2, 12)[:, None]))
    np.testing.assert_allclose(likelihoods, blurred / blurred.sum(axis=0))


SETTINGS = [{}, {"smoothing": 0.1}, {"independent": True}, {"independent": True, "blur": 0.4, "smoothing": 1}]


@pytest.mark.parametrize("settings", SETTINGS)
def test_leaving_a_row_out_equals_fitting_without_it(rows, settings):
    values, labels = rows
    left_out = fitted(*rows, **settings).log_likelihoods(values[:8], labels[:8])
    for row in range(8):
        without = fitted(np.delete(values, row, 0), np.delete(labels, row), **settings)
        np.testing.assert_allclose(left_out[row], without.log_likelihoods(values[[row]])[0])


@pytest.mark.parametrize("settings", SETTINGS)
def test_subsets_in_any_order_equal_their_own_models(settings):
    random = np.random.default_rng(0)
    model = fitted(random.integers(0, 4, (200, 6)), np.arange(200) % 3, **settings)
    cells = random.integers(-1, 5, (50, 6))
    log_likelihoods = SubsetLikelihoods.of(model, cells)
    for _ in range(40):
        subset = tuple(sorted(random.choice(6, random.integers(1, 7), replace=False).tolist()))
        np.testing.assert_allclose(
            log_likelihoods(subset), model.over(subset).log_likelihoods(cells[:, subset])
        )


@pytest.mark.parametrize("independent", [False, True])
def test_a_row_with_gaps_is_judged_by_the_rows_that_have_its_other_features(rows, independent):
    values, labels = np.where(np.random.default_rng(0).random((600, 3)) < 0.2, np.nan, rows[0]), rows[1]
    model = fitted(values, labels, independent=independent, smoothing=1)
    found = model.log_likelihoods(cells := model.grid.cells(values[:60]))
    for row, logs in zip(values, found, strict=False):
        known = np.flatnonzero(~np.isnan(row))
        expected = np.full(3, float(len(known) > 0))
        for part in known[:, None] if independent else [known]:
            same, whole = (values[:, part] == row[part]).all(axis=1), ~np.isnan(values[:, part]).any(axis=1)
            expected *= (np.bincount(labels, same) + 1) / (np.bincount(labels, whole) + 6 ** len(part))
        np.testing.assert_allclose(np.exp(logs), expected)
    by_subset = SubsetLikelihoods.of(model, cells)((0, 2))
    np.testing.assert_allclose(by_subset, model.over([0, 2]).log_likelihoods(cells[:, [0, 2]]))


@pytest.mark.parametrize("blur", [0, 0.5])
def test_a_feature_that_a_class_or_all_rows_lack_rules_nothing_out(blur):
    values = [[0, 1, np.nan], [0, 2, np.nan], [5, np.nan, np.nan]]
    model = fitted(values, [0, 0, 1], independent=True, blur=blur)
    assert model.predict(np.array([[5.0, 1, 1], [0, 2, np.nan]])).labels.tolist() == [1, 0]
