"""Every setting and its default. Options, experiment configs and stored files all share these.

This module imports nothing heavy, since `nbnn --help` reads the defaults from it.
"""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from nbnn_cli.core.errors import SettingsError, suggestion
from nbnn_cli.core.limits import MAX_DEEP_PATCHES, MAX_NUMBER, MAX_SHARDS

LABEL_SOURCES = ("folders", "none")
ANNOTATION_FRAMES = ("auto", "upright", "stored")
MASK_OBJECTS = ("auto", "black", "white")
SAMPLINGS = ("dense", "keypoints", "harris-laplace")
LEARN_METHODS = ("shrunk", "paper")
STUDY_UNITS = ("channel", "grid", "descriptor")
PRECISIONS = ("int8", "float32")
WINDOW_SEARCHES = ("auto", "subarray", "branch-and-bound")

NETWORK = "dinov2"
"""The descriptor that a network computes."""
DEEP_PATCHES = 256

# Above this the descriptors no longer matter, and positions would leave the kernel's 16-bit range.
MAX_POSITION = 10.0


def require(condition: bool, message: str) -> None:
    if not condition:
        raise SettingsError(message)


def _as_tuples(settings: object, *names: str) -> None:
    """Take a list, or a lone name, where a tuple is meant. Otherwise "sift" would be four descriptors."""
    for name in names:
        value = getattr(settings, name)
        object.__setattr__(settings, name, (value,) if isinstance(value, str | int) else tuple(value))


def _require_int32(settings: object) -> None:
    """Counts and lengths must fit the 32-bit integers of native libraries. A seed may be any size."""
    for name, value in vars(settings).items():
        for number in value if isinstance(value, tuple) else [value]:
            if isinstance(number, int) and name != "seed":
                option = name.replace("cell_sizes", "cell_size").replace("_", "-")
                require(number <= MAX_NUMBER, f"--{option} must be at most {MAX_NUMBER:,}, not {number}.")


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise SettingsError(f"There is no {name} {value!r}. {suggestion(value, choices)}")


@dataclass(frozen=True)
class PhotoSettings:
    """Which photos are taken, and what is known about them besides their pixels."""

    labels: str = "folders"
    classes: tuple[str, ...] = ()
    group_by: str | None = None
    """"folder", or a regular expression: photos whose paths give the same match form a group."""
    strict: bool = False
    mask_object: str = "auto"
    annotation_frame: str = "auto"
    """Whether annotations follow a photo's EXIF orientation, or were drawn on its stored pixels."""
    use_guesses: bool = False
    """Whether the rows of a list whose `source` is "model" keep their labels."""
    object_size: float | None = None
    """About how wide the objects are, in the photos' pixels. By default, the annotations say."""
    partial: bool = False
    """Whether what the annotations do not mark is unknown, and not background."""
    mask_classes: tuple[str, ...] = ()
    """The classes in masks, each as NAME=COLOUR, such as "lesion=#ff0000" or "leaf=2"."""

    def __post_init__(self) -> None:
        _as_tuples(self, "classes", "mask_classes")
        require(
            self.object_size is None or 1 <= self.object_size <= MAX_NUMBER,
            f"--object-size must be a width in pixels, of at least 1, not {self.object_size}.",
        )
        for each in self.mask_classes:
            require(
                re.fullmatch(r".*\S.*=(#[0-9a-fA-F]{6}|[0-9]{1,5})", each) is not None,
                f"--mask-class must be NAME=COLOUR, such as 'lesion=#ff0000' or leaf=2, not {each!r}.",
            )
        require_choice("label source", self.labels, LABEL_SOURCES)
        require_choice("mask colour", self.mask_object, MASK_OBJECTS)
        require_choice("annotation frame", self.annotation_frame, ANNOTATION_FRAMES)
        require(not self.classes or self.labels != "none", "--class needs --labels folders.")
        try:
            re.compile(self.group_by or "")
        except re.error as error:
            raise SettingsError(f"--group-by {self.group_by!r} is no regular expression: {error}.") from None


