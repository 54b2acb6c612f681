"""What a table's columns are called, and which of them are the features and the label."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nbnn_cli.bayes.settings import LABEL_NAMES, TableSettings
from nbnn_cli.bayes.table_layout import Layout
from nbnn_cli.core.errors import NbnnError, counted, listed, suggestion
from nbnn_cli.inputs.columns import plain_name
from nbnn_cli.runtime.progress import log


@dataclass(frozen=True)
class Columns:
    names: list[str]
    """Of all columns, in order. An unnamed one has an empty name."""
    features: list[str]
    label: str | None


def training_columns(path: Path, layout: Layout, settings: TableSettings) -> Columns:
    """By default the label is the column called so, or else the last, and all others are features."""
    names = _stated_names(path, layout, settings) or [f"x{i + 1}" for i in range(layout.width)]
    named = [name for name in names if name]
    usual = [name for wanted in LABEL_NAMES for name in named if name.casefold() == wanted]
    label = _find(path, settings.label, names) if settings.label else (usual or named[-1:])[0]
    chosen = {_find(path, name, names) for name in settings.features} or set(named) - {label}
    worded = [name for at, name in enumerate(names) if at in layout.worded and name in chosen]
    # While the label is only a guess, a column of text may be the real one, so it must stay an error.
    if worded and len(worded) < len(chosen) and (settings.label or usual) and not settings.features:
        log.warning("%s: left out %s, with text and no numbers.", path, listed(map(repr, worded)))
        chosen -= set(worded)
    if label in chosen or not chosen:
        raise NbnnError(
            f"{path}: the label, {label!r}, cannot also be a feature, and one of each is needed. "
            f"Check --label, --features and --delimiter."
        )
    if not settings.features and "" in names:
        log.info("%s: left out column %d, which has no name.", path, names.index("") + 1)
    return _unambiguous(path, Columns(names, [name for name in names if name in chosen], label))


def columns_like(path: Path, layout: Layout, settings: TableSettings, trained: Columns) -> Columns:
    """The columns that a model needs: by name, or without names, by the order that it was trained on."""
    names = _stated_names(path, layout, settings)
    if names is None:
        unlabelled = [name for name in trained.names if name != trained.label]
        orders = (trained.names, unlabelled, trained.features)
        names = next((order for order in orders if len(order) == layout.width), None)
    if names is None:
        raise NbnnError(
            f"{path} has {counted(layout.width, 'column')} and no header, and the model was trained on "
            f"{listed(trained.names)}. Name the columns with --columns."
        )
    spelt = {name: _spelt(name, names) for name in trained.features}
    if missing := [name for name in trained.features if not spelt[name]]:
        raise NbnnError(
            f"{path} has the columns {listed(names)}, and lacks the model's {listed(missing)}. "
            f"Rename them with --columns."
        )
    features = list(spelt.values())
    others = [name for name in names if name and name not in features]
    usual = (_spelt(name, others) for name in (trained.label or "", *LABEL_NAMES))
    label = _find(path, settings.label, names) if settings.label else next(filter(None, usual), None)
    if label in features:
        raise NbnnError(f"{path}: --label {label!r} is one of the model's features. Name another column.")
    if label is None and (new := [name for name in others if not _spelt(name, trained.names)]):
        log.info(f"{path} has no column {trained.label!r}. To score against {listed(new)}, give --label.")
    return _unambiguous(path, Columns(names, features, label))


def _stated_names(path: Path, layout: Layout, settings: TableSettings) -> list[str] | None:
    if settings.columns and len(settings.columns) != layout.width:
        raise NbnnError(
            f"{path} has {counted(layout.width, 'column')}, and --columns names {len(settings.columns)}. "
            f"Name them all, and choose among them with --features."
        )
    names = settings.columns or layout.header
    return [unicodedata.normalize("NFC", name) for name in names] if names else None


def _find(path: Path, name: str, names: Sequence[str]) -> str:
    """A column by its name, or else by its position from 1."""
    by_position = {str(position): each for position, each in enumerate(names, 1) if each}
    name = unicodedata.normalize("NFC", name)
    if found := _spelt(name, names) or by_position.get(name):
        return found
    raise NbnnError(f"{path} has no column {name!r}. {suggestion(name, by_position.values())}")


def _spelt(name: str, names: Sequence[str]) -> str:
    """A name as the table spells it, perhaps in another case or with underscores. Empty if it has none."""
    if name in names:
        return name
    alike = {each for each in names if plain_name(each) == plain_name(name)}
    return alike.pop() if len(alike) == 1 else ""


def _unambiguous(path: Path, columns: Columns) -> Columns:
    for name in (*columns.features, columns.label):
        if name is not None and columns.names.count(name) > 1:
            raise NbnnError(f"{path} has two columns called {name!r}. Rename them with --columns.")
    return columns
