"""The table in docs/bayes.md: `nbnn bayes` with its defaults, beside scikit-learn's GaussianNB."""

import numpy as np
from sklearn import datasets
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.naive_bayes import GaussianNB

from nbnn_cli.bayes.choice import chosen_settings
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings

TABLES = {
    "Iris": lambda: datasets.load_iris(return_X_y=True),
    "Wine": lambda: datasets.load_wine(return_X_y=True),
    "Breast cancer": lambda: datasets.load_breast_cancer(return_X_y=True),
    "Digits": lambda: datasets.load_digits(return_X_y=True),
    "Two moons": lambda: datasets.make_moons(400, noise=0.15, random_state=0),
}
_SETTINGS = {
    "Chosen": HistogramSettings.asked_for(),
    "`--joint`": HistogramSettings.asked_for(independent=False),
    "`--bins 8`": HistogramSettings.asked_for(bins=8),
}


def accuracies(values: np.ndarray, labels: np.ndarray, shuffles: int) -> dict[str, float]:
    """In percent, by method. The settings are chosen anew on each fold's training rows."""
    features, classes = [""] * values.shape[1], [str(label) for label in np.unique(labels)]
    right = dict.fromkeys([*_SETTINGS, "GaussianNB"], 0)
    for train, test in RepeatedStratifiedKFold(n_repeats=shuffles, random_state=0).split(values, labels):
        for name, asked in _SETTINGS.items():
            settings = chosen_settings(classes, values[train], labels[train], asked)
            model = HistogramBayes.fit(features, classes, values[train], labels[train], settings)
            right[name] += np.sum(model.predict(values[test]).labels == labels[test])
        gaussian = GaussianNB().fit(values[train], labels[train])
        right["GaussianNB"] += np.sum(gaussian.predict(values[test]) == labels[test])
    return {name: 100 * count / (shuffles * len(labels)) for name, count in right.items()}


if __name__ == "__main__":
    print(f"| scikit-learn's table | {' | '.join(_SETTINGS)} | GaussianNB |\n|---|--:|--:|--:|--:|")
    for title, load in TABLES.items():
        print(f"| {title} | {' | '.join(f'{rate:.1f}' for rate in accuracies(*load(), 5).values())} |")
