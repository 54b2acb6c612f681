"""A trained model for use from Python, with no files but its own."""

import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from nbnn_cli.core.descriptors import Described
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import Photo
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import DetectSettings
from nbnn_cli.inputs.descriptions import describe_files, describe_pictures
from nbnn_cli.inputs.pictures import picture_from_array
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.runtime.threads import single_threaded_blas, slices, threaded_map
from nbnn_cli.stages.predictor import Predictor
from nbnn_cli.storage.container import Reader

Image = AnyPath | NDArray[Any]


class Model:
    """A file from `train`, loaded into memory."""

    def __init__(
        self,
        path: AnyPath,
        settings: DetectSettings = DetectSettings(),
        *,
        deep_model: str | None = None,
        jobs: int | None = None,
    ) -> None:
        with Reader(Path(path), "model") as reader:
            self._predictor = Predictor(reader, settings, deep_model, math.inf, jobs)
        self._jobs = jobs

    @property
    def classes(self) -> list[str]:
        """Sorted, as are each prediction's `energies`."""
        return list(self._predictor.axes.classes)

    def predict(self, images: Image | Iterable[Image]) -> list[Prediction]:
        """One prediction for each photo file or `uint8` array of grey, RGB or RGBA pixels, in their order."""
        several = (
            isinstance(images, Iterable) and not isinstance(images, str) and getattr(images, "ndim", 4) == 4
        )
        every: list[Any] = list(images) if several else [images]  # type: ignore[arg-type]
        batches = slices(every, self._predictor.opened.photos_per_batch)
        with single_threaded_blas():
            return [
                each for batch in threaded_map(self._predict_batch, batches, self._jobs) for each in batch
            ]

    def _predict_batch(self, images: Sequence[Image]) -> list[Prediction]:
        return self._predictor.predict([self._described(image) for image in images])

    def _described(self, image: Image) -> tuple[Photo, Described]:
        extractor = self._predictor.extractor
        if isinstance(image, str | os.PathLike):
            if Path(image).is_dir():
                raise NbnnError(
                    f"{image} is a folder. Give its photos in a list, or use the function `predict`."
                )
            return describe_files([Photo(os.fspath(image))], Path(), extractor)[0]
        return describe_pictures([Photo("")], [picture_from_array(image)], extractor)[0]
