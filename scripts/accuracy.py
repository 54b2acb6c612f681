"""The preset `deep` against a linear probe on the very same tokens: the table of docs/accuracy.md.

python -m scripts.accuracy DATA [--part tune] [--set graz02] [--precision float32] [--patches 196]
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from nbnn_cli.core.photos import Photo
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import DetectSettings, LearnSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.network.loading import Runner, load_network
from nbnn_cli.runtime.threads import slices
from nbnn_cli.scoring.metrics import calibration_error
from scripts.parts import PARTS, photos_by_class

SETS = {"graz02": "Graz-02", "flowers": "Flowers", "scenes": "Scenes", "caltech101": "Caltech"}
SIZES = (2, 5, 10)
SEEDS = range(5)
COSTS = (1000, 100, 10, 1, 0.1)
"""The probe's C. Few photos often tie, and a tie goes to the first, which did best in tuning."""


class Recorder:
    """Runs the network, and keeps what the probe takes of each photo: the class token and the mean patch."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self.patch_size, self.width = runner, runner.patch_size, runner.width
        self.rows: list[NDArray[np.float32]] = []

    def tokens(self, pixels: NDArray[np.uint8], middle: bool = False) -> list[NDArray[np.float32]]:
        layers = self._runner.tokens(pixels, middle)
        patches = pixels.shape[0] * pixels.shape[1] // self.patch_size**2
        self.rows.append(np.concatenate([layers[0][0], layers[0][-patches:].mean(axis=0)]))
        return layers


def probe_accuracy(inputs: NDArray[Any], labels: NDArray[Any], train: NDArray[np.bool_], size: int) -> float:
    # Turning onto the training photos' principal axes changes no prediction, and is quicker to fit.
    turned = PCA().fit(inputs[train]).transform(inputs)
    turned /= np.sqrt(turned[train].var(axis=0).sum())
    search = GridSearchCV(LogisticRegression(max_iter=1000), {"C": COSTS}, cv=min(size, 5))
    return search.fit(turned[train], labels[train]).score(turned[~train], labels[~train])


def our_figures(
    photos: list[TrainingPhoto], train: NDArray[np.bool_], preset: Preset, extractor: Extractor
) -> tuple[float, float, float]:
    """The accuracy, the estimate that `train` prints, and the calibration error."""
    taught, tested = ([photos[row] for row in np.flatnonzero(rows)] for rows in (train, ~train))
    model = TrainedModel.fit(taught, extractor.kinds, preset.index, LearnSettings(), {}, Work("a split"))
    searches = Searches(model.index, None, None)
    predictions = [
        prediction
        for batch in slices([each[:2] for each in tested], searches.photos_per_batch)
        for prediction in model.decide(batch, searches, DetectSettings())
    ]
    right = np.array([each.label == each.photo.label for each in predictions])
    error = calibration_error(np.array([each.probability for each in predictions]), right)
    return right.mean(), model.learned.record["estimate"]["accuracy"], error


def measured(files: dict[str, list[Path]], preset: Preset) -> NDArray[np.float64]:
    """(sizes, seeds, figures): the probe's accuracy, and then our figures."""
    network = load_network(preset.extract.deep_model, precision=preset.extract.deep_precision)
    recorder = Recorder(network.runner)
    extractor = Extractor(preset.extract, network=replace(network, runner=recorder))
    listed = [Photo(str(file), label) for label in files for file in files[label]]
    photos = describe(listed, [Path(each.path) for each in listed], extractor, strict=True)
    inputs, labels = np.array(recorder.rows, float), np.array([each.label for each in listed])

    def figures(size: int, seed: int) -> tuple[float, ...]:
        random, train = np.random.default_rng(seed), np.zeros(len(labels), bool)
        for label in files:
            train[random.permutation(np.flatnonzero(labels == label))[:size]] = True
        return probe_accuracy(inputs, labels, train, size), *our_figures(photos, train, preset, extractor)

    return np.array([[figures(size, seed) for seed in SEEDS] for size in SIZES])


def spread(rates: NDArray[np.float64], sign: str = "") -> str:
    return f"{100 * rates.mean():{sign}.1f} ± {100 * rates.std(ddof=1):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--set", choices=SETS, action="append", dest="sets", help="by default, all")
    parser.add_argument("--per-class", type=int, help="take only the first photos of each class")
    parser.add_argument("--precision", choices=("int8", "float32"))
    parser.add_argument("--patches", type=int, default=Preset.named("deep").extract.deep_patches)
    options = parser.parse_args()
    logging.captureWarnings(True)  # scikit-learn suspects a regression when classes have two photos.
    preset = Preset.named("deep", deep_patches=options.patches, deep_precision=options.precision)

    print("| Set | Photos per class | Probe | nbnn | Lead | Estimate | Calibration error |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    leads = {}
    for name in options.sets or SETS:
        files = photos_by_class(options.data, name, options.part)
        figures = measured({label: some[: options.per_class] for label, some in files.items()}, preset)
        for size, (probe, ours, estimate, error) in zip(SIZES, figures.mT, strict=True):
            cells = spread(probe), spread(ours), spread(ours - probe, "+"), spread(estimate)
            print(f"| {SETS[name]} | {size} | {' | '.join(cells)} | {error.mean():.3f} |", flush=True)
        leads[SETS[name]] = np.mean(figures[..., 1] - figures[..., 0], axis=0)
    leads["all sets"] = np.mean(list(leads.values()), axis=0)
    print("\nMean lead:", "; ".join(f"{name} {spread(lead, '+')}" for name, lead in leads.items()))


if __name__ == "__main__":
    main()
