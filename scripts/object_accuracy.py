"""How well the default preset finds large objects, from annotations and from folder names.

python -m scripts.object_accuracy DATA [--out DIR] [--part tune] [--seeds 3]
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from nbnn_cli.core.photos import OK, Album, Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.segmentation import instance_mask, picture_side
from nbnn_cli.core.settings import DetectSettings, LearnSettings, PhotoSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.annotations.collection import annotate
from nbnn_cli.inputs.annotations.detectors import for_training
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.inputs.pictures import read_picture
from nbnn_cli.model.changes import TrainingPhoto
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import mask_overlaps
from scripts.parts import photos_by_class
from scripts.results import studies
from scripts.results.runs import Json
from scripts.results.saving import saved_run, study_parser

OTHERS = {"bike": "none", "cars": "none", "person": "none", "raccoon": "kangaroo", "kangaroo": "raccoon"}
"""For each object, the class that supplies the photos without it."""
ANIMALS = ("raccoon", "kangaroo")
PRESET = Preset.named("deep", for_detection=True)
MOST_TESTED = 60
"""Test photos per object and split, when it is learned from folder names."""
ANNOTATED = 25
"""Training photos per animal, with annotations."""


class Study:
    def __init__(self, data: Path, part: str) -> None:
        self.data, self.part, self.extractor = data, part, Extractor(PRESET.extract)
        self.photos = functools.cache(self._described)

    def files(self, name: str) -> list[Path]:
        if name in ANIMALS:
            return sorted((self.data / f"{name}s" / self.part / "images").iterdir())
        return photos_by_class(self.data, "graz02", self.part)[name]

    def _described(self, name: str) -> list[TrainingPhoto]:
        """A class's photos with their true objects. Those that have none, or are unreadable, are left out."""
        files = self.files(name)
        truth = self.data / (f"{name}s/{self.part}/annotations" if name in ANIMALS else "graz02/groundtruth")
        album = Album(self.data, [Photo(file.relative_to(self.data).as_posix(), name) for file in files])
        if name in OTHERS:
            album, _ = for_training(annotate(album, [truth], PhotoSettings())[0], [name], [truth])
        photos = [photo for photo in album.photos if photo.objects or name not in OTHERS]
        described = describe(photos, [photo.location(self.data) for photo in photos], self.extractor)
        return [each for each in described if each.photo.status == OK]

    def split(self, name: str, size: int, seed: int) -> tuple[list[TrainingPhoto], list[TrainingPhoto]]:
        photos = self.photos(name)
        shuffled = [photos[row] for row in np.random.default_rng(seed).permutation(len(photos))]
        return shuffled[:size], shuffled[size:]

    def model(self, photos: Sequence[TrainingPhoto], objects: Sequence[str]) -> TrainedModel:
        settings = replace(PRESET.index, objects=tuple(objects))
        return TrainedModel.fit(photos, self.extractor.kinds, settings, LearnSettings(), {}, Work("a split"))

    def scores(self, model: TrainedModel, photos: Sequence[TrainingPhoto]) -> dict[str, Any]:
        """What `predict --all-objects --json` writes."""
        predictor = Predictor(model, Searches(model.index, None, None), DetectSettings(all_objects=True))
        predictions = predictor.predict([each[:2] for each in photos])
        masks = {each.path: self._mask_overlaps(each) for each in predictions}
        return Evaluation.of(predictions, model.axes, masks).as_json()

    def _mask_overlaps(self, prediction: Prediction) -> dict[str, float]:
        photo, found = prediction.photo, prediction.listed(all_objects=True)
        if not any(each.mask for each in photo.objects):
            return {}
        picture = read_picture(photo.location(self.data), picture_side(found))
        return mask_overlaps(photo, found, instance_mask(found, photo, picture))

    def from_labels(self, name: str, size: int, seed: int) -> dict[str, Any]:
        (taught, tested), (others, _) = (self.split(each, size, seed) for each in (name, OTHERS[name]))
        bare = [each._replace(photo=replace(each.photo, objects=())) for each in taught + others]
        return self.scores(self.model(bare, [name]), tested[:MOST_TESTED])

    def from_boxes(self, size: int, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
        """The scores of one model of both animals, and its own estimate of them."""
        raccoons, kangaroos = (self.split(name, size, seed) for name in ANIMALS)
        model = self.model(raccoons[0] + kangaroos[0], ANIMALS)
        return self.scores(model, raccoons[1] + kangaroos[1]), model.learned.record.estimate


def from_labels(study: Study, size: int, seeds: range) -> Json:
    """By object and score, a list over the seeds."""
    runs = {name: [study.from_labels(name, size, seed) for seed in seeds] for name in OTHERS}
    keys = "corloc", "mask_iou", "corloc_whole_image"
    return {name: {key: [run[key] for run in some] for key in keys} for name, some in runs.items()}


def from_boxes(study: Study, seeds: range) -> Json:
    """By animal and score, a list over the seeds: as measured, and as `train` estimated it."""
    runs = [study.from_boxes(ANNOTATED, seed) for seed in seeds]
    keys = "ap50", "corloc", "count_error"
    return {
        title: {
            name: {key: [run[side]["per_object"][name][key] for run in runs] for key in keys}
            for name in ANIMALS
        }
        for side, title in enumerate(("measured", "estimated"))
    }


def main() -> None:
    parser = study_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    study, seeds = Study(options.data, options.part), range(options.seeds)
    with saved_run("objects", options) as run, single_threaded_blas():
        run["from_boxes"] = from_boxes(study, seeds) | {"photos": ANNOTATED}
        run["from_labels"] = {str(size): from_labels(study, size, seeds) for size in (20, 5)}
    print(studies.objects_from_boxes(run), studies.objects_from_labels(run), sep="\n\n")


if __name__ == "__main__":
    main()
