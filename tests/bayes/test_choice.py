"""`bayes fit` and `bayes subsets` choose the settings that were not given."""

import json
import re

import numpy as np
import pytest

from scripts.bayes_accuracy import TABLES, accuracies


@pytest.fixture
def table(tmp_path):
    def write(values, labels, name="table.csv"):
        header = ",".join([*(f"f{column}" for column in range(values.shape[1])), "label"])
        np.savetxt(tmp_path / name, np.c_[values, labels], "%g", ",", header=header, comments="")
        return tmp_path / name

    return write


@pytest.fixture
def accuracy(nbnn, tmp_path):
    def fit_and_score(train, test, *options):
        nbnn("bayes", "fit", train, *options, "-o", tmp_path / "model.h5")
        return float(
            re.search(r"accuracy (\S+),", nbnn("bayes", "predict", tmp_path / "model.h5", test).stdout)[1]
        )

    return fit_and_score


def chessboard(rows, columns, seed=0):
    """The first two columns tell the class only together. The others are noise."""
    values = np.random.default_rng(seed).uniform(-1, 1, (rows, columns))
    return values, (values[:, 0] > 0) ^ (values[:, 1] > 0)


@pytest.mark.parametrize("name", ["Iris", "Wine", "Breast cancer"])
def test_the_choice_is_within_three_points_of_gaussian_nb(name):
    rates = accuracies(*TABLES[name]())
    assert rates["Chosen"] > max(rates["scikit-learn"] - 3, 90)


def test_words_and_gaps_are_within_two_points_of_scikit_learn():
    rates = accuracies(*TABLES["Words and gaps"]())
    assert rates["Chosen"] > max(rates["scikit-learn"] - 2, 85)


@pytest.mark.parametrize("skew", [np.exp, lambda z: 1000 - np.exp(z), lambda z: np.floor(np.exp(z)), np.sinh])
def test_a_skewed_column_does_about_as_well_as_the_best_threshold(table, accuracy, skew):
    labels = np.arange(1200) % 2
    normal = np.random.default_rng(0).normal(2 * labels - 1)
    values = skew(3 * normal)[:, None]
    train, test = table(values[:600], labels[:600]), table(values[600:], labels[600:], "test.csv")
    assert accuracy(train, test) > np.mean((normal[600:] > 0) == labels[600:]) - 0.04


@pytest.mark.parametrize(
    "options", ["", "--priors equal", "--smoothing 0", "--unseen first", "--bins 8", "--blur 0.5", "--blur 0"]
)
def test_one_option_leaves_the_others_to_cross_validation(nbnn, table, accuracy, tmp_path, options):
    values, labels = TABLES["Wine"]()
    train, test = table(values[::2], labels[::2]), table(values[1::2], labels[1::2], "test.csv")
    assert accuracy(train, test, *options.split()) > 0.88
    assert "priors" in options or f"{options}" in nbnn("info", tmp_path / "model.h5").stdout


def test_nothing_is_chosen_when_all_is_given(nbnn, table, tmp_path):
    options = "--joint --bins 2 --smoothing 0 --unseen prior"
    said = nbnn("bayes", "fit", table(*chessboard(40, 2)), *options.split(), "-o", tmp_path / "m.h5").stdout
    assert "joint histogram" in said and "cross-validation" not in said


def test_a_joint_histogram_is_chosen_where_it_is_needed_and_the_printed_options_repeat_it(
    nbnn, table, tmp_path, accuracy
):
    train, test = table(*chessboard(300, 2)), table(*chessboard(300, 2, seed=1), "test.csv")
    said = nbnn("bayes", "fit", train, "-o", tmp_path / "chosen.h5").stdout
    options = re.search(r"chosen +(.*), by cross-validation", said)[1].split()
    assert "--joint" in options
    assert accuracy(train, test) == accuracy(train, test, *options) > 0.98


def test_useless_columns_do_not_hide_a_pair_from_the_study(nbnn, table, tmp_path):
    nbnn("bayes", "subsets", table(*chessboard(200, 8)), "--json", tmp_path / "study.json")
    study = json.loads((tmp_path / "study.json").read_text())
    assert study["best"]["features"] == ["f0", "f1"] and study["best"]["min_class_accuracy"] > 0.97
    assert (study["settings"]["independent"], study["settings"]["cross_validated"]) == (False, True)


def test_tested_rows_have_no_part_in_the_choice(nbnn, table, tmp_path):
    values, labels = chessboard(600, 2)
    labels[:100] = values[:100, 0] > 0  # Only the tested rows call for a joint histogram.
    values[:100, 0] += np.where(labels[:100], 5, -5)
    nbnn("bayes", "subsets", table(values, labels), "--train-first", 0.1, "--json", tmp_path / "study.json")
    assert json.loads((tmp_path / "study.json").read_text())["settings"]["independent"]


@pytest.mark.parametrize("options", [[], ["--joint"], ["--independent", "--smoothing", 1], ["--bins", 20]])
def test_an_outlier_costs_no_accuracy(table, accuracy, options):
    labels = np.arange(200) % 2
    values = np.random.default_rng(0).normal(103 + 7 * labels)[:, None]
    spoilt = table(np.r_[values, [[9999]]], [*labels, 0], "outlier.csv")
    assert accuracy(spoilt, table(values, labels), *options) > 0.98


def test_a_rare_class_far_from_the_others_is_still_found(table, accuracy):
    random, labels = np.random.default_rng(0), np.arange(200) % 20 == 0
    train, test = (
        table(random.normal(1000 * labels, 1 + 50 * labels)[:, None], labels, name)
        for name in ("a.csv", "b.csv")
    )
    assert accuracy(train, test) == 1
