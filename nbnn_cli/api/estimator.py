"""The scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.special
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from nbnn_cli.api.model import Model
from nbnn_cli.api.photos import described, labelled_photos
from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import UNREADABLE, clean_name
from nbnn_cli.core.presets import AUTO_PRESET, Preset
from nbnn_cli.core.settings import LearnSettings, PhotoSettings
from nbnn_cli.features.augmentation import suits_augmentation
from nbnn_cli.inputs.cache import open_cache
from nbnn_cli.inputs.descriptions import report_statuses, with_levels
from nbnn_cli.inputs.python_photos import photo_list
from nbnn_cli.model.classes import require_classes
from nbnn_cli.model.preset_choice import resolved_preset
from nbnn_cli.model.trained import TrainedModel, Work
from nbnn_cli.runtime.outputs import AnyPath
from nbnn_cli.storage.container import settings_of


class NBNNClassifier(ClassifierMixin, BaseEstimator):
    """Optimal NBNN as a scikit-learn classifier, whose samples are photos.

    `X` is a list, an array or a pandas Series of whatever `Model` takes: paths, PIL images, `uint8` arrays,
    bytes or open files. A photo that cannot be read is an error.

    Args:
        preset: A preset's name, or `Preset.named(name, **settings)` to change some of its settings.
        priors: "equal", "empirical", or shares by name such as "cat=0.8,dog=0.2".
        random_state: The seed of the folds inside the learner.
        cache: A folder that keeps descriptors, so that folds and grids describe each photo once. By default,
            NBNN_CACHE.
        n_jobs: Threads. None and -1 are one per CPU.

    Attributes:
        classes_: The labels, sorted.
        model_: The trained `Model`, which can explain, be updated and be saved.

    Example:
        >>> cross_val_score(NBNNClassifier(), paths, labels)
    """

    def __init__(
        self,
        preset: str | Preset = AUTO_PRESET,
        *,
        priors: str = "equal",
        random_state: int = 0,
        cache: AnyPath | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.preset = preset
        self.priors = priors
        self.random_state = random_state
        self.cache = cache
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on photos.

        Args:
            X: The photos.
            y: Their labels, as text or as whole numbers.
            groups: A name for each photo. Photos that share one are not independent, as in a burst.

        Returns:
            This classifier.
        """
        images, labels = _samples(X), column_or_1d(y, warn=True)
        photos = labelled_photos(images, labels, groups)
        check_classification_targets(labels)
        classes = np.unique(labels)
        require_classes(list(map(str, classes)), "y")
        preset = Preset.named(self.preset) if isinstance(self.preset, str) else self.preset
        settings = LearnSettings(priors=self.priors, seed=self.random_state or 0)
        preset, extractor = resolved_preset(preset, settings)
        extractor = with_levels(extractor, images).augmented(suits_augmentation(labels))
        jobs = None if self.n_jobs == -1 else self.n_jobs
        cache = open_cache(self.cache, extractor)
        training = described(photos, images, extractor, jobs, thumbnails=False, cache=cache)
        origin = settings_of(PhotoSettings(), preset.extract) | {"preset": preset.name}
        trained = TrainedModel.fit(training, extractor.kinds, preset.index, settings, origin, Work("X", jobs))
        trained = replace(trained, network=extractor.network_weights)
        self.classes_, self.model_ = classes, Model._of(trained, extractor.augmented(False), jobs, self.cache)
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each class.

        Args:
            X: The photos.

        Returns:
            An array of shape (photos, classes), in the order of `classes_`. A blank photo gets equal ones.
        """
        check_is_fitted(self)
        predictions = self.model_.predict(_samples(X), reject=0)
        for position, each in enumerate(predictions):
            if each.status == UNREADABLE:
                raise NbnnError(f"Cannot read photo {position} of X. {each.path} Repair it, or leave it out.")
        report_statuses(each.photo for each in predictions)
        # With one photo per class nothing is calibrated, and the energies still rank the classes.
        rows = [
            scipy.special.softmax(-each.energies) if each.probabilities is None else each.probabilities
            for each in predictions
        ]
        names = [clean_name(str(label)) for label in self.classes_]
        chances = np.zeros((len(rows), len(names)))
        chances[:, list(map(names.index, self.model_.classes))] = np.reshape(
            rows, (-1, len(self.model_.classes))
        )
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        """The likeliest class.

        Args:
            X: The photos.

        Returns:
            A label for each, of the type that `y` had.
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.one_d_array = tags.input_tags.three_d_array = True
        return tags


def _samples(X: Any) -> list[Any]:
    """The first axis always counts samples here, so an array with three axes is a stack of grey photos."""
    return list(X) if getattr(X, "ndim", 0) == 3 else photo_list(X)
