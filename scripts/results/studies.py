"""The tables for the runs of the measuring scripts. Each function takes one run's JSON."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from scripts.results.runs import Json, spread, table

_OBJECTS = {
    "bike": "Bikes",
    "cars": "Cars",
    "person": "People",
    "raccoon": "Raccoons",
    "kangaroo": "Kangaroos",
}
_SKIN_PUBLISHED = {"R": "0.8439", "B, R": "0.9581", "G, R": "", "B, G, R": "0.9128"}
"""From the blog post "Does More Features always mean Higher Accuracy?" (2016)."""


def column(rows: Iterable[Json], key: str) -> list[Any]:
    return [row[key] for row in rows]


def mean(values: Iterable[float], style: str) -> str:
    return format(statistics.fmean(values), style)


def deviated(values: Sequence[float], style: str = ".2f") -> str:
    """Mean ± standard deviation."""
    return f"{mean(values, style)} ± {statistics.stdev(values):{style}}"


def bracketed(figure: Sequence[float], style: str = ".2f", scale: float = 1) -> str:
    """A figure, with the ends of its interval in brackets if they follow it."""
    value, *ends = (format(scale * each, style) for each in figure)
    return f"{value} ({'–'.join(ends)})" if ends else value


def rejecting(run: Json) -> str:
    baselines, lines = ("Probe", "Nearest token", "Nearest mean"), []
    for preset, sets in run["presets"].items():
        for name, sizes in sets.items():
            seeds = sizes["10"]
            others = (mean(column(seeds, key), ".3f") if key in seeds[0] else "" for key in baselines)
            rates = (spread(column(seeds, key)) for key in ("Known lost", "Other sets rejected"))
            lines.append([f"{name}, `{preset}`", deviated(column(seeds, "Novelty"), ".3f"), *others, *rates])
    header = "AUROC", "Probe", "Nearest photo", "Nearest mean", "Known lost, %", "Other sets caught, %"
    return table(["Set and preset", *header], lines)


def rejecting_by_default(run: Json) -> str:
    sets, keys = run["presets"].get("deep", {}), ("Known lost by default", "Other sets by default")
    lines = (
        [size, *(" / ".join(spread(column(each[size], key)) for key in keys) for each in sets.values())]
        for size in next(iter(sets.values()), ())
    )
    return table(["Photos per class", *sets], lines)


def labels_needed(run: Json) -> str:
    lines = []
    for name, piles in run["sets"].items():
        ours, probe = column(piles, "needs"), column(piles, "probe_needs")
        found = [each for pile in piles for each in pile["wrong_labels_found"]]
        labels = deviated(ours, ".0f"), deviated(probe, ".0f"), f"{sum(ours) / sum(probe):.2f}"
        lines.append([name, mean(column(piles, "photos"), ".0f"), *labels, mean(found, ".0%")])
    return table(["Set", "Photos", "Labels needed", "By the probe", "Ratio", "Wrong labels found"], lines)


def labelling_estimate(run: Json) -> str:
    lines = []
    for name, piles in run["sets"].items():
        checks = [each for pile in piles for each in pile["checks"]]
        trained = [each for each in checks if each["model"] is not None]
        lines.append(
            [
                name,
                mean((100 * (each["estimate"] - each["page"]) for each in checks), "+.1f"),
                mean((each["low"] <= each["page"] <= each["high"] for each in checks), ".0%"),
                mean((100 * (each["high"] - each["low"]) for each in checks if each["labels"] == 50), ".0f"),
                *(mean(column(trained, key), ".1%") for key in ("page", "model")),
            ]
        )
    header = "Error, points", "Range holds", "Its width at 50 labels", "Page right", "Saved model right"
    return table(["Set", *header], lines)


def counting(run: Json) -> str:
    lines = (
        [
            name,
            f"{each['taught']}, {each['tested']}",
            *(bracketed(each[key]) for key in ("ap50", "ap_centre")),
            bracketed(each["count_error"], ".0f", 100),
            f"{100 * each['estimate']:.0f}",
        ]
        for name, each in run["objects"].items()
    )
    header = "Photos to train, test", "AP50", "AP by centre", "Count error, %", "`train` expected"
    return table(["Object", *header], lines)


def clicks(run: Json) -> str:
    lines = (
        [
            name,
            actions,
            deviated(column(seeds, "ap_centre")),
            spread(column(seeds, "relative_count_error")),
            spread(column(seeds, "corloc")) if name == "Raccoons" else "",  # The other sets show crowds.
        ]
        for name, by_actions in run["sets"].items()
        for actions, seeds in by_actions.items()
    )
    return table(["Object", "Actions", "AP by centre", "Count error, %", "CorLoc, %"], lines)


def objects_from_boxes(run: Json) -> str:
    measured, estimated = (run["from_boxes"][side] for side in ("measured", "estimated"))
    titles = {"ap50": "AP50", "corloc": "CorLoc", "count_error": "Objects miscounted per photo"}
    lines = (
        [
            _OBJECTS[name],
            *(f"{deviated(scores[key])} ({mean(estimated[name][key], '.2f')})" for key in titles),
        ]
        for name, scores in measured.items()
    )
    return table(["Object", *titles.values()], lines)


def objects_from_labels(run: Json) -> str:
    many, few = (run["from_labels"][size] for size in ("20", "5"))
    lines = (
        [
            title,
            *(spread(each[name]["corloc"]) for each in (many, few)),
            f"{100 * statistics.fmean(many[name]['corloc_whole_image']):.0f}",
            *(
                "" if None in each[name]["mask_iou"] else spread(each[name]["mask_iou"])
                for each in (many, few)
            ),
        ]
        for name, title in _OBJECTS.items()
    )
    header = "CorLoc from 20", "From 5", "A box around the photo", "Mask IoU from 20", "From 5"
    return table(["Object", *header], lines)


def defects(run: Json) -> str:
    lines = (
        [
            name,
            photos,
            *(bracketed(each[key]) if key in each else "" for key in ("auroc", "pixel_auroc")),
            *(f"{each[key]:.0%}" for key in ("lost", "caught")),
            bracketed(each["caught_less_lost"], ".0f", 100) if "caught_less_lost" in each else "",
        ]
        for name, figures in run["sets"].items()
        for photos, each in figures["trained_on"].items()
    )
    header = "AUROC", "AUROC of pixels", "Good parts lost", "Bad parts caught", "Caught minus lost"
    return table(["Set", "Trained on", *header], lines, 2)


def finding(run: Json) -> str:
    lines = (
        [_OBJECTS[name], *(deviated(hits, ".1f") for hits in methods.values())]
        for name, methods in run["hits"].items()
    )
    return table(["Object", *run["hits"]["bike"]], lines)


def bayes(run: Json) -> str:
    methods = "Chosen", "scikit-learn"
    lines = (
        [name, *(deviated(column(seeds, method), ".1f") for method in methods)]
        for name, seeds in run["tables"].items()
    )
    return table(["Table", "`nbnn bayes`", "scikit-learn"], lines)


def skin(run: Json) -> str:
    lines = (
        [
            features,
            *(f"{run[rule][features]['min_class_accuracy']:.4f}" for rule in ("prior", "first")),
            f"{run['prior'][features]['unseen']:,}",
            published,
        ]
        for features, published in _SKIN_PUBLISHED.items()
    )
    return table(["Features", "`--unseen prior`", "`--unseen first`", "Unseen test rows", "Blog post"], lines)
