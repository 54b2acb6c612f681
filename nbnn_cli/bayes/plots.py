"""Plots of the likelihoods and posteriors for the best single feature and the best pair of features."""

from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axis import Axis
from matplotlib.colors import LogNorm, Normalize
from numpy.typing import NDArray

from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.bayes.tables import Table
from nbnn_cli.reports.charts import drawing, short
from nbnn_cli.reports.page import figure_uri
from nbnn_cli.reports.subsets import Plot
from nbnn_cli.scoring.subsets import Study

_MOST_BINS = 300
_MOST_CLASSES = 6
_MOST_TICKS = 12

_Words = dict[str, list[str]]


def histogram_plots(
    study: Study, table: Table, trained: NDArray[np.bool_], settings: HistogramSettings
) -> dict[str, list[Plot]]:
    """Draw the plots of a study, by section heading. `trained` marks the rows that the study trained on."""
    classes, words, labels = table.classes, table.columns.words, table.labels[trained]
    shown = sorted(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_CLASSES].tolist())
    sections = {}
    for size, title in ((1, "The best feature"), (2, "The best pair")):
        if (trial := study.best_by_size.get(size)) is None:
            continue
        chosen, nominal = table.values[trained][:, trial.subset], table.nominal[list(trial.subset)]
        if np.isnan(chosen).any(axis=1).all():
            continue
        model = HistogramBayes.fit(trial.features, classes, chosen, labels, settings, nominal)
        heading = f"{title}: {' and '.join(trial.features)}"
        merged = np.ceil((np.ptp(model.bin_range, axis=0) + 1) / _MOST_BINS)
        if merged.max() > 1:
            limits = model.grid.limits // merged.astype(np.int64)
            grid = replace(model.grid, widths=model.grid.widths * merged, limits=limits)
            model = HistogramBayes.fit(trial.features, classes, chosen, labels, settings, grid=grid)
            heading += " (bins merged for drawing)"
        if len(shown) < len(classes):
            heading += f" (the {len(shown)} largest classes)"
        sections[heading] = (
            _line_plots(model, words, chosen, labels, shown) if size == 1 else _heat_maps(model, words, shown)
        )
    return sections


