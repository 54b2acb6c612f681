"""The small stages that only experiments need."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbnn_cli.core.errors import NbnnError, listed
from nbnn_cli.core.photos import OK, UNREADABLE
from nbnn_cli.core.settings import SplitSettings
from nbnn_cli.experiments.photo_sets import PhotoSet
from nbnn_cli.inputs.columns import read_columns
from nbnn_cli.inputs.folders import without_extension
from nbnn_cli.runtime.csv_files import write_csv
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.outputs import write_text
from nbnn_cli.stages.evaluate import evaluate
from nbnn_cli.stages.split import photos_to_split, write_split
from nbnn_cli.storage.axes import read_axes
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.head import read_learned
from nbnn_cli.storage.predictions import read_predictions


def write_json(output: Path, value: object) -> Path:
    return write_text(output, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def draw_split(
    features: Path, photos: PhotoSet, settings: SplitSettings, most_train: float | None, output: Path
) -> None:
    """Split a case's photos into parts.

    Readable photos without descriptors are kept, so that all methods are tested on the same photos.
    """
    chosen = [
        replace(photo, label=given[0], part=given[1], status=OK)
        for photo in photos_to_split(features, settings)
        if (given := photos.given.get(photo.path)) and photo.status != UNREADABLE
    ]
    write_split(chosen, output, settings, listed(photos.sources), most_train)


def tested_photos(split: Path) -> str:
    """A digest of the names and labels in the test part of a split."""
    rows = read_columns(split, ["path", "label", "part"], [])
    return digest_of(
        sorted((without_extension(row["path"]), row["label"]) for row in rows if row["part"] == "test")
    )


def join_training_parts(split: Path, output: Path) -> None:
    """Write the same split with its tune part merged into its train part."""
    rows = (
        (row.exact("path"), row.exact("label"), "test" if row["part"] == "test" else "train")
        for row in read_columns(split, ["path", "label", "part"], [])
    )
    write_csv(output, ["path", "label", "part"], rows)


def score(predictions: Path, weights: Path | None, output: Path) -> None:
    """Write a run's result as JSON: its scores, the record of its training, and its confidences.

    The confidences are each test photo's probability, paired with whether its label was right.
    """
    with Reader(predictions) as reader:
        axes = read_axes(reader)
        confidences = [
            (each.probability, each.label == axes.class_of(each.photo.label))
            for each in read_predictions(reader)
            if each.probability is not None
        ]
    training = {}
    if weights is not None:
        with Reader(weights) as reader:
            training = read_learned(reader).record.as_json()
    scores = {key: value for key, value in evaluate(predictions).items() if key not in ("seed", "settings")}
    write_json(output, {"scores": scores, "training": training, "confidences": confidences})


def compare_sums(distances: Path, reference: Path, output: Path) -> None:
    """Write the mean and the largest relative error of the distance sums against those of `reference`."""
    with Reader(distances) as first, Reader(reference) as second:
        ours, theirs = DistancesFile(first), DistancesFile(second)
        paths = [[photo.path for photo in each.photos] for each in (ours, theirs)]
        axes = [(each.axes.sets, each.axes.channels) for each in (ours, theirs)]
        if paths[0] != paths[1] or axes[0] != axes[1]:
            raise NbnnError("`compare_with` needs a method with the same photos, classes and channels.")
        sums, truth = ours.distances().sums, theirs.distances().sums
    known = truth > 0
    errors = np.abs(sums - truth)[known] / truth[known] if known.any() else np.zeros(1)
    write_json(output, {"sum_error": float(errors.mean()), "largest_sum_error": float(errors.max())})
