"""The preset `deep` against baselines on the very same tokens: the first tables of docs/measurements.md.

python -m scripts.accuracy DATA [--out DIR] [--part tune] [--set graz02] [--patches 196]
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.features.augmentation import AUGMENTATIONS
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.heads.base import TrainingSet
from nbnn_cli.heads.classes.head import NbnnClassifier
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.network.loading import Runner, load_network
from nbnn_cli.runtime.threads import single_threaded_blas, slices
from nbnn_cli.scoring.metrics import calibration_error
from scripts.parts import photos_by_class
from scripts.results.accuracy import NBNN, PROBE, WITH_VIEWS, by_learner, by_size, leads
from scripts.results.runs import Json
from scripts.results.saving import saved_run, study_parser

SETS = {
    "symptoms": "Symptoms",
    "land-use": "Land use",
    "graz02": "Graz-02",
    "flowers": "Flowers",
    "scenes": "Scenes",
    "caltech101": "Caltech",
}
SIZES = (2, 5, 10)
SEEDS = range(5)
COSTS = (1000, 100, 10, 1, 0.1)
"""The probe's C. Few photos often tie, and a tie goes to the first, which did best in tuning."""


class Recorder:
    """Runs the network, and keeps what the probe takes of each photo: the class token and the mean patch."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self.patch_size, self.width = runner, runner.patch_size, runner.width
        self.rows: list[NDArray[np.float32]] = []

    def tokens(self, pixels: NDArray[np.uint8], depths: Sequence[float] = ()) -> list[NDArray[np.float32]]:
        layers = self._runner.tokens(pixels, depths)
        patches = pixels.shape[0] * pixels.shape[1] // self.patch_size**2
        self.rows.append(np.concatenate([layers[0][0], layers[0][-patches:].mean(axis=0)]))
        return layers


def on_principal_axes(training: NDArray[Any], test: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """Both at a total variance of 1. The rotation changes no prediction, and makes a probe quicker to fit."""
    axes = PCA().fit(training)
    scale = np.sqrt(training.var(axis=0).sum())
    return axes.transform(training) / scale, axes.transform(test) / scale


def tuned_probe(
    inputs: NDArray[Any], labels: NDArray[Any], train: NDArray[np.bool_], size: int
) -> tuple[float, float]:
    """A logistic regression's accuracy, and the C that cross-validation chose for it."""
    training, test = on_principal_axes(inputs[train], inputs[~train])
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": COSTS}, cv=min(size, 5))
    return search.fit(training, labels[train]).score(test, labels[~train]), search.best_params_["C"]


def probe_with_views(
    views: NDArray[Any], labels: NDArray[Any], train: NDArray[np.bool_], cost: float
) -> float:
    """The probe, trained on every view of (photos, views, values). A photo's views share its C."""
    count = views.shape[1]
    training, test = on_principal_axes(np.concatenate(views[train]), views[~train, 0])
    probe = LogisticRegression(C=cost / count, max_iter=1000).fit(training, labels[train].repeat(count))
    return probe.score(test, labels[~train])


def our_figures(
    photos: list[TrainingPhoto], train: NDArray[np.bool_], preset: Preset, extractor: Extractor
) -> Json:
    """The default's accuracy, estimate and calibration error, and the accuracy of NBNN on the same search."""
    taught, tested = ([photos[row] for row in np.flatnonzero(rows)] for rows in (train, ~train))
    model = TrainedModel.fit(taught, extractor.kinds, preset.index, LearnSettings(), {}, Work("a split"))
    searches, measured = Searches(model.index, None, None), model.measured
    assert measured is not None and model.learned.record.estimate is not None
    queries = [
        query
        for batch in slices([each[:2] for each in tested], searches.photos_per_batch)
        for query in searches.queries(batch)
    ]
    training = TrainingSet(
        "a split", model.axes, measured.photos, lambda row: {}, lambda channels=None: measured
    )
    heads = {"accuracy": model.head, NBNN[0]: NbnnClassifier.plain(model.axes)}
    for name, method in zip(NBNN[1:], ("paper", "shrunk"), strict=True):
        heads[name] = NbnnClassifier.fit(training, LearnSettings(method))[0]
    answers = {
        name: [head.predict(query, DetectSettings()) for query in queries] for name, head in heads.items()
    }
    right = {
        name: np.array([each.label == each.photo.label for each in some]) for name, some in answers.items()
    }
    error = calibration_error(np.array([each.probability for each in answers["accuracy"]]), right["accuracy"])
    trust = {"estimate": model.learned.record.estimate["accuracy"], "calibration_error": error}
    chosen = {key: model.learned.record.details[key] for key in ("augmentation", "texture")}
    return {name: float(each.mean()) for name, each in right.items()} | trust | chosen


