"""One run of `nbnn label --objects`: the marks, the detectors that they teach, and the photos' tokens.

A mark is followed at once by `fit_partial`, which holds no photo out. Once a photo is checked, a thread
also runs all of `train`'s `fit_detector`, whose held-out photos give the thresholds and the count's
error. Another thread describes the photos.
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
"""A pile with more is sampled. They take 400 MB, and are about 240 photos of cars in 1080p."""


@dataclass
class Zoom:
    """The photos as they are described at one scale."""

    pile: Pile
    preset: Preset | None
    """None if the scale is the starting model's."""
    grids: dict[int, Grid] = field(default_factory=dict)
    patches: int = 0

    def is_settled(self, row: int) -> bool:
        """Whether the photo has been described, or cannot be."""
        return row in self.grids or row in self.pile.problems

    @property
    def is_full(self) -> bool:
        return self.patches >= MOST_PATCHES


@dataclass
class Lesson:
    """What follows from one state of the marks."""

    marks: Mapping[str, Mark]
    by_row: dict[int, list[Mark]]
    photos: dict[int, Photo]
    """Those that teach, with their annotations."""
    zoom: Zoom
    grids: list[Grid] = field(default_factory=list)
    """Of those photos, and of the starting model's."""
    detectors: dict[str, AnyDetector] | None = None
    """None until the photos that teach have been described."""
    fitted: dict[str, Fitted] | None = None
    """With photos held out. None until that is done, and empty if none can be."""


