"""A run of the page for objects: the marks, the detectors trained on them, and the photos' tokens.

After each mark, the detectors are refitted at once with `fit_partial`, which does no cross-validation. Once a
photo is checked, a background thread also runs the full `fit_detector` of `train`, whose held-out photos give
the thresholds and the counting error. A second thread describes the photos.
"""

import contextlib
import functools
import itertools
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.photos import BACKGROUND, OK, Album, Photo, area_of
from nbnn_cli.core.presets import Preset
from nbnn_cli.core.settings import NETWORK, LearnSettings, PhotoSettings
from nbnn_cli.heads.objects.detector import Detector
from nbnn_cli.heads.objects.fit import AnyDetector, Fitted, fit_partial
from nbnn_cli.heads.objects.grids import Grid
from nbnn_cli.heads.objects.head import ObjectDetector, fit_classes
from nbnn_cli.inputs.annotations.points import with_sized_points
from nbnn_cli.inputs.pictures import photo_size
from nbnn_cli.inputs.scale import zoomed
from nbnn_cli.labelling.objects.finds import Finder
from nbnn_cli.labelling.objects.ledger import MarkLedger
from nbnn_cli.labelling.objects.marks import Mark, annotated
from nbnn_cli.labelling.pile import Pile
from nbnn_cli.model.object_classes import annotated_classes, main_class, relabelled, shared_out
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.runtime.progress import log

MOST_PATCHES = 1_000_000
"""The most tokens held in memory: 400 MB, or about 240 photos of cars in 1080p. A larger pile is sampled."""


@dataclass
class Zoom:
    """The photos' tokens at one scale. The scale depends on the marked objects' size, so it may change."""

    pile: Pile
    preset: Preset | None
    """The preset that gives this scale, or None if it is the starting model's."""
    grids: dict[int, Grid] = field(default_factory=dict)
    patches: int = 0

    def is_done(self, row: int) -> bool:
        """Whether the photo has been described, or cannot be."""
        return row in self.grids or row in self.pile.problems

    @property
    def is_full(self) -> bool:
        return self.patches >= MOST_PATCHES


@dataclass
class Training:
    """The training photos and the detectors for one state of the marks. The last three fields come later."""

    marks: Mapping[str, Mark]
    by_row: dict[int, list[Mark]]
    """The marks of each photo of the pile that has any."""
    photos: dict[int, Photo]
    """The photos to train on, with their marks as annotations, by row."""
    zoom: Zoom
    grids: list[Grid] = field(default_factory=list)
    """The tokens of those photos, and of the starting model's."""
    detectors: dict[str, AnyDetector] | None = None
    """By class. None until the training photos have been described."""
    fitted: dict[str, Fitted] | None = None
    """The cross-validation of each class. None until it is done, and empty if no photo can be held out."""


