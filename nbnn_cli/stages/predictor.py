"""A model file at work: what the `predict` stage and the `Model` class share."""

from collections.abc import Sequence

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.model.decisions import decide
from nbnn_cli.stages.searching import OpenIndex, require_same_kinds
from nbnn_cli.storage.container import Reader
from nbnn_cli.storage.index import IndexFile
from nbnn_cli.storage.weights import read_weights


class Predictor:
    """Several threads may use one. It needs the reader only for what does not fit in `memory` megabytes."""

    def __init__(
        self,
        model: Reader,
        settings: DetectSettings,
        deep_model: str | None,
        memory: float | None,
        jobs: int | None,
    ) -> None:
        self.index = IndexFile(model)
        self.axes = self.index.axes
        self.weights = read_weights(model)
        self.extractor = Extractor.like(self.axes.kinds, model.path, deep_model)
        advice = "Train the model again, or give --deep-model the network that it was trained with."
        require_same_kinds(self.index, self.extractor.kinds, "This installation", advice)
        self.opened = OpenIndex(self.index, memory=memory, jobs=jobs)
        self._settings = settings
        self._trained_on = {photo.digest for photo in self.index.photos}

    def predict(self, batch: Sequence[tuple[Photo, Described]]) -> list[Prediction]:
        measurements = self.opened.search.measure(batch, keep_points=bool(self.axes.objects))
        return [
            decide(photo, found, self.axes, self.weights, self._settings, photo.digest in self._trained_on)
            for (photo, _), found in zip(batch, measurements, strict=True)
        ]