def _label_axis(axis: Axis, model: HistogramBayes, words: _Words, position: int) -> None:
    """Label the axis of the feature at `position`, with special ticks if it is categorical or skewed."""
    name, grid = model.features[position], model.grid.over([position])
    axis.set_label_text(short(name))
    lowest, highest = model.bin_range[:, position]
    if name in words:
        ticks = np.arange(lowest, highest + 1, (highest - lowest) // _MOST_TICKS + 1) * int(grid.widths[0])
        turn = 30 * (axis is axis.axes.xaxis and len(ticks) > 4)
        axis.set_ticks(
            ticks + 0.5, [short(words[name][tick] or "(missing)") for tick in ticks], rotation=turn
        )
    elif grid.warps[1, 0]:
        ticks = np.linspace(lowest + 1, highest, 5)
        axis.set_ticks(
            ticks * grid.widths, [f"{value:.3g}" for value in grid.values_at(ticks[:, None])[:, 0]]
        )


def _evaluate_grid(
    model: HistogramBayes,
) -> tuple[list[NDArray[np.float64]], NDArray[np.float64], NDArray[np.float64]]:
    """Evaluate the model on every cell in its training range.

    Returns each feature's bin edges, and the likelihoods and posteriors, both of shape (*bins, classes). The
    posteriors of unseen cells are NaN.
    """
    bins = [np.arange(lowest, highest + 1) for lowest, highest in model.bin_range.T]
    cells = np.stack(np.meshgrid(*bins, indexing="ij"), axis=-1).reshape(-1, len(bins))
    log_likelihoods = model.log_likelihoods(cells)
    posteriors, unseen = model.posteriors(log_likelihoods)
    posteriors[unseen] = np.nan
    shape = (*map(len, bins), -1)
    edges = [
        np.append(each, each[-1] + 1) * width for each, width in zip(bins, model.grid.widths, strict=True)
    ]
    return edges, np.exp(log_likelihoods).reshape(shape), posteriors.reshape(shape)


def _line_plots(
    model: HistogramBayes, words: _Words, values: NDArray[np.float64], labels: NDArray[Any], shown: list[int]
) -> list[Plot]:
    """Plot the likelihoods and the posteriors of a one-feature model, for the classes `shown`."""
    (edges,), likelihoods, posteriors = _evaluate_grid(model)
    values, normals = model.grid.scaled(values)[:, 0] * model.grid.widths, {}
    along = np.linspace(edges[0], edges[-1], 400)
    for label in [] if model.grid.nominal[0] else shown:
        own = values[(labels == label) & (values >= edges[0]) & (values <= edges[-1])]
        if len(own) and own.std() > 0:  # A fitted normal, scaled to probability per bin like the histogram.
            bell = np.exp(-0.5 * ((along - own.mean()) / own.std()) ** 2)
            normals[label] = bell * model.grid.widths[0] / (own.std() * np.sqrt(2 * np.pi))

    def plot(heights: NDArray[np.float64], curves: dict[int, Any], title: str, caption: str) -> Plot:
        with drawing() as figure:
            axes = figure.subplots()
            steps = []
            for colour, label in enumerate(shown):
                steps.append(axes.stairs(heights[:, label], edges, baseline=None, color=f"C{colour}", lw=2))
                if label in curves:
                    axes.plot(along, curves[label], "--", color=f"C{colour}", lw=1.2)
            axes.set(ylabel=title)
            _label_axis(axes.xaxis, model, words, 0)
            names = [short(f"Class {model.classes[label]}") for label in shown]
            figure.legend(
                steps, names, loc="outside upper center", ncols=3 if len(max(names, key=len)) < 18 else 2
            )
            return Plot(figure_uri(figure), caption)

    return [
        plot(
            likelihoods,
            normals,
            "Likelihood per bin",
            f"Each class's histogram{', blurred' if model.settings.blur and normals else ''}."
            + " The dashed lines are fitted normals, which the classifier does not use." * bool(normals),
        ),
        plot(posteriors, {}, "Posterior", "Each class's probability, given the bin. The highest wins."),
    ]


def _heat_maps(model: HistogramBayes, words: _Words, shown: list[int]) -> list[Plot]:
    """Plot the likelihood and the posterior of a two-feature model, for each of the classes `shown`."""
    (x_edges, y_edges), likelihoods, posteriors = _evaluate_grid(model)
    likelihoods[likelihoods == 0] = np.nan
    # All classes share one colour scale. It is logarithmic, so that a few crowded cells do not hide the rest.
    scale = LogNorm(min(np.nanmin(likelihoods), np.nanmax(likelihoods) / 10), np.nanmax(likelihoods))
    kinds = (
        ("Likelihood", likelihoods, scale, "viridis", "Grey is zero."),
        ("Posterior", posteriors, Normalize(0, 1), "magma", "Grey cells were not seen in training."),
    )
    plots = []
    for label in shown:
        for kind, heights, norm, colours, note in kinds:
            with drawing(height=4.4) as figure:
                axes = figure.subplots()
                palette = matplotlib.colormaps[colours].with_extremes(bad="0.85")
                mesh = axes.pcolormesh(x_edges, y_edges, heights[:, :, label].T, norm=norm, cmap=palette)
                bar = figure.colorbar(mesh, format="%g")
                bar.minorticks_off()
                _label_axis(axes.xaxis, model, words, 0)
                _label_axis(axes.yaxis, model, words, 1)
                axes.set_title(f"{kind} of class {short(model.classes[label])}")
                caption = f"{kind} of class {model.classes[label]}."
                if np.isnan(heights[:, :, label]).any():
                    caption += f" {note}"
                plots.append(Plot(figure_uri(figure), caption))
    return plots
