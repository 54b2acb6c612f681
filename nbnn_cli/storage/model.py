"""Model files: an index, its photos' leave-one-out distances, and what was learned from those."""

import operator
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from nbnn_cli.core.axes import Axes
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.core.weights import Weights
from nbnn_cli.model.teaching import Learned
from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.threads import slices
from nbnn_cli.storage.axes import put_axes, read_axes
from nbnn_cli.storage.container import Header, Reader, Writer, filling, settings_of
from nbnn_cli.storage.detectors import detectors_fit
from nbnn_cli.storage.distances import DistancesFile, append_distances, begin_distances
from nbnn_cli.storage.index import put_set, read_index
from nbnn_cli.storage.model_versions import ModelVersion, publish_model
from nbnn_cli.storage.network import put_network, read_network
from nbnn_cli.storage.novelty import novelty_shapes
from nbnn_cli.storage.photos import append_photos, append_sketches, with_sketches
from nbnn_cli.storage.thumbnails import append_thumbnails, read_thumbnails
from nbnn_cli.storage.weights import learned_digests, put_training, put_weights, read_weights, training_record

_PHOTOS_AT_ONCE = 256


def write_model(
    path: Path, model: TrainedModel, inputs: Mapping[str, str], folder: str, read: ModelVersion | None = None
) -> ModelVersion:
    """`inputs` and `folder` are those of the header. `read` is the model file that this one was made from."""
    with scratch(path) as temporary:
        _fill_model(temporary, model, inputs, folder)
        return publish_model(temporary, path, read)


def _fill_model(path: Path, model: TrainedModel, inputs: Mapping[str, str], folder: str) -> None:
    index, axes = model.index, model.axes
    settings = {"index": settings_of(index.settings), "learn": settings_of(model.learned.settings)}
    references = digest_of([settings["index"], [(photo.digest, photo.label) for photo in index.photos]])
    header = Header("model", {**model.origin, **settings}, {**inputs, "index": references}, folder)
    with filling(path, header) as writer:
        if model.measured:
            begin_distances(writer, axes, model.measured.thinning)
            for rows in slices(model.measured.rows(), _PHOTOS_AT_ONCE):
                append_distances(writer, axes, rows)
        else:
            put_axes(writer, axes)
            append_photos(writer, index.photos)
        if model.thumbnails:  # A sketch is a copy of a photo too, however small.
            append_sketches(writer, index.photos)
        for slot, built in index.sets.items():
            put_set(writer, axes, slot, built)
        put_learned(writer, model.learned)
        for images in slices(model.thumbnails, _PHOTOS_AT_ONCE):
            append_thumbnails(writer, images)
        if model.network:
            put_network(writer, model.network)


def opened_model(reader: Reader) -> TrainedModel:
    """A model that can decide and explain while the file is open, and reads only what that takes."""
    origin = {key: value for key, value in reader.header.settings.items() if key not in ("index", "learn")}
    return TrainedModel(
        read_index(reader), None, read_learned(reader), read_thumbnails(reader), origin, read_network(reader)
    )


def loaded_model(reader: Reader) -> TrainedModel:
    """A model that is wholly in memory."""
    model = opened_model(reader)
    photos = with_sketches(reader, model.index.photos)
    return replace(
        model,
        index=replace(model.index, sets=dict(model.index.sets), photos=photos),
        measured=DistancesFile(reader).measured() if reader.has("distances") else None,
        thumbnails=list(model.thumbnails),
    )


def put_learned(writer: Writer, learned: Learned) -> None:
    put_weights(writer, learned.weights)
    put_training(writer, learned.digests, learned.record)


def read_learned(reader: Reader) -> Learned:
    """From a weights or model file."""
    weights, settings = read_weights(reader), reader.header.settings
    if misfit := _misfit(weights, read_axes(reader)):
        raise NbnnError(
            f"The weights in {reader.path} do not fit its index: {misfit}. Make the file again with "
            "`nbnn train` or `nbnn learn`."
        )
    chosen = LearnSettings(**settings.get("learn", settings))
    return Learned(weights, chosen, frozenset(learned_digests(reader)), training_record(reader))


def _misfit(weights: Weights, axes: Axes) -> str | None:
    classes, sets, channels, objects = map(len, (axes.classes, axes.sets, axes.channels, axes.objects))
    expected = {"alpha": (classes, sets, channels), "beta": (classes, channels), "bias": (classes,)}
    if weights.probe is not None:
        expected["probe"] = classes, *axes.pooled_shape
    if weights.peaks is not None:
        if not axes.peaks:
            return "they weigh peaks, which it does not measure"
        expected["peaks"] = classes, sets, channels
    if weights.window:
        thresholds = weights.window.gain.shape[-1]
        expected |= {
            "window.alpha": (objects, sets, channels),
            "window.beta": (objects, thresholds, channels),
            "window.gain": (objects, thresholds),
            "window.power": (objects,),
        }
    elif weights.detectors:
        if not detectors_fit(weights.detectors, axes):
            return "their detectors have other shapes, or hold values that are not numbers"
    elif objects:
        return "they have no part for finding objects"
    if weights.novelty:
        expected |= novelty_shapes(weights.novelty, axes)
    for name, shape in expected.items():
        array = operator.attrgetter(name)(weights)
        if array.shape != shape:
            return f"{name} has the shape {array.shape}, where {shape} is needed"
        if not np.isfinite(array).all():
            return f"{name} holds values that are not numbers"
    return None
