"""The settings that only experiments have. This module imports nothing slow, since `--help` loads it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from nbnn_cli.core.limits import MAX_SLURM_SHARDS
from nbnn_cli.core.settings import (
    DetectSettings,
    ExtractSettings,
    IndexSettings,
    LearnSettings,
    PhotoSettings,
    SplitSettings,
    require,
    require_choice,
)

EXECUTORS = ("local", "slurm")
PROTOCOLS = ("leave-one-out", "paper")
BASELINES = ("bow-linear", "bow-chi2", "probe")
CLASSIFIERS = ("learned", "plain", *BASELINES)
STAGES = (
    *("list", "extract", "split", "index", "distances", "learn", "decide", "evaluate"),
    *("words", "baseline"),
)
"""The kinds of task. "decide" is `classify` or `detect`, and "words" makes the bags of words of a
baseline."""
SHARDED_STAGES = ("extract", "index", "distances")

_KEY_OF_OPTION = {"cpus-per-task": "cpus", "mem": "memory_gb", "time": "minutes"}
"""Options of sbatch that must be set through a field of `Resources`."""
_OUR_OPTIONS = ("array", "job-name", "output", "error", "open-mode", "signal", "parsable", "quiet", "wrap")
"""Options of sbatch that a config may not set, because following the jobs depends on them."""


@dataclass(frozen=True)
class CaseSettings:
    """The keys of a config that stand outside the tables such as [index]."""

    photos: str | None = None
    """A folder or a CSV list, under the data folder."""
    features: str | None = None
    """A features file under the data folder, in place of `photos` and the settings of `extract`."""
    annotations: str | None = None
    per_class: int | None = None
    """Use only this many photos of each class. The choice is pseudo-random, and the same for every seed."""
    seeds: tuple[int, ...] = (0,)
    protocol: str = PROTOCOLS[0]
    """With "leave-one-out", all training photos are indexed and the weights are learned from them. With
    "paper", the train part is indexed and the weights are learned from the tune part."""
    classifier: str = CLASSIFIERS[0]
    half_index: bool = False
    """With plain NBNN, leave the tune part out of the index, as the paper's published code does."""
    preset: str | None = None
    whole_image: bool = False
    """Classify whole photos with the descriptors that detection would use, without searching for a window."""
    compare_with: str | None = None
    """Another method in the same row. The error of this method's distance sums is measured against its
    sums."""
    draw: bool = False
    """Whether to draw the detected boxes on the test photos."""

    def __post_init__(self) -> None:
        require_choice("protocol", self.protocol, PROTOCOLS)
        require_choice("classifier", self.classifier, CLASSIFIERS)
        require(not self.half_index or self.classifier == "plain", 'half_index needs classifier = "plain".')
        require(self.per_class is None or self.per_class >= 2, "per_class must be at least 2.")
        require(min(self.seeds, default=-1) >= 0, "Give at least one run, and no negative seed.")
        require(len(set(self.seeds)) == len(self.seeds), "A seed is repeated. Give each once.")
        require(bool(self.source), 'No photos are named. Add photos = "FOLDER", or features = "FILE.h5".')

    @property
    def source(self) -> str:
        return self.features or self.photos or ""


@dataclass(frozen=True)
class BaselineSettings:
    """The baselines' hyperparameters, among which cross-validation on the training photos chooses."""

    codebook_sizes: tuple[int, ...] = (500, 1000, 3000)
    widths: tuple[float, ...] = (0.5, 1.0, 2.0)
    """The widths of the χ² kernel, as multiples of the mean χ² distance between training photos."""
    costs: tuple[float, ...] = (1.0, 10.0, 100.0)
    """The values of C, the inverse strength of the regularisation."""
    folds: int = 3

    def __post_init__(self) -> None:
        for name in ("codebook_sizes", "widths", "costs"):
            require(min(getattr(self, name), default=0) > 0, f"{name} must be a list of numbers above 0.")
        require(self.folds >= 2, f"folds must be at least 2, not {self.folds}.")


