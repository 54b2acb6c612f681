"""A subset study as text for the terminal and as an HTML page, whatever the classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nbnn_cli.core.errors import counted, listed
from nbnn_cli.reports.page import figure_uri, write_page
from nbnn_cli.scoring.subsets import Study, Trial

_TERMINAL_ROWS = 15
_PAGE_ROWS = 256
_CLASS_COLUMNS = 6
_PLOT_CHARACTERS = 40
"""How many characters fit across a plot."""


class Plot(NamedTuple):
    uri: str
    caption: str


@dataclass(frozen=True)
class Wording:
    """What the report says about the data and the classifier of a study."""

    source: str
    method: str
    """A sentence or two on how the subsets were scored."""
    noun: str = "feature"
    counts: Mapping[str, str] = field(default_factory=dict)
    """More columns: a heading, and the key of a whole number in the scores' JSON."""
    warnings: Sequence[str] = ()


def study_text(study: Study, wording: Wording) -> str:
    """The best subsets as a table, and the verdict."""
    shown = study.ranked[:_TERMINAL_ROWS]
    rows = [_headings(wording), *(_cells(trial, wording) for trial in shown)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    # The names go last, where a long list of them pushes no number out of line.
    table = ["  ".join([*map(str.rjust, row[1:], widths[1:]), row[0]]) for row in rows]
    return "\n".join(
        [wording.method, _search(study, wording, len(shown)), "", *table, "", *_verdict(study, wording)]
    )


def write_study_page(
    path: Path, study: Study, wording: Wording, sections: Mapping[str, Sequence[Plot]] | None = None
) -> Path:
    """`sections` are further plots, under their headings."""
    shown = study.ranked[:_PAGE_ROWS]
    classes = list(study.best.scores.per_class)
    return write_page(
        path,
        "subsets.html",
        study=study,
        best=study.best,
        wording=wording,
        verdict=_verdict(study, wording),
        search=_search(study, wording, len(shown)),
        headings=_headings(wording),
        rows=[(trial, _cells(trial, wording)) for trial in shown],
        classes=classes if len(classes) <= _CLASS_COLUMNS else [],
        size_plot=_size_plot(study, wording.noun),
        sections=sections or {},
    )


def _headings(wording: Wording) -> list[str]:
    return [f"{wording.noun.capitalize()}s", "MCCR", "Class mean", "Accuracy", *wording.counts]


def _cells(trial: Trial, wording: Wording) -> list[str]:
    scores = trial.scores.as_json()
    rates = (f"{scores[key]:.4f}" for key in ("min_class_accuracy", "mean_class_accuracy", "accuracy"))
    return [", ".join(trial.features), *rates, *(f"{scores[key]:,}" for key in wording.counts.values())]


def _search(study: Study, wording: Wording, shown: int) -> str:
    tried = f"{counted(len(study.trials), 'subset')} of {counted(len(study.features), wording.noun)}"
    search = (
        f"Scored {tried}." if study.exhaustive else f"A greedy search scored {tried}, and may miss the best."
    )
    return search + (
        f" The best {shown} are listed, and --json has all." if shown < len(study.trials) else ""
    )


def _verdict(study: Study, wording: Wording) -> list[str]:
    """The best subset with its held-out score, and then the caveats."""
    best, held = ", ".join(study.best.features), study.holdout
    if held is None:
        return [f"Best: {best}. There is too little data to tell how it does on new data.", *wording.warnings]
    low, high = held.interval
    rate = (
        f"MCCR {held.scores.min_class_accuracy:.4f} on held-out data (95% interval {low:.3f} to {high:.3f})"
    )
    lines = [
        f"Best: {best}, with {rate}."
        if held.beats_chance
        else f"As far as this data shows, no subset does better than chance on new data: {rate}.",
        "MCCR is the rate of the worst class. The ranking's own scores chose the subset, so they are "
        "optimistic.",
    ]
    if others := [choice for choice in held.choices if choice != study.best.features]:
        lines.append(
            f"The search was repeated without the held-out data, and chose another subset in {len(others)} "
            f"of {counted(len(held.choices), 'run')}, such as {listed(others[0])}."
        )
    return [*lines, *wording.warnings]


def _size_plot(study: Study, noun: str) -> Plot:
    from nbnn_cli.reports.charts import drawing

    winners = study.best_by_size
    with drawing() as figure:
        axes = figure.subplots()
        rates = [trial.scores.min_class_accuracy for trial in study.trials]
        axes.plot([len(trial.subset) for trial in study.trials], rates, "o", color="0.7", markersize=4)
        axes.plot(list(winners), [trial.scores.min_class_accuracy for trial in winners.values()], "o-")
        names = {size: ", ".join(trial.features) for size, trial in winners.items()}
        all_fit = len(winners) * max(map(len, names.values())) <= _PLOT_CHARACTERS
        for trial in winners.values() if all_fit else [study.best]:
            axes.annotate(
                names[len(trial.subset)] if all_fit else "best",
                (len(trial.subset), trial.scores.min_class_accuracy),
                xytext=(0, 8),
                textcoords="offset points",
                horizontalalignment="center",
            )
        axes.margins(0.12)
        axes.set_yticks([tick for tick in axes.get_yticks() if 0 <= tick <= 1 + 1e-9])
        axes.set_xticks(list(winners)[:: len(winners) // 12 + 1])
        axes.set(xlabel=f"Number of {noun}s", ylabel="MCCR")
        caption = "MCCR against the size of the subset. The line joins the best of each size."
        return Plot(figure_uri(figure), caption)
