"""Planning: the cases become a graph of tasks, each of which is one stage call.

Outputs are content-addressed. A file's name is a digest of the code, the settings and the names of its
inputs, and so in the end of the photos' bytes. Identical work gets the same name, within a config and across
configs, and is done once. Changed work gets a new name.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass, replace
from pathlib import Path
from typing import Any

from nbnn_cli.core.errors import NbnnError
from nbnn_cli.core.settings import ExtractSettings, PhotoSettings
from nbnn_cli.experiments import steps
from nbnn_cli.experiments.code import code_digest
from nbnn_cli.experiments.photo_sets import PhotoChoice, PhotoSet, photo_set, write_list
from nbnn_cli.experiments.settings import BASELINES, Case
from nbnn_cli.experiments.tasks import Task
from nbnn_cli.features.augmentation import suits_augmentation
from nbnn_cli.features.extractor import Extractor
from nbnn_cli.inputs.cache import cache_folder
from nbnn_cli.runtime.digests import digest_of
from nbnn_cli.stages.classify import classify
from nbnn_cli.stages.detect import detect
from nbnn_cli.stages.distances import distances
from nbnn_cli.stages.extract import extract
from nbnn_cli.stages.index import index
from nbnn_cli.stages.learn import learn

_CATALOGUE = ExtractSettings(("global-color-histogram",), max_side=16)
"""The cheapest extraction that tells which photos are readable and which are duplicates. Splits are drawn
from it, so that all methods get the same test photos, even one that finds no descriptors in some."""

_THREADED = ("extract", "index", "distances", "words", "baseline")
"""The stages whose functions take `jobs`."""


@dataclass(frozen=True)
class Run:
    """One case with one seed."""

    seed: int
    split: Task
    results: tuple[Task, ...]
    """The tasks that each write a JSON object. Merged, those are the run's result."""
    drawn_from: tuple[Task, ...] = ()
    """The tasks that make the detections and their distances, if the config asks for drawings."""


@dataclass(frozen=True)
class PlannedCase:
    """A case with its photos, and a run for each seed."""

    case: Case
    photos: PhotoSet
    runs: tuple[Run, ...]


@dataclass(frozen=True)
class _Given:
    """A user's file that stands in for the output of a task."""

    output: Path
    digest: str


