"""`nbnn learn`: labelled distances become weights."""

from pathlib import Path

import numpy as np

from nbnn_cli.core.settings import LearnSettings
from nbnn_cli.learning.energy import plain_weights
from nbnn_cli.model.methods import Record, learned_weights
from nbnn_cli.runtime.outputs import AnyPath, check_outputs
from nbnn_cli.runtime.progress import log
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.stages.examples import examples_of, learnable_rows, too_few_classes
from nbnn_cli.storage.axes import put_axes
from nbnn_cli.storage.container import Header, Reader, settings_of, writing
from nbnn_cli.storage.distances import DistancesFile
from nbnn_cli.storage.weights import put_training, put_weights


def learn(distances: AnyPath, output: AnyPath, settings: LearnSettings = LearnSettings()) -> Path:
    """Learn from leave-one-out distances, or from those of a part that was not indexed."""
    check_outputs([output], [distances])
    with Reader(Path(distances), "distances") as reader, single_threaded_blas():
        source = DistancesFile(reader)
        axes, rows = source.axes, learnable_rows(source)
        photos = [source.photos[row] for row in rows]
        examples = examples_of(source, rows, corrected=settings.method != "paper")
        if not np.isfinite(examples.distances.sums).all():
            raise reader.damaged()

        taught = {axes.classes[number] for number in examples.truth}
        if len(taught) >= 2 and taught >= set(axes.objects):
            measurements = [source.measurement(row) for row in rows if axes.objects]
            weights, record = learned_weights(examples, photos, measurements, settings)
        elif source.indexed.any():
            if settings.priors != LearnSettings.priors:
                log.warning("--priors is ignored, since nothing could be calibrated.")
            weights, record = plain_weights(axes), Record()
        else:
            raise too_few_classes(source)

        inputs = {"distances": reader.digest, "index": reader.header.inputs["index"]}
        with writing(Path(output), Header("weights", settings_of(settings), inputs)) as writer:
            put_axes(writer, axes)
            put_weights(writer, weights)
            record |= {"method": settings.method, "photos": len(photos)}
            put_training(writer, (photo.digest for photo in photos), record)
    return Path(output)
