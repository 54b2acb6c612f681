"""Likelihoods and posteriors of the best single feature and of the best pair."""

from typing import Any

import matplotlib
import numpy as np
from matplotlib.colors import LogNorm, Normalize
from numpy.typing import NDArray

from nbnn_cli.bayes.bins import Grid
from nbnn_cli.bayes.classifier import HistogramBayes
from nbnn_cli.bayes.settings import HistogramSettings
from nbnn_cli.reports.charts import drawing, short
from nbnn_cli.reports.page import figure_uri
from nbnn_cli.reports.subsets import Plot
from nbnn_cli.scoring.subsets import Study

_MOST_BINS = 300
_MOST_CLASSES = 6


def histogram_plots(
    study: Study, values: NDArray[np.float64], labels: NDArray[Any], settings: HistogramSettings
) -> dict[str, list[Plot]]:
    """Plots under their headings, from the rows that the study trained on."""
    classes = study.best.scores.classes
    shown = sorted(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_CLASSES].tolist())
    sections = {}
    for size, title in ((1, "The best feature"), (2, "The best pair")):
        if (trial := study.best_by_size.get(size)) is None:
            continue
        chosen = values[:, list(trial.subset)]
        model = HistogramBayes.fit(trial.features, classes, chosen, labels, settings)
        heading = f"{title}: {' and '.join(trial.features)}"
        merged = np.ceil((np.ptp(model.bin_range, axis=0) + 1) / _MOST_BINS)
        if merged.max() > 1:
            grid = Grid(model.grid.widths * merged, model.grid.limits // merged.astype(np.int64))
            model = HistogramBayes.fit(trial.features, classes, chosen, labels, settings, grid)
            heading += " (bins merged for drawing)"
        if len(shown) < len(classes):
            heading += f" (the {len(shown)} largest classes)"
        sections[heading] = _curves(model, chosen[:, 0], labels, shown) if size == 1 else _maps(model, shown)
    return sections


def _grid(
    model: HistogramBayes,
) -> tuple[list[NDArray[np.float64]], NDArray[np.float64], NDArray[np.float64]]:
    """Each feature's bin edges, and over the training range the likelihoods and posteriors: (*bins, classes).

    The posteriors of unseen cells are NaN.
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


def _curves(
    model: HistogramBayes, values: NDArray[np.float64], labels: NDArray[Any], shown: list[int]
) -> list[Plot]:
    (edges,), likelihoods, posteriors = _grid(model)
    normals = {}
    along = np.linspace(edges[0], edges[-1], 400)
    for label in shown:
        own = values[(labels == label) & (values >= edges[0]) & (values <= edges[-1])]
        if len(own) and own.std() > 0:  # Scaled from a density to a share per bin, like the histogram.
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
            axes.set(xlabel=short(model.features[0]), ylabel=title)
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
            f"Each class's histogram{', blurred' if model.settings.blur else ''}. The dashed lines are "
            "fitted normals, which the classifier does not use.",
        ),
        plot(posteriors, {}, "Posterior", "Each class's probability, given the bin. The highest wins."),
    ]


def _maps(model: HistogramBayes, shown: list[int]) -> list[Plot]:
    (x_edges, y_edges), likelihoods, posteriors = _grid(model)
    likelihoods[likelihoods == 0] = np.nan
    # One scale for all classes, and logarithmic, or a few crowded cells would hide the rest.
    scale = LogNorm(min(np.nanmin(likelihoods), np.nanmax(likelihoods) / 10), np.nanmax(likelihoods))
    kinds = (
        ("Likelihood", likelihoods, scale, "viridis", "Grey is zero."),
        (
            "Posterior",
            posteriors,
            Normalize(0, 1),
            "magma",
            "The rule for unseen cells decides the grey ones.",
        ),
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
                axes.set(xlabel=short(model.features[0]), ylabel=short(model.features[1]))
                axes.set_title(f"{kind} of class {short(model.classes[label])}")
                caption = f"{kind} of class {model.classes[label]}."
                plots.append(
                    Plot(
                        figure_uri(figure),
                        f"{caption} {note}" if np.isnan(heights[:, :, label]).any() else caption,
                    )
                )
    return plots