@dataclass(frozen=True)
class ExtractSettings:
    """How a photo becomes descriptors. Lengths are in pixels of the shrunk photo."""

    descriptors: tuple[str, ...] = ("sift",)
    sampling: str = "dense"
    step: int = 8
    cell_sizes: tuple[int, ...] = (4, 8)
    """One dense grid per size. A patch is four cells wide."""
    max_side: int = 320
    root_sift: bool = True
    deep_model: str = "facebook/dinov2-small"
    deep_patches: int | None = None
    """About how many patches the network sees of any photo. None leaves that to `network_patches`."""
    deep_precision: str | None = None
    deep_pool: int | None = None
    """The side of the squares of patches whose tokens are averaged into one descriptor."""
    deep_texture: bool = False
    """Append the middle layer's token to each patch's, to capture texture as well as semantics."""
    deep_flaws: bool = False
    """Describe for finding flaws. The texture is then that of two earlier layers, a photo that takes one pass
    also gets descriptors of wide areas, and an index of one class is whitened."""
    deep_summary: bool = False
    """Add a summary of each photo, from which a classifier may learn its texture and its augmented views."""
    turns: bool = False
    """For a model of one class: describe photos so that their pose does not matter. See features/views.py."""
    zooms: bool = False
    """With tiles: add a nearer and a farther view to each training photo, so that a detector learns sizes."""
    patch_width: float | None = None
    """In the full-size photo's pixels. With it, the network sees every photo at that zoom, in tiles, and not
    in one pass of `deep_patches`. Training sets it from the objects' size."""

    def __post_init__(self) -> None:
        _as_tuples(self, "descriptors", "cell_sizes")
        _require_int32(self)
        require(bool(self.descriptors), "Name at least one descriptor.")
        require_choice("sampling", self.sampling, SAMPLINGS)
        require(self.step >= 1, f"--step must be at least 1, not {self.step}.")
        require(min(self.cell_sizes, default=0) >= 2, "--cell-size must be at least 2.")
        require(self.max_side >= 16, f"--max-side must be at least 16, not {self.max_side}.")
        require(
            self.deep_patches is None or 16 <= self.deep_patches <= MAX_DEEP_PATCHES,
            f"--deep-patches must be between 16 and {MAX_DEEP_PATCHES}, not {self.deep_patches}.",
        )
        require(self.deep_pool in (None, 1, 2, 3, 4), f"--deep-pool must be 1 to 4, not {self.deep_pool}.")
        require_choice("precision", self.deep_precision or PRECISIONS[0], PRECISIONS)
        require(self.patch_width is None or self.patch_width >= 1, "`patch_width` must be at least 1.")
        require(not self.patch_width or self.deep_pool in (None, 1), "Tiles cannot go with --deep-pool.")
        require(bool(self.deep_model), "--deep-model needs a name or a folder.")

    @property
    def network_patches(self) -> int | None:
        """`deep_patches` if set, else the patches that fit a non-default `max_side`, else the default."""
        changed = self.max_side != ExtractSettings.max_side
        return self.deep_patches or (patches_within(self.max_side) if changed else DEEP_PATCHES)


def patches_within(max_side: int) -> int:
    """The network's patches in a 4:3 photo with that longer side. Capped, as small photos get as many."""
    return min(max(round(0.75 * (max_side / 14) ** 2), 16), 1024)


@dataclass(frozen=True)
class SplitSettings:
    """Photos per class in each part, or fractions of the class if below 1."""

    train: float | None = None
    """None takes all the training photos of a data set that has its own parts."""
    tune: float = 0
    test: float | None = None
    """None gives the test part whatever is left."""
    seed: int = 0
    against_rest: str | None = None
    group_copies: bool = True
    """Keep near copies and bursts in one part."""
    rest_ratio: int | None = None
    """With `against_rest`: each part gets this many other photos for each photo of that class."""

    def __post_init__(self) -> None:
        for name, size in (("train", self.train or 0), ("tune", self.tune), ("test", self.test or 0)):
            require(
                0 <= size < 1 or (size >= 1 and float(size).is_integer()),
                f"--{name} must be a whole number of photos or a fraction below 1, not {size:g}.",
            )
        require(self.train != 0, "--train must be above 0.")
        if self.rest_ratio is not None:
            require(self.against_rest is not None, "--rest-ratio needs --against-rest CLASS.")
            require(self.rest_ratio >= 1, f"--rest-ratio must be at least 1, not {self.rest_ratio}.")
        require(self.seed >= 0, "--seed must not be negative.")


@dataclass(frozen=True)
class IndexSettings:
    """Which reference sets are built, and how they are searched."""

    descriptors: tuple[str, ...] = ()
    """Empty takes every kind that was extracted."""
    regions: str = "1x1"
    position: float = 0.0
    objects: tuple[str, ...] = ()
    backend: str = "auto"
    recall: float = 0.9
    local: int = 0
    class_means: bool = False
    """Compare a descriptor of the whole photo with each class's mean, not with its nearest photo."""
    seed: int = 0
    group_copies: bool = True
    """Hold near copies and bursts out together."""
    peaks: bool = False
    """Also measure, for each class, the evidence of the few patches that favour it most."""

    def __post_init__(self) -> None:
        _as_tuples(self, "descriptors", "objects")
        require(
            re.fullmatch(r"[1-9]\d?x[1-9]\d?(\+[1-9]\d?x[1-9]\d?)*", self.regions) is not None,
            f"--regions must be a sum of COLUMNSxROWS grids, such as 1x1+1x4, not {self.regions!r}.",
        )
        require(0 <= self.position <= MAX_POSITION, f"--position must be between 0 and {MAX_POSITION:g}.")
        require(0 < self.recall <= 1, f"--recall must be above 0 and at most 1, not {self.recall:g}.")
        require(0 <= self.local <= 100, f"--local must be between 0 (off) and 100, not {self.local}.")
        require(self.seed >= 0, "--seed must not be negative.")
        require(
            not (self.local and self.objects),
            "--local cannot go with --object: detection needs each point's true distance to every set.",
        )

    @property
    def grids(self) -> list[tuple[int, int]]:
        """The distinct (columns, rows) of `regions`."""
        pairs = re.findall(r"(\d+)x(\d+)", self.regions)
        return list(dict.fromkeys((int(columns), int(rows)) for columns, rows in pairs))