class Planner:
    """Builds the tasks of some cases. Identical stage calls share one task, and nothing is run yet."""

    def __init__(self, cases: tuple[Case, ...], data: Path, work: Path, cache: Path | None = None) -> None:
        self._cases, self._data, self._work = cases, data, work
        self._tasks: dict[Path, Task] = {}
        self._label, self._code = "", code_digest()
        # The default cache is per version of the code, since an edit to nbnn may change the descriptors.
        self._cache = (cache_folder(cache) or work / "cache" / self._code).absolute()
        self._photo_set = functools.cache(photo_set)
        self._kinds = functools.cache(lambda settings: [asdict(kind) for kind in Extractor(settings).kinds])

    def plan(self) -> list[PlannedCase]:
        return [
            PlannedCase(case, self._photos(case), tuple(self._run(case, seed) for seed in case.general.seeds))
            for case in self._cases
        ]

    def _run(self, case: Case, seed: int) -> Run:
        self._label = ", ".join(filter(None, (str(case), f"seed {seed}")))
        parts = self._split(case, seed, halved=True)
        if case.general.classifier in BASELINES:
            return Run(seed, parts, (self._baseline(case, seed),))
        test, weights = self._distances(case, seed, "test"), None
        if case.general.classifier == "learned":
            training = self._distances(case, seed, "tune" if case.general.protocol == "paper" else "train")
            weights = self._task("learn", learn, distances=training, settings=replace(case.learn, seed=seed))
        if case.index.objects:
            decided = self._task("decide", detect, distances=test, weights=weights, settings=case.detect)
        else:
            decided = self._task("decide", classify, distances=test, weights=weights)
        results = [self._task("evaluate", steps.score, ".json", predictions=decided, weights=weights)]
        for other in self._cases:
            if other.method == case.general.compare_with and case.is_comparable(other):
                truth = self._distances(other, seed, "test")
                results.append(
                    self._task("evaluate", steps.compare_sums, ".json", distances=test, reference=truth)
                )
        return Run(seed, parts, tuple(results), (decided, test) if case.general.draw else ())

    def _distances(self, case: Case, seed: int, part: str) -> Task:
        parts, features = self._split(case, seed, case.is_halved), self._features(case, case.extract)
        indexed = self._task(
            "index", index, features=features, split=parts, settings=replace(case.index, seed=seed)
        )
        return self._task("distances", distances, features=features, index=indexed, split=parts, part=part)

    def _baseline(self, case: Case, seed: int) -> Task:
        from nbnn_cli.experiments import baselines, codebooks

        shared: dict[str, Any] = {
            "features": self._features(case, case.extract),
            "split": self._split(case, seed, halved=False),
            "seed": seed,
        }
        picked = case.index.descriptors
        if case.general.classifier == "probe":
            return self._task(
                "baseline", baselines.probe, ".json", descriptors=picked, settings=case.baseline, **shared
            )
        sizes = case.baseline.codebook_sizes
        counts = self._task("words", codebooks.count_words, ".npz", descriptors=picked, sizes=sizes, **shared)
        chi2 = case.general.classifier == "bow-chi2"
        return self._task(
            "baseline", baselines.svm, ".json", words=counts, chi2=chi2, settings=case.baseline, **shared
        )

    def _split(self, case: Case, seed: int, halved: bool) -> Task:
        """The task that writes the split. Unless `halved`, any tune part is merged into the train part."""
        photos, catalogue = self._photos(case), self._features(case, _CATALOGUE)
        given = {part for _, part in photos.given.values() if part}
        if case.split.train is None and not given:
            raise NbnnError(
                f"{photos.sources[0]} has no train and test parts of its own, and the split has no size. Add "
                "split.train = 30, for example."
            )
        has_tune = bool(case.split.tune) or "tune" in given
        if not has_tune and (case.general.classifier, case.general.protocol) == ("learned", "paper"):
            raise NbnnError(f"{self._label}: The paper's protocol learns on the tune part. Add split.tune.")
        settings = replace(case.split, seed=seed)
        most = None if settings.test or given else case.most_train
        arguments: dict[str, Any] = {"features": catalogue, "photos": photos, "settings": settings}
        parts = self._task("split", steps.draw_split, ".csv", most_train=most, **arguments)
        if halved or not has_tune:
            return parts
        return self._task("split", steps.join_training_parts, ".csv", split=parts)

    def _features(self, case: Case, settings: ExtractSettings) -> Task | _Given:
        """The task that extracts a case's descriptors, or the features file that the config gives instead."""
        photos = self._photos(case)
        if case.general.features:
            return _Given(photos.sources[0], photos.digest)
        source: Task | tuple[Path, ...] = photos.sources
        chosen, annotations = case.select, photos.annotations
        if case.split_file:  # The split file has already selected the classes.
            chosen = replace(chosen, classes=())
        if photos.is_sample:
            place = [photos.digest, str(photos.album.folder), str(photos.annotations)]
            source = self._task("list", write_list, ".csv", key=place, sample=photos)
            chosen = PhotoSettings(strict=chosen.strict, mask_object=chosen.mask_object)
            annotations = annotations and photos.linked_annotation(annotations, source.output)
        augment = settings.deep_summary and _trains_on_few(case, photos)
        return self._task(
            "extract",
            extract,
            key=[photos.digest, bool(annotations), asdict(chosen), self._kinds(settings), augment],
            augment=augment,
            photos=source,
            settings=settings,
            photo_settings=chosen,
            annotations=annotations,
            cache=self._cache,
        )

    def _photos(self, case: Case) -> PhotoSet:
        general = case.general
        named = (case.split.against_rest, *case.index.objects) if case.most_classes else ()
        annotations, parts = (
            self._data / name if name else None for name in (general.annotations, case.split_file)
        )
        source, is_features = self._data / general.source, bool(general.features)
        limits = general.per_class, case.most_classes, tuple(filter(None, named))
        return self._photo_set(PhotoChoice(source, is_features, annotations, parts, case.select, *limits))

    def _task(
        self,
        stage: str,
        function: Callable[..., object],
        suffix: str = ".h5",
        key: object = None,
        **arguments: Any,
    ) -> Task:
        """The task that calls `function` with these arguments. An identical earlier task is reused.

        An argument that is a task becomes a dependency, and is passed as its output's path. The output is
        named by a digest of the arguments, or of `key` instead where they include paths outside the work
        folder.
        """
        key = key or {name: _digest_key(value) for name, value in arguments.items()}
        stem = digest_of([self._code, function.__name__, key])[:20]
        output = self._work / stage / (stem if stage == "list" else "") / (stem + suffix)
        if output not in self._tasks:
            inputs = {name: value for name, value in arguments.items() if isinstance(value, Task)}
            files = {name: each.output for name, each in arguments.items() if isinstance(each, Task | _Given)}
            call = functools.partial(function, **arguments | files)
            self._tasks[output] = Task(
                stage, self._label, output, call, tuple(inputs.values()), stage in _THREADED, self._code
            )
        return self._tasks[output]


def _trains_on_few(case: Case, photos: PhotoSet) -> bool:
    """Whether the case's training part may be small enough for `train` to give it augmented views."""
    sizes = Counter(label for label, part in photos.given.values() if label and part != "test")
    train = case.split.train or math.inf
    drawn = {label: int(size * train if train < 1 else min(size, train)) for label, size in sizes.items()}
    return suits_augmentation(Counter(drawn).elements())


def _digest_key(value: Any) -> Any:
    """The JSON value that represents an argument in a task's digest."""
    if isinstance(value, Task):
        return value.output.name
    if isinstance(value, _Given):
        return value.digest
    if isinstance(value, PhotoSet):
        return value.given_digest
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
