"""The tables for the run of scripts/accuracy.py."""

import statistics

from scripts.results.runs import Json, paired, spread, table

PROBE, WITH_VIEWS = "probe", "probe with the same views"
NBNN = "plain NBNN", "Optimal NBNN (paper)", "Optimal NBNN (shrunk)"


def strongest(figures: Json) -> tuple[str, list[float]]:
    """The baseline that did best on these test photos, which favours the baselines."""
    return max(figures["baselines"].items(), key=lambda each: statistics.fmean(each[1]))


def usual_choice(figures: Json) -> str:
    """What most seeds chose to train on."""
    augmentation, texture = statistics.mode(zip(figures["augmentation"], figures["texture"], strict=True))
    return augmentation + ", texture" * texture


def by_size(study: Json) -> str:
    lines = []
    for name, measured in study["sets"].items():
        for size, figures in measured["sizes"].items():
            rates = figures["accuracy"], figures["baselines"][PROBE], figures["baselines"][WITH_VIEWS]
            trust = spread(figures["estimate"]), f"{statistics.fmean(figures['calibration_error']):.3f}"
            lines.append([name, size, *map(spread, rates), *trust, usual_choice(figures)])
    header = [
        "Set",
        "Photos per class",
        "nbnn",
        "Probe",
        "Probe with views",
        "Estimate",
        "Calibration error",
        "Usual choice",
    ]
    return table(header, lines)


def by_learner(study: Json, size: str = "5") -> str:
    """What decides: each learner on the same tokens, with so many training photos per class."""
    lines = []
    for name, measured in study["sets"].items():
        figures = measured["sizes"][size]
        rates = [*(figures[each] for each in NBNN), figures["baselines"][PROBE], figures["accuracy"]]
        lines.append([name, *map(spread, rates)])
    return table(["Set", *NBNN, PROBE, "ridge probes (the default)"], lines)


def leads(study: Json) -> str:
    """Paired by seed, and averaged over the numbers of training photos."""
    lines = []
    for name, sets in [
        *((name, [each]) for name, each in study["sets"].items()),
        ("All", study["sets"].values()),
    ]:
        cells = [figures for each in sets for figures in each["sizes"].values()]
        gains = [
            *(
                [paired(each["accuracy"], each["baselines"][rival]) for each in cells]
                for rival in (PROBE, WITH_VIEWS)
            ),
            [paired(each["accuracy"], strongest(each)[1]) for each in cells],
        ]
        by_seed = (list(map(statistics.fmean, zip(*each, strict=True))) for each in gains)
        sizes = (f"{sum(each[key] for each in sets):,}" for key in ("classes", "photos"))
        lines.append([name, *sizes, *(spread(each, "+") for each in by_seed)])
    rivals = "Lead over the probe", "Over the probe with views", "Over the strongest baseline"
    return table(["Set", "Classes", "Photos", *rivals], lines)
