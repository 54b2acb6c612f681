"""How well the default preset finds objects, and how fast: the tables of docs/objects.md.

python -m scripts.object_accuracy DATA [--part tune] [--seeds 3]
"""

import argparse
import functools
import logging
import time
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
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.scoring.evaluation import Evaluation
from nbnn_cli.scoring.localisation import mask_overlaps
from scripts.parts import PARTS, photos_by_class
from scripts.results.runs import spread

OTHERS = {"bike": "none", "cars": "none", "person": "none", "raccoon": "kangaroo", "kangaroo": "raccoon"}
"""Each object, and the class whose photos are without it."""
ANIMALS = ("raccoon", "kangaroo")
PRESET = Preset.named("deep", for_detection=True)
MOST_TESTED = 60
"""Per object and split, without annotations."""
TIMED = 16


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

    def seconds(self) -> dict[str, float]:
        """Of one CPU, per photo, from its file to its prediction. The two models take turns."""
        (raccoons, new_raccoons), (kangaroos, new_kangaroos) = (self.split(name, 25, 0) for name in ANIMALS)
        taught, start = raccoons + kangaroos, time.process_time()
        detector = self.model(taught, ANIMALS)
        seconds = {"Learning from 50 described photos": time.process_time() - start}

        plain = Preset.named("deep", deep_patches=PRESET.extract.deep_patches)
        extractor = Extractor(plain.extract)
        bare = [replace(each.photo, objects=()) for each in taught]
        described = describe(bare, [photo.location(self.data) for photo in bare], extractor)
        classifier = TrainedModel.fit(
            described, extractor.kinds, plain.index, LearnSettings(), {}, Work("all")
        )
        rivals = {
            "Finding objects, per photo": (detector, self.extractor, Searches(detector.index, None, 1)),
            "Classifying at that size, per photo": (
                classifier,
                extractor,
                Searches(classifier.index, None, 1),
            ),
        }
        seconds |= dict.fromkeys(rivals, 0.0)
        for photo, *_ in new_raccoons[:TIMED] + new_kangaroos[:TIMED]:
            for title, (model, describer, searches) in rivals.items():
                start = time.process_time()
                [each] = describe([photo], [photo.location(self.data)], describer, sketches=False)
                Predictor(model, searches).predict([each[:2]])
                seconds[title] += (time.process_time() - start) / (2 * TIMED)
        return seconds


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_from_labels(study: Study, seeds: range) -> None:
    row("From labels alone", *OTHERS, "Mean")
    for size in (20, 5):
        runs = [[study.from_labels(name, size, seed) for seed in seeds] for name in OTHERS]
        titles = {"corloc": "CorLoc", "mask_iou": "Mask IoU", "corloc_whole_image": "Whole-photo CorLoc"}
        for key, title in titles.items():
            rates = np.array([[run[key] for run in some] for some in runs], float)
            cells = ("" if np.isnan(each).all() else spread(each) for each in rates)
            row(f"{title}, {size} + {size} photos", *cells, spread(np.nanmean(rates, axis=0)))


def print_from_boxes(study: Study, seeds: range) -> None:
    runs = [study.from_boxes(25, seed) for seed in seeds]
    row("From 25 annotated photos each", *ANIMALS)
    for key in ("ap50", "corloc", "count_error"):
        for side, title in enumerate((key, f"{key}, as estimated")):
            values = np.array([[run[side]["per_object"][name][key] for run in runs] for name in ANIMALS])
            row(title, *(f"{each.mean():.2f} ± {each.std(ddof=1):.2f}" for each in values))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--part", choices=PARTS, default="report")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only-boxes", action="store_true", help="only the table from annotations")
    options = parser.parse_args()
    log.setLevel(logging.ERROR)
    study = Study(options.data.resolve(), options.part)
    with single_threaded_blas():
        print_from_boxes(study, range(options.seeds))
        if options.only_boxes:
            return
        for title, seconds in study.seconds().items():
            row(title, f"{seconds:.3f} s")
        print_from_labels(study, range(options.seeds))


if __name__ == "__main__":
    main()
