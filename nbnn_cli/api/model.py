"""A trained model for use from Python."""

import contextlib
import functools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from nbnn_cli.api.photos import described, in_batches, labelled_photos
from nbnn_cli.core.descriptors import Decoder
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import OK, Photo, Picture
from nbnn_cli.core.predictions import Prediction
from nbnn_cli.core.settings import AnswerSettings, DetectSettings, PhotoSettings, require
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.bad_examples import BadPhotos
from nbnn_cli.inputs.cache import DescriptorCache, open_cache
from nbnn_cli.inputs.descriptions import describe
from nbnn_cli.inputs.image_files import UnreadablePhoto
from nbnn_cli.inputs.pictures import PhotoSource, read_picture
from nbnn_cli.inputs.private_paths import are_far_apart, for_model
from nbnn_cli.inputs.python_photos import name_of, photo_list, source_of
from nbnn_cli.inputs.updates import changes_of, find_added
from nbnn_cli.model.bad_examples import less_bad, require_one_class
from nbnn_cli.model.explanations import Explanation
from nbnn_cli.model.predictor import Predictor
from nbnn_cli.model.searches import Searches
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.runtime.outputs import AnyPath, as_paths, check_outputs
from nbnn_cli.runtime.threads import single_threaded_blas
from nbnn_cli.storage.container import Header, Reader, stored_kind
from nbnn_cli.storage.model import loaded_model, write_model
from nbnn_cli.storage.model_versions import UPDATED_FROM, ModelVersion
from nbnn_cli.storage.places import short_file
from nbnn_cli.storage.training_photos import TrainingPhotos