@dataclass(frozen=True)
class LearnSettings:
    """How the weights are learned."""

    method: str = "shrunk"
    priors: str = "equal"
    """"equal", "empirical", or shares by name such as "cat=0.8,dog=0.2"."""
    folds: int = 5
    seed: int = 0
    time_limit: float = 600.0
    """Seconds that one linear program may take."""

    def __post_init__(self) -> None:
        _require_int32(self)
        require_choice("method", self.method, LEARN_METHODS)
        require(self.folds >= 2, f"--folds must be at least 2, not {self.folds}.")
        require(self.seed >= 0, "--seed must not be negative.")
        require(self.time_limit > 0, "--time-limit must be above 0.")
        require(
            self.method != "paper" or self.priors == "equal",
            "--priors needs calibrated weights, which --method paper does not give.",
        )


@dataclass(frozen=True)
class DetectSettings:
    """How boxes are searched for."""

    max_objects: int = 1
    search: str = "auto"
    all_objects: bool = False
    """List every object of every class. A `max_objects` above 1 still limits them."""
    min_score: float | Mapping[str, float] | None = None
    """The score threshold for counting, overriding the model's: one number, or one per class name. The
    name "" stands for all other classes."""

    @property
    def min_scores(self) -> Mapping[str, float]:
        if isinstance(self.min_score, Mapping):
            return self.min_score
        return {} if self.min_score is None else {"": self.min_score}

    def __post_init__(self) -> None:
        for score in self.min_scores.values():
            require(0 <= score <= 1, f"--min-score must be between 0 and 1, not {score:g}.")
        _require_int32(self)
        require(self.max_objects >= 1, f"--max-objects must be at least 1, not {self.max_objects}.")
        require_choice("window search", self.search, WINDOW_SEARCHES)


@dataclass(frozen=True)
class AnswerSettings:
    """When a photo gets no label, and how many runners-up are listed."""

    reject: float | None = None
    """The share of photos of known classes that may be rejected as unknown."""
    min_probability: float | None = None
    top: int = 1
    max_novelty: float | None = None
    """The threshold itself, in place of `reject`."""
    lists_novelty: bool = False
    """Whether the CSV has the column `novelty` without `reject`. `checked_answers` sets it."""

    @property
    def withholds(self) -> bool:
        """Whether some photos may get no label."""
        return bool(self.reject) or self.max_novelty is not None or self.min_probability is not None

    @property
    def rejects(self) -> bool:
        return self.reject is not None or self.max_novelty is not None

    def __post_init__(self) -> None:
        for flag, share in (("--reject", self.reject), ("--min-probability", self.min_probability)):
            require(
                share is None or 0 <= share <= 1,
                f"{flag} must be between 0 and 1, such as 0.05 for 5%, not {share or 0:g}.",
            )
        require(
            self.reject is None or self.max_novelty is None,
            "--reject and --max-novelty both set the threshold of novelty. Give one of them.",
        )
        require(
            math.isfinite(self.max_novelty or 0), f"--max-novelty must be a number, not {self.max_novelty}."
        )
        require(self.top >= 1, f"--top must be at least 1, not {self.top}.")


@dataclass(frozen=True)
class ChannelStudySettings:
    """How `nbnn subsets` searches."""

    by: str = "channel"
    """The unit of selection: a channel, all cells of a grid, or all channels of a descriptor."""
    folds: int = LearnSettings.folds
    seed: int = 0
    exhaustive_limit: int = 5
    max_size: int | None = None

    def __post_init__(self) -> None:
        _require_int32(self)
        require_choice("unit", self.by, STUDY_UNITS)
        require(self.max_size is None or self.max_size >= 1, "--max-size must be at least 1.")


class Shard(NamedTuple):
    """Part `number` (from 0) of `total` consecutive parts of a job."""

    number: int = 0
    total: int = 1

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"

    def of(self, length: int) -> range:
        """This shard's share of `range(length)`."""
        require(0 <= self.number < self.total, f"--shard must be I/N with I from 0 to N-1, not {self}.")
        require(
            self.total <= MAX_SHARDS, f"--shard {self} is past the limit of {MAX_SHARDS:,} shards. Use fewer."
        )
        return range(length * self.number // self.total, length * (self.number + 1) // self.total)


WHOLE = Shard()
