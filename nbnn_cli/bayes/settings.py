"""The settings of `nbnn bayes` and their defaults. It imports nothing slow, because `--help` needs it."""

import math
from dataclasses import dataclass
from typing import Any, Self

from nbnn_cli.core.settings import require, require_choice

DELIMITERS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
LABEL_NAMES = ("label", "class")
DECIMAL_MARKS = ("point", "comma")
UNSEEN_RULES = ("prior", "first")
DEFAULT_FOLDS = 5


@dataclass(frozen=True)
class TableSettings:
    """How to read a table. Settings that are None or empty are detected from the file."""

    columns: tuple[str, ...] = ()
    """A name for every column, overriding the header."""
    label: str | None = None
    features: tuple[str, ...] = ()
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            require_choice("delimiter", self.delimiter, DELIMITERS)
        if self.decimal is not None:
            require_choice("decimal mark", self.decimal, DECIMAL_MARKS)
        for option, names in (("--columns", self.columns), ("--features", self.features)):
            require(
                all(names) and len(set(names)) == len(names),
                f"{option} needs distinct names with commas between them, not {','.join(names)!r}.",
            )


@dataclass(frozen=True)
class HistogramSettings:
    """The hyperparameters of the histogram classifier."""

    bin_width: float | None = None
    bins: int | None = None
    """The approximate number of bins per feature. If this and `bin_width` are None, Sturges' rule is used."""
    independent: bool = False
    """Whether to use one histogram per feature (naive Bayes) instead of a joint histogram."""
    smoothing: float = 0.0
    """The pseudo-count that is added to every cell."""
    priors: str = "empirical"
    """"equal", "empirical", or shares by name such as "1=0.4,2=0.6"."""
    unseen: str = "prior"
    """The label of a row in an unseen cell: the class with the largest "prior", or the "first" class."""
    blur: float = 0.0
    """The half-width of a triangular smoothing kernel, as a fraction of the feature's range."""
    cross_validated: bool = False
    """Whether cross-validation chooses the settings, apart from the priors and those named in `given`."""
    given: tuple[str, ...] = ()
    """The names of the settings that the user gave."""

    @classmethod
    def asked_for(cls, **given: Any) -> Self:
        """Fix the settings that the user gave, and leave all others to cross-validation."""
        if given.get("blur"):
            given = {"independent": True} | given
        elif given.get("independent") is False:
            given = {"blur": 0.0} | given
        names = set(given) - {"priors"}
        if names & {"bins", "bin_width"}:
            names |= {"bins", "bin_width"}
        is_open = not names >= {"bins", "independent", "smoothing", "blur", "unseen"}
        return cls(**given, cross_validated=is_open, given=tuple(sorted(names)))

    def __post_init__(self) -> None:
        require(self.bin_width is None or self.bins is None, "Give --bin-width or --bins, not both.")
        require(self.bin_width is None or 0 < self.bin_width < math.inf, "--bin-width must be above 0.")
        require(self.bins is None or 2 <= self.bins <= 10**6, "--bins must be between 2 and 1,000,000.")
        require(0 <= self.smoothing < math.inf, "--smoothing must be 0 or more.")
        require(0 <= self.blur <= 1, "--blur must be a fraction between 0 and 1.")
        require(self.independent or not self.blur, "--blur does not go with --joint.")
        require_choice("rule for unseen cells", self.unseen, UNSEEN_RULES)

    def as_options(self) -> str:
        """The command-line options that reproduce these settings, apart from the priors."""
        numbers = {
            "bin-width": self.bin_width,
            "bins": self.bins,
            "blur": self.blur if self.independent else None,
            "smoothing": self.smoothing,
        }
        options = [f"--{name} {number:g}" for name, number in numbers.items() if number is not None]
        return " ".join(
            ["--independent" if self.independent else "--joint", *options, "--unseen", self.unseen]
        )


@dataclass(frozen=True)
class StudySettings:
    """How a subset study splits the rows, and how many subsets it tries."""

    train_first: float | None = None
    train_random: float | None = None
    folds: int | None = None
    """If this, `train_first` and `train_random` are all None, DEFAULT_FOLDS folds are used."""
    holdout: float | None = None
    seed: int = 0
    exhaustive_limit: int = 8
    max_size: int | None = None

    def __post_init__(self) -> None:
        splits = (self.train_first, self.train_random, self.folds)
        require(splits.count(None) >= 2, "Give only one of --train-first, --train-random and --folds.")
        fractions = {
            "train-first": self.train_first,
            "train-random": self.train_random,
            "holdout": self.holdout,
        }
        for name, fraction in fractions.items():
            require(fraction is None or 0 < fraction < 1, f"--{name} must be a fraction between 0 and 1.")
        require(self.folds is None or self.folds >= 2, f"--folds must be at least 2, not {self.folds}.")
        require(self.seed >= 0, "--seed must not be negative.")
        require(self.exhaustive_limit >= 0, "--exhaustive-limit must not be negative.")
        require(self.max_size is None or self.max_size >= 1, "--max-size must be at least 1.")