class Model:
    """A model in memory. It needs its file no more, can be pickled, and may be used from several threads.

    Wherever a method takes a photo, that may be a path, a PIL image, a file's bytes, an open binary file, or
    a `uint8` array of grey, RGB or RGBA pixels. Several go in a list, an array or a pandas Series.

    Args:
        path: A file from `train`, `update` or `save`.
        settings: For a detector, how many boxes to find, and how.
        deep_model: Where the model's network is, if it has moved.
        cache: A folder that keeps descriptors, so that no photo is described twice. By default, NBNN_CACHE.
        jobs: Threads. By default, one per CPU.

    Example:
        >>> model = Model("model.h5").update(["rex.jpg", "fido.jpg"], "dog")
        >>> pandas.DataFrame(model.predict(["1.jpg", "2.jpg"]))[["path", "label", "probability"]]
    """

    _cache_folder: AnyPath | None = None
    _read: ModelVersion | None = None

    def __init__(
        self,
        path: AnyPath,
        settings: DetectSettings = DetectSettings(),
        *,
        deep_model: str | None = None,
        cache: AnyPath | None = None,
        jobs: int | None = None,
    ) -> None:
        with Reader(Path(path), "model") as reader:
            self._trained, self._header = loaded_model(reader), reader.header
            self._read = ModelVersion.of(reader)
        self._settings, self._deep_model, self._jobs = settings, deep_model, jobs
        self._cache_folder = cache
        self._extractor = self._trained.extractor(deep_model)  # So that a missing network shows at once.

    @classmethod
    def _of(
        cls, trained: TrainedModel, extractor: Extractor, jobs: int | None, cache: AnyPath | None = None
    ) -> Self:
        model = cls.__new__(cls)
        model._trained, model._header, model._extractor = trained, Header("model"), extractor
        model._settings, model._deep_model, model._jobs = DetectSettings(), None, jobs
        model._cache_folder = cache
        return model

    @property
    def classes(self) -> list[str]:
        """Sorted, as are each prediction's `probabilities` and `energies`."""
        return list(self._trained.axes.classes)

    def predict(
        self,
        images: Any,
        *,
        reject: float | None = None,
        max_novelty: float | None = None,
        min_probability: float | None = None,
    ) -> list[Prediction]:
        """Label photos.

        Args:
            images: One photo or several.
            reject: The share of known photos to lose, so that strangers get the status "unknown" and no
                label. By default, a classifier calls only clear strangers so, and a model of one class takes
                0.05. With 0, every photo gets a label. Each prediction has a `novelty` anyway.
            max_novelty: The threshold of novelty itself, in place of `reject`.
            min_probability: A photo whose label is less likely gets the status "unsure" and no label.

        Returns:
            A prediction for each, in their order. An unreadable photo has that status, and no label.
        """
        predictor = Predictor(
            self._trained,
            self._searches,
            self._settings,
            AnswerSettings(reject, min_probability, max_novelty=max_novelty),
        )

        def work(photos: Sequence[Photo], sources: Sequence[PhotoSource]) -> list[Prediction]:
            found = describe(photos, sources, self._extractor, sketches=False, cache=self._cache)
            return list(map(self._with_picture, predictor.predict([each[:2] for each in found]), sources))

        every = photo_list(images)
        photos = [Photo(name_of(image)) for image in every]
        return in_batches(work, photos, every, predictor.searches.photos_per_batch, self._jobs)

    def explain(self, image: Any) -> Explanation:
        """Say why a photo gets its label.

        Args:
            image: One photo.

        Returns:
            The `prediction`, each patch's `evidence` at `xy` for the `label` against its `rival`, and the
            `matches` of the strongest patches in the training photos.
        """
        source = source_of(image)
        with single_threaded_blas():
            [(photo, patches, _)] = describe(
                [Photo(name_of(image))], [source], self._extractor, True, cache=self._cache
            )
            if photo.status != OK:
                raise NbnnError(f"{photo.path or 'The photo'} is blank or tiny: it has no label to explain.")
            predictor = Predictor(self._trained, self._searches, self._settings)
            [prediction] = predictor.predict([(photo, patches)])
            return predictor.explain(self._with_picture(prediction, source), patches)

    def _with_picture(self, prediction: Prediction, source: PhotoSource) -> Prediction:
        """Let `mask` read the photo again, if there is an outline to trace."""
        if all(each.coverage is None for each in prediction.listed(all_objects=True)):
            return prediction
        source = source.absolute() if isinstance(source, Path) else source
        read = functools.partial(_picture_of, source, prediction.photo, self._trained.axes.kinds[0].decoder)
        return replace(prediction, read_picture=read)

    def update(
        self,
        images: Any = (),
        labels: Any = None,
        *,
        bad: AnyPath | Sequence[AnyPath] = (),
        remove: str | Sequence[str] = (),
        remove_classes: str | Sequence[str] = (),
        rename: Mapping[str, str] | None = None,
        priors: str | None = None,
        annotations: AnyPath | Sequence[AnyPath] | None = None,
    ) -> Self:
        """Make a new model with other photos or classes. Removing and renaming come before adding.

        Args:
            images: Photos to add. One that the model holds takes its new label. Without `labels`, these are
                folders with a subfolder per class, or CSV lists.
            labels: A label for each photo, or a single one for all.
            bad: For a model of one class, folders, photos or CSV lists of defects. They set its threshold.
            remove: Photos to take out, by the names that they have in the model. A photo that was added by
                its path has that name, and one from memory has its prediction's `photo.digest`.
            remove_classes: Classes to take out, with their photos.
            rename: New names of classes, by their old ones.
            priors: New priors, as in `LearnSettings`. By default, this model's.
            annotations: With folders or lists, where a detector's objects are.

        Returns:
            The new model. This one stays as it is.
        """
        trained, changes = less_bad(self._trained, changes_of(remove, remove_classes, rename))
        if bad:
            require_one_class(list(changes.class_names(trained.index).values()), "the model")
            defects = BadPhotos(as_paths(bad)).described(self._extractor, False, self._jobs)
            trained = replace(trained, bad=[*trained.bad, *defects])
        every = photo_list(images)
        held, near = trained.held_digests(changes), [self._read.path.parent] if self._read else []
        if labels is None:
            require(
                all(isinstance(each, str | os.PathLike) for each in every), "Give `labels` for these photos."
            )
            sources, marks = as_paths(every), as_paths(annotations or ())
            album = find_added(trained, changes, sources, PhotoSettings(), marks, ()).album
            photos, every = album.photos, [photo.location(album.folder) for photo in album.photos]
        else:
            require(annotations is None, "`annotations` go with folders or lists, and not with `labels`.")
            photos = labelled_photos(every, labels)
        extractor = self._extractor.for_training().augmented(trained.augments(len(photos)))
        cache = open_cache(self._cache_folder, extractor)
        added = described(photos, every, extractor, self._jobs, bool(trained.thumbnails), held, cache)
        if labels is None:
            file = self._read.path if self._read else Path("model.h5")
            added = for_model(added, album.folder, are_far_apart(sources, album.folder), file)
        sketched = functools.partial(TrainingPhotos(trained, near).sketched, jobs=self._jobs)
        updated = self._of(trained, self._extractor, self._jobs, self._cache_folder)
        updated._settings, updated._deep_model, updated._read = self._settings, self._deep_model, self._read
        updated._trained = trained.update(added, changes, Work("The model", self._jobs), priors, sketched)
        origin = {UPDATED_FROM: self._read.digest if self._read else ""}
        updated._header = replace(self._header, inputs=self._header.inputs | origin)
        return updated

    def save(self, path: AnyPath) -> Path:
        """Write the model as a file that every command takes.

        Args:
            path: The file to write. An updated model that is there is kept as a copy, unless this one
                was made from it. If that file has changed since it was read, `NbnnError` is raised.

        Returns:
            That path.
        """
        check_outputs([(path, stored_kind("model"))], [])
        written = write_model(Path(path), self._trained, self._header.inputs, self._read)
        if self._read is None or self._read.path == written.path:
            self._read = written
        return Path(path)

    def __repr__(self) -> str:
        return f"<nbnn Model of {len(self._trained.index.photos)} photos in {len(self.classes)} classes>"

    def __getstate__(self) -> dict[str, Any]:
        """Like a model file, a pickle holds no pixels and no folders. Native objects are rebuilt on use."""
        left_out = "_searches", "_extractor", "_cache", "_read"
        trained = self._trained.with_photos(
            lambda photo: replace(
                photo, file=short_file(photo), sketch=photo.sketch * bool(self._trained.thumbnails)
            )
        )
        return {key: value for key, value in vars(self).items() if key not in left_out} | {
            "_trained": replace(trained, index=replace(trained.index, name="The model")),
            "_header": Header("model", inputs=self._header.inputs),
        }

    @functools.cached_property
    def _extractor(self) -> Extractor:
        return self._trained.extractor(self._deep_model)

    @functools.cached_property
    def _cache(self) -> DescriptorCache | None:
        return open_cache(self._cache_folder, self._extractor)

    @functools.cached_property
    def _searches(self) -> Searches:
        return Searches(self._trained.index, math.inf, self._jobs)


def _picture_of(source: PhotoSource, photo: Photo, decoder: Decoder) -> Picture | None:
    """None if the file is gone, or has another size and so is another photo."""
    with contextlib.suppress(UnreadablePhoto):
        picture = read_picture(source, max(photo.width, photo.height), decoder)
        return picture if (picture.width, picture.height) == (photo.width, photo.height) else None
    return None
