"""The accuracy of `nbnn bayes` on seven tables, beside scikit-learn's naive Bayes.

python -m scripts.bayes_accuracy [--out DIR]
"""

import numpy as np
from sklearn import datasets
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from nbnn_cli.bayes.choice import chosen_settings
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings
from scripts.results import studies
from scripts.results.saving import saved_run, study_parser


def words_and_gaps() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three columns of numbers and three of words, with gaps. The last result marks the columns of words."""
    random = np.random.default_rng(0)
    labels = random.integers(3, size=600)
    numbers = random.normal(size=(600, 3)) + random.normal(0, 0.7, (3, 3))[labels]
    shares = [random.dirichlet(np.ones(count), 3)[labels] for count in (2, 5, 20)]
    values = np.column_stack([numbers, *(random.multinomial(1, each).argmax(axis=1) for each in shares)])
    values[random.random(values.shape) < 0.1] = np.nan
    return values, labels, np.arange(6) >= 3


def log_normal() -> tuple[np.ndarray, np.ndarray]:
    """One skewed column, on which the best threshold is right 84% of the time."""
    labels = np.arange(600) % 2
    return np.exp(2 * np.random.default_rng(0).normal(2 * labels))[:, None], labels


TABLES = {
    "Iris": lambda: datasets.load_iris(return_X_y=True),
    "Wine": lambda: datasets.load_wine(return_X_y=True),
    "Breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "Digits": lambda: datasets.load_digits(return_X_y=True),
    "Two moons": lambda: datasets.make_moons(400, noise=0.15, random_state=0),
    "Words and gaps": words_and_gaps,
    "Log-normal": log_normal,
}
_SETTINGS = {
    "Chosen": HistogramSettings.asked_for(),
    "`--joint`": HistogramSettings.asked_for(independent=False),
    "`--bins 8`": HistogramSettings.asked_for(bins=8),
}


def naive_bayes(known: np.ndarray, labels: np.ndarray, new: np.ndarray, nominal: np.ndarray) -> np.ndarray:
    """GaussianNB on the numbers times CategoricalNB on the words, with the mean or the mode in gaps."""
    log_priors = np.log(np.bincount(labels) / len(labels))
    total = np.tile(log_priors, (len(new), 1))
    most_words = int(np.nanmax(np.r_[known, new][:, nominal], initial=0)) + 1
    for columns, strategy, model in (
        (~nominal, "mean", GaussianNB()),
        (nominal, "most_frequent", CategoricalNB(min_categories=most_words)),
    ):
        if columns.any():
            imputer = SimpleImputer(strategy=strategy)
            model.fit(imputer.fit_transform(known[:, columns]), labels)
            total += model.predict_joint_log_proba(imputer.transform(new[:, columns])) - log_priors
    return total.argmax(axis=1)


def accuracies(
    values: np.ndarray, labels: np.ndarray, nominal: np.ndarray | bool = False, *, seed: int = 0
) -> dict[str, float]:
    """By method, in percent, over five folds. The settings are chosen on each fold's training rows."""
    features, classes = [""] * values.shape[1], [str(label) for label in np.unique(labels)]
    nominal = np.broadcast_to(nominal, len(features))
    right = dict.fromkeys([*_SETTINGS, "scikit-learn"], 0)
    for train, test in StratifiedKFold(shuffle=True, random_state=seed).split(values, labels):
        for name, asked in _SETTINGS.items():
            settings = chosen_settings(classes, values[train], labels[train], asked, nominal)
            model = HistogramBayes.fit(features, classes, values[train], labels[train], settings, nominal)
            right[name] += np.sum(model.predict(values[test]).labels == labels[test])
        theirs = naive_bayes(values[train], labels[train], values[test], nominal)
        right["scikit-learn"] += np.sum(theirs == labels[test])
    return {name: 100 * count / len(labels) for name, count in right.items()}


def main() -> None:
    with saved_run("bayes", study_parser(__doc__, data=False).parse_args()) as run:
        run["tables"] = {
            title: [accuracies(*load(), seed=seed) for seed in range(5)] for title, load in TABLES.items()
        }
    print(studies.bayes(run))


if __name__ == "__main__":
    main()
