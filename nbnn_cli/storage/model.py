"""Model files: an index, its photos' leave-one-out distances, and what was learned from those."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from nbnn_cli.model.trained import TrainedModel
from nbnn_cli.runtime.atomic import scratch
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.threads import slices
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.bad_examples import put_bad, read_bad
from nbnn_cli.storage.container import Header, Reader, filling, settings_of
from nbnn_cli.storage.distances import DistancesFile, append_distances, begin_distances
from nbnn_cli.storage.head import put_learned, read_learned
from nbnn_cli.storage.index import put_set, read_index
from nbnn_cli.storage.model_versions import ModelVersion, publish_model
from nbnn_cli.storage.network import put_network, read_network
from nbnn_cli.storage.photos import append_photos, append_sketches, with_sketches
from nbnn_cli.storage.places import home_of, stored_network, stored_photo
from nbnn_cli.storage.thumbnails import append_thumbnails, read_thumbnails

_PHOTOS_AT_ONCE = 256


def write_model(
    path: Path, model: TrainedModel, inputs: Mapping[str, str], read: ModelVersion | None = None
) -> ModelVersion:
    """`inputs` are those of the header. `read` is the model file that this one was made from."""
    with scratch(path) as temporary:
        _fill_model(temporary, model, inputs, home_of(path))
        return publish_model(temporary, path, read)


def _fill_model(path: Path, model: TrainedModel, inputs: Mapping[str, str], home: Path) -> None:
    model = model.with_photos(lambda photo: stored_photo(photo, home))
    kinds = tuple(replace(kind, recipe=stored_network(kind.recipe, home)) for kind in model.axes.kinds)
    index, axes = model.index, replace(model.axes, kinds=kinds)
    settings = {"index": settings_of(index.settings), "learn": settings_of(model.learned.settings)}
    references = digest_of([settings["index"], [(photo.digest, photo.label) for photo in index.photos]])
    header = Header("model", stored_network(model.origin, home) | settings, {**inputs, "index": references})
    with filling(path, header) as writer:
        if model.measured:
            begin_distances(writer, axes, model.measured.thinning)
            for rows in slices(model.measured.rows(), _PHOTOS_AT_ONCE):
                append_distances(writer, axes, rows)
        else:
            put_axes(writer, axes)
            append_photos(writer, index.photos)
        if model.thumbnails:  # Sketches are tiny copies of the photos, so they need the same consent.
            append_sketches(writer, index.photos)
        for slot, built in index.sets.items():
            put_set(writer, axes, slot, built)
        put_learned(writer, model.learned)
        for images in slices(model.thumbnails, _PHOTOS_AT_ONCE):
            append_thumbnails(writer, images)
        if model.bad:
            put_bad(writer, axes.kinds, model.bad)
        if model.network:
            put_network(writer, model.network)


def opened_model(reader: Reader) -> TrainedModel:
    """A model that reads its index on demand. It can predict and explain while the file is open."""
    origin = {key: value for key, value in reader.header.settings.items() if key not in ("index", "learn")}
    folder = home_of(reader.path) / reader.header.folder  # Format versions 1 and 2 state an absolute one.
    return TrainedModel(
        read_index(reader), read_learned(reader), origin, None, read_thumbnails(reader), read_network(reader)
    ).with_photos(lambda photo: replace(photo, file=str(photo.location(folder))))


def loaded_model(reader: Reader) -> TrainedModel:
    """A model that is wholly in memory."""
    model = opened_model(reader)
    photos = with_sketches(reader, model.index.photos)
    return replace(
        model,
        index=replace(model.index, sets=dict(model.index.sets), photos=photos),
        measured=DistancesFile(reader).measured() if reader.has("distances") else None,
        thumbnails=list(model.thumbnails),
        bad=read_bad(reader, model.axes.kinds),
    )
