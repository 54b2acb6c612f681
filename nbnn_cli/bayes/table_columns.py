"""Naming a table's columns, and deciding which are the features and which is the label."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nbnn_cli.bayes.settings import LABEL_NAMES, TableSettings
from nbnn_cli.bayes.table_layout import Layout
from nbnn_cli.bayes.table_numbers import is_number, word
from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.inputs.columns import plain_name
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True)
class Columns:
    """The names and roles of a table's columns."""

    names: list[str]
    """The names of all columns, in order. An unnamed column has an empty name."""
    features: list[str]
    label: str | None
    words: dict[str, list[str]] = field(default_factory=dict)
    """The categories of each categorical feature. The feature's values are indices into that list."""


def training_columns(path: Path, layout: Layout, settings: TableSettings) -> Columns:
    """Choose the label and the features of a table to train on.

    By default the label is the column that the file declares, or one named "label" or "class", or else the
    last. All other named columns are features.
    """
    names = _stated_names(path, layout, settings) or [f"x{i + 1}" for i in range(layout.width)]
    named = [name for name in names if name]
    usual = [name for wanted in LABEL_NAMES for name in named if name.casefold() == wanted]
    label = (
        _find(path, settings.label, names)
        if settings.label
        else layout.label or (usual or named[-1:] or [""])[0]
    )
    chosen = {_find(path, name, names) for name in settings.features} or set(named) - {label}
    if label in chosen or not chosen:
        raise NbnnError(
            f"{path}: the label, {label!r}, cannot also be a feature, and one of each is needed. "
            "Check --label, --features and --delimiter."
        )
    if unnamed := [at for at, name in enumerate(names, 1) if not name and not settings.features]:
        log.info(f"{path}: left out column {listed(unnamed)}, with no name or declared not to be a feature.")
    return _require_unique(path, Columns(names, [name for name in names if name in chosen], label))


def columns_like(path: Path, layout: Layout, settings: TableSettings, trained: Columns) -> Columns:
    """Find a trained model's columns in a table to predict: by name, or by position if it has no header."""
    names = _stated_names(path, layout, settings)
    if names is None:
        names = _trained_order(path, layout, settings, trained)
    features = _match_names(trained.features, names)
    if missing := [name for name, spelt in zip(trained.features, features, strict=True) if not spelt]:
        raise NbnnError(
            f"{path} has the columns {listed(names)}, and lacks the model's {listed(missing)}. "
            "Rename them with --columns."
        )
    taken = {"", *features}
    others = [name for name in names if name not in taken]
    usual = _match_names([trained.label or "", layout.label or "", *LABEL_NAMES], others)
    label = _find(path, settings.label, names) if settings.label else next(filter(None, usual), None)
    if label in features:
        raise NbnnError(f"{path}: --label {label!r} is one of the model's features. Name another column.")
    new = [name for name, old in zip(others, _match_names(others, trained.names), strict=True) if not old]
    if label is None and new:
        log.info(f"{path} has no column {trained.label!r}. To score against {listed(new)}, give --label.")
    spelt = dict(zip(trained.features, features, strict=True))
    words = {spelt[name]: each for name, each in trained.words.items()}
    return _require_unique(path, Columns(names, features, label, words))


def _trained_order(path: Path, layout: Layout, settings: TableSettings, trained: Columns) -> list[str]:
    """Name the columns of a table with no header, by the training layout that has as many columns."""
    unlabelled = [name for name in trained.names if name != trained.label]
    orders = (trained.names, unlabelled, trained.features, [*trained.features, trained.label or ""])
    names = next((order for order in orders if len(order) == layout.width), None)
    if names is None:
        raise NbnnError(
            f"{path} has {counted(layout.width, 'column')} and no header, and the model was trained on "
            f"{listed(trained.names)}. Name the columns with --columns."
        )
    if settings.header is None and any(map(is_number, trained.features)):
        raise NbnnError(
            f"{path}, row {layout.first_row.line} could be a header or data, since the model's columns are "
            f"named by numbers: {listed(trained.features)}. Give --header or --no-header."
        )
    log.warning(
        f"{path} has no header, so its columns are read as {listed(names, 12)}, in this order. To name "
        "them, give --columns."
    )
    return names


def _stated_names(path: Path, layout: Layout, settings: TableSettings) -> list[str] | None:
    """The column names from --columns or from the header, or None if there are neither."""
    if settings.columns and len(settings.columns) != layout.width:
        raise NbnnError(
            f"{path} has {counted(layout.width, 'column')}, and --columns names {len(settings.columns)}. "
            "Name them all, and choose among them with --features."
        )
    names = settings.columns or layout.header
    return [unicodedata.normalize("NFC", name) for name in names] if names else None


def _find(path: Path, name: str, names: Sequence[str]) -> str:
    """Resolve a column's name, or its 1-based position, to its name in the table."""
    name = unicodedata.normalize("NFC", name)
    if name in names:
        return name
    by_position = {str(position): each for position, each in enumerate(names, 1) if each}
    if found := by_position.get(name) or _match_names([name], names)[0]:
        return found
    raise NbnnError(f"{path} has no column {name!r}. {suggestion(name, by_position.values())}")


def _match_names(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Find each wanted name in `names`, ignoring case and underscores. "" if it is absent or ambiguous."""

    def plain(name: str) -> str:
        return word(name) if is_number(name) else plain_name(name)

    exact = set(names)
    spellings, sizes = {plain(name): name for name in exact}, Counter(map(plain, exact))
    return [
        name if name in exact else spellings[plain(name)] if sizes[plain(name)] == 1 else ""
        for name in wanted
    ]


def _require_unique(path: Path, columns: Columns) -> Columns:
    counts = Counter(columns.names)
    for name in (*columns.features, columns.label):
        if name is not None and counts[name] > 1:
            raise NbnnError(f"{path} has two columns called {name!r}. Rename them with --columns.")
    return columns