@dataclass(frozen=True)
class Resources:
    """What each SLURM job of a stage asks for."""

    cpus: int = 4
    memory_gb: float = 8.0
    minutes: int = 120
    gpus: int = 0
    shards: int = 1
    at_once: int = 100
    """The most jobs of one array that run at the same time."""
    partition: str | None = None
    account: str | None = None
    qos: str | None = None
    constraint: str | None = None
    setup: tuple[str, ...] | str = ()
    """Shell lines that run first in each job."""
    python: str | None = None
    """The shell command that starts Python in a job. None is the Python that runs the experiment."""
    options: dict = field(default_factory=dict)
    """Any other options of sbatch, by their long names. True gives a bare flag, and False removes an
    option."""

    def __post_init__(self) -> None:
        for name in ("cpus", "memory_gb", "minutes", "shards", "at_once"):
            require(getattr(self, name) > 0, f"{name} must be above 0.")
        require(self.gpus >= 0, "gpus must not be negative.")
        require(self.shards <= MAX_SLURM_SHARDS, f"shards is past the limit of {MAX_SLURM_SHARDS:,}.")
        for name, value in self.options.items():
            _check_option(name, value)
        for name, value in (vars(self) | self.options).items():
            require(
                not isinstance(value, str) or value.isprintable() or value is self.setup,
                f"{name} = {value!r} has a line break or another control character. Remove it.",
            )

    @property
    def has_gpu(self) -> bool:
        others = (f"{name}={value}" for name, value in self.options.items() if value is not False)
        return self.gpus > 0 or any(re.match("gpus|gres=.*gpu", option) for option in others)


def _check_option(name: str, value: object) -> None:
    require(
        re.fullmatch(r"[a-z][a-z0-9-]+", name) is not None,
        f"options has the key {name!r}. Give a long option of sbatch with no leading dashes: mail-type.",
    )
    require(isinstance(value, str | int | float), f"options.{name} must be text, a number, true or false.")
    require(name not in _KEY_OF_OPTION, f"Instead of options.{name}, set {_KEY_OF_OPTION.get(name)}.")
    require(name not in _OUR_OPTIONS, f"nbnn needs --{name} for itself, to follow its jobs. Remove it.")


@dataclass(frozen=True)
class Case:
    """One cell of the table: a method on a variant of a data set. It runs once per seed."""

    data: str
    variant: str
    method: str
    general: CaseSettings
    select: PhotoSettings
    extract: ExtractSettings
    split: SplitSettings
    index: IndexSettings
    learn: LearnSettings
    detect: DetectSettings
    baseline: BaselineSettings
    split_file: str | None = None
    """The key split.file: a CSV that gives each photo's part, under the data folder."""
    sweep: tuple[tuple[str, float], ...] = ()
    """Each key that the config gives as a list, with its value in this case. `variant` names these too."""
    most_train: float | None = None
    """The largest value in a sweep over split.train. Unless the test part has a size of its own, it is what
    this largest size leaves over, so that all sizes are tested on the same photos."""
    most_classes: int | None = None
    """Use only this many classes. It is set by --quick."""

    @property
    def row(self) -> tuple[str, str]:
        """The case's row in the table. Its column is `method`."""
        return self.data, self.variant

    def is_comparable(self, other: "Case") -> bool:
        """Whether `other` is in the same row, ignoring the sweeps that only this case has."""
        ours, theirs = ((case.data, unswept(case.variant, case.sweep)) for case in (self, other))
        return ours == theirs and set(other.sweep) <= set(self.sweep)

    @property
    def is_halved(self) -> bool:
        """Whether the training photos stay divided into train and tune, with only the train part indexed."""
        general = self.general
        return general.half_index or (general.classifier == "learned" and general.protocol == "paper")

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.data, self.variant, self.method)))


def sweep_name(sweep: Iterable[tuple[str, float]]) -> str:
    """The suffix that a sweep adds to a variant's name, such as "split.train = 5"."""
    return ", ".join(f"{key} = {value:.15g}" for key, value in sweep)


def unswept(variant: str, sweep: Iterable[tuple[str, float]]) -> str:
    """The name that the config gives a variant, without the swept values that follow it."""
    return variant.removesuffix(sweep_name(sweep)).removesuffix(", ")


@dataclass(frozen=True)
class Experiment:
    """A config that has been read and validated."""

    name: str
    title: str
    cases: tuple[Case, ...]
    resources: dict[str, Resources]
    """What a SLURM job asks for, by stage."""