def nearest_mean_accuracy(inputs: NDArray[Any], labels: NDArray[Any], train: NDArray[np.bool_]) -> float:
    classes, inputs = np.unique(labels), unit_rows(inputs)
    means = unit_rows(np.array([inputs[train & (labels == name)].mean(axis=0) for name in classes]))
    return float(np.mean(classes[(inputs[~train] @ means.T).argmax(axis=1)] == labels[~train]))


def measured(files: dict[str, list[Path]], preset: Preset) -> Json:
    """For each number of training photos, each figure as a list over the seeds."""
    network = load_network(preset.extract.deep_model, precision=preset.extract.deep_precision)
    recorder = Recorder(network.runner)
    extractor = Extractor(preset.extract, network=replace(network, runner=recorder))
    listed = [Photo(str(file), label) for label in files for file in files[label]]
    labels = np.array([each.label for each in listed])

    def split(size: int, seed: int) -> NDArray[np.bool_]:
        random, train = np.random.default_rng(seed), np.zeros(len(labels), bool)
        for label in files:
            train[random.permutation(np.flatnonzero(labels == label))[:size]] = True
        return train

    photos, views = [], np.zeros((len(listed), max(AUGMENTATIONS.values()), 2 * recorder.width))
    for row, ever_trained in enumerate(np.any([split(max(SIZES), seed) for seed in SEEDS], axis=0)):
        recorder.rows.clear()
        photos += describe([listed[row]], [Path(listed[row].path)], extractor.augmented(ever_trained), True)
        views[row, : len(recorder.rows)] = recorder.rows
    both, class_tokens = views[:, 0], views[:, 0, : recorder.width]

    def figures(size: int) -> Json:
        splits = [split(size, seed) for seed in SEEDS]
        ours = [our_figures(photos, train, preset, extractor) for train in splits]
        accuracies, costs = zip(*(tuned_probe(both, labels, train, size) for train in splits), strict=True)
        baselines = {
            PROBE: accuracies,
            WITH_VIEWS: [probe_with_views(views, labels, *each) for each in zip(splits, costs, strict=True)],
            "class-token probe": [tuned_probe(class_tokens, labels, train, size)[0] for train in splits],
            "nearest mean": [nearest_mean_accuracy(class_tokens, labels, train) for train in splits],
        }
        return {name: [each[name] for each in ours] for name in ours[0]} | {"baselines": baselines}

    return {
        "classes": len(files),
        "photos": len(listed),
        "sizes": {str(size): figures(size) for size in SIZES},
    }


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--set", choices=SETS, action="append", dest="sets", help="by default, all")
    parser.add_argument("--per-class", type=int, help="take only the first photos of each class")
    parser.add_argument("--precision", choices=("int8", "float32"))
    parser.add_argument("--patches", type=int, default=Preset.named("deep").extract.deep_patches)
    options = parser.parse_args()
    logging.captureWarnings(True)  # scikit-learn suspects a regression when classes have two photos.
    preset = Preset.named("deep", deep_patches=options.patches, deep_precision=options.precision)

    with saved_run("accuracy", options) as study, single_threaded_blas():
        study["sets"] = {}
        for name in options.sets or SETS:
            files = photos_by_class(options.data, name, options.part)
            chosen = {label: some[: options.per_class] for label, some in files.items()}
            study["sets"][SETS[name]] = measured(chosen, preset)
    print(by_size(study), by_learner(study), leads(study), sep="\n\n")


if __name__ == "__main__":
    main()
