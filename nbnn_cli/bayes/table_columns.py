"""What a table's columns are called, and which of them are the features and the label."""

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
    names: list[str]
    """Of all columns, in order. An unnamed one has an empty name."""
    features: list[str]
    label: str | None
    words: dict[str, list[str]] = field(default_factory=dict)
    """For each feature that holds words, the word that each value stands for."""


def training_columns(path: Path, layout: Layout, settings: TableSettings) -> Columns:
    """By default the label is the column called so, or else the last, and all others are features."""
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
        log.info(f"{path}: left out column {listed(unnamed)}, with no name or declared to be no feature.")
    return _unambiguous(path, Columns(names, [name for name in names if name in chosen], label))


def columns_like(path: Path, layout: Layout, settings: TableSettings, trained: Columns) -> Columns:
    """The columns that a model needs: by name, or without names, by the order that it was trained on."""
    names = _stated_names(path, layout, settings)
    if names is None:
        names = _trained_order(path, layout, settings, trained)
    features = _spelt(trained.features, names)
    if missing := [name for name, spelt in zip(trained.features, features, strict=True) if not spelt]:
        raise NbnnError(
            f"{path} has the columns {listed(names)}, and lacks the model's {listed(missing)}. "
            "Rename them with --columns."
        )
    taken = {"", *features}
    others = [name for name in names if name not in taken]
    usual = _spelt([trained.label or "", layout.label or "", *LABEL_NAMES], others)
    label = _find(path, settings.label, names) if settings.label else next(filter(None, usual), None)
    if label in features:
        raise NbnnError(f"{path}: --label {label!r} is one of the model's features. Name another column.")
    new = [name for name, old in zip(others, _spelt(others, trained.names), strict=True) if not old]
    if label is None and new:
        log.info(f"{path} has no column {trained.label!r}. To score against {listed(new)}, give --label.")
    spelt = dict(zip(trained.features, features, strict=True))
    words = {spelt[name]: each for name, each in trained.words.items()}
    return _unambiguous(path, Columns(names, features, label, words))


def _trained_order(path: Path, layout: Layout, settings: TableSettings, trained: Columns) -> list[str]:
    """The names for a table without a header: all that the model was trained on, or as many as fit."""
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
        f"{path} has no header, so its columns are taken for {listed(names, 12)}, in this order. To name "
        "them, give --columns."
    )
    return names


def _stated_names(path: Path, layout: Layout, settings: TableSettings) -> list[str] | None:
    if settings.columns and len(settings.columns) != layout.width:
        raise NbnnError(
            f"{path} has {counted(layout.width, 'column')}, and --columns names {len(settings.columns)}. "
            "Name them all, and choose among them with --features."
        )
    names = settings.columns or layout.header
    return [unicodedata.normalize("NFC", name) for name in names] if names else None


def _find(path: Path, name: str, names: Sequence[str]) -> str:
    """A column by its name, or else by its position from 1."""
    name = unicodedata.normalize("NFC", name)
    if name in names:
        return name
    by_position = {str(position): each for position, each in enumerate(names, 1) if each}
    if found := by_position.get(name) or _spelt([name], names)[0]:
        return found
    raise NbnnError(f"{path} has no column {name!r}. {suggestion(name, by_position.values())}")


def _spelt(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Names as the table spells them, perhaps in another case or with underscores. Empty if it has none."""

    def plain(name: str) -> str:
        return word(name) if is_number(name) else plain_name(name)

    exact = set(names)
    spellings, sizes = {plain(name): name for name in exact}, Counter(map(plain, exact))
    return [
        name if name in exact else spellings[plain(name)] if sizes[plain(name)] == 1 else ""
        for name in wanted
    ]


def _unambiguous(path: Path, columns: Columns) -> Columns:
    counts = Counter(columns.names)
    for name in (*columns.features, columns.label):
        if name is not None and counts[name] > 1:
            raise NbnnError(f"{path} has two columns called {name!r}. Rename them with --columns.")
    return columns
