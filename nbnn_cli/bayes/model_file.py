"""Reading and writing `bayes` model files, which hold a classifier and its training table's columns."""

from dataclasses import asdict, fields, replace
from pathlib import Path

import numpy as np

from nbnn_cli.bayes.bins import Grid, Tally
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.bayes.table_columns import Columns
from nbnn_cli.core.errors import counted, listed
from nbnn_cli.storage.container import Header, Reader, writing

_TALLY = tuple(field.name for field in fields(Tally))


def write_bayes(path: Path, model: HistogramBayes, columns: Columns, table_digest: str) -> Path:
    with writing(path, Header("bayes", asdict(model.settings), {"table": table_digest})) as writer:
        writer.put_strings("table/columns", columns.names)
        writer.put_strings("table/label", [columns.label or ""])
        writer.put_strings("features", model.features)
        writer.put_strings("classes", model.classes)
        writer.put("bin_widths", model.grid.widths)
        writer.put("bin_limits", model.grid.limits)
        writer.put("bin_warps", model.grid.warps)
        for number, name in enumerate(model.features):
            if name in columns.words:
                writer.put_strings(f"words/{number}", columns.words[name])
        writer.put("priors", model.priors)
        # Store all histograms in one table, because thousands of HDF5 datasets are slow to write and read.
        joined = {name: np.concatenate([getattr(tally, name) for tally in model.tallies]) for name in _TALLY}
        writer.append_table("histograms", [len(tally.labels) for tally in model.tallies], joined)
    return path


def read_bayes(reader: Reader) -> tuple[HistogramBayes, Columns]:
    settings = HistogramSettings(**reader.header.settings)
    features, classes = reader.strings("features"), reader.strings("classes")
    if reader.has("histograms/offsets"):
        starts = reader.array("histograms/offsets")[1:-1]
        tallies = list(map(Tally, *(np.split(reader.array(f"histograms/{name}"), starts) for name in _TALLY)))
    else:  # Formats 1 and 2 have a group for each histogram.
        tallies = [
            Tally(*(reader.array(f"histograms/{number}/{name}") for name in _TALLY))
            for number in range(len(features) if settings.independent else 1)
        ]
    nominal = np.array([reader.has(f"words/{number}") for number in range(len(features))])
    words = {features[number]: reader.strings(f"words/{number}") for number in np.flatnonzero(nominal)}
    # Earlier formats have no limits or transforms.
    stored = {name: reader.array(f"bin_{name}") for name in ("limits", "warps") if reader.has(f"bin_{name}")}
    grid = replace(Grid.unlimited(reader.array("bin_widths")), nominal=nominal, **stored)
    model = HistogramBayes(features, classes, grid, reader.array("priors"), tallies, settings)
    return model, Columns(reader.strings("table/columns"), features, reader.strings("table/label")[0], words)


def describe_bayes(reader: Reader) -> list[tuple[str, str]]:
    """The (name, value) lines that `nbnn info` prints for the model."""
    model, columns = read_bayes(reader)
    widths = (
        f"{name} ({counted(len(columns.words[name]), 'word')})"
        if name in columns.words
        else f"{name} {width:g}{' (on a log scale)' if scale else ''}"
        for name, width, scale in zip(model.features, model.grid.widths, model.grid.warps[1], strict=True)
    )
    classes = zip(model.classes, model.class_sizes, model.priors, strict=True)
    chosen = [("chosen", f"{model.settings.as_options()}, by cross-validation")]
    return [
        ("features", listed(model.features, 12)),
        ("bin widths", listed(widths, 12)),
        ("label column", columns.label or ""),
        ("classes", listed(f"{name} ({size:,} rows, prior {prior:.3g})" for name, size, prior in classes)),
        ("likelihood", "one histogram per feature" if model.settings.independent else "joint histogram"),
        ("occupied cells", f"{sum(len(tally.cell_sizes()) for tally in model.tallies):,}"),
        *(chosen if model.settings.cross_validated else []),
    ]