class ObjectsSession:
    """Keeps the detectors up to date with the marks. Thread-safe."""

    def __init__(
        self, pile: Pile, ledger: MarkLedger, preset: Preset | None, settings: PhotoSettings
    ) -> None:
        """`pile` describes photos in one pass with `preset`, which is None if there is a starting model."""
        self.ledger, self.settings = ledger, settings
        self.album, self.names, self.base = pile.album, pile.names, pile.base
        self.rows = {name: row for row, name in enumerate(pile.names)}
        self.open_row = 0
        """The photo that the page shows, which is described first."""
        self.failure = ""
        """Why a thread has failed, or "". Marking goes on without it."""
        self.version = 0
        """Rises whenever the detectors change, so that the page knows to fetch the finds again."""
        self.validated: Training | None = None
        """The latest training that `cross_validate` has finished."""
        self._base_detectors: dict[str, AnyDetector] = {}
        if self.base and isinstance(head := self.base.head, ObjectDetector):
            self._base_detectors = dict(zip(head.axes.objects, head.detectors, strict=True))
        self.learn_settings = self.base.learned.settings if self.base else LearnSettings()
        self._shuffled = [self.rows[name] for name in sorted(pile.names, key=digest_of)]
        self._one_pass = Zoom(pile, preset)
        self._training: Training | None = None
        self._changed, self._learning, self._stopping = threading.Condition(), threading.RLock(), False
        self._threads: list[threading.Thread] = []
        self.sized = functools.cache(self._sized)
        self.training()

    def save(self) -> None:
        self.ledger.save()

    def start(self) -> None:
        self._stopping = False
        self._threads = [
            threading.Thread(target=self._repeat, args=(work,), daemon=True)
            for work in (self.describe_next, self.cross_validate)
        ]
        learner = self._threads[1]  # Silence it, or its warnings would repeat after every mark.
        log.addFilter(lambda _: threading.current_thread() is not learner)
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.notify()
        for thread in self._threads:
            thread.join()

    def notify(self) -> None:
        """Wake the threads, since there may be new work for them."""
        with self._changed:
            self._changed.notify_all()

    def training(self) -> Training:
        """The `Training` of the current marks."""
        with self._learning:
            if self._training is None or self._training.marks is not self.ledger.decisions.marks:
                self._training = self.training_of(self.ledger.decisions.marks)
                self.notify()
            return self._training

    def training_of(self, marks: Mapping[str, Mark]) -> Training:
        """Turn marks into training photos. Raises NbnnError if the objects are too small to be described."""
        by_row, photos = defaultdict(list), {}
        for mark in (mark for mark in marks.values() if mark.path in self.rows):
            by_row[self.rows[mark.path]].append(mark)
        for row in sorted(by_row):
            with contextlib.suppress(NbnnError):  # An unreadable photo is reported when it is opened.
                photos[row] = annotated(self.sized(row), by_row[row])
        examples = self.base.index.photos if self.base else ()
        album = Album(self.album.folder, list(photos.values()))
        sized = with_sized_points(album, self.settings.object_size, examples).photos
        # A class that has only points, and no size for them, cannot be learned yet.
        sizeless = {each.label for photo in sized for each in photo.objects if not area_of(each.box)}
        kept = (relabelled(photo, lambda name: "" if name in sizeless else name) for photo in sized)
        photos = {
            row: each
            for row, each in zip(photos, kept, strict=True)
            if each.objects or each.empty_places or not each.partial
        }
        new = set(annotated_classes(photos.values())) - self._base_detectors.keys()
        labelled = [replace(each, label=main_class(each) or BACKGROUND) for each in photos.values()]
        photos = dict(zip(photos, shared_out(labelled, new), strict=True))
        return Training(marks, dict(by_row), photos, self._zoom_for(list(photos.values())))

    def finder(self, training: Training) -> Finder | None:
        """The detectors of a training, fitted now if need be. None until its photos have been described."""
        with self._learning:
            if training.detectors is None and all(map(training.zoom.is_done, training.photos)):
                training.grids = self._grids(training)
                if self.base and not training.photos:
                    training.detectors = dict(self._base_detectors)
                else:
                    training.detectors = {
                        name: self._quick_fit(training, name) for name in self._classes(training)
                    }
                self.version += 1
                self.notify()
        return (
            None
            if training.detectors is None
            else Finder(training.detectors, self.ledger.decisions.min_scores)
        )

    def describe_next(self, sample: bool = True) -> bool:
        """Describe one more photo, and return False if none is left.

        The open photo comes first, then the marked ones, and then with `sample` the others in random order.
        """
        training = self.training()
        zoom = training.zoom
        rows = [self.open_row, *training.photos, *(self._shuffled if sample and not zoom.is_full else ())]
        if (row := next(itertools.filterfalse(zoom.is_done, rows), None)) is None:
            return False
        try:
            [(photo, described, _)] = zoom.pile.described([row])
        except NbnnError as error:  # The photo would need too many tiles.
            zoom.pile.problems[row] = str(error)
            return True
        if photo.status == OK:
            tokens = described[NETWORK]
            zoom.patches += len(tokens)
            zoom.grids[row] = Grid.of(photo, tokens.vectors, tokens.xy)
        self.notify()
        return True

    def cross_validate(self) -> bool:
        """Fit as `train` does, if any photo is checked.

        Returns False if that is done already, or must wait.
        """
        training = self.training()
        if training.fitted is not None or not self.finder(training):
            return False
        if training.photos and training.detectors and not all(grid.photo.partial for grid in training.grids):
            names = list(training.detectors)
            fitted = dict(fit_classes(training.grids, names, self.learn_settings, "The marks"))
            training.detectors = {name: each.detector for name, each in fitted.items()}
        else:
            fitted = {}
        training.fitted, self.validated, self.version = fitted, training, self.version + bool(fitted)
        return True

    def _sized(self, row: int) -> Photo:
        """A photo with its width and height, read from its file's header."""
        width, height = photo_size((photo := self.album.photos[row]).location(self.album.folder))
        return replace(photo, width=width, height=height)

    def _zoom_for(self, photos: list[Photo]) -> Zoom:
        """The zoom that `train` would choose for these photos.

        The current one is reused if it is the same.
        """
        pile, preset = self._one_pass.pile, self._one_pass.preset
        if preset is None:
            return self._one_pass
        album = Album(self.album.folder, photos or self.album.photos)
        extract = zoomed(preset.extract, album, self.settings.object_size)
        if self._training and self._training.zoom.preset and self._training.zoom.preset.extract == extract:
            return self._training.zoom
        extractor = pile.extractor.with_settings(**asdict(extract))
        pile = Pile(self.album, self.names, extractor, None, pile.cache_folder, pile.jobs)
        return Zoom(pile, replace(preset, extract=extract))

    def _grids(self, training: Training) -> list[Grid]:
        """The training grids, sorted by path as in a model.

        A marked photo replaces any photo of the starting model that has the same pixels.
        """
        grids = [
            grid._replace(photo=replace(photo, digest=grid.photo.digest))
            for row, photo in training.photos.items()
            if (grid := training.zoom.grids.get(row))
        ]
        marked = {grid.photo.digest for grid in grids}
        grids += [grid for grid in self._inherited if grid.photo.digest not in marked]
        return sorted(grids, key=lambda grid: grid.photo.path)

    @functools.cached_property
    def _inherited(self) -> list[Grid]:
        """The grids of the starting model's photos."""
        if self.base is None:
            return []
        index, channel = self.base.index, self.base.axes.token_channel or 0
        patches = (index.patches(row, channel) for row in range(len(index.photos)))
        return [
            Grid.of(photo, each.vectors, each.xy) for photo, each in zip(index.photos, patches, strict=True)
        ]

    def _classes(self, training: Training) -> list[str]:
        names = {*annotated_classes(grid.photo for grid in training.grids), *self._base_detectors}
        return sorted(name for name in names if any(grid.holds(name) for grid in training.grids))

    def _quick_fit(self, training: Training, name: str) -> AnyDetector:
        """A detector to use until `cross_validate` has caught up with the marks.

        If the previous detector has no centres, it is kept. Otherwise a new one is fitted, which inherits the
        previous threshold if at least two checked photos show the class.
        """
        fitted = (self.validated and self.validated.fitted) or {}
        before = fitted[name].detector if name in fitted else self._base_detectors.get(name)
        if before and not (isinstance(before, Detector) and before.centres):
            return before
        detector = fit_partial(training.grids, name, self.learn_settings.seed)
        is_calibrated = sum(not grid.photo.partial and grid.holds(name) for grid in training.grids) > 1
        if isinstance(before, Detector) and is_calibrated:
            return replace(detector, scoring=before.scoring, min_score=before.min_score)
        return detector

    def _repeat(self, work: Callable[[], bool]) -> None:
        """A thread's loop: call `work` until stopped, and sleep whenever it has nothing to do."""
        try:
            while not self._stopping:
                # The page shows the error, and the user can fix the marks.
                with contextlib.suppress(NbnnError):
                    if work():
                        continue
                with self._changed:
                    self._changed.wait(0.5)
        except Exception as error:
            self.failure = (
                f"Nothing more can be found, but marks are still saved. {str(error) or 'Out of memory.'}"
            )
            raise