class ObjectsSession:
    def __init__(
        self, pile: Pile, ledger: MarkLedger, preset: Preset | None, settings: PhotoSettings
    ) -> None:
        """`preset` is that of one pass, which `pile` has. With a starting model, there is none."""
        self.ledger, self.settings, self.album, self.names, self.base = (
            ledger,
            settings,
            pile.album,
            pile.names,
            pile.base,
        )
        self.rows = {name: row for row, name in enumerate(pile.names)}
        self.open_row = 0
        self.failure = ""
        """Why a thread has ended early. Marking goes on without it."""
        self.version = 0
        """Counts the changes in what the detectors find."""
        self.held_out: Lesson | None = None
        """The latest lesson that has been fitted with photos held out."""
        self._base_detectors: dict[str, AnyDetector] = {}
        if self.base and isinstance(head := self.base.head, ObjectDetector):
            self._base_detectors = dict(zip(head.axes.objects, head.detectors, strict=True))
        self.learn_settings = self.base.learned.settings if self.base else LearnSettings()
        self._shuffled = [self.rows[name] for name in sorted(pile.names, key=digest_of)]
        self._one_pass = Zoom(pile, preset)
        self._lesson: Lesson | None = None
        self._changed, self._learning, self._stopping = threading.Condition(), threading.RLock(), False
        self._threads: list[threading.Thread] = []
        self.sized = functools.cache(self._sized)
        self.lesson()

    def save(self) -> None:
        self.ledger.save()

    def start(self) -> None:
        self._stopping = False
        self._threads = [
            threading.Thread(target=self._repeat, args=(work,), daemon=True)
            for work in (self.describe_next, self.hold_out)
        ]
        learner = self._threads[1]  # Its warnings would come again after every mark.
        log.addFilter(lambda _: threading.current_thread() is not learner)
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping = True
        self.notify()
        for thread in self._threads:
            thread.join()

    def notify(self) -> None:
        """Wake the threads: there may be work for them."""
        with self._changed:
            self._changed.notify_all()

    def lesson(self) -> Lesson:
        """That of the present marks."""
        with self._learning:
            if self._lesson is None or self._lesson.marks is not self.ledger.marking.marks:
                self._lesson = self.lesson_of(self.ledger.marking.marks)
                self.notify()
            return self._lesson

    def lesson_of(self, marks: Mapping[str, Mark]) -> Lesson:
        """Raises NbnnError if the objects are too small to be described."""
        by_row, photos = defaultdict(list), {}
        for mark in (mark for mark in marks.values() if mark.path in self.rows):
            by_row[self.rows[mark.path]].append(mark)
        for row in sorted(by_row):
            with contextlib.suppress(NbnnError):  # The page says so when that photo is opened.
                photos[row] = annotated(self.sized(row), by_row[row])
        examples = self.base.index.photos if self.base else ()
        sized = with_sized_points(
            Album(self.album.folder, list(photos.values())), self.settings.object_size, examples
        ).photos
        sizeless = {each.label for photo in sized for each in photo.objects if not area_of(each.box)}
        kept = (relabelled(photo, lambda name: "" if name in sizeless else name) for photo in sized)
        photos = {
            row: each
            for row, each in zip(photos, kept, strict=True)
            if each.objects or each.empty_places or not each.partial
        }
        new = set(annotated_classes(photos.values())) - self._base_detectors.keys()
        photos = dict(
            zip(
                photos,
                shared_out(
                    [replace(each, label=main_class(each) or BACKGROUND) for each in photos.values()], new
                ),
                strict=True,
            )
        )
        return Lesson(marks, dict(by_row), photos, self._zoom_for(list(photos.values())))

    def finder(self, lesson: Lesson) -> Finder | None:
        """None until the marked photos have been described."""
        with self._learning:
            if lesson.detectors is None and all(map(lesson.zoom.is_settled, lesson.photos)):
                lesson.grids = self._grids(lesson)
                if self.base and not lesson.photos:
                    lesson.detectors = dict(self._base_detectors)
                else:
                    lesson.detectors = {name: self._quick_fit(lesson, name) for name in self._classes(lesson)}
                self.version += 1
                self.notify()
        return None if lesson.detectors is None else Finder(lesson.detectors, self.ledger.marking.min_scores)

    def describe_next(self, sample: bool = True) -> bool:
        """Describe the open photo, or else a marked one, or else one of the sample. False if none is left."""
        lesson = self.lesson()
        zoom = lesson.zoom
        rows = [self.open_row, *lesson.photos, *(self._shuffled if sample and not zoom.is_full else ())]
        if (row := next(itertools.filterfalse(zoom.is_settled, rows), None)) is None:
            return False
        try:
            [(photo, described, _)] = zoom.pile.described([row])
        except NbnnError as error:  # It is too large.
            zoom.pile.problems[row] = str(error)
            return True
        if photo.status == OK:
            tokens = described[NETWORK]
            zoom.patches += len(tokens)
            zoom.grids[row] = Grid.of(photo, tokens.vectors, tokens.xy)
        self.notify()
        return True

    def hold_out(self) -> bool:
        """Fit as `train` does, if a photo is marked in full. False if that is done, or has to wait."""
        lesson = self.lesson()
        if lesson.fitted is not None or not self.finder(lesson):
            return False
        if lesson.photos and lesson.detectors and not all(grid.photo.partial for grid in lesson.grids):
            fitted = dict(fit_classes(lesson.grids, list(lesson.detectors), self.learn_settings, "The marks"))
            lesson.detectors = {name: each.detector for name, each in fitted.items()}
        else:
            fitted = {}
        lesson.fitted, self.held_out, self.version = fitted, lesson, self.version + bool(fitted)
        return True

    def _sized(self, row: int) -> Photo:
        width, height = photo_size((photo := self.album.photos[row]).location(self.album.folder))
        return replace(photo, width=width, height=height)

    def _zoom_for(self, photos: list[Photo]) -> Zoom:
        """The one that `train` would choose."""
        pile, preset = self._one_pass.pile, self._one_pass.preset
        if preset is None:
            return self._one_pass
        extract = zoomed(
            preset.extract, Album(self.album.folder, photos or self.album.photos), self.settings.object_size
        )
        if self._lesson and self._lesson.zoom.preset and self._lesson.zoom.preset.extract == extract:
            return self._lesson.zoom
        pile = Pile(
            self.album,
            self.names,
            pile.extractor.with_settings(**asdict(extract)),
            None,
            pile.cache_folder,
            pile.jobs,
        )
        return Zoom(pile, replace(preset, extract=extract))

    def _grids(self, lesson: Lesson) -> list[Grid]:
        """In a model's order. A marked photo replaces the starting model's with the same pixels."""
        grids = [
            grid._replace(photo=replace(photo, digest=grid.photo.digest))
            for row, photo in lesson.photos.items()
            if (grid := lesson.zoom.grids.get(row))
        ]
        marked = {grid.photo.digest for grid in grids}
        return sorted(
            [*grids, *(grid for grid in self._inherited if grid.photo.digest not in marked)],
            key=lambda grid: grid.photo.path,
        )

    @functools.cached_property
    def _inherited(self) -> list[Grid]:
        if self.base is None:
            return []
        index, channel = self.base.index, self.base.axes.token_channel or 0
        patches = (index.patches(row, channel) for row in range(len(index.photos)))
        return [
            Grid.of(photo, each.vectors, each.xy) for photo, each in zip(index.photos, patches, strict=True)
        ]

    def _classes(self, lesson: Lesson) -> list[str]:
        names = {*annotated_classes(grid.photo for grid in lesson.grids), *self._base_detectors}
        return sorted(name for name in names if any(grid.holds(name) for grid in lesson.grids))

    def _quick_fit(self, lesson: Lesson, name: str) -> AnyDetector:
        """Until `hold_out` has caught up, its last threshold serves, or its last detector without centres."""
        fitted = (self.held_out and self.held_out.fitted) or {}
        before = fitted[name].detector if name in fitted else self._base_detectors.get(name)
        if before and not (isinstance(before, Detector) and before.centres):
            return before
        detector = fit_partial(lesson.grids, name, self.learn_settings.seed)
        is_held_out = sum(not grid.photo.partial and grid.holds(name) for grid in lesson.grids) > 1
        return (
            replace(detector, scoring=before.scoring, min_score=before.min_score)
            if isinstance(before, Detector) and is_held_out
            else detector
        )

    def _repeat(self, work: Callable[[], bool]) -> None:
        try:
            while not self._stopping:
                with contextlib.suppress(NbnnError):  # The page shows it, and the user can mend the marks.
                    if work():
                        continue
                with self._changed:
                    self._changed.wait(0.5)
        except Exception as error:
            self.failure = (
                f"Nothing more can be found, but marks are still saved. {str(error) or 'Out of memory.'}"
            )
            raise
