"""How well a classifier recognises photos that belong to none of its classes.

python -m scripts.novelty DATA [--out DIR] [--part tune] [--preset deep] [--seeds 5]

Photos are described once, and each trial then trains and decides as `train` and `predict` do.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import nbnn_cli as api
from nbnn_cli.core.descriptors import unit_rows
from nbnn_cli.core.photos import Photo, group_numbers
from nbnn_cli.core.predictions import UNKNOWN, Prediction
from nbnn_cli.core.settings import AnswerSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import open_cache
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.copies import group_copies
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.runtime.threads import single_threaded_blas, slices, threaded_map
from nbnn_cli.scoring.evaluation import Evaluation
from scripts.parts import photos_by_class
from scripts.results import studies
from scripts.results.runs import Json
from scripts.results.saving import saved_run, study_parser

SETS = {"flowers": "Flowers", "scenes": "Scenes", "caltech101": "Caltech"}
SIZES = {"deep": (2, 5, 10), "fast": (10,)}
"""The numbers of training photos per class that each preset is measured with."""
RATE = 0.05
TRAINING = 10
"""The first so many photos of a class are never tested, so that all sizes have the same test photos."""
_FOREIGN = 100
"""Photos of each other data set, per trial."""

Photos = Sequence[TrainingPhoto]


class Trials:
    """Training and deciding with one preset, on photos that have been described."""

    def __init__(self, preset: api.Preset) -> None:
        self.preset, self.extractor = preset, Extractor(preset.extract)

    def described(self, photos: Sequence[Photo], folder: Path) -> list[TrainingPhoto]:
        def work(some: Sequence[Photo]) -> list[TrainingPhoto]:
            files, cache = [each.location(folder) for each in some], open_cache(None, self.extractor)
            return describe(some, files, self.extractor, strict=True, cache=cache)

        return [each for batch in threaded_map(work, slices(photos, 8), None) for each in batch]

    def data_set(self, data: Path, name: str, part: str, most: int) -> list[TrainingPhoto]:
        """At most `most` photos of each class. Of near copies only one is taken, so none is on both sides."""
        classes = photos_by_class(data, name, part).items()
        photos = [
            Photo(str(file.relative_to(data)), label) for label, files in classes for file in files[:most]
        ]
        found = self.described(photos, data)
        grouped = group_copies(
            [each.photo for each in found], self.extractor.kinds, lambda row, name: found[row].described[name]
        )
        return [found[row] for row in np.unique(group_numbers(grouped))]

    def decided(self, training: Photos, new: Photos) -> tuple[TrainedModel, list[Prediction]]:
        settings = self.preset.index, api.LearnSettings()
        model = TrainedModel.fit(training, self.extractor.kinds, *settings, {}, Work("The trial"))
        predictor = Predictor(model, Searches(model.index, None, None), answers=AnswerSettings(RATE))

        def work(some: Photos) -> list[Prediction]:
            return predictor.predict([each[:2] for each in some])

        with single_threaded_blas():
            found = [each for batch in threaded_map(work, slices(new, 16), None) for each in batch]
        return model, found

    def withheld(
        self, photos: Photos, foreign: Sequence[Photos], seed: int, size: int = TRAINING
    ) -> dict[str, float]:
        """Train on half the classes, and test on the other photos of all, and on other data sets."""
        random, labels = np.random.default_rng(seed), np.array([each.photo.label for each in photos])
        classes = random.permutation(np.unique(labels))
        known = classes[: (len(classes) + 1) // 2]
        shuffled = {name: random.permutation(np.flatnonzero(labels == name)) for name in classes}
        training = [photos[row] for name in known for row in shuffled[name][:size]]
        new = [photos[row] for name in classes for row in shuffled[name][TRAINING:]]
        others = [some[row] for some in foreign for row in random.permutation(len(some))[:_FOREIGN]]
        model, found = self.decided(training, new + others)
        scores = Evaluation.of(found[: len(new)], model.axes, rejecting=True).as_json()
        result = {"Novelty": scores["novelty_auroc"]}
        if model.axes.poolings:
            result |= self._baselines(training, new)
        result["Known lost"] = scores["false_reject_rate"]
        if others:
            result["Other sets rejected"] = np.mean([each.status == UNKNOWN for each in found[len(new) :]])
        clear = np.array([each.novelty for each in found]) > model.head.clear_threshold()
        result["Known lost by default"] = clear[: len(new)][
            np.isin([each.photo.label for each in new], known)
        ].mean()
        if others:
            result["Other sets by default"] = clear[len(new) :].mean()
        return result

    def _baselines(self, training: Photos, new: Photos) -> dict[str, float]:
        """The AUROC of the usual novelty scores on DINOv2's class token and mean patch."""
        patches, whole, *_ = self.extractor.kinds

        def tokens(photos: Photos) -> np.ndarray:
            return np.array(
                [
                    unit_rows(
                        np.array(
                            [
                                kind.unit_vectors(each.described[kind.name].vectors).mean(axis=0)
                                for kind in (whole, patches)
                            ]
                        )
                    )
                    for each in photos
                ]
            )

        seen, asked, labels = tokens(training), tokens(new), np.array([each.photo.label for each in training])
        means = unit_rows(np.array([seen[labels == name, 0].mean(axis=0) for name in np.unique(labels)]))
        strange = ~np.isin([each.photo.label for each in new], labels)

        def probe(poolings: int) -> np.ndarray:
            fitted = LogisticRegression(C=1000, max_iter=1000).fit(
                np.hstack(seen.swapaxes(0, 1)[:poolings]), labels
            )
            return fitted.predict_proba(np.hstack(asked.swapaxes(0, 1)[:poolings]))

        likeness = {
            "Probe": probe(1),
            "Probe with mean patch": probe(2),
            "Nearest token": asked[:, 0] @ seen[:, 0].T,
            "Nearest mean": asked[:, 0] @ means.T,
        }
        return {name: roc_auc_score(strange, -each.max(axis=1)) for name, each in likeness.items()}


def means_of(results: Sequence[dict[str, float]]) -> dict[str, float]:
    return {key: float(np.mean([each[key] for each in results])) for key in results[0]}


def measured(data: Path, part: str, preset: str, seeds: int) -> Json:
    """By data set and number of training photos, the figures of each seed."""
    trials = Trials(api.Preset.named(preset))
    sets = {name: trials.data_set(data, name, part, 30 if name == "scenes" else 20) for name in SETS}
    figures = {}
    for name, photos in sets.items():
        foreign = [others for others in sets.values() if others is not photos]
        figures[SETS[name]] = {
            str(size): [trials.withheld(photos, foreign, seed, size) for seed in range(seeds)]
            for size in SIZES[preset]
        }
    return figures


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--preset", choices=SIZES, action="append", dest="presets", help="by default, both")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    with saved_run("novelty", options) as run:
        run["presets"] = {
            name: measured(options.data, options.part, name, options.seeds)
            for name in options.presets or SIZES
        }
    print(studies.rejecting(run), studies.rejecting_by_default(run), sep="\n\n")


if __name__ == "__main__":
    main()
